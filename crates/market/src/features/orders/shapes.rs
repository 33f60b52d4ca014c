//! For `/openapi.json`: the replies that no type of their own writes.
#![expect(dead_code, reason = "only their schemas are used")]

use gangway_web::utoipa::{self, ToSchema};

use super::history::{Order, OwnOrder};
use crate::features::chat::history::Message;
use crate::features::reviews::rating::Stars;
use crate::features::reviews::reputation::ReputationFields;
use crate::protocol::query::Paged;
use crate::protocol::wire::{Raw, Time};

// A generic type brings its argument's schema along only where it is a field.
#[derive(ToSchema)]
pub(crate) struct Orders(#[schema(inline)] Paged<OwnOrder>);

#[derive(ToSchema)]
pub(crate) struct Messages(#[schema(inline)] Paged<Message>);

#[derive(ToSchema)]
pub(crate) struct BookPage {
    items: Vec<BookEntrySchema>,
    next_cursor: Option<String>,
    indexed_block: u32,
}

#[derive(ToSchema)]
#[schema(as = market::BookEntrySchema)]
struct BookEntrySchema {
    #[serde(flatten)]
    order: Order,
    #[serde(flatten)]
    reputation: ReputationFields,
    first_trade_at: Option<Time>,
    posting_pubkey: Option<String>,
    display_name: Option<String>,
    profile_json_metadata: Option<Raw>,
    asset_network: Option<String>,
    reputation_score: Option<Stars>,
    engagement_24h: u32,
}

/// It also has `system`, `relay`, `ipfs_seeding` and `price_feed`, which never change.
#[derive(ToSchema)]
pub(crate) struct Health {
    /// `ok` or `degraded`.
    status: String,
    version: String,
    uptime_sec: u64,
    chain_head_block: u32,
    indexed_block: u32,
    lag_blocks: u32,
    lag_blocks_note: String,
    stale: bool,
    rpc_endpoints_healthy: u32,
    rpc_endpoints_total: u32,
}
