//! Prices as fixed-point numbers, and the conversions that they give.
//!
//! A conversion is exact, and rounds once: up for what is asked, down for what is given. Amounts of
//! a coin are in thousandths. The result is `None` for a negative amount, and for one too large to
//! work out.

use std::fmt;
use std::str::FromStr;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const UNITS_PER_COIN: u128 = 1_000;

/// What one whole coin is worth in the currency. It is above zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate(pub(crate) Decimal);

impl Rate {
    /// What `units` of this coin cost, in the currency's minor units, of which 10^`exponent` make
    /// one.
    pub fn cost_in_fiat(self, units: i64, exponent: u32) -> Option<i64> {
        convert(units, self.per_unit(exponent)?, u128::div_ceil)
    }

    /// What `units` of this coin cost, in units of the coin whose rate is `other`.
    pub fn cost_in_coin(self, units: i64, other: Self) -> Option<i64> {
        convert(units, (self.0.0, other.0.0), u128::div_ceil)
    }

    /// The units of this coin that `minor` units of the currency buy.
    pub fn bought_with_fiat(self, minor: i64, exponent: u32) -> Option<i64> {
        let (numerator, denominator) = self.per_unit(exponent)?;
        convert(minor, (denominator, numerator), u128::div_euclid)
    }

    /// The minor units that one unit is worth, as a fraction.
    fn per_unit(self, exponent: u32) -> Option<(u128, u128)> {
        let numerator = self.0.0.checked_mul(10_u128.checked_pow(exponent)?)?;
        Some((numerator, Decimal::SCALE * UNITS_PER_COIN))
    }
}

fn convert(
    amount: i64,
    (numerator, denominator): (u128, u128),
    divide: fn(u128, u128) -> u128,
) -> Option<i64> {
    let product = u128::try_from(amount).ok()?.checked_mul(numerator)?;
    divide(product, denominator).try_into().ok()
}

/// Reads what `Display` writes, so a rate can be stored as text.
impl FromStr for Rate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

const DECIMALS: usize = 12;
const MAX_CHARS: usize = 64;

/// A number from 0 to under 10¹², as a count of 10⁻¹².
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Decimal(pub(crate) u128);

impl Decimal {
    pub(crate) const SCALE: u128 = 1_000_000_000_000;
}

/// How an app keeps a source's numbers.
pub trait Number: Copy + Send + Sync + Serialize + DeserializeOwned + 'static {
    /// Reads a JSON number, such as `0.0021` or `2.1e-3`.
    fn from_json(text: &str) -> Option<Self>;
}

impl Number for f64 {
    fn from_json(text: &str) -> Option<Self> {
        text.parse().ok().filter(|number: &f64| number.is_finite())
    }
}

impl Number for Decimal {
    /// Decimals past the twelfth are dropped.
    fn from_json(text: &str) -> Option<Self> {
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

    fn rate(text: &str) -> Rate {
        text.parse().unwrap()
    }

    #[test]
    fn a_cost_rounds_up_and_a_purchase_rounds_down() {
        let (blurt, hive) = (rate("0.002"), rate("0.3"));
        assert_eq!(blurt.cost_in_fiat(300_000, 2), Some(60));
        assert_eq!(blurt.cost_in_fiat(300_001, 2), Some(61));
        assert_eq!(blurt.cost_in_fiat(300_000, 0), Some(1));
        assert_eq!(blurt.cost_in_fiat(0, 2), Some(0));
        assert_eq!(blurt.cost_in_coin(300_000, hive), Some(2_000));
        assert_eq!(blurt.cost_in_coin(300_001, hive), Some(2_001));
        assert_eq!(rate("0.003").bought_with_fiat(50, 2), Some(166_666));
    }

    #[test]
    fn a_cost_is_the_least_that_buys_the_amount() {
        let blurt = rate("0.002137000001");
        for units in (1..2_000_000).step_by(997) {
            let cents = blurt.cost_in_fiat(units, 2).unwrap();
            assert!(blurt.bought_with_fiat(cents, 2).unwrap() >= units);
            assert!(blurt.bought_with_fiat(cents - 1, 2).unwrap() < units);
        }
    }

    #[test]
    fn what_is_negative_or_does_not_fit_has_no_result() {
        let (tiny, huge) = (rate("0.000000000001"), rate("999999999999"));
        assert_eq!(tiny.cost_in_fiat(-1, 2), None);
        assert_eq!(tiny.cost_in_fiat(1, 40), None);
        assert_eq!(huge.cost_in_fiat(i64::MAX, 2), None);
        assert_eq!(huge.cost_in_coin(1, tiny), None);
        assert_eq!(tiny.bought_with_fiat(i64::MAX, 0), None);
    }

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
