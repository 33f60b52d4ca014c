//! Reports how far the index is behind the chain: at `/v1/health`, and to the kernel's `/health`
//! and metrics.

use std::sync::Arc;

use gangway_web::utoipa::{self, ToSchema};
use gangway_web::{Gauge, Reading, State, TypedJson};
use serde::Serialize;
use serde_json::{Value, json};

use crate::features::MarketState;
use crate::protocol::http::{Header, NO_STORE};

#[derive(Serialize, ToSchema)]
pub(super) struct Health {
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
    /// This and the next three fields never change. Morphit's clients expect them.
    #[schema(value_type = Object)]
    ipfs_seeding: Value,
    #[schema(value_type = Object)]
    system: Value,
    #[schema(value_type = Object)]
    relay: Value,
    #[schema(value_type = Object)]
    price_feed: Value,
}

/// The fields of `system` are null, so that the public cannot see the host's load and disk.
pub(super) async fn show(State(market): State<Arc<MarketState>>) -> (Header, TypedJson<Health>) {
    let lag = market.lag();
    let note = if market.is_caught_up() {
        format!("Up to {} is normal: only final blocks count.", market.settings.stale_lag)
    } else {
        "Reading the chain for the first time. Other routes answer 503.".to_owned()
    };
    let nodes = market.pool.nodes();
    let uptime = market.clock.now().duration_since(market.started_at);
    let health = Health {
        status: if lag.is_stale { "degraded" } else { "ok" },
        version: env!("CARGO_PKG_VERSION"),
        uptime_sec: uptime.as_secs().try_into().unwrap_or(0),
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
        relay: json!({ "up": false }),
        price_feed: json!({ "enabled": false }),
    };
    (NO_STORE, TypedJson(health))
}

pub(super) fn probe(market: &MarketState) -> Reading {
    let lag = market.lag();
    let reading = [
        ("market_indexed_block", "The last indexed block that the API shows", lag.indexed_block),
        (
            "market_lag_blocks",
            "Blocks between the last indexed block and the chain's head",
            lag.blocks,
        ),
    ]
    .into_iter()
    .fold(Reading::new(), |all, (name, help, it)| all.gauge(Gauge::new(name, help, f64::from(it))));
    match (market.is_caught_up(), lag.is_stale) {
        (false, _) => reading.degraded("the first catch-up is still running"),
        (true, true) => {
            reading.degraded("the index is behind the chain, or no quorum of nodes responds")
        }
        (true, false) => reading,
    }
}
