//! Serves the featured orders, an account's bids, and what a slot has cost.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use gangway_core::db::{DbError, FromRow, ReadTx};
use gangway_core::{Timestamp, sql};
use gangway_web::axum::http::Uri;
use gangway_web::utoipa::{self, IntoParams, ToSchema};
use gangway_web::{Error, Fatal, Json, State, StatusCode, TypedJson};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::{Bid, LONGEST_RUN, Rate, SLOTS, holders};
use crate::features::memo::Memo;
use crate::features::orders::book::{self, View};
use crate::features::{MarketState, Wiring};
use crate::protocol::DAY;
use crate::protocol::http::{self, Header, cache_control};
use crate::protocol::query::Params;
use crate::protocol::text::{is_account, trim};
use crate::protocol::wire::{Raw, Time};

pub(super) fn serve(wiring: &mut Wiring<'_>) -> Result<(), Fatal> {
    let route = http::report("/v1/orderbook/featured", featured)
        .summary("The orders in the featured slots");
    wiring.add(Memo::new(&wiring.market), [route]);
    let route = http::report("/v1/orderbook/featured/bids", bids)
        .query::<Bidder>()
        .summary("An account's newest bids for a slot");
    wiring.routes([route]);
    let route = http::report("/v1/orderbook/featured/clearing-price-history", history)
        .query::<Window>()
        .summary("What the last slot cost at the start of each day");
    wiring.add(Memo::new(&wiring.market), [route]);
    Ok(())
}

const BRIEFLY: Header = cache_control("max-age=10, public");

/// Amounts are strings, with exactly three and six decimals.
#[derive(Serialize, ToSchema)]
#[schema(as = market::BidTerms)]
struct Terms {
    hours_requested: u8,
    blurt_paid: String,
    blurt_per_hour: String,
    effective_at: Time,
    expires_at: Time,
}

impl Terms {
    fn of(bid: &Bid) -> Self {
        Self {
            hours_requested: bid.hours,
            blurt_paid: format!("{}.{:03}", bid.paid / 1_000, bid.paid % 1_000),
            blurt_per_hour: format!("{}.{:06}", bid.rate / 1_000_000, bid.rate % 1_000_000),
            effective_at: Time(bid.effective_at),
            expires_at: Time(bid.expires_at),
        }
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::Featured)]
struct Featured {
    #[schema(value_type = Vec<Slot>)]
    featured: Raw,
    max_slots: usize,
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::Slot)]
struct Slot {
    /// An item of the order book with its `fee_status`. Its amounts are strings.
    #[schema(value_type = Object)]
    order: BTreeMap<String, Box<RawValue>>,
    bid: Terms,
}

async fn featured(
    State(memo): State<Arc<Memo<Raw>>>,
) -> Result<(Header, TypedJson<Featured>), Error> {
    let featured = memo.get(|tx, now| filled_slots(&memo.market, tx, now)).await?;
    Ok((BRIEFLY, TypedJson(Featured { featured, max_slots: SLOTS })))
}

async fn filled_slots(market: &MarketState, mut tx: ReadTx, now: Timestamp) -> Result<Raw, Error> {
    let mut featured = Vec::new();
    for bid in holders(&mut tx, now.as_millisecond()).await? {
        // As in Morphit, an order with no expiry is not shown.
        let fee_status = sql!(
            "SELECT fee_status FROM market_orders
             WHERE account = $1 AND permlink = $2 AND expires_at > $3",
            bid.account,
            bid.order_permlink,
            now
        );
        let Some(fee_status) = tx.optional::<String>(fee_status).await? else { continue };
        let listed = market.book_cache.read().book.get(&bid.account, &bid.order_permlink).cloned();
        for entry in book::read_rows(&mut tx, Vec::from_iter(listed)).await? {
            let mut item = Vec::new();
            entry.write(&mut item, View::Book, now);
            let order = as_featured(&item, &fee_status).map_err(Error::internal)?;
            featured.push(Slot { order, bid: Terms::of(&bid) });
        }
    }
    // Morphit sorts the rates as text.
    featured.sort_by_key(|slot| (Reverse(slot.bid.blurt_per_hour.clone()), slot.bid.effective_at));
    Ok(Raw::of(&featured))
}

/// Turns an item of the order book into a featured order.
fn as_featured(
    item: &[u8],
    fee_status: &str,
) -> serde_json::Result<BTreeMap<String, Box<RawValue>>> {
    let mut fields: BTreeMap<String, Box<RawValue>> = serde_json::from_slice(item)?;
    for name in ["amount_min", "amount_max"] {
        let amount = fields.get(name).and_then(|amount| amount.get().parse::<f64>().ok());
        fields.insert(name.to_owned(), to_raw_value(&amount.map(|amount| amount.to_string()))?);
    }
    fields.insert("fee_status".to_owned(), to_raw_value(fee_status)?);
    Ok(fields)
}

const MAX_BIDS: usize = 30;

#[derive(Deserialize, IntoParams)]
struct Bidder {
    /// The account that placed the bids.
    #[param(required = true)]
    account: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::Bids)]
struct Bids {
    account: String,
    bids: Vec<OwnBid>,
    max_slots: usize,
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::Bid)]
struct OwnBid {
    order_permlink: String,
    #[serde(flatten)]
    terms: Terms,
    extension_count: u8,
    last_extended_at: Option<Time>,
    /// Whether it holds a slot now, even if its order is not shown.
    is_visible: bool,
    #[serde(flatten)]
    order: BidOrder,
}

#[derive(FromRow, Serialize, ToSchema)]
#[schema(as = market::BidOrder)]
struct BidOrder {
    #[serde(rename = "order_status")]
    status: String,
    #[serde(rename = "order_side")]
    side: String,
    #[serde(rename = "order_asset")]
    asset: String,
    #[serde(rename = "order_fiat_currency")]
    fiat_currency: String,
    #[serde(rename = "order_amount_min")]
    amount_min: Option<Raw>,
    #[serde(rename = "order_amount_max")]
    amount_max: Option<Raw>,
    #[serde(rename = "order_accepted_assets")]
    accepted_assets: Option<Raw>,
    #[serde(rename = "order_payment_methods")]
    payment_methods: Raw,
}

#[derive(FromRow)]
struct BidRow {
    #[row(flatten)]
    bid: Bid,
    #[row(flatten)]
    order: BidOrder,
}

/// The inner error has the body that Morphit gives on this route alone.
async fn bids(
    State(market): State<Arc<MarketState>>,
    uri: Uri,
) -> Result<Result<(Header, TypedJson<Bids>), (StatusCode, Json<Value>)>, Error> {
    let Bidder { account } = Params::of(&uri).reversed().read()?;
    let Some(account) = account.filter(|account| is_account(account)) else {
        let body =
            json!({"error": "invalid_params", "details": "account must be an account name."});
        return Ok(Err((StatusCode::BAD_REQUEST, Json(body))));
    };
    let newest = sql!(
        "SELECT b.*, status, side, asset, fiat_currency, amount_min, amount_max, accepted_assets,
                payment_methods
         FROM (SELECT * FROM market_bids WHERE account = $1
               ORDER BY block DESC, trx_in_block DESC LIMIT $2) b
         JOIN market_orders o ON o.account = b.account AND permlink = order_permlink
         ORDER BY block DESC, trx_in_block DESC",
        account,
        MAX_BIDS
    );
    let tx = &mut market.read().await?;
    let holders = holders(tx, market.clock.now().as_millisecond()).await?;
    let bids = tx.all(newest).await?.into_iter().map(|BidRow { bid, order }| OwnBid {
        terms: Terms::of(&bid),
        extension_count: bid.extension_count,
        last_extended_at: bid.last_extended_at.map(Time),
        is_visible: holders.iter().any(|holder| holder.id() == bid.id()),
        order_permlink: bid.order_permlink,
        order,
    });
    Ok(Ok((BRIEFLY, TypedJson(Bids { account, bids: bids.collect(), max_slots: SLOTS }))))
}

const WINDOWS: [u8; 3] = [7, 30, 90];
const DEFAULT_WINDOW: u8 = 30;
const LONGEST_WINDOW: u8 = 90;

#[derive(Deserialize, IntoParams)]
struct Window {
    /// 7, 30 or 90 days. Anything else means 30.
    window: Option<String>,
}

impl Window {
    /// Reads the leading integer, so `7days` is 7.
    fn days(&self) -> u8 {
        let text = trim(self.window.as_deref().unwrap_or_default());
        let digits =
            text.strip_prefix('+').unwrap_or(text).split(|c: char| !c.is_ascii_digit()).next();
        let days = digits.and_then(|digits| digits.parse().ok());
        days.filter(|days| WINDOWS.contains(days)).unwrap_or(DEFAULT_WINDOW)
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::ClearingPrices)]
struct ClearingPrices {
    points: Vec<Point>,
    window_days: u8,
    max_slots: usize,
}

/// The slots at the start of one day, in UTC.
#[derive(Clone, Serialize, ToSchema)]
#[schema(as = market::ClearingPrice)]
struct Point {
    day: String,
    /// The last holder's rate, or 0 if a slot was free.
    clearing_blurt_per_hour: f64,
    active_visible_count: usize,
    max_slots: usize,
}

async fn history(
    State(memo): State<Arc<Memo<Vec<Point>>>>,
    uri: Uri,
) -> Result<(Header, TypedJson<ClearingPrices>), Error> {
    let window_days = Params::of(&uri).reversed().read::<Window>()?.days();
    let mut points = memo.get(|mut tx, now| async move { points(&mut tx, now).await }).await?;
    let points = points.split_off((LONGEST_WINDOW - window_days).into());
    let prices = ClearingPrices { points, window_days, max_slots: SLOTS };
    Ok((cache_control("max-age=300, public"), TypedJson(prices)))
}

/// A point for each day of the longest window, oldest first.
async fn points(tx: &mut ReadTx, now: Timestamp) -> Result<Vec<Point>, DbError> {
    let today = now.as_millisecond() - now.as_millisecond() % DAY;
    let first = today - (i64::from(LONGEST_WINDOW) - 1) * DAY;
    let mut best_rates: BTreeMap<i64, Vec<Rate>> =
        (0..LONGEST_WINDOW).map(|day| (first + i64::from(day) * DAY, Vec::new())).collect();
    let in_window = sql!(
        "SELECT effective_at, expires_at, rate FROM market_bids WHERE effective_at BETWEEN $1 AND $2",
        first - LONGEST_RUN,
        today
    );
    tx.for_each(in_window, |(start, end, rate): (i64, i64, i64)| {
        for (_, rates) in best_rates.range_mut(start..end) {
            rates.insert(rates.partition_point(|better| *better >= Rate(rate)), Rate(rate));
            rates.truncate(SLOTS);
        }
        Ok::<_, DbError>(())
    })
    .await?;
    let point = |(midnight, rates): (i64, Vec<Rate>)| Point {
        day: Timestamp::from_millisecond(midnight).unwrap_or_default().strftime("%F").to_string(),
        clearing_blurt_per_hour: rates.get(SLOTS - 1).copied().unwrap_or_default().blurt(),
        active_visible_count: rates.len(),
        max_slots: SLOTS,
    };
    Ok(best_rates.into_iter().map(point).collect())
}
