//! Reads query strings and path segments as Morphit does, with ECMAScript's rules for text and
//! numbers. Unknown parameters are ignored. If a parameter repeats, the last value is used.

use std::fmt::Display;
use std::ops::RangeInclusive;

use gangway_web::Error;
use gangway_web::axum::http::Uri;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::text::{is_account, trim};

/// A query string, decoded.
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

/// As ECMAScript's `Number(text)`: blank is 0, and `2e0`, `+2.` and `0x2` are all 2.
pub(crate) fn integer(text: &str, range: RangeInclusive<u32>) -> Option<u32> {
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
