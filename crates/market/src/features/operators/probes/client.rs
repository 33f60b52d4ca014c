//! Probes one instance. The response is not trusted, so its size and each field are checked.

use std::collections::BTreeMap;
use std::net::IpAddr;

use gangway_core::brand::Brand;
use gangway_core::outbound::{OutboundError, Proxy, Restricted};
use gangway_core::urls;
use gangway_web::utoipa::{self, ToSchema};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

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

pub(super) struct ProbeResult {
    pub(super) status: &'static str,
    /// `None` keeps the previous report.
    pub(super) report: Option<Report>,
}

impl ProbeResult {
    const UNREACHABLE: Self = Self { status: "unreachable", report: None };

    pub(super) fn for_this_instance(brand: &Brand, is_behind: bool) -> Self {
        let report = Report {
            name: brand.file.is_some().then(|| brand.name.clone()),
            tagline: brand.tagline.clone(),
            ..Report::new(&Value::Null, &Value::Null)
        };
        Self { status: if is_behind { "syncing" } else { "good" }, report: Some(report) }
    }

    pub(super) fn is_failure(&self) -> bool {
        self.status == Self::UNREACHABLE.status
    }
}

pub(super) struct ProbeClient {
    client: Restricted,
    has_proxy: bool,
}

impl ProbeClient {
    pub(super) fn new(
        proxy: Option<&Proxy>,
        may_call: fn(IpAddr) -> bool,
    ) -> Result<Self, OutboundError> {
        Ok(Self { client: Restricted::through(proxy, may_call)?, has_proxy: proxy.is_some() })
    }

    pub(super) async fn call(&self, origin: &str) -> ProbeResult {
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
