//! What `/v1/health` adds for the operator's own tools.
//!
//! Only a caller on this computer gets it, and not through a proxy. A hidden service can make a
//! stranger look like such a caller, so it holds no key, no URL's path and no error's own text.

use std::sync::atomic::Ordering::Relaxed;

use gangway_chain::Block;
use gangway_web::ClientAddress;
use gangway_web::axum::http::{HeaderMap, Uri};
use gangway_web::utoipa::{self, ToSchema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::HealthState;
use crate::features::MarketState;
use crate::protocol::query::Params;
use crate::protocol::wire::Time;

const ASKING_HEADER: &str = "x-morphit-local-health";
const PROXY_HEADERS: [&str; 3] = ["x-forwarded-for", "x-real-ip", "forwarded"];
const NO_QUORUM: &str = "No quorum of nodes answered.";

#[derive(Deserialize)]
struct Options {
    verbose: Option<String>,
}

/// Each part is absent unless a caller on the server itself asks for it.
#[derive(Default, Serialize, ToSchema)]
#[schema(as = market::Diagnostics)]
pub(super) struct Diagnostics {
    /// With the header `x-morphit-local-health: 1`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    fastpath: Option<Value>,
    /// With the same header.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    price_feeds: Option<Value>,
    /// With `?verbose=1`, if `MARKET_VERBOSE_HEALTH` is on.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    diagnostics: Option<Value>,
}

impl Diagnostics {
    pub(super) fn asked_for(
        state: &HealthState,
        ClientAddress(caller): ClientAddress,
        headers: &HeaderMap,
        uri: &Uri,
    ) -> Self {
        if !caller.is_loopback() || PROXY_HEADERS.iter().any(|name| headers.contains_key(*name)) {
            return Self::default();
        }
        let market = &state.market;
        let has_header = headers.get(ASKING_HEADER).is_some_and(|value| value == "1");
        let options = Params::of(uri).reversed().read::<Options>();
        let is_verbose = market.settings.serving.has_verbose_health
            && options.is_ok_and(|options| options.verbose.as_deref() == Some("1"));
        Self {
            fastpath: has_header.then(|| head_reader(market)),
            price_feeds: has_header.then(|| market.price_sources()),
            diagnostics: is_verbose.then(|| verbose(state)),
        }
    }
}

fn head_reader(market: &MarketState) -> Value {
    let status = *market.feed.status().borrow();
    let newest = market.feed.reversible().borrow().last().map(Block::number);
    let cut_off_at = status.last_cut_off_at.map(Time);
    json!({
        "running": status.is_caught_up && !status.is_cut_off,
        "scannedHead": newest.unwrap_or(status.indexed_block),
        "emitted": market.early_messages.load(Relaxed),
        "lastError": cut_off_at.map(|_| NO_QUORUM),
        "lastErrorAt": cut_off_at,
    })
}

fn verbose(HealthState { market, views, .. }: &HealthState) -> Value {
    let nodes = market.pool.nodes().into_iter().map(|node| {
        let state = match (node.rest_left.is_zero(), node.failures_in_a_row) {
            (false, _) => "open",
            (true, 0) => "closed",
            (true, _) => "half_open",
        };
        json!({
            "url": node.url.to_string(),
            "state": state,
            "consecutive_failures": node.failures_in_a_row,
            "cooldown_remaining_ms": node.rest_left.as_millis(),
            "ewma_latency_ms": node.latency.map(|latency| latency.as_millis()),
            "last_success_age_s": node.answered_at.map(|at| market.seconds_since(at)),
        })
    });
    let cut_off_at = market.feed.status().borrow().last_cut_off_at.map(Time);
    let readers = views.iter().filter_map(|view| view.readers());
    json!({
        "last_error": cut_off_at.map(|_| NO_QUORUM),
        "last_error_at": cut_off_at,
        "started_at": Time(market.started_at),
        "rpc_endpoints": Value::from_iter(nodes),
        "explorers": market.explorer_health.report(&market.settings.explorers),
        "price": market.price_feed_health(),
        // Market holds no key and watches no balance.
        "operator_balances": [],
        "sse_subscribers": Value::from_iter(readers),
    })
}
