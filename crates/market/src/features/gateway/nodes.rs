//! What the nodes charge for an account, and how healthy they are.
//!
//! Only well-known, hidden and local nodes are listed, and only by their origin. Any other may be
//! private, or have a key in its address.

use std::sync::Arc;
use std::time::Duration;

use gangway_chain::{NodeState, NodeUrl, RpcError};
use gangway_core::Timestamp;
use gangway_graphene::Asset;
use gangway_web::axum::http::Uri;
use gangway_web::utoipa::{self, IntoParams, ToSchema};
use gangway_web::{Error, Route, State, TypedJson};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::Gateway;
use crate::protocol::http::{self, Header, cache_control};
use crate::protocol::query::Params;
use crate::protocol::text::{is_base32, is_made_of};
use crate::protocol::wire::Time;

const FEE_LIFETIME: Duration = Duration::from_hours(24);
const FALLBACK_LIFETIME: Duration = Duration::from_mins(1);
const PROBE_LIFETIME: Duration = Duration::from_secs(5);

pub(super) fn routes() -> [Route<Arc<Gateway>>; 2] {
    [
        http::lookup("/v1/chain-fee", chain_fee).summary("What the chain charges for an account"),
        http::lookup("/v1/rpc-endpoints", endpoints)
            .query::<Options>()
            .summary("The nodes' health"),
    ]
}

/// The last readings. Each is locked while it is taken again, so all who ask share one call.
#[derive(Default)]
pub(super) struct Readings {
    fee: Mutex<Option<ChainFee>>,
    probe: Mutex<Option<Endpoints>>,
}

fn is_within(lifetime: Duration, Time(since): Time, now: Timestamp) -> bool {
    (since..since + lifetime).contains(&now)
}

#[derive(Clone, Copy, Serialize, ToSchema)]
#[schema(as = market::ChainFee)]
struct ChainFee {
    account_creation_fee_blurt: f64,
    observed_at: Time,
    /// `chain`, or `fallback` if no node answered.
    source: &'static str,
}

async fn chain_fee(State(gateway): State<Arc<Gateway>>) -> (Header, TypedJson<ChainFee>) {
    #[derive(Deserialize)]
    struct Properties {
        account_creation_fee: Asset,
    }

    let (market, mut last) = (&gateway.market, gateway.readings.fee.lock().await);
    let is_fresh = |fee: &ChainFee| {
        let lifetime = if fee.source == "chain" { FEE_LIFETIME } else { FALLBACK_LIFETIME };
        is_within(lifetime, fee.observed_at, market.clock.now())
    };
    let fee = if let Some(fee) = last.filter(is_fresh) {
        fee
    } else {
        let served = gateway.relay.read("get_chain_properties", "[]").await.ok();
        let (blurt, source) = match served.and_then(|it| serde_json::from_str(it.get()).ok()) {
            Some(Properties { account_creation_fee: fee }) => (fee.units as f64 / 1_000.0, "chain"),
            None => (market.settings.serving.account_creation_fee_blurt, "fallback"),
        };
        let observed_at = Time(market.clock.now());
        *last.insert(ChainFee { account_creation_fee_blurt: blurt, observed_at, source })
    };
    (cache_control("public, max-age=3600"), TypedJson(fee))
}

#[derive(Deserialize, IntoParams)]
struct Options {
    /// `1` asks each node now. Otherwise the reply tells of the indexer's own calls.
    probe: Option<String>,
}

#[derive(Clone, Serialize, ToSchema)]
#[schema(as = market::Endpoints)]
struct Endpoints {
    network: &'static str,
    generated_at: Time,
    endpoints: Vec<Endpoint>,
}

#[derive(Clone, Serialize, ToSchema)]
#[schema(as = market::Endpoint)]
struct Endpoint {
    url: String,
    transport: Transport,
    healthy: bool,
    latency_ms: Option<u128>,
    consecutive_failures: u32,
    cooldown_ms: u128,
    /// In a probe, and for a hidden node whose proxy is down.
    #[serde(skip_serializing_if = "Option::is_none")]
    failure_reason: Option<Option<&'static str>>,
    /// Only in a probe.
    #[serde(skip_serializing_if = "Option::is_none")]
    http_status: Option<Option<u16>>,
}

/// In the order in which nodes are listed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = market::Transport)]
enum Transport {
    Clearnet,
    Tor,
    I2p,
    Local,
}

async fn endpoints(
    State(gateway): State<Arc<Gateway>>,
    uri: Uri,
) -> Result<TypedJson<Endpoints>, Error> {
    let Options { probe } = Params::of(&uri).reversed().read()?;
    let (clock, nodes) = (&gateway.market.clock, listed(gateway.market.pool.nodes()));
    let report =
        |endpoints| Endpoints { network: "morphit", generated_at: Time(clock.now()), endpoints };
    if probe.as_deref() != Some("1") {
        return Ok(TypedJson(report(nodes.iter().map(Endpoint::as_used).collect())));
    }
    let mut last = gateway.readings.probe.lock().await;
    if let Some(last) =
        last.as_ref().filter(|it| is_within(PROBE_LIFETIME, it.generated_at, clock.now()))
    {
        return Ok(TypedJson(last.clone()));
    }
    let urls: Vec<_> = nodes.into_iter().map(|node| node.url).collect();
    let outcomes = gateway.relay.probe(&urls).await;
    let endpoints =
        urls.iter().zip(outcomes).map(|(url, outcome)| Endpoint::as_probed(url, outcome));
    Ok(TypedJson(last.insert(report(endpoints.collect())).clone()))
}

fn listed(mut nodes: Vec<NodeState>) -> Vec<NodeState> {
    let public = NodeUrl::public_blurt_nodes();
    let rank = |node: &NodeState| public.iter().position(|url| *url == node.url);
    nodes.retain(|node| Transport::of(&node.url) != Transport::Clearnet || rank(node).is_some());
    nodes.sort_by_key(|node| (Transport::of(&node.url), rank(node)));
    nodes
}

impl Transport {
    fn of(url: &NodeUrl) -> Self {
        match url.host().rsplit_once('.') {
            _ if url.is_loopback() => Self::Local,
            Some((name, "onion")) if is_made_of(name, 56..=56, is_base32) => Self::Tor,
            Some((_, "i2p")) => Self::I2p,
            _ => Self::Clearnet,
        }
    }
}

const PROXY_IS_DOWN: &str = "transport_off";

impl Endpoint {
    fn as_used(node: &NodeState) -> Self {
        let reason = node.last_error.as_ref().map(|error| explain(&node.url, error).0);
        Self {
            url: node.url.to_string(),
            transport: Transport::of(&node.url),
            healthy: node.failures_in_a_row == 0,
            latency_ms: node.latency.map(|latency| latency.as_millis()),
            consecutive_failures: node.failures_in_a_row,
            cooldown_ms: node.rest_left.as_millis(),
            failure_reason: (reason == Some(PROXY_IS_DOWN)).then_some(reason),
            http_status: None,
        }
    }

    fn as_probed(url: &NodeUrl, outcome: Result<Duration, RpcError>) -> Self {
        let (reason, status) = outcome.as_ref().err().map(|error| explain(url, error)).unzip();
        Self {
            url: url.to_string(),
            transport: Transport::of(url),
            healthy: outcome.is_ok(),
            consecutive_failures: outcome.is_err().into(),
            latency_ms: outcome.ok().map(|latency| latency.as_millis()),
            cooldown_ms: 0,
            failure_reason: Some(reason),
            http_status: Some(status.flatten()),
        }
    }
}

/// Morphit's word for a failure, and the HTTP status if there was one.
fn explain(url: &NodeUrl, error: &RpcError) -> (&'static str, Option<u16>) {
    let cause = match error {
        RpcError::Transport(cause) => cause.to_string().to_lowercase(),
        RpcError::Http { status, .. } => return ("http", Some(*status)),
        RpcError::Refused(_) => return ("rpc_error", Some(200)),
        _ => return ("bad_body", Some(200)),
    };
    let is_hidden = matches!(Transport::of(url), Transport::Tor | Transport::I2p);
    let signs = [
        ("refused", if is_hidden { PROXY_IS_DOWN } else { "refused" }),
        ("timed out", "timeout"),
        ("deadline", "timeout"),
        ("lookup", "dns"),
        ("certificate", "tls"),
        ("tls", "tls"),
    ];
    let found = signs.into_iter().find(|(sign, _)| cause.contains(sign));
    (found.map_or("network", |(_, reason)| reason), None)
}
