//! The browser's way to the chain: reads, broadcasts, the nodes' health, and signing in from
//! another device.
//!
//! Strangers choose these calls, and volunteers run the nodes. So a reply is shared until the next
//! block, visitors get only a share of each node (see [`Relay`]), and one visitor gets only a share
//! of that.

pub(crate) mod broadcast;
mod cache;
mod directory;
mod nodes;
pub(crate) mod pairing;
mod placeholders;
pub(crate) mod reads;

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use gangway_chain::{Pace, Relay, RelayError};
use gangway_web::{ClientAddress, Error, Fatal, StatusCode, client_key};
use parking_lot::Mutex;
use serde_json::{Map, Value};
use tokio::sync::Semaphore;

use self::cache::ReplyCache;
use super::op::Handler;
use super::{Feature, MarketState, Wiring};
use crate::log::table;
use crate::protocol::query::invalid;

pub(super) const FEATURE: Feature = Feature {
    tables: &[table!(local "market_mailboxes"), table!(local "market_fetched_keys")],
    ops: &[Handler::of::<directory::NodeDirectory>()],
    hooks: None,
    serve,
};

/// Long enough to try several nodes. Morphit's client waits this long for a broadcast.
const DEADLINE: Duration = Duration::from_secs(30);
/// The longest that a visitor waits for their turn.
const PATIENCE: Duration = Duration::from_secs(3);
/// One page of the client asks for about this many things at once.
const BURST: u32 = 10;
const MAX_REMEMBERED_VISITORS: usize = 10_000;

fn serve(wiring: &mut Wiring<'_>) -> Result<(), Fatal> {
    let market = wiring.market.clone();
    let gateway = Arc::new(Gateway {
        relay: Relay::new(market.pool.clone(), &market.settings.http),
        replies: ReplyCache::new(),
        readings: nodes::Readings::default(),
        histories: Semaphore::new(reads::HISTORIES_AT_ONCE),
        visitors: Mutex::default(),
        market,
    });
    wiring.add(gateway.clone(), reads::routes().map(|route| route.deadline(DEADLINE)));
    wiring.add(gateway.clone(), [broadcast::route().deadline(DEADLINE)]);
    wiring.add(gateway, nodes::routes().map(|route| route.deadline(DEADLINE)));
    pairing::serve(wiring);
    placeholders::fetch_keys_once(wiring);
    Ok(())
}

struct Gateway {
    market: Arc<MarketState>,
    relay: Relay,
    replies: ReplyCache,
    readings: nodes::Readings,
    histories: Semaphore,
    visitors: Mutex<HashMap<IpAddr, Pace>>,
}

impl Gateway {
    /// Waits until `visitor` may cause another call to the nodes. By default one visitor gets a
    /// fifth of one node's limit, which is less than half of what the relay allows.
    async fn wait_for_turn(&self, ClientAddress(visitor): ClientAddress) -> Result<(), Error> {
        let settings = &self.market.settings;
        let usual = settings.http.max_requests_per_second * 60 / 5;
        let per_minute = settings.serving.node_calls_per_minute.unwrap_or(usual);
        let wait = {
            let mut visitors = self.visitors.lock();
            if visitors.len() >= MAX_REMEMBERED_VISITORS {
                visitors.clear();
            }
            let pace = visitors.entry(client_key(visitor));
            pace.or_insert_with(|| Pace::new(per_minute, BURST.max(per_minute / 60)))
                .take(self.market.clock.now(), PATIENCE)
        };
        match wait.ok_or_else(|| refusal(RelayError::Busy))? {
            Duration::ZERO => {}
            wait => tokio::time::sleep(wait).await,
        }
        Ok(())
    }
}

fn refusal(error: RelayError) -> Error {
    match error {
        RelayError::Busy => Error::new(StatusCode::TOO_MANY_REQUESTS, "rate_limited")
            .retry_after(PATIENCE)
            .message(error.to_string()),
        RelayError::Refused(_) => Error::bad_request("bad_request").message(error.to_string()),
        _ => bad_gateway(error.to_string()),
    }
}

fn bad_gateway(why: impl Into<String>) -> Error {
    Error::new(StatusCode::BAD_GATEWAY, "internal").message(why)
}

/// Reads a request's body, whatever its `Content-Type`.
fn json_object(body: &[u8]) -> Result<Map<String, Value>, Error> {
    serde_json::from_slice(body).map_err(|_| invalid("The body", "a JSON object"))
}
