//! Checks the health of the instances in the directory, so that clients can pick one that is up.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use gangway_core::brand::Brand;
use gangway_core::db::Json;
use gangway_core::lease::Fence;
use gangway_core::outbound::{OutboundError, Proxy, Restricted};
use gangway_core::worker::LeasedWorker;
use gangway_core::{Timestamp, async_trait, sql, urls};
use gangway_web::utoipa::{self, ToSchema};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::features::MarketState;

/// A week of hourly failures. The instance is then hidden and probed daily, until it responds.
pub(super) const FAILURES_BEFORE_REMOVAL: u32 = 168;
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
            let failures =
                if finding.status == ProbeResult::UNREACHABLE.status { failures + 1 } else { 0 };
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

const MAX_REPLY_BYTES: usize = 64 * 1024;
const MAX_TEXT_BYTES: usize = 512;
const SECONDS_PER_BLOCK: u64 = 3;
const NETWORKS: [&str; 7] = ["tor", "lokinet", "i2p_b32", "i2p_name", "ens", "i2p", "nostr"];
/// DNS cannot resolve these names, and a query would reveal which instances we list.
const HIDDEN_SUFFIXES: [&str; 3] = [".onion", ".i2p", ".loki"];

/// What an instance says of itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = market::Report)]
pub(crate) struct Report {
    name: Option<String>,
    tagline: Option<String>,
    contact_url: Option<String>,
    alt_networks: Option<BTreeMap<String, Option<String>>>,
    indexed_block: Option<u64>,
    chain_lag_sec: Option<u64>,
}

impl Report {
    /// Builds it from the bodies of `/v1/health` and `/v1/instance`.
    fn new(health: &Value, about: &Value) -> Self {
        let text = |value: &Value| {
            value.as_str().filter(|text| text.len() <= MAX_TEXT_BYTES).map(str::to_owned)
        };
        let network = |name: &str| (name.to_owned(), text(&about["alt_networks"][name]));
        Self {
            name: text(&about["name"]),
            tagline: text(&about["tagline"]),
            // Clients show this as a link, so only https is kept.
            contact_url: text(&about["contact_url"]).filter(|url| url.starts_with("https://")),
            alt_networks: Some(NETWORKS.map(network).into()),
            indexed_block: health["indexed_block"].as_u64(),
            chain_lag_sec: (health["lag_blocks"].as_u64())
                .and_then(|blocks| blocks.checked_mul(SECONDS_PER_BLOCK)),
        }
    }
}

struct ProbeResult {
    status: &'static str,
    /// `None` keeps the previous report.
    report: Option<Report>,
}

impl ProbeResult {
    const UNREACHABLE: Self = Self { status: "unreachable", report: None };

    fn for_this_instance(brand: &Brand, is_behind: bool) -> Self {
        let report = Report {
            name: brand.file.is_some().then(|| brand.name.clone()),
            tagline: brand.tagline.clone(),
            ..Report::new(&Value::Null, &Value::Null)
        };
        Self { status: if is_behind { "syncing" } else { "good" }, report: Some(report) }
    }
}

/// Calls another instance. Its response is not trusted, so the size and each field are checked.
struct ProbeClient {
    client: Restricted,
    has_proxy: bool,
}

impl ProbeClient {
    fn new(proxy: Option<&Proxy>, may_call: fn(IpAddr) -> bool) -> Result<Self, OutboundError> {
        Ok(Self { client: Restricted::through(proxy, may_call)?, has_proxy: proxy.is_some() })
    }

    async fn call(&self, origin: &str) -> ProbeResult {
        let url = Url::parse(origin).ok();
        let host = url.as_ref().and_then(Url::host_str).unwrap_or_default().trim_end_matches('.');
        let is_hidden = HIDDEN_SUFFIXES.iter().any(|suffix| host.ends_with(suffix));
        if is_hidden && !(self.has_proxy && url.as_ref().is_some_and(urls::is_onion)) {
            return ProbeResult { status: "good", report: None };
        }
        let health = self.fetch(origin, "/v1/health").await.unwrap_or_default();
        let status = match health["status"].as_str() {
            Some("ok") => "good",
            Some("degraded") => "stale",
            _ => return ProbeResult::UNREACHABLE,
        };
        let about = self.fetch(origin, "/v1/instance").await.unwrap_or_default();
        ProbeResult { status, report: Some(Report::new(&health, &about)) }
    }

    async fn fetch(&self, origin: &str, path: &str) -> Option<Value> {
        let request = self.client.get(&format!("{origin}{path}"));
        let reply = async { request?.max_reply_bytes(MAX_REPLY_BYTES).send().await }.await;
        let reply = reply.inspect_err(|error| tracing::debug!(origin, %error, "A probe failed"));
        serde_json::from_slice(&reply.ok().filter(|reply| reply.status == 200)?.body).ok()
    }
}
