//! `/v1/orderbook`: reads the filters and the sort, and serves a page from the book in memory.

use std::sync::Arc;

use gangway_core::Timestamp;
use gangway_web::axum::http::Uri;
use gangway_web::axum::http::header::CONTENT_TYPE;
use gangway_web::utoipa::{self, IntoParams, ToSchema};
use gangway_web::{Error, IntoResponse, Response, State, TypedResponse};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Order;
use super::book::{
    self, BookCursor, BookRow, Filter, MAX_MIN_TRADES, Sort, View, fold_case, fold_method,
};
use crate::features::MarketState;
use crate::features::reviews::reputation::{ReputationFields, Stars};
use crate::protocol::TICKERS;
use crate::protocol::http::NO_STORE;
use crate::protocol::query::{Paging, Params, integer, invalid, optional};
use crate::protocol::text::{trim, utf16_len};
use crate::protocol::wire::{self, Raw, Time};

pub(crate) async fn page(
    State(market): State<Arc<MarketState>>,
    uri: Uri,
) -> Result<RenderedPage, Error> {
    let params = Params::of(&uri);
    let (filter, paging) = (params.read::<Filters>()?.check()?, params.read::<Paging>()?);
    let (after, limit) = (paging.after()?, paging.limit()?);
    let sort = params.read::<Sorting>()?.check(after.as_ref())?;
    market.ensure_caught_up()?;

    let now = market.clock.now();
    let (page, block) = {
        let cache = market.book_cache.read();
        (cache.book.page(&filter, sort, after.as_ref(), limit, now), cache.block)
    };
    let (next_cursor, rows) = (page.next_cursor(), book::rows(&market.db, page.items).await?);
    let mut body = br#"{"items":"#.to_vec();
    BookRow::write_all(&rows, &mut body, View::Book, now);
    body.extend_from_slice(br#","next_cursor":"#);
    wire::write(&mut body, &next_cursor);
    body.extend(format!(r#","indexed_block":{block}}}"#).bytes());
    Ok(RenderedPage(body))
}

/// A page of the book as JSON. It is copied together from parts that were serialized earlier.
pub(crate) struct RenderedPage(Vec<u8>);

impl TypedResponse for RenderedPage {
    type Body = BookPage;

    fn respond(self) -> Response {
        (NO_STORE, [(CONTENT_TYPE, "application/json")], self.0).into_response()
    }
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "only its schema is used")]
pub(crate) struct BookPage {
    items: Vec<BookEntrySchema>,
    next_cursor: Option<String>,
    indexed_block: u32,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "only its schema is used")]
#[schema(as = market::BookEntry)]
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

const MAX_METHOD_UNITS: usize = 32;

#[derive(Serialize, Deserialize, IntoParams)]
pub(crate) struct Filters {
    /// A ticker that the order trades, takes in barter or can be paid in.
    pub asset: Option<String>,
    /// `buy` or `sell`. A barter order matches the opposite of its own side.
    pub side: Option<String>,
    /// Currency codes in capitals, joined by commas.
    pub fiat_currency: Option<String>,
    /// A part of the region, in any case.
    pub location_region: Option<String>,
    /// Payment methods in any case, joined by commas.
    pub payment_methods: Option<String>,
    /// The fewest completed trades of the owner, from 0 to 100.
    pub min_trades: Option<String>,
    /// Only orders that were placed or changed at this time or later, such as
    /// `2026-11-01T12:00:00Z`.
    pub updated_since: Option<String>,
}

impl Filters {
    pub(crate) fn check(&self) -> Result<Filter, Error> {
        let Self { asset, side, fiat_currency, location_region, payment_methods, .. } = self;
        let Self { min_trades, updated_since, .. } = self;
        let ticker = |text: &str| TICKERS.into_iter().find(|ticker| *ticker == text);
        let region = |text: &str| (1..=128).contains(&utf16_len(text)).then(|| fold_case(text));
        let trades = |text: &str| integer(text, 0..=MAX_MIN_TRADES);
        let codes = "codes in capitals joined by commas, 120 characters at most";
        let names = "names of up to 32 characters joined by commas, 256 at most";
        let a_time = "a time with its offset, such as 2026-11-01T12:00:00Z";
        Ok(Filter {
            asset: optional("asset", asset, "a ticker in capitals, such as BTC", ticker)?,
            side: optional("side", side, "buy or sell", variant)?,
            fiats: optional("fiat_currency", fiat_currency, codes, fiats)?.unwrap_or_default(),
            region: optional("location_region", location_region, "1 to 128 characters", region)?,
            methods: optional("payment_methods", payment_methods, names, methods)?
                .unwrap_or_default(),
            min_trades: optional("min_trades", min_trades, "an integer from 0 to 100", trades)?
                .unwrap_or(0),
            updated_since: optional("updated_since", updated_since, a_time, time)?,
            ..Filter::default()
        })
    }
}

/// A query turns a `+` that was not escaped into a space, so the last space may be an offset's
/// sign.
fn time(text: &str) -> Option<Timestamp> {
    let with_sign = || text.rsplit_once(' ').map(|(time, offset)| format!("{time}+{offset}"));
    trim(text).parse().ok().or_else(|| with_sign()?.parse().ok())
}

fn fiats(text: &str) -> Option<Vec<String>> {
    let is_code = |code: &str| !code.is_empty() && code.bytes().all(|it| it.is_ascii_uppercase());
    let is_valid = text.len() <= 120 && text.split(',').all(is_code);
    is_valid.then(|| text.split(',').map(str::to_owned).collect())
}

fn methods(text: &str) -> Option<Vec<String>> {
    let tokens =
        text.split(',').map(trim).filter(|it| (1..=MAX_METHOD_UNITS).contains(&utf16_len(it)));
    let methods: Vec<_> = (utf16_len(text) <= 256).then(|| tokens.map(fold_method).collect())?;
    (!methods.is_empty()).then_some(methods)
}

#[derive(Serialize, Deserialize, IntoParams)]
pub(crate) struct Sorting {
    /// `recent` (the default), `rating` or `trades`.
    pub sort: Option<String>,
}

impl Sorting {
    pub(crate) fn check(&self, after: Option<&BookCursor>) -> Result<Sort, Error> {
        let sort = optional("sort", &self.sort, "recent, rating or trades", variant)?;
        let sort = sort.unwrap_or_default();
        match after {
            Some(cursor) if cursor.sort != sort => Err(invalid("cursor", "one of the same sort")),
            _ => Ok(sort),
        }
    }
}

fn variant<T: DeserializeOwned>(text: &str) -> Option<T> {
    serde_json::from_value(text.into()).ok()
}
