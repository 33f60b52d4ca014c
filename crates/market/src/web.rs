//! What Market serves over HTTP: the features' API routes, the public pages and the console.

mod console;
mod dialect;
mod health;
mod pages;

use std::sync::Arc;

use gangway_web::{Context, Fatal, Parts};

use crate::features::wiring::{LiveView, Wiring};
use crate::features::{FEATURES, MarketState};
use crate::protocol::http;

/// Collects every route and job that serves readers, and the views that must follow the tables.
pub(crate) fn mount(
    market: &Arc<MarketState>,
    context: &Context,
) -> Result<(Parts, Vec<Arc<dyn LiveView>>), Fatal> {
    let mut wiring = Wiring {
        market: market.clone(),
        context,
        dialect: Arc::new(dialect::Morphit::new(market.settings.allowed_origins.clone())),
        parts: Parts::new(),
        views: Vec::new(),
    };
    for feature in FEATURES {
        (feature.serve)(&mut wiring)?;
    }
    let health = http::get("/v1/health", health::show);
    wiring.routes([health.summary("How far this instance trails the chain")]);

    let probed = market.clone();
    let parts = (wiring.parts)
        .probe("market", move || std::future::ready(Ok(health::probe(&probed))))
        .console(console::section(market.clone()))
        .routes(market.clone(), pages::routes());
    Ok((parts, wiring.views))
}
