//! Checks a chain's nodes at a slow pace, and with Blurt's the funds and the prices, so that trouble
//! is reported before a newcomer meets it. It reads no blocks. Since it runs whether or not orders
//! come, it also has the desk forget past clients.

use std::time::Duration;

use gangway_core::async_trait;
use gangway_core::worker::Worker;
use jiff::Timestamp;

use crate::chain::Chain;
use crate::{Desk, Rail, alerts};

/// How often a pool that looks unwell is checked again.
const RECHECK: Duration = Duration::from_secs(10);

pub struct Monitor {
    desk: Desk,
    rail: Rail,
    checked_at: Timestamp,
}

impl Monitor {
    /// One for each chain that is on. They follow a preflight, which was the first check of Blurt.
    /// The other chains look down until their monitor's first step.
    pub fn all(desk: &Desk) -> Vec<Self> {
        let checked_at = desk.context().clock.now();
        desk.context()
            .chains
            .keys()
            .map(|&rail| Self { desk: desk.clone(), rail, checked_at })
            .collect()
    }

    pub(crate) fn name(&self) -> &'static str {
        match self.rail {
            Rail::Hive => "join.monitor.hive",
            Rail::Steem => "join.monitor.steem",
            _ => "join.monitor",
        }
    }
}

/// Why `chain` cannot take payments.
pub(crate) async fn check(chain: &Chain, now: impl Fn() -> Timestamp) -> anyhow::Result<()> {
    let heads = chain.pool.check().await?;
    anyhow::ensure!(
        heads.are_current(now()),
        "no quorum of heads is within 30 s of this host's clock"
    );
    let Chain { rail, collector, .. } = chain;
    anyhow::ensure!(
        chain.collector_exists().await?,
        "{rail}_PAYMENT_ACCOUNT: the chain has no account named {collector}"
    );
    Ok(())
}

#[async_trait]
impl Worker for Monitor {
    async fn step(&mut self) -> anyhow::Result<Duration> {
        let (context, rail) = (self.desk.context(), self.rail);
        let chain = context.chain(rail);
        if context.is_check_due(self.checked_at) || !chain.looks_up() {
            self.checked_at = context.clock.now();
            match (check(chain, || context.clock.now()).await, rail) {
                // Working out the offers raises the alerts for low funds and bad prices.
                (Ok(()), Rail::Blurt) => drop(self.desk.offers().await?),
                (Ok(()), _) => {}
                (Err(why), Rail::Blurt) => context
                    .alerts
                    .raise(alerts::OUTAGE, format_args!("No payments are taken: {why}")),
                (Err(why), _) => {
                    let message = format!("No payments are taken by {rail}: {why}");
                    context.alerts.raise_about(alerts::RAIL_CLOSED, rail, message);
                }
            }
        }
        if rail == Rail::Blurt {
            self.desk.forget_clients().await?;
        }
        Ok(context.settings.check_interval.min(RECHECK))
    }
}
