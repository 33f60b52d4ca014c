//! Checks the health of the instances in the directory, so that clients can pick one that is up.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use gangway_core::db::{FromRow, Json};
use gangway_core::lease::Fence;
use gangway_core::outbound::{OutboundError, Proxy, Restricted};
use gangway_core::worker::LeasedWorker;
use gangway_core::{Timestamp, async_trait, sql, urls};
use gangway_web::utoipa::{self, ToSchema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use crate::features::MarketState;
use crate::features::profiles::reserved;
use crate::features::releases::Treasury;
use crate::protocol::text::utf16_len;
use crate::settings::fees::ExternalCoin;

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

    async fn probe(&self, listing: &Listing, treasury: &OwnTreasury) -> ProbeResult {
        let settings = &self.market.settings;
        if [&settings.own_origin, &settings.site_url].contains(&&Some(listing.origin.clone())) {
            return ProbeResult::for_this_instance(&self.market);
        }
        match self.client.call(&listing.origin).await {
            Some(answers) => answers.judge(listing, treasury, self.market.clock.now()),
            None => ProbeResult { status: Status::Good, report: None },
        }
    }
}

/// An entry of the directory, with what its earlier probes found.
#[derive(FromRow)]
struct Listing {
    origin: String,
    operator_account: String,
    registered_at: Timestamp,
    failures: u32,
    /// From the last probe that succeeded.
    #[row(json)]
    report: Report,
}

/// Our own fee addresses for BTC and XMR. They are unknown while we are behind the chain.
type OwnTreasury = [Option<Arc<str>>; 2];

#[async_trait]
impl LeasedWorker for Prober {
    async fn step(&mut self, fence: &Fence) -> anyhow::Result<Duration> {
        let MarketState { db, clock, .. } = &*self.market;
        // During the catch-up the directory is out of date, and its origins may have new owners.
        if !self.market.is_caught_up() {
            return Ok(Duration::from_secs(1));
        }
        let due = sql!(
            "SELECT i.origin, i.operator_account, i.registered_at, COALESCE(p.report, '{}') AS report,
                    COALESCE(p.consecutive_failures, 0) AS failures
             FROM market_instances i
             LEFT JOIN market_probes p USING (operator_account, origin, registered_at)
             WHERE COALESCE(p.due_at, 0) <= $1 ORDER BY COALESCE(p.due_at, 0) LIMIT $2",
            clock.now(),
            AT_ONCE
        );
        let due: Vec<Listing> = db.read().await?.all(due).await?;
        if due.is_empty() {
            return Ok(LOOK_EVERY);
        }
        let treasury = Treasury::newest(&mut db.read().await?).await?;
        let treasury = [ExternalCoin::Btc, ExternalCoin::Xmr].map(|coin| {
            let address = treasury.fee(coin, &self.market.settings.rules).address.clone();
            address.filter(|_| !self.market.lag().is_stale)
        });
        let findings = join_all(due.iter().map(|listing| self.probe(listing, &treasury))).await;

        let mut tx = db.write_fenced(fence).await?;
        tx.execute(sql!(
            "DELETE FROM market_probes WHERE NOT EXISTS (
                 SELECT 1 FROM market_instances i
                 WHERE i.operator_account = market_probes.operator_account
                   AND i.origin = market_probes.origin
                   AND i.registered_at = market_probes.registered_at)"
        ))
        .await?;
        for (listing, finding) in due.iter().zip(findings) {
            let failures = if finding.status.is_failure() { listing.failures + 1 } else { 0 };
            tx.execute(sql!(
                "INSERT INTO market_probes
                     (operator_account, origin, registered_at, status, probed_at, due_at,
                      consecutive_failures, report)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
                 ON CONFLICT (operator_account) DO UPDATE
                 SET status = $4, probed_at = $5, due_at = $6, consecutive_failures = $7,
                     report = COALESCE($8, market_probes.report)",
                listing.operator_account,
                listing.origin,
                listing.registered_at,
                <&str>::from(finding.status),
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

const MAX_REPLY_BYTES: usize = 256 * 1024;
const MAX_TEXT_UNITS: usize = 512;
/// Clients show a contact as a link, so it is kept only if it starts with one of these.
const CONTACT_SCHEMES: [&str; 5] = ["https://", "mailto:", "matrix:", "xmpp:", "nostr:"];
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
            value.as_str().filter(|text| utf16_len(text) <= MAX_TEXT_UNITS).map(str::to_owned)
        };
        let network = |name: &str| (name.to_owned(), text(&about["alt_networks"][name]));
        Self {
            name: text(&about["name"]),
            tagline: text(&about["tagline"]),
            contact_url: text(&about["contact_url"])
                .filter(|url| CONTACT_SCHEMES.iter().any(|it| url.starts_with(it))),
            alt_networks: Some(NETWORKS.map(network).into()),
            indexed_block: health["indexed_block"].as_u64(),
            chain_lag_sec: (health["lag_blocks"].as_u64())
                .and_then(|blocks| blocks.checked_mul(SECONDS_PER_BLOCK)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
enum Status {
    /// It works, and was listed within the last week.
    Good,
    /// It works.
    Quiet,
    /// It is behind the chain, and catching up.
    Syncing,
    /// It is behind the chain and stuck, or its health makes no sense.
    Stale,
    /// It names another relay account than the one that listed it, or takes fees at other
    /// addresses.
    Mismatch,
    Unreachable,
}

impl Status {
    fn is_failure(self) -> bool {
        matches!(self, Self::Stale | Self::Mismatch | Self::Unreachable)
    }
}

struct ProbeResult {
    status: Status,
    /// `None` keeps the previous report.
    report: Option<Report>,
}

impl ProbeResult {
    fn for_this_instance(market: &MarketState) -> Self {
        let (branding, brand) = (&market.settings.branding, &market.brand);
        let report = Report {
            name: branding.name.clone().or(brand.file.is_some().then(|| brand.name.clone())),
            tagline: branding.tagline.clone().or(brand.tagline.clone()),
            contact_url: branding.contact_url.clone(),
            ..Report::new(&Value::Null, &json!({ "alt_networks": branding.alt_networks }))
        };
        let status = if market.lag().is_stale { Status::Syncing } else { Status::Good };
        Self { status, report: Some(report) }
    }
}

/// An instance that is further behind than this many blocks is syncing.
const MAX_LAG_BLOCKS: f64 = 30.0;
const NEW_FOR: Duration = Duration::from_hours(7 * 24);

/// What an instance answered. None of it is trusted, so each field is checked.
#[derive(Default)]
struct Answers {
    /// The body of `/v1/instance`, or null if that failed.
    about: Value,
    health: Option<Value>,
    has_orderbook: bool,
}

impl Answers {
    fn judge(&self, listing: &Listing, treasury: &OwnTreasury, now: Timestamp) -> ProbeResult {
        let status = self.status(listing, treasury, now);
        let health = self.health.as_ref().filter(|_| !status.is_failure());
        ProbeResult { status, report: health.map(|health| Report::new(health, &self.about)) }
    }

    fn status(&self, listing: &Listing, treasury: &OwnTreasury, now: Timestamp) -> Status {
        let Self { about, health, has_orderbook } = self;
        let addresses = ["btc", "xmr"].map(|coin| about["treasury"].get(coin));
        let is_address = |it: &Option<&Value>| it.is_some_and(|it| it.is_string() || it.is_null());
        let is_well_formed = about["alt_networks"].is_object()
            && (about.get("treasury").is_none() || addresses.iter().all(is_address));
        let Some(relay) = about["relay_account"].as_str().filter(|_| is_well_formed) else {
            return Status::Unreachable;
        };

        let operator = listing.operator_account.as_str();
        let are_both_reserved = [relay, operator].iter().all(|it| reserved::NAMES.contains(it));
        let has_other_address = addresses.iter().zip(treasury).any(|(theirs, ours)| {
            theirs.and_then(Value::as_str).zip(ours.as_deref()).is_some_and(|(a, b)| a != b)
        });
        if (relay != operator && !are_both_reserved) || has_other_address {
            return Status::Mismatch;
        }

        let Some(health) = health else { return Status::Unreachable };
        let (Some(state @ ("ok" | "degraded")), Some(lag), Some(block)) = (
            health["status"].as_str(),
            health["lag_blocks"].as_f64(),
            health["indexed_block"].as_f64(),
        ) else {
            return Status::Stale;
        };
        let is_stuck = listing.report.indexed_block.is_some_and(|before| block <= before as f64);
        match state {
            "degraded" if is_stuck => Status::Stale,
            _ if state == "degraded" || lag > MAX_LAG_BLOCKS => Status::Syncing,
            _ if *has_orderbook && now < listing.registered_at + NEW_FOR => Status::Good,
            _ => Status::Quiet,
        }
    }
}

const TIMEOUT: Duration = Duration::from_secs(5);
const ONION_TIMEOUT: Duration = Duration::from_secs(20);

struct ProbeClient {
    client: Restricted,
    has_proxy: bool,
}

impl ProbeClient {
    fn new(proxy: Option<&Proxy>, may_call: fn(IpAddr) -> bool) -> Result<Self, OutboundError> {
        Ok(Self { client: Restricted::through(proxy, may_call)?, has_proxy: proxy.is_some() })
    }

    /// Returns `None` for a hidden service that there is no proxy for.
    async fn call(&self, origin: &str) -> Option<Answers> {
        let url = Url::parse(origin).ok();
        let host = url.as_ref().and_then(Url::host_str).unwrap_or_default().trim_end_matches('.');
        let is_hidden = HIDDEN_SUFFIXES.iter().any(|suffix| host.ends_with(suffix));
        if is_hidden && !(self.has_proxy && url.as_ref().is_some_and(urls::is_onion)) {
            return None;
        }
        let fetch =
            |path| self.fetch(origin, path, if is_hidden { ONION_TIMEOUT } else { TIMEOUT });
        let Some(about) = fetch("/v1/instance").await else { return Some(Answers::default()) };
        let health = fetch("/v1/health").await;
        let has_orderbook = health.is_some() && fetch("/v1/orderbook?limit=1").await.is_some();
        Some(Answers { about, health, has_orderbook })
    }

    async fn fetch(&self, origin: &str, path: &str, timeout: Duration) -> Option<Value> {
        let request = self.client.get(&format!("{origin}{path}"));
        let reply =
            async { request?.timeout(timeout).max_reply_bytes(MAX_REPLY_BYTES).send().await };
        let reply =
            reply.await.inspect_err(|error| tracing::debug!(origin, %error, "A probe failed"));
        serde_json::from_slice(&reply.ok().filter(|reply| reply.status == 200)?.body).ok()
    }
}
