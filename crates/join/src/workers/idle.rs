//! The worker that runs the [idle check](crate::service::idle) of one chain, and reads its gaps.
//! Blurt's also closes the obligations that nothing else would close, and withdraws the
//! instructions of orders whose name has been taken.

use std::sync::Arc;
use std::time::Duration;

use gangway_core::async_trait;
use gangway_core::lease::Fence;
use gangway_core::worker::LeasedWorker;
use gangway_graphene::Network;
use jiff::Timestamp;

use crate::domain::{Method, Order, Rail, Reference};
use crate::service::error::ChainOrDbError;
use crate::service::idle::{self, GapReader};
use crate::service::lookups::NAMES_PER_REQUEST;
use crate::service::state::JoinState;
use crate::service::{payments, reservations};
use crate::store;

const IDLE_INTERVAL: Duration = Duration::from_secs(3);
const RETRY_INTERVAL: Duration = Duration::from_secs(30);

pub struct Sweeper {
    join: Arc<JoinState>,
    pub(crate) network: Network,
    gaps: GapReader,
    names: NameWatch,
}

impl Sweeper {
    /// One for each chain that is on.
    pub fn all(join: &Arc<JoinState>) -> Vec<Self> {
        join.chains
            .keys()
            .map(|&network| Self {
                join: join.clone(),
                network,
                gaps: GapReader::default(),
                names: NameWatch::default(),
            })
            .collect()
    }

    /// The lease that its steps need.
    pub fn lease(&self) -> &'static str {
        idle::sweeper_lease(self.network)
    }

    async fn advance(&mut self, fence: &Fence) -> Result<Duration, ChainOrDbError> {
        let (join, chain) = (&*self.join, self.join.chain(self.network));
        if self.network == Network::Blurt {
            close_overdue(join, fence).await?;
            self.names.look_if_due(join, fence).await?;
        }
        idle::check(join, chain, fence).await?;
        let gaps = store::gaps::all(&mut join.db.read().await?, self.network).await?;
        let Some(gap) = gaps.first() else { return Ok(IDLE_INTERVAL) };
        let has_moved = self.gaps.advance(join, chain, gap, Some(fence)).await?;
        Ok(if has_moved { Duration::ZERO } else { IDLE_INTERVAL })
    }
}

/// Looks up the names of the orders that are asking for money, one request's worth at a time. The
/// scan cannot do this, since it does not run for an order that is paid on another rail.
#[derive(Default)]
struct NameWatch {
    looked_at: Option<Timestamp>,
    /// The last order that was looked up, if more are to follow.
    through: Option<Reference>,
}

impl NameWatch {
    async fn look_if_due(&mut self, join: &JoinState, fence: &Fence) -> store::Result<()> {
        let now = join.clock.now();
        if self.looked_at.is_some_and(|at| (at..at + IDLE_INTERVAL).contains(&now)) {
            return Ok(());
        }
        self.looked_at = Some(now);
        let mut tx = join.db.read().await?;
        let orders =
            store::orders::asking_for_money(&mut tx, self.through, NAMES_PER_REQUEST, now).await?;
        drop(tx);
        self.through = orders.get(NAMES_PER_REQUEST - 1).map(|last| last.reference);
        if orders.is_empty() {
            return Ok(());
        }
        let names: Vec<_> = orders.iter().map(|it| &it.username).collect();
        // The monitor reports an outage.
        let Ok(answers) = join.pool.accounts(&names).await else { return Ok(()) };
        let is_taken = |it: &&Order| answers.quorum_says(|all| all.get(&it.username).is_some());
        let lost: Vec<_> = orders.iter().filter(is_taken).map(|it| it.reference).collect();
        if lost.is_empty() {
            return Ok(());
        }
        reservations::withdraw_for_lost_names(join.change(Some(fence)).await?, lost).await
    }
}

/// Closes the obligations past their deadline that nothing else will: their rail has been turned
/// off, or their provider never opened a page.
async fn close_overdue(join: &JoinState, fence: &Fence) -> store::Result<()> {
    let (mut tx, mut overdue) = (join.db.read().await?, Vec::new());
    for rail in Rail::all().filter(|&rail| join.chain_of(rail).is_none()) {
        overdue.extend(store::obligations::due(&mut tx, rail, join.clock.now()).await?);
    }
    drop(tx);
    overdue.retain(|it| match &it.method {
        Method::Transfer { .. } => true,
        Method::Checkout { provider, url, .. } => {
            url.is_none() || !join.settings.pay.has(*provider)
        }
    });
    if overdue.is_empty() {
        return Ok(());
    }
    let mut change = join.change(Some(fence)).await?;
    for obligation in overdue {
        store::sightings::remove(&mut change.tx, obligation.rail(), obligation.reference).await?;
        payments::drain(&mut change, obligation.reference, obligation.rail()).await?;
    }
    change.commit().await
}

#[async_trait]
impl LeasedWorker for Sweeper {
    async fn step(&mut self, fence: &Fence) -> anyhow::Result<Duration> {
        match self.advance(fence).await {
            Err(ChainOrDbError::Database(error)) => Err(error.into()),
            // The monitor reports an outage.
            Err(cause) => {
                tracing::debug!(rail = %Rail::Chain(self.network), %cause, "The idle check cannot read the chain, and will retry");
                Ok(RETRY_INTERVAL)
            }
            Ok(wait) => Ok(wait),
        }
    }
}
