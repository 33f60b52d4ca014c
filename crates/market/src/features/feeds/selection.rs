//! Which orders a feed holds. Its filters differ a little from the order book's, and a value that
//! makes no sense is ignored, since a feed reader cannot show an error.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use gangway_core::db::{DbError, FromRow, ReadTx};
use gangway_core::{Timestamp, sql, values};
use gangway_web::utoipa::{self, IntoParams};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use super::index::{FeedIndex, REGION_BYTES};
use crate::features::orders::book::{MAX_MIN_TRADES, OrderId, Side, fold_case, fold_method};
use crate::features::reviews::reputation::review_counts;
use crate::protocol::query::integer;
use crate::protocol::text::{first_units, nfc, trim, utf16_len};

const ITEMS: usize = 50;

/// What ECMAScript's `encodeURIComponent` escapes.
const COMPONENT: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'!')
    .remove(b'~')
    .remove(b'*')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')');

#[derive(Clone, Copy)]
pub(super) enum Scope<'a> {
    All,
    Asset(&'static str),
    Account(&'a str),
}

#[derive(Default, Deserialize, IntoParams)]
pub(super) struct FeedQuery {
    /// `buy` or `sell`. A barter order matches the opposite of its own side.
    side: Option<String>,
    /// Currency codes, joined by commas.
    fiat_currency: Option<String>,
    /// The start of the region, in any case.
    location_region: Option<String>,
    /// Payment methods, joined by commas.
    payment_methods: Option<String>,
    /// The fewest counted reviews of the owner, from 1 to 100.
    min_trades: Option<String>,
    /// Replaces the feed's title.
    feed_title: Option<String>,
}

impl FeedQuery {
    pub(super) fn title(&self) -> Option<String> {
        let title = self.feed_title.as_ref()?.replace(|c: char| c.is_ascii_control(), " ");
        Some(first_units(trim(&title), 300).to_owned()).filter(|title| !title.is_empty())
    }
}

/// An order must match every field that is not empty.
pub(super) struct Filters {
    pub side: Option<Side>,
    pub fiats: Vec<String>,
    pub region: String,
    pub methods: Vec<String>,
    pub min_reviews: Option<u32>,
}

impl Filters {
    pub(super) fn read(query: &FeedQuery) -> Self {
        fn value(sent: &Option<String>) -> &str {
            trim(sent.as_deref().unwrap_or_default())
        }
        Self {
            side: value(&query.side).to_lowercase().parse().ok(),
            fiats: tokens(value(&query.fiat_currency), str::to_uppercase, 2..=8),
            region: first_units(&nfc(value(&query.location_region)), 128).to_owned(),
            methods: tokens(value(&query.payment_methods), fold_method, 1..=32),
            min_reviews: integer(value(&query.min_trades), 1..=MAX_MIN_TRADES),
        }
    }

    /// The filters as they were read, for the feed's own URL.
    pub(super) fn query_string(&self) -> String {
        let values = [
            ("side", self.side.map(<&str>::from).unwrap_or_default().to_owned()),
            ("fiat_currency", self.fiats.join(",")),
            ("location_region", self.region.clone()),
            ("payment_methods", self.methods.join(",")),
            ("min_trades", self.min_reviews.map(|count| count.to_string()).unwrap_or_default()),
        ];
        let mut query = String::new();
        for (name, value) in values.iter().filter(|(_, value)| !value.is_empty()) {
            query.extend([if query.is_empty() { "?" } else { "&" }, name, "="]);
            query.extend(utf8_percent_encode(value, COMPONENT));
        }
        query
    }
}

/// The distinct items of a list, after `fold`, whose length is in range.
fn tokens(list: &str, fold: fn(&str) -> String, units: RangeInclusive<usize>) -> Vec<String> {
    let mut seen = HashSet::new();
    let tokens = list.split(',').map(|token| fold(trim(token)));
    tokens.filter(|token| units.contains(&utf16_len(token)) && seen.insert(token.clone())).collect()
}

#[derive(FromRow)]
pub(super) struct FeedOrder {
    pub account: String,
    pub permlink: String,
    pub side: String,
    pub asset: String,
    pub fiat_currency: String,
    #[row(parse)]
    pub amount_min: Option<f64>,
    #[row(parse)]
    pub amount_max: Option<f64>,
    pub location_region: Option<String>,
    #[row(json)]
    pub payment_methods: Vec<String>,
    pub fee_method: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

impl FeedOrder {
    pub(super) fn id(&self) -> OrderId {
        OrderId::new(&self.account, &self.permlink)
    }
}

/// Selects a [`FeedOrder`] and its two statuses from `$source`.
macro_rules! select_orders {
    ($source:literal) => {
        concat!(
            "SELECT account, permlink, side, asset, fiat_currency, amount_min, amount_max,
                 location_region, payment_methods, fee_method, created_at, updated_at, status,
                 fee_status
             FROM ",
            $source
        )
    };
}
pub(super) use select_orders;

/// The rows of these orders, in any order.
pub(super) async fn read_orders<T: FromRow>(
    tx: &mut ReadTx,
    ids: &[OrderId],
) -> Result<Vec<T>, DbError> {
    let select = select_orders!(
        "(VALUES {rows}) AS wanted CROSS JOIN market_orders
         WHERE account = wanted.column1 AND permlink = wanted.column2"
    );
    tx.all_for(select, ids.iter().map(|id| values![&*id.account, &*id.permlink]).collect()).await
}

/// The first matches, in the order book's `recent` order. `index` must show what `tx` sees.
pub(super) async fn newest(
    tx: &mut ReadTx,
    index: &FeedIndex,
    scope: Scope<'_>,
    filters: &Filters,
) -> Result<Vec<OrderId>, DbError> {
    let (region, mut candidates) = (fold_case(&filters.region), index.candidates(scope, filters));
    let is_in_region = |order: &FeedOrder| {
        fold_case(order.location_region.as_deref().unwrap_or_default()).starts_with(&region)
    };
    let (mut found, mut is_reviewed) = (Vec::new(), HashMap::new());
    while found.len() < ITEMS {
        let mut ids = Vec::new();
        while ids.len() < ITEMS
            && let Some(id) = candidates.next()
        {
            if let Some(least) = filters.min_reviews
                && !is_reviewed.contains_key(&id.account)
            {
                is_reviewed.insert(&id.account, has_reviews(tx, &id.account, least).await?);
            }
            ids.extend((is_reviewed.get(&id.account) != Some(&false)).then(|| id.clone()));
        }
        if ids.is_empty() {
            break;
        }
        if region.len() > REGION_BYTES {
            let orders = read_orders(tx, &ids).await?.into_iter().filter(is_in_region);
            let in_region = HashSet::<OrderId>::from_iter(orders.map(|order| order.id()));
            ids.retain(|id| in_region.contains(id));
        }
        found.append(&mut ids);
    }
    found.truncate(ITEMS);
    Ok(found)
}

/// Whether at least `least` of the account's reviews count.
async fn has_reviews(tx: &mut ReadTx, account: &str, least: u32) -> Result<bool, DbError> {
    tx.one(sql!(
        concat!(
            "SELECT COUNT(*) = $2 FROM (SELECT 1 FROM market_reviews r WHERE r.subject = $1 AND ",
            review_counts!(),
            " LIMIT $2) counted"
        ),
        account,
        least
    ))
    .await
}
