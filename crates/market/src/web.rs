//! What Market serves over HTTP: the features' API routes, the public pages and the console.

mod client;
mod console;
mod diagnostics;
mod pages;

use std::sync::Arc;

use gangway_web::axum::http::header::{
    ACCESS_CONTROL_ALLOW_ORIGIN, CACHE_CONTROL, CONTENT_LENGTH, ORIGIN, TRANSFER_ENCODING, VARY,
};
use gangway_web::axum::http::{HeaderMap, HeaderName, HeaderValue, Uri, request};
use gangway_web::utoipa::{self, ToSchema};
use gangway_web::{
    ClientAddress, Context, Dialect, Error, Fatal, Gauge, IntoResponse, Json, Method, Parts,
    Reading, Response, State, StatusCode, TypedJson,
};
use serde::Serialize;
use serde_json::{Value, json};

use self::diagnostics::Diagnostics;
use crate::features::prices::PriceFeedHealth;
use crate::features::{FEATURES, LiveView, MarketState, Wiring};
use crate::protocol::http::{self, Conventions, Header, NO_STORE};
use crate::settings::Settings;

/// Collects every route and job that serves readers, and the views that must follow the tables.
pub(crate) fn mount(
    market: &Arc<MarketState>,
    context: &Context,
) -> Result<(Parts, Vec<Arc<dyn LiveView>>), Fatal> {
    let mut wiring = Wiring {
        market: market.clone(),
        context,
        conventions: conventions(&market.settings),
        parts: Parts::new(),
        views: Vec::new(),
    };
    for feature in FEATURES {
        (feature.serve)(&mut wiring)?;
    }
    client::serve(&mut wiring)?;
    let route = http::get("/v1/health", health);
    let (views, context) = (wiring.views.clone(), context.clone());
    let state = Arc::new(HealthState { market: market.clone(), views, context });
    wiring.add(state, [route.summary("How far this instance trails the chain")]);

    pages::serve(&mut wiring);

    let probed = market.clone();
    let parts = (wiring.parts)
        .probe("market", move || std::future::ready(Ok(health_probe(&probed))))
        .console(console::section(market.clone()));
    Ok((parts, wiring.views))
}

struct HealthState {
    market: Arc<MarketState>,
    views: Vec<Arc<dyn LiveView>>,
    context: Context,
}

#[derive(Serialize, ToSchema)]
struct Health {
    /// `ok` or `degraded`.
    status: &'static str,
    version: &'static str,
    uptime_sec: u64,
    chain_head_block: u32,
    indexed_block: u32,
    lag_blocks: u32,
    lag_blocks_note: String,
    stale: bool,
    rpc_endpoints_healthy: usize,
    rpc_endpoints_total: usize,
    /// This and the next field never change. Morphit's clients expect them.
    #[schema(value_type = Object)]
    ipfs_seeding: Value,
    #[schema(value_type = Object)]
    system: Value,
    /// `up` says whether this process serves `/relay`.
    #[schema(value_type = Object)]
    relay: Value,
    price_feed: PriceFeedHealth,
    #[serde(flatten)]
    diagnostics: Diagnostics,
}

/// Reports how far the index is behind the chain. The fields of `system` are null, so that the
/// public cannot see the host's load and disk.
async fn health(
    State(state): State<Arc<HealthState>>,
    caller: ClientAddress,
    headers: HeaderMap,
    uri: Uri,
) -> (Header, TypedJson<Health>) {
    let market = &state.market;
    let mut routes = state.context.manifest().into_iter().flat_map(|manifest| &manifest.routes);
    let has_relay = routes.any(|route| route.path == "/relay/v1/health");
    let lag = market.lag();
    let note = if market.is_caught_up() {
        format!("Up to {} is normal: only final blocks count.", market.settings.stale_lag)
    } else {
        "Reading the chain for the first time. Other routes answer 503.".to_owned()
    };
    let nodes = market.pool.nodes();
    let health = Health {
        status: if lag.is_stale { "degraded" } else { "ok" },
        version: env!("CARGO_PKG_VERSION"),
        uptime_sec: market.seconds_since(market.started_at),
        chain_head_block: lag.head_block,
        indexed_block: lag.indexed_block,
        lag_blocks: lag.blocks,
        lag_blocks_note: note,
        stale: lag.is_stale,
        rpc_endpoints_healthy: nodes.iter().filter(|node| node.trouble.is_none()).count(),
        rpc_endpoints_total: nodes.len(),
        ipfs_seeding: json!({ "state": "not-configured", "detail": "This instance seeds nothing." }),
        system: json!({
            "cpu_pct": null, "mem_pct": null, "mem_used_gb": null, "mem_total_gb": null,
            "disk_pct": null, "disk_used_gb": null, "disk_total_gb": null, "disk_avail_gb": null,
        }),
        relay: json!({ "up": has_relay }),
        price_feed: market.price_feed_health(),
        diagnostics: Diagnostics::asked_for(&state, caller, &headers, &uri),
    };
    (NO_STORE, TypedJson(health))
}

/// Reports the same to the kernel's `/health` and metrics.
fn health_probe(market: &MarketState) -> Reading {
    let lag = market.lag();
    let block_help = "The last indexed block that the API shows";
    let lag_help = "Blocks between the last indexed block and the chain's head";
    let reading = Reading::new()
        .gauge(Gauge::new("market_indexed_block", block_help, f64::from(lag.indexed_block)))
        .gauge(Gauge::new("market_lag_blocks", lag_help, f64::from(lag.blocks)));
    match (market.is_caught_up(), lag.is_stale) {
        (false, _) => reading.degraded("the first catch-up is still running"),
        (true, true) => {
            reading.degraded("the index is behind the chain, or no quorum of nodes responds")
        }
        (true, false) => reading,
    }
}

fn conventions(settings: &Settings) -> Conventions {
    let (serving, allowed_origins) = (&settings.serving, settings.allowed_origins.clone());
    Conventions {
        dialect: Arc::new(Morphit { allowed_origins, max_body_bytes: serving.max_body_bytes }),
        max_body_bytes: serving.max_body_bytes,
        lists_per_minute: serving.lists_per_minute,
        lookups_per_minute: serving.lookups_per_minute,
        client_hosts: serving.client_hosts(),
    }
}

const USUAL_CACHING: &str = "public, max-age=3";

static ON_EVERY_REPLY: [(HeaderName, HeaderValue); 8] = [
    header("access-control-allow-headers", "content-type"),
    header("access-control-allow-methods", "GET, OPTIONS"),
    header("access-control-max-age", "600"),
    header(
        "content-security-policy",
        "default-src 'none'; frame-ancestors 'none'; base-uri 'none'",
    ),
    header("cross-origin-resource-policy", "cross-origin"),
    header("referrer-policy", "no-referrer"),
    header("x-content-type-options", "nosniff"),
    header("x-frame-options", "DENY"),
];

const fn header(name: &'static str, value: &'static str) -> (HeaderName, HeaderValue) {
    (HeaderName::from_static(name), HeaderValue::from_static(value))
}

/// The headers and error bodies that Morphit's clients expect.
#[derive(Debug)]
struct Morphit {
    allowed_origins: Vec<String>,
    max_body_bytes: usize,
}

impl Dialect for Morphit {
    fn intercept(&self, request: &request::Parts) -> Option<Response> {
        if request.method == Method::OPTIONS {
            return Some(StatusCode::NO_CONTENT.into_response());
        }
        // The limit is checked here, not by each route, because it applies to unknown paths and
        // methods too.
        let length = request.headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok());
        let (status, why) = if request.headers.contains_key(TRANSFER_ENCODING) {
            (StatusCode::LENGTH_REQUIRED, "A body must declare its length.".to_owned())
        } else if length?.parse::<usize>().ok()? > self.max_body_bytes {
            (
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("The body is over the limit of {} bytes.", self.max_body_bytes),
            )
        } else {
            return None;
        };
        Some(self.refuse(&Error::new(status, "bad_request").message(why)))
    }

    fn refuse(&self, error: &Error) -> Response {
        let is_wrong_method = error.status() == StatusCode::METHOD_NOT_ALLOWED;
        let error = if is_wrong_method { &Error::not_found() } else { error };
        let code = match error.status().as_u16() {
            404 => "not_found",
            429 => "rate_limited",
            503 if error.code() == "rate_limited" => "rate_limited",
            503 => "unavailable",
            500.. => "internal",
            _ => "bad_request",
        };
        let body = json!({ "status": "error", "code": code, "message": error.text() });
        (error.status(), (code == "unavailable").then_some(NO_STORE), Json(body)).into_response()
    }

    fn finish(&self, request: &HeaderMap, reply: &mut Response) {
        let headers = reply.headers_mut();
        headers.reserve(2 * ON_EVERY_REPLY.len());
        headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static(USUAL_CACHING));
        for (name, value) in &ON_EVERY_REPLY {
            headers.entry(name).or_insert_with(|| value.clone());
        }
        if let Some(origin) = request.get(ORIGIN)
            && self.allowed_origins.iter().any(|allowed| allowed == origin)
        {
            headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
            headers.append(VARY, HeaderValue::from_static("Origin"));
        }
    }
}
