//! Checks the health of the instances in the directory, so that clients can pick one that is up.

mod client;
#[cfg(test)]
mod tests;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use gangway_core::db::Json;
use gangway_core::lease::Fence;
use gangway_core::outbound::OutboundError;
use gangway_core::worker::LeasedWorker;
use gangway_core::{Timestamp, async_trait, sql};

pub(crate) use self::client::Report;
use self::client::{ProbeClient, ProbeResult};
use crate::features::MarketState;

/// A week of hourly failures. The instance is then hidden and probed daily, until it responds.
pub(crate) const FAILURES_BEFORE_REMOVAL: u32 = 168;
const AT_ONCE: usize = 8;
const LOOK_EVERY: Duration = Duration::from_secs(15);

pub(crate) struct Prober {
    market: Arc<MarketState>,
    client: ProbeClient,
}

impl Prober {
    pub(crate) const LEASE: &str = "market.probes";

    pub(crate) fn new(
        market: Arc<MarketState>,

        may_call: fn(IpAddr) -> bool,
    ) -> Result<Self, OutboundError> {
        let client = ProbeClient::new(market.settings.http.proxy.as_ref(), may_call)?;
        Ok(Self { market, client })
    }

    async fn probe(&self, origin: &str) -> ProbeResult {
        if self.market.settings.own_origin.as_deref() == Some(origin) {
            ProbeResult::for_this_instance(&self.market.brand, self.market.lag().is_stale)
        } else {
            self.client.call(origin).await
        }
    }
}

#[async_trait]
impl LeasedWorker for Prober {
    async fn step(&mut self, fence: &Fence) -> anyhow::Result<Duration> {
        let MarketState { db, clock, .. } = &*self.market;
        // During the catch-up the directory is out of date, and its origins may have new owners.
        if !self.market.is_caught_up() {
            return Ok(Duration::from_secs(1));
        }
        let due = sql!(
            "SELECT i.origin, i.operator_account, i.registered_at, COALESCE(p.consecutive_failures, 0)
             FROM market_instances i
             LEFT JOIN market_probes p USING (operator_account, origin, registered_at)
             WHERE COALESCE(p.due_at, 0) <= $1 ORDER BY COALESCE(p.due_at, 0) LIMIT $2",
            clock.now(),
            AT_ONCE
        );
        let due: Vec<(String, String, Timestamp, u32)> = db.read().await?.all(due).await?;
        if due.is_empty() {
            return Ok(LOOK_EVERY);
        }
        let findings = join_all(due.iter().map(|(origin, ..)| self.probe(origin))).await;

        let mut tx = db.write_fenced(fence).await?;
        tx.execute(sql!(
            "DELETE FROM market_probes WHERE NOT EXISTS (
                 SELECT 1 FROM market_instances i
                 WHERE i.operator_account = market_probes.operator_account
                   AND i.origin = market_probes.origin
                   AND i.registered_at = market_probes.registered_at)"
        ))
        .await?;
        for ((origin, operator, registered_at, failures), finding) in due.iter().zip(findings) {
            let failures = if finding.is_failure() { failures + 1 } else { 0 };
            tx.execute(sql!(
                "INSERT INTO market_probes
                     (operator_account, origin, registered_at, status, probed_at, due_at,
                      consecutive_failures, report)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
                 ON CONFLICT (operator_account) DO UPDATE
                 SET status = $4, probed_at = $5, due_at = $6, consecutive_failures = $7,
                     report = COALESCE($8, market_probes.report)",
                operator,
                origin,
                registered_at,
                finding.status,
                clock.now(),
                clock.after(wait_after(failures)),
                failures,
                finding.report.map(Json)
            ))
            .await?;
        }
        tx.commit().await?;
        Ok(Duration::ZERO)
    }
}

fn wait_after(failures: u32) -> Duration {
    match failures {
        0 => Duration::from_mins(10),
        1..FAILURES_BEFORE_REMOVAL => Duration::from_hours(1),
        _ => Duration::from_hours(24),
    }
}
