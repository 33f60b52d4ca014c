//! The worker that finds out which accounts still have the posting delegation, since an owner can
//! also remove it in a wallet. Each step makes one request, however many accounts there are.

use std::sync::Arc;
use std::time::Duration;

use gangway_chain::Account;
use gangway_core::async_trait;
use gangway_core::lease::Fence;
use gangway_core::worker::LeasedWorker;

use crate::domain::delegation::is_delegated;
use crate::service::state::JoinState;
use crate::store;

const ACCOUNTS_PER_STEP: u32 = 200;
/// The wait between steps while many accounts have never been checked, as after an upgrade.
const CATCH_UP_PAUSE: Duration = Duration::from_secs(3);

pub struct DelegationWatch(Arc<JoinState>);

impl DelegationWatch {
    /// The lease that its steps need.
    pub const LEASE: &str = "join.delegations";

    pub fn new(join: &Arc<JoinState>) -> Self {
        Self(join.clone())
    }
}

#[async_trait]
impl LeasedWorker for DelegationWatch {
    async fn step(&mut self, fence: &Fence) -> anyhow::Result<Duration> {
        let JoinState { db, pool, settings, .. } = &*self.0;
        let due = store::delegations::due(&mut db.read().await?, ACCOUNTS_PER_STEP).await?;
        let names: Vec<_> = due.iter().map(|it| &it.username).collect();
        if names.is_empty() {
            return Ok(settings.check_interval);
        }
        // The monitor reports an outage of the nodes.
        let Ok(answers) = pool.accounts(&names).await else { return Ok(settings.check_interval) };

        let lacks_it = |account: &Account| !is_delegated(&account.posting, &settings.provisioner);
        let mut change = self.0.change(Some(fence)).await?;
        for name in names {
            // In doubt, the account counts as one that a leak would reach.
            let is_gone = answers.agreed(|it| it.get(name).is_some_and(lacks_it)) == Some(true);
            store::delegations::put(&mut change.tx, name, !is_gone, change.now).await?;
        }
        change.commit().await?;

        let last = due.get(ACCOUNTS_PER_STEP as usize - 1);
        let is_behind = last.is_some_and(|it| it.checked_at.is_none());
        Ok(if is_behind { CATCH_UP_PAUSE } else { settings.check_interval })
    }
}
