//! Which orders a feed holds. Its filters differ a little from the order book's, and a value that
//! makes no sense is ignored, since a feed reader cannot show an error.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::RangeInclusive;

use gangway_core::db::{DbError, FromRow, ReadTx};
use gangway_core::{Timestamp, sql};
use gangway_web::utoipa::{self, IntoParams};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use crate::features::orders::book::{MAX_MIN_TRADES, fold_case, fold_method};
use crate::features::reviews::reputation::review_counts;
use crate::protocol::query::integer;
use crate::protocol::text::{first_units, nfc, trim, utf16_len};

const ITEMS: usize = 50;
/// A search reads twice as many orders at each step, up to this many.
const MAX_ORDERS_PER_READ: usize = 4_096;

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
    side: String,
    fiats: Vec<String>,
    region: String,
    methods: Vec<String>,
    min_reviews: Option<u32>,
}

impl Filters {
    pub(super) fn read(query: &FeedQuery) -> Self {
        fn value(sent: &Option<String>) -> &str {
            trim(sent.as_deref().unwrap_or_default())
        }
        let side = Some(value(&query.side).to_lowercase());
        Self {
            side: side.filter(|side| side == "buy" || side == "sell").unwrap_or_default(),
            fiats: tokens(value(&query.fiat_currency), str::to_uppercase, 2..=8),
            region: first_units(&nfc(value(&query.location_region)), 128).to_owned(),
            methods: tokens(value(&query.payment_methods), fold_method, 1..=32),
            min_reviews: integer(value(&query.min_trades), 1..=MAX_MIN_TRADES),
        }
    }

    /// The filters as they were read, for the feed's own URL.
    pub(super) fn query_string(&self) -> String {
        let values = [
            ("side", self.side.clone()),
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

/// The first matches, in the order book's `recent` order.
///
/// It reads back through time until it has enough. The query leaves out what it can. Regions and
/// methods are compared here, because the two databases fold case differently.
pub(super) async fn newest(
    tx: &mut ReadTx,
    scope: Scope<'_>,
    filters: &Filters,
) -> Result<Vec<FeedOrder>, DbError> {
    let Filters { side, fiats, region, methods, min_reviews } = filters;
    let (region, fiats) = (fold_case(region), fiats.join(",").replace('\0', " "));
    let matches = |order: &FeedOrder| {
        let is_offered = |method: &String| methods.contains(&fold_method(method));
        fold_case(order.location_region.as_deref().unwrap_or_default()).starts_with(&region)
            && (methods.is_empty() || order.payment_methods.iter().any(is_offered))
    };
    let (mut found, mut before, mut count) = (Vec::new(), i64::MAX, ITEMS);
    while found.len() < ITEMS && before > 0 {
        // A step takes every order of its oldest block, so ties are never split.
        macro_rules! step {
            ($scope:literal, $value:expr) => {{
                let start = sql!(
                    concat!(
                        "SELECT updated_at FROM market_orders
                         WHERE status = 'live' AND fee_status IN ('verified', 'verified_by_attestation')
                           AND updated_at < $2 AND ",
                        $scope,
                        " ORDER BY updated_at DESC LIMIT 1 OFFSET $3"
                    ),
                    $value,
                    before,
                    count
                );
                let since: i64 = tx.optional(start).await?.unwrap_or(0);
                let orders = sql!(
                    concat!(
                        "SELECT account, permlink, side, asset, fiat_currency, amount_min, amount_max,
                             location_region, payment_methods, fee_method, created_at, updated_at
                         FROM market_orders o
                         WHERE status = 'live' AND updated_at < $2 AND updated_at >= $3 AND ",
                        $scope,
                        " AND fee_status IN ('verified', 'verified_by_attestation')
                          AND ($4 = '' OR (side = $4) <> (asset = 'BARTER'))
                          AND ($5 = '' OR ',' || $5 || ',' LIKE '%,' || fiat_currency || ',%')
                          AND NOT EXISTS (SELECT 1 FROM market_hidden_accounts WHERE blocked = o.account)
                          AND ($6 = 0 OR $6 = (SELECT COUNT(*) FROM (
                              SELECT 1 FROM market_reviews r WHERE r.subject = o.account AND ",
                        review_counts!(),
                        " LIMIT $6) counted))"
                    ),
                    $value,
                    before,
                    since,
                    side,
                    fiats,
                    min_reviews.unwrap_or(0)
                );
                (since, orders)
            }};
        }
        let (since, orders) = match scope {
            Scope::All => step!("$1 = ''", ""),
            Scope::Asset(asset) => step!("asset = $1", asset),
            Scope::Account(account) => step!("account = $1", account),
        };
        found.extend(tx.all(orders).await?.into_iter().filter(matches));
        (before, count) = (since, (2 * count).min(MAX_ORDERS_PER_READ));
    }
    found
        .sort_by_cached_key(|it| (Reverse(it.updated_at), it.account.clone(), it.permlink.clone()));
    found.truncate(ITEMS);
    Ok(found)
}
