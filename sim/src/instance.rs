//! One process of Join, and its workers.

use std::sync::Arc;
use std::time::Duration;

use gangway_core::async_trait;
use gangway_core::db::Database;
use gangway_core::lease::Fence;
use gangway_core::worker::LeasedWorker;
use gangway_join::{Bookkeeper, Engine, JoinState, Sweeper};
use gangway_pay::Cashier;
use gangway_web::host::SellingApp;

use crate::process::Process;
use crate::world::World;

/// Slower than in production, which leaves skipped blocks unread for longer.
const REST: u32 = 45;

pub(crate) struct Instance {
    pub join: Arc<JoinState>,
    pub process: Process,
}

impl Instance {
    pub(crate) fn new(db: Database, join: Arc<JoinState>, world: &World) -> Self {
        let mut process = Process::new(db, Engine::LEASE, |_| false, world);
        Engine::all(&join).into_iter().for_each(|it| process.add(it.lease(), it, 0));
        Sweeper::all(&join).into_iter().for_each(|it| process.add(it.lease(), it, REST));
        if world.scenario.has_providers() {
            process.add("join.pay", join.cashier().one_at_a_time(), 0);
            process.add("pay.watch", ProviderWatch(join.cashier()), REST);
            process.add(Bookkeeper::LEASE, Bookkeeper::new(&join), REST);
        }
        Self { join, process }
    }
}

/// Reopens the providers that have recovered, as the kernel's own worker does for each seller.
struct ProviderWatch(Cashier);

#[async_trait]
impl LeasedWorker for ProviderWatch {
    async fn step(&mut self, _: &Fence) -> anyhow::Result<Duration> {
        self.0.retry_providers().await;
        Ok(Duration::from_secs(5))
    }
}
