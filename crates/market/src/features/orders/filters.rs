//! Which orders a client asks for, and in what order.

use gangway_web::Error;
use gangway_web::utoipa::{self, IntoParams};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::book::{BookCursor, Filter, MAX_MIN_TRADES, Sort, fold_case, fold_method};
use crate::protocol::query::{integer, invalid, optional};
use crate::protocol::text::{trim, utf16_len};
use crate::settings::TICKERS;

const MAX_METHOD_UNITS: usize = 32;

#[derive(Serialize, Deserialize, IntoParams)]
pub(crate) struct Filters {
    /// A ticker that the order trades, takes in barter or can be paid in.
    pub(crate) asset: Option<String>,
    /// `buy` or `sell`. A barter order matches the opposite of its own side.
    pub(crate) side: Option<String>,
    /// Currency codes in capitals, joined by commas.
    pub(crate) fiat_currency: Option<String>,
    /// A part of the region, in any case.
    pub(crate) location_region: Option<String>,
    /// Payment methods in any case, joined by commas.
    pub(crate) payment_methods: Option<String>,
    /// The fewest completed trades of the owner, from 0 to 100.
    pub(crate) min_trades: Option<String>,
}

impl Filters {
    pub(crate) fn check(&self) -> Result<Filter, Error> {
        let ticker = |text: &str| TICKERS.into_iter().find(|ticker| *ticker == text);
        let region = |text: &str| (1..=128).contains(&utf16_len(text)).then(|| fold_case(text));
        let trades = |text: &str| integer(text, 0..=MAX_MIN_TRADES);
        let codes = "codes in capitals joined by commas, 120 characters at most";
        let methods_rule = "names of up to 32 characters joined by commas, 256 at most";
        Ok(Filter {
            asset: optional("asset", &self.asset, "a ticker in capitals, such as BTC", ticker)?,
            side: optional("side", &self.side, "buy or sell", variant)?,
            fiats: optional("fiat_currency", &self.fiat_currency, codes, fiats)?
                .unwrap_or_default(),
            region: optional(
                "location_region",
                &self.location_region,
                "1 to 128 characters",
                region,
            )?,
            methods: optional("payment_methods", &self.payment_methods, methods_rule, methods)?
                .unwrap_or_default(),
            min_trades: optional(
                "min_trades",
                &self.min_trades,
                "an integer from 0 to 100",
                trades,
            )?
            .unwrap_or(0),
            account: None,
            permlink: None,
        })
    }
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
    pub(crate) sort: Option<String>,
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
