//! Prices as fixed-point numbers, read from their text.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const DECIMALS: usize = 12;
const MAX_CHARS: usize = 64;

/// A number from 0 to under 10¹², as a count of 10⁻¹².
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Decimal(pub(super) u128);

impl Decimal {
    pub(super) const SCALE: u128 = 1_000_000_000_000;

    /// Reads a JSON number, such as `0.0021` or `2.1e-3`. Decimals past the twelfth are dropped.
    pub(super) fn from_json(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
        let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
        if text.len() > MAX_CHARS || !is_digits(whole) || !is_digits(fraction) {
            return None;
        }
        let kept =
            (whole.len() + DECIMALS).saturating_add_signed(exponent.parse::<i16>().ok()?.into());
        let digits = whole.bytes().chain(fraction.bytes()).map(|digit| u128::from(digit - b'0'));
        let mut digits = digits.chain(std::iter::repeat(0)).take(kept);
        let push = |count: u128, digit| {
            Some(count * 10 + digit).filter(|&count| count < Self::SCALE * Self::SCALE)
        };
        digits.try_fold(0, push).map(Self)
    }
}

/// Reads an operator's price, which is above zero and is never rounded.
impl FromStr for Decimal {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let decimals = text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        let is_exact = decimals <= DECIMALS && !text.contains(['e', 'E']);
        Self::from_json(text).filter(|price| is_exact && price.0 > 0).ok_or(
            "must be a number above zero, such as 0.002, with at most 12 digits on each side of \
             the point",
        )
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = format!("{}.{:0DECIMALS$}", self.0 / Self::SCALE, self.0 % Self::SCALE);
        f.write_str(text.trim_end_matches('0').trim_end_matches('.'))
    }
}

impl fmt::Debug for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_json_number_is_read_from_its_digits() {
        for (text, expected) in [
            ("0", "0"),
            ("100", "100"),
            ("0.1", "0.1"),
            ("2.1e-3", "0.0021"),
            ("21E+2", "2100"),
            ("0.0021999999999999997", "0.002199999999"),
            ("1e-300", "0"),
            ("999999999999.999999999999", "999999999999.999999999999"),
        ] {
            assert_eq!(Decimal::from_json(text).unwrap().to_string(), expected);
        }
        for text in ["", "-1", "1e12", "1e300", "1e99999", "1.", ".5", "1e", "null", "\"1\""] {
            assert_eq!(Decimal::from_json(text), None, "{text}");
        }
    }

    #[test]
    fn an_operators_price_is_exact_and_above_zero() {
        assert_eq!("0.000000000001".parse(), Ok(Decimal(1)));
        for text in ["0", "0.0000000000015", "2e-3", "0,002", "$1"] {
            assert!(text.parse::<Decimal>().is_err(), "{text}");
        }
    }
}
