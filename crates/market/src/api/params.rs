//! Queries and path segments, read as Morphit reads them: as ECMAScript text and numbers, with
//! lengths in UTF-16 units. Unknown parameters are ignored, and of a repeated one the last counts.

use std::fmt::Display;
use std::ops::RangeInclusive;

use base64::Engine;
use base64::alphabet::URL_SAFE;
use base64::engine::general_purpose::NO_PAD;
use base64::engine::{DecodePaddingMode, GeneralPurpose};
use gangway_web::Error;
use gangway_web::axum::http::Uri;
use gangway_web::utoipa::{self, IntoParams, ToSchema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::book::{Cursor, Filter, MOST_TRADES_ASKED, Sort, fold_case, fold_method};
use crate::queries::Page;
use crate::settings::TICKERS;
use crate::text::{is_account, trim, units};
use crate::wire;

const DEFAULT_LIMIT: u32 = 50;
const MAX_LIMIT: u32 = 100;
const MAX_METHOD_UNITS: usize = 32;
const CURSORS: GeneralPurpose =
    GeneralPurpose::new(&URL_SAFE, NO_PAD.with_decode_padding_mode(DecodePaddingMode::Indifferent));

/// A query string, decoded.
pub(crate) struct Params(Vec<(String, String)>);

impl Params {
    pub(crate) fn of(uri: &Uri) -> Self {
        let query = uri.query().unwrap_or_default();
        Self(url::form_urlencoded::parse(query.as_bytes()).into_owned().collect())
    }

    /// For the parameters of which the first counts.
    pub(super) fn reversed(mut self) -> Self {
        self.0.reverse();
        self
    }

    /// A form sends its empty fields too, and people leave spaces around what they type.
    pub(crate) fn tidied(mut self) -> Self {
        self.0.iter_mut().for_each(|(_, value)| *value = trim(value).to_owned());
        self.0.retain(|(_, value)| !value.is_empty());
        self
    }

    /// `T` is a struct of optional strings.
    pub(crate) fn read<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let named = self.0.iter().map(|(name, value)| (name.clone(), Value::from(value.as_str())));
        serde_json::from_value(named.collect::<Map<_, _>>().into()).map_err(Error::internal)
    }
}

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
        let region = |text: &str| (1..=128).contains(&units(text)).then(|| fold_case(text));
        let trades = |text: &str| integer(text, 0..=MOST_TRADES_ASKED);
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
    let tokens = text.split(',').map(trim).filter(|it| (1..=MAX_METHOD_UNITS).contains(&units(it)));
    let methods: Vec<_> = (units(text) <= 256).then(|| tokens.map(fold_method).collect())?;
    (!methods.is_empty()).then_some(methods)
}

#[derive(Serialize, Deserialize, IntoParams)]
pub(crate) struct Sorting {
    /// `recent` (the default), `rating` or `trades`.
    pub(crate) sort: Option<String>,
}

impl Sorting {
    pub(crate) fn check(&self, after: Option<&Cursor>) -> Result<Sort, Error> {
        let sort = optional("sort", &self.sort, "recent, rating or trades", variant)?;
        let sort = sort.unwrap_or_default();
        match after {
            Some(cursor) if cursor.sort != sort => Err(refuse("cursor", "one of the same sort")),
            _ => Ok(sort),
        }
    }
}

#[derive(Deserialize, IntoParams)]
pub(crate) struct Paging {
    /// How many items, from 1 to 100. The default is 50.
    limit: Option<String>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

impl Paging {
    pub(crate) fn limit(&self) -> Result<usize, Error> {
        let limit = |text: &str| integer(text, 1..=MAX_LIMIT);
        let limit = optional("limit", &self.limit, "an integer from 1 to 100", limit)?;
        Ok(limit.unwrap_or(DEFAULT_LIMIT) as usize)
    }

    pub(crate) fn after<P: DeserializeOwned>(&self) -> Result<Option<P>, Error> {
        optional("cursor", &self.cursor, "the next_cursor of an earlier page", |text| {
            let json = CURSORS.decode(text).ok().filter(|_| text.len() <= 512)?;
            // Serde would also fill a struct from an array.
            serde_json::from_value(serde_json::from_slice::<Map<_, _>>(&json).ok()?.into()).ok()
        })
    }
}

impl<T, P: Serialize> Page<T, P> {
    pub(crate) fn next_cursor(&self) -> Option<String> {
        let mut json = Vec::new();
        wire::write(&mut json, self.next.as_ref()?);
        Some(CURSORS.encode(json))
    }
}

/// A page as a reply has it.
#[derive(Serialize, ToSchema)]
pub(super) struct Paged<T> {
    items: Vec<T>,
    next_cursor: Option<String>,
}

impl<T, P: Serialize> From<Page<T, P>> for Paged<T> {
    fn from(page: Page<T, P>) -> Self {
        Self { next_cursor: page.next_cursor(), items: page.items }
    }
}

pub(super) fn account(name: &str) -> Result<&str, Error> {
    let rule = "3 to 16 lower-case letters, digits, dots or hyphens";
    if is_account(name) { Ok(name) } else { Err(refuse("An account name", rule)) }
}

/// The value of the parameter `name`, if it was given. It must be `rule`, which `parse` checks.
pub(super) fn optional<T>(
    name: &str,
    text: &Option<String>,
    rule: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>, Error> {
    text.as_deref().map(|text| parse(text).ok_or_else(|| refuse(name, rule))).transpose()
}

pub(super) fn refuse(what: &str, rule: impl Display) -> Error {
    Error::bad_request("bad_request").message(format!("{what} must be {rule}."))
}

fn variant<T: DeserializeOwned>(text: &str) -> Option<T> {
    serde_json::from_value(text.into()).ok()
}

/// As ECMAScript's `Number(text)`: blank is 0, and `2e0`, `+2.` and `0x2` are all 2.
fn integer(text: &str, range: RangeInclusive<u32>) -> Option<u32> {
    let text = trim(text);
    let in_radix = |radix| {
        let digits = Some(&text[2..]).filter(|digits| !digits.starts_with('+'))?;
        u32::from_str_radix(digits, radix).ok().map(f64::from)
    };
    let number = match text.as_bytes() {
        [] => 0.0,
        [b'0', b'x' | b'X', ..] => in_radix(16)?,
        [b'0', b'o' | b'O', ..] => in_radix(8)?,
        [b'0', b'b' | b'B', ..] => in_radix(2)?,
        _ => text.parse().ok()?,
    };
    range.into_iter().find(|&candidate| f64::from(candidate) == number)
}

#[cfg(test)]
mod tests {
    use super::integer;

    #[test]
    fn numbers_are_read_as_ecmascript_reads_them() {
        for two in
            ["2", "02", "+2", "2.", "2.0", ".2e1", "20E-1", "0x2", "0O2", "0b10", "\u{a0}2\n"]
        {
            assert_eq!(integer(two, 0..=100), Some(2), "{two:?}");
        }
        for zero in ["", " ", "-0", "1e-999"] {
            assert_eq!(integer(zero, 0..=100), Some(0), "{zero:?}");
        }
        for other in
            ["1.5", "-1", "101", "2 2", "1_0", "0x", "0x+2", "-0x2", "inf", "NaN", "2n", "٢"]
        {
            assert_eq!(integer(other, 0..=100), None, "{other:?}");
        }
    }
}
