//! Offers to buy and sell: their ops, the order book in memory, and its stream.

pub(crate) mod amend;
pub(crate) mod book;
mod listing;
pub(crate) mod place;
pub(crate) mod search;
mod stream;

use std::sync::Arc;

use gangway_core::db::FromRow;
use gangway_core::{Timestamp, sql};
use gangway_web::axum::http::Uri;
use gangway_web::utoipa::{self, ToSchema};
use gangway_web::{Error, Fatal, Path, State, TypedJson};
use serde::{Deserialize, Serialize};

use super::op::Handler;
use super::reviews::reputation::{self, ReputationFields, Stars};
use super::{Feature, MarketState, Wiring};
use crate::log::table;
use crate::protocol::http;
use crate::protocol::query::{self, Page, Paged, Paging, Params};
use crate::protocol::wire::{Raw, Time};

pub(super) const FEATURE: Feature = Feature {
    tables: &[table!(derived "market_orders"), table!(derived "market_attestations")],
    ops: &[
        Handler::of::<place::Order>(),
        Handler::of::<amend::Replace>(),
        Handler::of::<amend::Cancel>(),
        Handler::of::<amend::Complete>(),
        Handler::of::<amend::Attestation>(),
    ],
    hooks: None,
    serve,
};

fn serve(wiring: &mut Wiring<'_>) -> Result<(), Fatal> {
    wiring.routes([
        http::list("/v1/orderbook", search::page)
            .query::<search::Filters>()
            .query::<search::Sorting>()
            .summary("The orders that are live and paid for"),
        http::list("/v1/orders/{account}", of_account).summary("Every order of an account"),
    ]);
    let route = http::stream("/v1/orderbook/stream", stream::subscribe)
        .query::<search::Filters>()
        .query::<stream::Focus>()
        .summary("The order book, and then its changes");
    wiring.view(stream::BookUpdater::new(wiring.market.clone()), [route]);
    Ok(())
}

/// The fields that every list of orders has.
#[derive(FromRow, Debug, Serialize, ToSchema)]
#[schema(as = market::Order)]
pub(crate) struct Order {
    pub account: String,
    pub permlink: String,
    pub status: String,
    pub side: String,
    pub asset: String,
    pub fiat_currency: String,
    pub amount_min: Option<Raw>,
    pub amount_max: Option<Raw>,
    pub price_model: Raw,
    pub location_region: Option<String>,
    pub payment_methods: Raw,
    pub accepted_assets: Option<Raw>,
    pub specific_barter_title: Option<String>,
    pub terms: Option<String>,
    pub fee_method: String,
    pub created_at: Time,
    pub updated_at: Time,
    pub expires_at: Option<Time>,
}

#[derive(FromRow, Serialize, ToSchema)]
#[schema(as = market::StoredOrder)]
struct Stored {
    #[row(flatten)]
    #[serde(flatten)]
    order: Order,
    fee_status: String,
    completed_counterparty: Option<String>,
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

/// A position in one account's orders, which are sorted newest first and then by permlink.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct HistoryCursor {
    #[serde(rename = "u")]
    updated_at: Time,
    #[serde(rename = "p")]
    permlink: String,
}

// A generic type brings the schema of its argument along only when it is a field.
#[derive(Serialize, ToSchema)]
#[schema(as = Orders)]
struct OrdersPage(#[schema(inline)] Paged<OwnOrder>);

/// `/v1/orders/{account}`: every order of one account, in any status.
async fn of_account(
    State(market): State<Arc<MarketState>>,
    Path(account): Path<String>,
    uri: Uri,
) -> Result<TypedJson<OrdersPage>, Error> {
    let (account, paging) = (query::account(&account)?, Params::of(&uri).read::<Paging>()?);
    let (after, limit) = (paging.after::<HistoryCursor>()?, paging.limit()?);
    let tx = &mut market.read().await?;
    let now = market.clock.now();
    let (until, permlink) =
        after.map_or((Timestamp::MAX, String::new()), |it| (it.updated_at.0, it.permlink));
    // The query reads every order that ties on time at either end of the page. Ties are sorted
    // here, because the two databases sort text differently.
    let orders = sql!(
        "SELECT * FROM market_orders
         WHERE account = $1 AND updated_at <= $2
           AND updated_at >= COALESCE((
               SELECT updated_at FROM market_orders WHERE account = $1 AND updated_at < $2
               ORDER BY updated_at DESC LIMIT 1 OFFSET $3), 0)
           AND NOT EXISTS (SELECT 1 FROM market_hidden_accounts WHERE blocked = $1)",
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
    let page = Page::cut(items.collect(), limit, |last| {
        let order = &last.stored.order;
        HistoryCursor { updated_at: order.updated_at, permlink: order.permlink.clone() }
    });
    Ok(TypedJson(OrdersPage(page.into())))
}
