//! The worker that runs the [idle check](crate::service::idle) of one chain, and reads its gaps.
//! Blurt's also closes the obligations that nothing else would close.

use std::sync::Arc;
use std::time::Duration;

use gangway_core::async_trait;
use gangway_core::lease::Fence;
use gangway_core::worker::LeasedWorker;
use gangway_graphene::Network;

use crate::domain::{Method, Rail};
use crate::service::error::ChainOrDbError;
use crate::service::idle::{self, GapReader};
use crate::service::payments;
use crate::service::state::JoinState;
use crate::store;

const IDLE_INTERVAL: Duration = Duration::from_secs(3);
const RETRY_INTERVAL: Duration = Duration::from_secs(30);

pub struct Sweeper {
    join: Arc<JoinState>,
    pub(crate) network: Network,
    gaps: GapReader,
}

impl Sweeper {
    /// One for each chain that is on.
    pub fn all(join: &Arc<JoinState>) -> Vec<Self> {
        join.chains
            .keys()
            .map(|&network| Self { join: join.clone(), network, gaps: GapReader::default() })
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
        }
        idle::check(join, chain, fence).await?;
        let gaps = store::gaps::all(&mut join.db.read().await?, self.network).await?;
        let Some(gap) = gaps.first() else { return Ok(IDLE_INTERVAL) };
        let has_moved = self.gaps.advance(join, chain, gap, Some(fence)).await?;
        Ok(if has_moved { Duration::ZERO } else { IDLE_INTERVAL })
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
