//! Reads query strings and path segments as Morphit does, with ECMAScript's rules for text and
//! numbers. Unknown parameters are ignored. If a parameter repeats, the last value is used.
//!
//! A list takes a `limit` and a `cursor`, and responds with a `next_cursor`.

use std::fmt::Display;
use std::ops::RangeInclusive;

use base64::Engine;
use base64::alphabet::URL_SAFE;
use base64::engine::general_purpose::NO_PAD;
use base64::engine::{DecodePaddingMode, GeneralPurpose};
use gangway_core::Timestamp;
use gangway_web::Error;
use gangway_web::axum::http::Uri;
use gangway_web::utoipa::{self, IntoParams, ToSchema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::text::{is_account, trim};
use super::wire::{self, Time};

pub(crate) struct Params(Vec<(String, String)>);

impl Params {
    pub(crate) fn of(uri: &Uri) -> Self {
        let query = uri.query().unwrap_or_default();
        Self(url::form_urlencoded::parse(query.as_bytes()).into_owned().collect())
    }

    /// Makes the first value of a repeated parameter count, and not the last.
    pub(crate) fn reversed(mut self) -> Self {
        self.0.reverse();
        self
    }

    /// Trims the values and drops the empty ones, as a form that a person filled in needs.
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

pub(crate) fn account(name: &str) -> Result<&str, Error> {
    let rule = "3 to 16 lower-case letters, digits, dots or hyphens";
    if is_account(name) { Ok(name) } else { Err(invalid("An account name", rule)) }
}

/// Parses the parameter `name`, if it was given. If `parse` fails, the 400 response quotes `rule`.
pub(crate) fn optional<T>(
    name: &str,
    text: &Option<String>,
    rule: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>, Error> {
    text.as_deref().map(|text| parse(text).ok_or_else(|| invalid(name, rule))).transpose()
}

pub(crate) fn invalid(what: &str, rule: impl Display) -> Error {
    Error::bad_request("bad_request").message(format!("{what} must be {rule}."))
}

/// A [whole number](whole_number) within `range`.
pub(crate) fn integer(text: &str, range: RangeInclusive<u32>) -> Option<u32> {
    whole_number(text)?.try_into().ok().filter(|number| range.contains(number))
}

/// As ECMAScript's `Number(text)`: blank is 0, and `2e0`, `+2.` and `0x2` are all 2.
#[expect(clippy::cast_possible_truncation, reason = "it has no fraction, and the cast saturates")]
pub(crate) fn whole_number(text: &str) -> Option<i64> {
    let text = trim(text);
    let in_radix = |radix| {
        let digits = Some(&text[2..]).filter(|digits| !digits.starts_with('+'))?;
        u64::from_str_radix(digits, radix).ok().map(|number| number as f64)
    };
    let number: f64 = match text.as_bytes() {
        [] => 0.0,
        [b'0', b'x' | b'X', ..] => in_radix(16)?,
        [b'0', b'o' | b'O', ..] => in_radix(8)?,
        [b'0', b'b' | b'B', ..] => in_radix(2)?,
        _ => text.parse().ok()?,
    };
    (number.fract() == 0.0).then_some(number as i64)
}

const DEFAULT_LIMIT: u32 = 50;
const MAX_LIMIT: u32 = 100;
const CURSORS: GeneralPurpose =
    GeneralPurpose::new(&URL_SAFE, NO_PAD.with_decode_padding_mode(DecodePaddingMode::Indifferent));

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

#[derive(Serialize, ToSchema)]
pub(crate) struct Paged<T> {
    items: Vec<T>,
    next_cursor: Option<String>,
}

impl<T, P: Serialize> From<Page<T, P>> for Paged<T> {
    fn from(page: Page<T, P>) -> Self {
        Self { next_cursor: page.next_cursor(), items: page.items }
    }
}

pub(crate) fn encode_cursor(position: &impl Serialize) -> String {
    let mut json = Vec::new();
    wire::write(&mut json, position);
    CURSORS.encode(json)
}

/// One page of a list, and the cursor for the next page.
#[derive(Debug)]
pub(crate) struct Page<T, P> {
    pub items: Vec<T>,
    pub next: Option<P>,
}

impl<T, P: Serialize> Page<T, P> {
    pub(crate) fn next_cursor(&self) -> Option<String> {
        self.next.as_ref().map(encode_cursor)
    }

    /// Makes a page. Pass more than `limit` items, unless this is the last page.
    pub(crate) fn cut(mut items: Vec<T>, limit: usize, position: impl FnOnce(&T) -> P) -> Self {
        let is_last = items.len() <= limit;
        items.truncate(limit);
        Self { next: items.last().filter(|_| !is_last).map(position), items }
    }
}

/// A position among reviews or messages, which are sorted newest first and then by id.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct TimeCursor {
    #[serde(rename = "c")]
    pub created_at: Time,
    #[serde(rename = "i")]
    pub id: i64,
}

/// The position before the first item.
impl Default for TimeCursor {
    fn default() -> Self {
        Self { created_at: Time(Timestamp::MAX), id: 0 }
    }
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
