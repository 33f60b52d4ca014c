//! What a client needs for its inbox: an account's threads, who asked about an order, whom the
//! account blocks, and what it takes to write to someone.

use std::sync::Arc;

use gangway_core::db::{DbError, FromRow, Row};
use gangway_core::sql;
use gangway_web::axum::http::Uri;
use gangway_web::utoipa::{self, IntoParams, ToSchema};
use gangway_web::{Error, Path, State, TypedJson};
use serde::{Deserialize, Serialize};

use super::conversation::have_talked_sql;
use super::{BURST, MAX_DOUBLINGS, STRANGER_FEE_BLURT, stranger_fee_multiplier};
use crate::features::MarketState;
use crate::protocol::MINUTE;
use crate::protocol::http::MAX_UNPAGED_ITEMS;
use crate::protocol::query::{self, Params, invalid, optional};
use crate::protocol::text::{is_made_of, is_slug};
use crate::protocol::wire::{Raw, Time};

const MAX_THREADS: usize = 200;

#[derive(Serialize, ToSchema)]
#[schema(as = market::Threads)]
pub(super) struct Threads {
    account: String,
    items: Vec<Thread>,
}

/// The messages with one peer about one order.
#[derive(Serialize, ToSchema)]
#[schema(as = market::Thread)]
struct Thread {
    peer: String,
    last_message_at: Time,
    message_count: u64,
    last_message_is_mine: bool,
    /// The peer's order with the cited permlink, or else the account's own.
    order: Option<CitedOrder>,
}

#[derive(FromRow, Serialize, ToSchema)]
#[schema(as = market::CitedOrder)]
struct CitedOrder {
    permlink: String,
    account: String,
    side: String,
    asset: String,
    fiat_currency: String,
    amount_min: Option<Raw>,
    amount_max: Option<Raw>,
    status: String,
}

impl FromRow for Thread {
    fn from_row(row: &Row) -> Result<Self, DbError> {
        let permlink: Option<String> = row.get("permlink")?;
        Ok(Self {
            peer: row.get("peer")?,
            last_message_at: row.get("last_at")?,
            message_count: row.get("messages")?,
            last_message_is_mine: row.get("is_last_mine")?,
            order: permlink.map(|_| CitedOrder::from_row(row)).transpose()?,
        })
    }
}

pub(super) async fn threads(
    State(market): State<Arc<MarketState>>,
    Path(account): Path<String>,
) -> Result<TypedJson<Threads>, Error> {
    let newest = sql!(
        "SELECT peer, last_at, messages, is_last_mine,
                permlink, o.account, side, asset, fiat_currency, amount_min, amount_max, status
         FROM (SELECT peer, last_at, messages, is_last_mine, order_permlink,
                      COALESCE((SELECT account FROM market_orders
                                WHERE account = peer AND permlink = order_permlink), $1) AS owner
               FROM market_threads WHERE account = $1 ORDER BY last_at DESC LIMIT $2) t
         LEFT JOIN market_orders o ON o.account = owner AND permlink = order_permlink
         ORDER BY last_at DESC",
        query::account(&account)?,
        MAX_THREADS
    );
    let items = market.read_upgraded().await?.all(newest).await?;
    Ok(TypedJson(Threads { account, items }))
}

const DEFAULT_COUNTERPARTIES: usize = 50;
const MAX_COUNTERPARTIES: usize = 500;

#[derive(Deserialize, IntoParams)]
pub(super) struct HowMany {
    /// How many accounts. The default is 50, and more than 500 counts as 500.
    limit: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::Counterparties)]
pub(super) struct Counterparties {
    owner: String,
    permlink: String,
    items: Vec<Counterparty>,
}

#[derive(FromRow, Serialize, ToSchema)]
#[schema(as = market::Counterparty)]
struct Counterparty {
    peer: String,
    /// Whether the two have talked enough for a review.
    reviewable: bool,
}

pub(super) async fn counterparties(
    State(market): State<Arc<MarketState>>,
    Path((owner, permlink)): Path<(String, String)>,
    uri: Uri,
) -> Result<TypedJson<Counterparties>, Error> {
    query::account(&owner)?;
    if permlink.len() > 32 || !is_slug(&permlink) {
        return Err(invalid("A permlink", "a slug of at most 32 characters"));
    }
    let HowMany { limit } = Params::of(&uri).reversed().read()?;
    let limit = optional("limit", &limit, "an integer of 1 or more", |digits| {
        let limit = digits.parse().unwrap_or(usize::MAX).min(MAX_COUNTERPARTIES);
        (is_made_of(digits, 1.., |c| c.is_ascii_digit()) && limit > 0).then_some(limit)
    })?;
    let by_name = sql!(
        concat!(
            "SELECT peer, ",
            have_talked_sql!("$1", "t.peer"),
            " AS reviewable FROM market_threads t
             WHERE account = $1 AND order_permlink = $2 AND enquirer IS NOT NULL
             ORDER BY enquirer LIMIT $3"
        ),
        owner,
        permlink,
        limit.unwrap_or(DEFAULT_COUNTERPARTIES)
    );
    let items = market.read_upgraded().await?.all(by_name).await?;
    Ok(TypedJson(Counterparties { owner, permlink, items }))
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::Blocks)]
pub(super) struct Blocks {
    account: String,
    items: Vec<BlockedAccount>,
}

#[derive(FromRow, Serialize, ToSchema)]
#[schema(as = market::BlockedAccount)]
struct BlockedAccount {
    blocked: String,
    #[row(column = "since_block")]
    since_block_num: u32,
    since_trx_id: String,
    created_at: Time,
    /// The same as `created_at`, since a repeated block changes nothing.
    #[row(column = "created_at")]
    updated_at: Time,
}

pub(super) async fn blocks(
    State(market): State<Arc<MarketState>>,
    Path(account): Path<String>,
) -> Result<TypedJson<Blocks>, Error> {
    let newest = sql!(
        "SELECT * FROM market_blocks WHERE blocker = $1 AND is_blocked = 1
         ORDER BY created_at DESC LIMIT $2",
        query::account(&account)?,
        MAX_UNPAGED_ITEMS
    );
    let items = market.read_upgraded().await?.all(newest).await?;
    Ok(TypedJson(Blocks { account, items }))
}

/// Whether `me` may write to `peer` without citing an order.
#[derive(Serialize, ToSchema)]
#[schema(as = market::Admission)]
pub(super) struct Admission {
    me: String,
    peer: String,
    admitted: bool,
    /// `prior_exchange`, `fee_paid` or `none`.
    reason: &'static str,
}

pub(super) async fn admission(
    State(market): State<Arc<MarketState>>,
    Path((me, peer)): Path<(String, String)>,
) -> Result<TypedJson<Admission>, Error> {
    let facts = sql!(
        "SELECT EXISTS (SELECT 1 FROM market_conversations WHERE sender = $1 AND recipient = $2)
                OR EXISTS (SELECT 1 FROM market_conversations WHERE sender = $2 AND recipient = $1),
                EXISTS (SELECT 1 FROM market_stranger_fees WHERE sender = $1 AND recipient = $2)",
        query::account(&me)?,
        query::account(&peer)?
    );
    let (has_exchanged, has_paid): (bool, bool) = market.read().await?.one(facts).await?;
    let (admitted, reason) = match (has_exchanged || me == peer, has_paid) {
        (true, _) => (true, "prior_exchange"),
        (false, true) => (true, "fee_paid"),
        (false, false) => (false, "none"),
    };
    Ok(TypedJson(Admission { me, peer, admitted, reason }))
}

/// What an account's next message to a stranger costs.
#[derive(Serialize, ToSchema)]
#[schema(as = market::StrangerFeeQuote)]
pub(super) struct StrangerFeeQuote {
    account: String,
    base_price_blurt: u32,
    price_blurt: u32,
    multiplier: u32,
    /// How many fees the account has paid within the window. Each doubles the price.
    recent_count: u32,
    window_minutes: i64,
    capped: bool,
    max_multiplier: u32,
}

pub(super) async fn stranger_fee_quote(
    State(market): State<Arc<MarketState>>,
    Path(account): Path<String>,
) -> Result<TypedJson<StrangerFeeQuote>, Error> {
    let recent = sql!(
        "SELECT COUNT(*) FROM market_stranger_fees WHERE sender = $1 AND paid_at > $2",
        query::account(&account)?,
        market.clock.now().as_millisecond() - BURST
    );
    let recent_count = market.read().await?.one(recent).await?;
    let multiplier = stranger_fee_multiplier(recent_count);
    Ok(TypedJson(StrangerFeeQuote {
        account,
        base_price_blurt: STRANGER_FEE_BLURT,
        price_blurt: STRANGER_FEE_BLURT * multiplier,
        multiplier,
        recent_count,
        window_minutes: BURST / MINUTE,
        capped: recent_count >= MAX_DOUBLINGS,
        max_multiplier: stranger_fee_multiplier(MAX_DOUBLINGS),
    }))
}
