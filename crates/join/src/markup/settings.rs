//! Reads a rail's surcharge and margin as an operator writes them, such as `2.9% + 0.30`.

use gangway_core::config::{Config, Key};
use gangway_pay::Currency;

use super::{Fee, MarkupRates, WHOLE, list_fees};
use crate::{Rail, Unit};

/// In parts per million. A surcharge near 100% would make the charge endless.
const MAX_SURCHARGE: i128 = WHOLE / 2;
const MAX_MARGIN: i128 = WHOLE * 10;
const MAX_WHOLE_DIGITS: usize = 9;
const PERCENT_DECIMALS: usize = 4;
const SHAPE: &str = "must be a percentage, an amount or both, such as 2.9% + 0.30, or 0 for none";

pub(crate) const KEYS: &[Key] = &[
    Key::optional(
        "SURCHARGE_CARD",
        "",
        "What a card payer adds to cover the provider's fee: a percentage of the whole charge and \
         an amount in PRICE_CURRENCY, or 0 for none. Unset, it is Stripe's list fee: in USD, \
         2.9% + 0.30.",
    ),
    Key::optional(
        "SURCHARGE_PAYPAL",
        "",
        "The same for PayPal. Unset, it is PayPal's list fee: in USD, 3.49% + 0.49.",
    ),
    Key::optional("SURCHARGE_LIGHTNING", "0", "The same for Lightning."),
    Key::optional("SURCHARGE_BLURT", "0", "The same for BLURT, with the amount in BLURT."),
    Key::optional("SURCHARGE_HIVE", "0", "The same for HIVE, with the amount in HIVE."),
    Key::optional("SURCHARGE_STEEM", "0", "The same for STEEM, with the amount in STEEM."),
    Key::optional(
        "MARGIN_CARD",
        "0",
        "What you keep on an account that is paid by card: a percentage of its price and an amount \
         in PRICE_CURRENCY, such as 10% + 0.05.",
    ),
    Key::optional("MARGIN_PAYPAL", "0", "Your margin on PayPal, written the same way."),
    Key::optional("MARGIN_LIGHTNING", "0", "Your margin on Lightning, written the same way."),
    Key::optional("MARGIN_BLURT", "0", "Your margin on BLURT, with the amount in BLURT."),
    Key::optional("MARGIN_HIVE", "0", "Your margin on HIVE, with the amount in HIVE."),
    Key::optional("MARGIN_STEEM", "0", "Your margin on STEEM, with the amount in STEEM."),
];

impl MarkupRates {
    /// Reads the settings of `rail`. `currency` is what the providers charge in.
    pub(crate) fn read(config: &mut Config, rail: Rail, currency: Currency) -> Self {
        let unit = rail.network().map_or(Unit::Fiat(currency), |it| Unit::Coin(it.coin()));
        let mut read = |name, max_per_million| {
            config.optional_with(&format!("{name}_{rail}"), |it| fee(it, unit, max_per_million))
        };
        let list_fee = || list_fees::of(rail.provider()?, currency);
        Self {
            surcharge: read("SURCHARGE", MAX_SURCHARGE).or_else(list_fee).unwrap_or_default(),
            margin: read("MARGIN", MAX_MARGIN).unwrap_or_default(),
        }
    }
}

/// Reads a percentage, an amount of `unit`, or both in either order with a plus between them.
fn fee(text: &str, unit: Unit, max_per_million: i128) -> Result<Fee, String> {
    let text = text.to_uppercase();
    let (percentages, amounts): (Vec<_>, Vec<_>) =
        text.split('+').map(str::trim).partition(|term| term.ends_with('%'));
    let (percentage, amount) = match (&*percentages, &*amounts) {
        ([percentage], [amount]) => (*percentage, *amount),
        ([percentage], []) => (*percentage, "0"),
        ([], [amount]) => ("0%", *amount),
        _ => return Err(SHAPE.to_owned()),
    };
    let per_million = scaled(percentage.trim_end_matches('%').trim(), PERCENT_DECIMALS)?;
    if per_million > max_per_million {
        return Err(format!("must be at most {}%", max_per_million * 100 / WHOLE));
    }

    let code = unit.code();
    let number = amount.strip_suffix(code).or(amount.strip_prefix(code));
    let number = number.or(amount.strip_prefix('$').filter(|_| code == "USD"));
    let number = number.unwrap_or(amount).trim();
    if number.contains(|c: char| !c.is_ascii_digit() && !".,-".contains(c)) {
        return Err(format!("{SHAPE}. Its amount must be in {code}"));
    }
    let fixed = scaled(number, unit.decimals())?;
    if percentages.is_empty() && number == amount && fixed > 0 {
        return Err(format!(
            "could be a percentage or an amount: write {number}% or {number} {code}"
        ));
    }
    Ok(Fee { per_million, fixed })
}

/// `number` times ten to the power of `decimals`. Its decimal mark is a point or a comma.
fn scaled(number: &str, decimals: usize) -> Result<i128, String> {
    let (whole, fraction) = number.split_once(['.', ',']).unwrap_or((number, ""));
    let digits = format!("{whole}{fraction}");
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(SHAPE.to_owned());
    }
    let is_usual_point = number.contains('.') && decimals >= 3;
    if fraction.len() == 3 && !whole.trim_matches('0').is_empty() && !is_usual_point {
        return Err(format!("has {number}, whose mark could set off thousands or decimals"));
    }
    let fraction = fraction.trim_end_matches('0');
    if whole.len() > MAX_WHOLE_DIGITS || fraction.len() > decimals {
        return Err(format!(
            "has a number with more than {MAX_WHOLE_DIGITS} digits before the point, or more than \
             {decimals} after it"
        ));
    }
    format!("0{whole}{fraction:0<decimals$}").parse().map_err(|_| SHAPE.to_owned())
}

#[cfg(test)]
mod tests {
    use gangway_core::config::Env;

    use super::*;

    fn read(key: &str, text: &str, currency: &str) -> Result<MarkupRates, String> {
        let rail = key.split_once('_').unwrap().1.parse().unwrap();
        let mut config = Config::new(Env::new().with(key, text));
        config.describe(KEYS);
        let rates = MarkupRates::read(&mut config, rail, currency.parse().unwrap());
        assert_eq!(config.undescribed_keys(), [""; 0]);
        config.finish(Some(rates)).map_err(|faults| faults.to_string())
    }

    #[test]
    fn a_fee_is_read_as_people_write_it() {
        for (rail, currency, text, per_million, fixed) in [
            ("CARD", "USD", "2.9% + 0.30", 29_000, 30),
            ("CARD", "USD", " 2,9 % + 0,30 ", 29_000, 30),
            ("CARD", "USD", "$.3+2.90%", 29_000, 30),
            ("CARD", "EUR", "1.5%\u{a0}+\u{a0}EUR 0.25", 15_000, 25),
            ("CARD", "JPY", "3.6% + 40.00 jpy", 36_000, 40),
            ("CARD", "USD", "50%", 500_000, 0),
            ("PAYPAL", "USD", "0", 0, 0),
            ("LIGHTNING", "BTC", "0.00000100 BTC", 0, 100),
            ("BLURT", "USD", "10.000 BLURT", 0, 10_000),
            ("HIVE", "USD", "0,125 HIVE", 0, 125),
            ("STEEM", "USD", "0.0001%", 1, 0),
        ] {
            let rates = read(&format!("SURCHARGE_{rail}"), text, currency).unwrap();
            assert_eq!(rates.surcharge, Fee { per_million, fixed }, "{text}");
        }
    }

    #[test]
    fn a_fee_that_is_unclear_or_out_of_range_is_refused_with_the_cause() {
        for (key, text, cause) in [
            ("SURCHARGE_CARD", "2.9", "write 2.9% or 2.9 USD"),
            ("SURCHARGE_CARD", "2.9 + 0.30", "a percentage, an amount or both"),
            ("SURCHARGE_CARD", "2.9% +", "a percentage, an amount or both"),
            ("SURCHARGE_CARD", "-1%", "a percentage, an amount or both"),
            ("SURCHARGE_CARD", "2.9% + 0.30 EUR", "must be in USD"),
            ("SURCHARGE_CARD", "2.9% + €0.30", "must be in USD"),
            ("SURCHARGE_CARD", "0.305 USD", "more than 2 after it"),
            ("SURCHARGE_CARD", "1.000 USD", "thousands or decimals"),
            ("SURCHARGE_CARD", "50.01%", "at most 50%"),
            ("MARGIN_CARD", "1000.01%", "at most 1000%"),
            ("MARGIN_BLURT", "1,000 BLURT", "thousands or decimals"),
            ("MARGIN_BLURT", "1000000000 BLURT", "more than 9 digits"),
            ("MARGIN_HIVE", "0.10 USD", "must be in HIVE"),
        ] {
            let fault = read(key, text, "USD").unwrap_err();
            assert!(fault.starts_with(key) && fault.contains(cause), "{text}: {fault}");
        }
    }
}
