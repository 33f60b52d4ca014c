//! This instance, the others, and the software that clients should run.

use std::sync::Arc;

use gangway_web::axum::http::Uri;
use gangway_web::utoipa::{self, IntoParams};
use gangway_web::{Error, IntoResponse, Json, Response, State};
use serde::Deserialize;
use serde_json::json;

use crate::features::releases::routes as release;
use crate::features::releases::routes::Release;
use crate::features::state::MarketState;
use crate::protocol::http::{NO_STORE, cache_control, events};
use crate::protocol::query::Params;

/// In the order in which they are listed. `syncing` comes last, and cannot be asked for.
const STATUSES: [&str; 6] = ["good", "quiet", "stale", "mismatch", "unreachable", "never"];

pub(crate) async fn release(
    State(market): State<Arc<MarketState>>,
) -> Result<Json<Release>, Error> {
    let release = release::newest_valid(&mut market.read().await?).await?;
    release.map(Json).ok_or_else(|| Error::not_found().message("No valid release is on the chain."))
}

#[derive(Deserialize, IntoParams)]
pub(crate) struct Wanted {
    /// `good`, `quiet`, `stale`, `mismatch`, `unreachable` or `never`. Anything else is ignored.
    status: Option<String>,
}

pub(crate) async fn directory(
    State(market): State<Arc<MarketState>>,
    uri: Uri,
) -> Result<Response, Error> {
    let Wanted { status } = Params::of(&uri).reversed().read()?;
    market.ensure_caught_up()?;
    let rank = |status: &str| STATUSES.iter().position(|known| *known == status);
    let hub = market.hub.lock();
    let mut listing = hub.directory.listing(market.clock.now());
    if let Some(wanted) = status.filter(|status| rank(status).is_some()) {
        listing.instances.retain(|instance| instance.status == wanted);
    }
    listing.instances.sort_by_key(|instance| rank(&instance.status).unwrap_or(STATUSES.len()));
    Ok((cache_control("public, max-age=60"), Json(listing)).into_response())
}

pub(crate) async fn directory_stream(
    State(market): State<Arc<MarketState>>,
) -> Result<Response, Error> {
    market.ensure_caught_up()?;
    Ok(events(market.hub.lock().directory.join(market.clock.now())))
}

/// The host's load and disk are no business of strangers, so `system` is all null.
pub(crate) async fn health(State(market): State<Arc<MarketState>>) -> impl IntoResponse {
    let lag = market.lag();
    let note = if market.is_caught_up() {
        format!("Up to {} is normal: only final blocks count.", market.settings.stale_lag)
    } else {
        "Reading the chain for the first time. Other routes answer 503.".to_owned()
    };
    let nodes = market.pool.nodes();
    let health = json!({
        "status": if lag.is_stale { "degraded" } else { "ok" },
        "version": env!("CARGO_PKG_VERSION"),
        "uptime_sec": market.clock.now().duration_since(market.started_at).as_secs().max(0),
        "chain_head_block": lag.head_block,
        "indexed_block": lag.indexed_block,
        "lag_blocks": lag.blocks,
        "lag_blocks_note": note,
        "stale": lag.is_stale,
        "rpc_endpoints_healthy": nodes.iter().filter(|node| node.trouble.is_none()).count(),
        "rpc_endpoints_total": nodes.len(),
        "ipfs_seeding": { "state": "not-configured", "detail": "This instance seeds nothing." },
        "system": {
            "cpu_pct": null, "mem_pct": null, "mem_used_gb": null, "mem_total_gb": null,
            "disk_pct": null, "disk_used_gb": null, "disk_total_gb": null, "disk_avail_gb": null,
        },
        "relay": { "up": false },
        "price_feed": { "enabled": false },
    });
    (NO_STORE, Json(health))
}
