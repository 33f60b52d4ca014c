//! Reads a source's response, as its row says. Numbers are taken as text, so that none has to
//! become a float.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;

use jiff::Timestamp;
use serde_json::value::RawValue;

use crate::sources::{Check, Content, Date, Source};
use crate::{Number, SourcePrice};

const MIN_RATES: usize = 10;
const PLAUSIBLE_RATES: RangeInclusive<f64> = 0.0001..=1e7;
/// A table with another rate for the euro is inverted, or is not in dollars.
const PLAUSIBLE_EURO: RangeInclusive<f64> = 0.5..=2.0;

/// Why a response gives no price. No message includes the response.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Unusable {
    #[error("its response does not have the documented format")]
    Malformed,
    #[error("its response reports an error, or is for another currency")]
    Refused,
    #[error("it has no price for that coin id in that currency")]
    Unlisted,
    #[error("its numbers are outside the plausible range")]
    Implausible,
    #[error("it does not say how old its price is")]
    Undated,
}

/// The body of a successful response.
pub(crate) struct Body<'a> {
    source: &'a Source,
    text: &'a str,
    now: Timestamp,
}

impl<'a> Body<'a> {
    pub(crate) fn new(
        source: &'a Source,
        bytes: &'a [u8],
        now: Timestamp,
    ) -> Result<Self, Unusable> {
        let text = str::from_utf8(bytes).map_err(|_| Unusable::Malformed)?;
        let text = text.trim_start_matches('\u{feff}').trim();
        if serde_json::from_str::<&RawValue>(text).is_err() && text.parse::<f64>().is_err() {
            return Err(Unusable::Malformed);
        }
        let passes = source.checks.iter().all(|check| match *check {
            Check::Is(pointer, value) => at(text, pointer) == Some(value),
            Check::IsNot(pointer, value) => at(text, pointer) != Some(value),
            Check::IsNoOtherString(pointer, value) => {
                at(text, pointer).is_none_or(|found| found == value || !found.starts_with('"'))
            }
            Check::IsAbsent(pointer) => at(text, pointer).is_none(),
        });
        if passes { Ok(Self { source, text, now }) } else { Err(Unusable::Refused) }
    }

    /// One coin's price. `fill` completes a pointer for that coin.
    pub(crate) fn price<N: Number>(
        &self,
        fill: impl Fn(&str) -> String,
        plausible: Option<&RangeInclusive<f64>>,
    ) -> Result<SourcePrice<N>, Unusable> {
        let find = |pointer| at(self.text, &fill(pointer));
        let number = |text: Option<&str>| {
            let text = text.ok_or(Unusable::Unlisted)?;
            let (price, size) =
                N::from_json(text).zip(f64::from_json(text)).ok_or(Unusable::Malformed)?;
            let is_plausible = plausible.is_none_or(|range| range.contains(&size));
            if is_plausible { Ok(price) } else { Err(Unusable::Implausible) }
        };
        let numeric = |pointer| number(find(pointer).map(|text| text.trim_matches('"').trim()));
        let price = match self.source.content {
            Content::Number(pointer) => number(find(pointer)),
            Content::Numeric(pointer) => numeric(pointer),
            Content::FirstOf(pointers) => {
                pointers.iter().find_map(|pointer| numeric(pointer).ok()).ok_or(Unusable::Unlisted)
            }
            Content::Rates(_) => Err(Unusable::Unlisted),
        }?;
        let as_of = match self.source.date {
            Date::WhenAsked => Some(self.now),
            Date::Seconds(pointer) => {
                find(pointer).and_then(|text| Timestamp::from_second(text.parse().ok()?).ok())
            }
            Date::OptionalText(pointer) => {
                find(pointer).map_or(Some(self.now), |text| serde_json::from_str(text).ok())
            }
        };
        // A date in the future would keep a price fresh for as long as the source is down.
        Ok(SourcePrice { price, as_of: as_of.ok_or(Unusable::Undated)?.min(self.now) })
    }

    /// The rates at `pointer`, by currency. A malformed entry is dropped, but one implausible rate
    /// discredits them all.
    pub(crate) fn rates<N: Number>(
        &self,
        pointer: &str,
    ) -> Result<BTreeMap<String, SourcePrice<N>>, Unusable> {
        let entries = at(self.text, pointer).and_then(members).ok_or(Unusable::Malformed)?;
        let rates = BTreeMap::from_iter(entries.into_iter().filter_map(|(code, value)| {
            let code = code.trim().to_uppercase();
            let size = f64::from_json(value.get()).filter(|&size| size > 0.0)?;
            let price = N::from_json(value.get())?;
            (2..=8).contains(&code.encode_utf16().count()).then_some((code, (price, size)))
        }));
        let is_plausible = rates.len() >= MIN_RATES
            && rates.values().all(|(_, size)| PLAUSIBLE_RATES.contains(size))
            && rates.get("EUR").is_some_and(|(_, size)| PLAUSIBLE_EURO.contains(size));
        let dated = |(code, (price, _))| (code, SourcePrice { price, as_of: self.now });
        is_plausible.then(|| rates.into_iter().map(dated).collect()).ok_or(Unusable::Implausible)
    }
}

/// The text of the value at `pointer`, unless it is absent or null.
fn at<'a>(json: &'a str, pointer: &str) -> Option<&'a str> {
    let step = |json: &'a str, name: &str| {
        let value = if json.starts_with('[') {
            let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
            items.get(name.parse::<usize>().ok()?).copied()
        } else if name == "*" {
            // Each value is a slice of `json`, so the lowest address is the first member.
            members(json)?.into_values().min_by_key(|value| value.get().as_ptr())
        } else {
            members(json)?.remove(name)
        };
        value.map(RawValue::get)
    };
    pointer.split('/').skip(1).try_fold(json, step).filter(|&text| text != "null")
}

fn members(json: &str) -> Option<HashMap<String, &RawValue>> {
    serde_json::from_str(json).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::Unusable::*;
    use super::*;
    use crate::sources::*;

    #[test]
    fn each_row_reads_its_price_and_refuses_what_the_source_calls_an_error() {
        for (source, body, expected) in [
            (&COINGECKO, r#"{"x":{"usd":2e-3}}"#, Ok(0.002)),
            (&COINGECKO, r#"{"x":{"usd":"0.002"}}"#, Err(Malformed)),
            (&COINGECKO, r#"{"x":{"usd":null}}"#, Err(Unlisted)),
            (&COINGECKO, r#"{"x":{"usd":0.2}}"#, Err(Implausible)),
            (&COINGECKO, "<html>", Err(Malformed)),
            (
                &KRAKEN,
                r#"{"error":[],"result":{"Z":{"c":["0.002"]},"A":{"c":["0.003"]}}}"#,
                Ok(0.002),
            ),
            (&KRAKEN, r#"{"error":["busy"],"result":{"Z":{"c":["0.002"]}}}"#, Err(Refused)),
            (&CRYPTOCOMPARE, r#"{"Response": "Error", "USD": 0.002}"#, Err(Refused)),
            (&OKX, r#"{"code":0,"data":[{"last":"0.002"}]}"#, Err(Refused)),
            (&BYBIT, r#"{"retCode":1,"result":{"list":[{"lastPrice":"0.002"}]}}"#, Err(Refused)),
            (&BINANCE, r#"{"price":"NaN"}"#, Err(Malformed)),
            (&COINLORE, r#"[ {"price_usd": "0.002"} ]"#, Ok(0.002)),
            (&BLURT_PRICE_FEED, " .002\n", Ok(0.002)),
            (&BLURT_PRICE_FEED, r#""0.002""#, Ok(0.002)),
            (&BLURT_PRICE_FEED, r#"{"data":{"price":0.003},"price":7,"value":"0.002"}"#, Ok(0.002)),
            (&BLURT_PRICE_FEED, r#"{"blurt":{"usd":0.003},"data":{"last":0.002}}"#, Ok(0.002)),
            (&BLURT_PRICE_FEED, r#"{"blurt":{"usd":0.002}}"#, Ok(0.002)),
            (&BLURT_PRICE_FEED, r#"{"price_btc":0.002}"#, Err(Unlisted)),
        ] {
            let fill = |pointer: &str| pointer.replace("{id}", "x").replace("{fiat}", "usd");
            let price = Body::new(source, body.as_bytes(), Timestamp::UNIX_EPOCH)
                .and_then(|body| body.price::<f64>(fill, Some(&(0.0001..=0.1))));
            assert_eq!(price.map(|it| it.price), expected, "{body}");
        }
    }

    #[test]
    fn a_table_of_rates_loses_its_malformed_entries_and_is_then_judged_whole() {
        let count = |base: Value, changes: Value| {
            let mut rates = json!({
                " eur ": 0.9, "A1": 1, "A2": 1, "A3": 1, "A4": 1, "A5": 1, "A6": 1, "A7": 1, "A8": 1,
                "A9": 1, "B": 1, "TOOLONGCODE": 1e9, "ZERO": 0, "TEXT": "1",
            });
            rates.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
            let body = json!({"base": base, "rates": rates}).to_string();
            let body = Body::new(&FRANKFURTER, body.as_bytes(), Timestamp::UNIX_EPOCH)?;
            body.rates::<f64>("/rates").map(|rates| rates.len())
        };
        assert_eq!(count(json!("USD"), json!({})), Ok(10));
        assert_eq!(count(json!(7), json!({"LOW": 0.0001, "HIGH": 1e7})), Ok(12));
        assert_eq!(count(json!("EUR"), json!({})), Err(Refused));
        for changes in [json!({"A9": -1}), json!({"BTC": 0.00001}), json!({" eur ": 2.1})] {
            assert_eq!(count(json!("USD"), changes), Err(Implausible));
        }
    }
}
