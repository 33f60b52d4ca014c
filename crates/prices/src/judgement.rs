//! Makes one price of the sources' prices: strictly for money, and leniently for display.

use std::ops::RangeInclusive;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Decimal, Rate};

/// One source's price for one coin.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SourcePrice<N = Decimal> {
    pub price: N,
    pub as_of: Timestamp,
}

/// What [`judge`] demands of the prices.
#[derive(Clone, Debug)]
pub struct Limits {
    pub max_age: SignedDuration,
    /// Starts above zero.
    pub plausible: RangeInclusive<Decimal>,
    /// How far the highest price may be above the lowest.
    pub max_spread_percent: u32,
}

/// Why a coin has no rate for now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unpriced {
    #[error("no source has given a price yet")]
    NeverFetched,
    #[error("the newest price is from {as_of}, which is too long ago")]
    Stale { as_of: Timestamp },
    #[error("a source gives {price}, which is outside the plausible range")]
    Implausible { price: Decimal },
    #[error("the sources disagree, giving {low} and {high}")]
    Disagreement { low: Decimal, high: Decimal },
}

/// Ignores stale prices. If all the others are plausible and close together, the rate is their
/// midpoint.
///
/// # Errors
///
/// If no price is fresh, or a fresh one is implausible or too far from another.
pub fn judge(readings: &[SourcePrice], limits: &Limits, now: Timestamp) -> Result<Rate, Unpriced> {
    let as_of = readings.iter().map(|it| it.as_of).max().ok_or(Unpriced::NeverFetched)?;
    let fresh = readings.iter().filter(|it| now.duration_since(it.as_of) <= limits.max_age);
    let prices = fresh.map(|it| it.price);
    let (low, high) = prices.clone().min().zip(prices.max()).ok_or(Unpriced::Stale { as_of })?;
    if let Some(price) = [low, high].into_iter().find(|it| !limits.plausible.contains(it)) {
        return Err(Unpriced::Implausible { price });
    }
    if (high.0 - low.0) * 100 > low.0 * u128::from(limits.max_spread_percent) {
        return Err(Unpriced::Disagreement { low, high });
    }
    Ok(Rate(Decimal(low.0.midpoint(high.0))))
}

/// The mean of the values that differ from their median by at most the share `tolerance`. If none
/// is that close, it is the median.
pub fn blend(values: &[f64], tolerance: f64) -> Option<f64> {
    let median = median(values.to_vec())?;
    let close = values.iter().filter(|&value| (value - median).abs() / median <= tolerance);
    let count = close.clone().count();
    Some(if count == 0 { median } else { close.sum::<f64>() / count as f64 })
}

/// The middle value, or the mean of the middle two.
pub fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_unstable_by(f64::total_cmp);
    let upper = *values.get(values.len() / 2)?;
    Some(values[(values.len() - 1) / 2].midpoint(upper))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Number;

    #[test]
    fn a_blend_leaves_out_what_is_far_from_the_median() {
        assert_eq!(blend(&[], 0.05), None);
        assert_eq!(blend(&[100.0, 500.0, 97.0, 104.0, 99.0], 0.05), Some(100.0));
        assert_eq!(blend(&[100.0, 200.0], 0.05), Some(150.0));
    }

    /// Each reading is a price and its age in seconds.
    #[track_caller]
    fn check(readings: &[(&str, i64)], expected: &str) {
        let price = |text| Decimal::from_json(text).unwrap();
        let ago = |age: i64| Timestamp::from_second(3_600 - age).unwrap();
        let limits = Limits {
            max_age: SignedDuration::from_secs(600),
            plausible: price("0.1")..=price("2"),
            max_spread_percent: 10,
        };
        let readings =
            readings.iter().map(|&(it, age)| SourcePrice { price: price(it), as_of: ago(age) });
        let verdict = judge(&readings.collect::<Vec<_>>(), &limits, ago(0));
        assert_eq!(verdict.map_or_else(|why| format!("{why:?}"), |it| it.to_string()), expected);
    }

    #[test]
    fn only_fresh_readings_count() {
        check(&[], "NeverFetched");
        check(&[("1", 600)], "1");
        check(&[("1", 601), ("1", 900)], "Stale { as_of: 1970-01-01T00:49:59Z }");
        check(&[("1", 0), ("50", 601)], "1");
    }

    #[test]
    fn one_implausible_source_is_enough_to_have_no_rate() {
        check(&[("0.1", 0)], "0.1");
        check(&[("2", 0)], "2");
        check(&[("0", 0)], "Implausible { price: 0 }");
        check(&[("2", 0), ("2.000000000001", 0)], "Implausible { price: 2.000000000001 }");
    }

    #[test]
    fn sources_must_be_close_and_then_meet_midway() {
        check(&[("1.1", 0), ("1", 0)], "1.05");
        check(&[("1.100000000001", 0), ("1", 0)], "Disagreement { low: 1, high: 1.100000000001 }");
    }
}
