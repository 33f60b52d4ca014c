//! Every order of one account, whatever became of it.

use gangway_core::db::{DbError, FromRow, ReadTx, Row};
use gangway_core::{Timestamp, sql};
use gangway_web::utoipa::{self, ToSchema};
use serde::{Deserialize, Serialize};

use crate::features::reviews::rating::Stars;
use crate::features::reviews::reputation;
use crate::features::reviews::reputation::ReputationFields;
use crate::protocol::rows::{Page, record};
use crate::protocol::wire::{Raw, Time};

record! {
    /// The fields that every list of orders has.
    #[derive(Debug, Serialize, ToSchema)]
    #[schema(as = market::Order)]
    pub(crate) struct Order {
        account: String,
        permlink: String,
        status: String,
        side: String,
        asset: String,
        fiat_currency: String,
        amount_min: Option<Raw>,
        amount_max: Option<Raw>,
        price_model: Raw,
        location_region: Option<String>,
        payment_methods: Raw,
        accepted_assets: Option<Raw>,
        specific_barter_title: Option<String>,
        terms: Option<String>,
        fee_method: String,
        created_at: Time,
        updated_at: Time,
        expires_at: Option<Time>,
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::StoredOrder)]
struct Stored {
    #[serde(flatten)]
    order: Order,
    fee_status: String,
    completed_counterparty: Option<String>,
}

impl FromRow for Stored {
    fn from_row(row: &Row) -> Result<Self, DbError> {
        Ok(Self {
            order: Order::from_row(row)?,
            fee_status: row.get("fee_status")?,
            completed_counterparty: row.get("completed_counterparty")?,
        })
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::OwnOrder)]
pub(crate) struct OwnOrder {
    #[serde(flatten)]
    stored: Stored,
    #[serde(flatten)]
    reputation: ReputationFields,
    reputation_score: Option<Stars>,
    reciprocity_flagged: bool,
}

/// A place among one account's orders, which run from new to old, and within one time by permlink.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct HistoryCursor {
    #[serde(rename = "u")]
    updated_at: Time,
    #[serde(rename = "p")]
    permlink: String,
}

pub(crate) async fn of_account(
    tx: &mut ReadTx,
    account: &str,
    after: Option<HistoryCursor>,
    limit: usize,
    now: Timestamp,
) -> Result<Page<OwnOrder, HistoryCursor>, DbError> {
    let (until, permlink) =
        after.map_or((Timestamp::MAX, String::new()), |it| (it.updated_at.0, it.permlink));
    // Whole groups of equal time are read, at both ends, so that they can be ordered here.
    let orders = sql!(
        "SELECT * FROM market_orders
         WHERE account = $1 AND updated_at <= $2
           AND updated_at >= COALESCE((
               SELECT updated_at FROM market_orders WHERE account = $1 AND updated_at < $2
               ORDER BY updated_at DESC LIMIT 1 OFFSET $3), 0)
           AND NOT EXISTS (
               SELECT 1 FROM market_operator_blocks WHERE blocked = $1 AND is_blocked = 1)",
        account,
        until,
        limit
    );
    let mut orders: Vec<Stored> = tx.all(orders).await?;
    orders.retain(|Stored { order, .. }| order.updated_at.0 < until || order.permlink > permlink);
    orders.sort_unstable_by(|Stored { order: a, .. }, Stored { order: b, .. }| {
        b.updated_at.cmp(&a.updated_at).then_with(|| a.permlink.cmp(&b.permlink))
    });

    let reputation = reputation::of(tx, account).await?;
    let reciprocity_flagged = reputation::is_in_reciprocity(tx, account).await?;
    let items = orders.into_iter().map(|stored| OwnOrder {
        stored,
        reputation: reputation.fields(),
        reputation_score: reputation.rating.score(now),
        reciprocity_flagged,
    });
    Ok(Page::cut(items.collect(), limit, |last| {
        let order = &last.stored.order;
        HistoryCursor { updated_at: order.updated_at, permlink: order.permlink.clone() }
    }))
}
