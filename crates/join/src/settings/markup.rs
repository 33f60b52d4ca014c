//! Reads a rail's surcharge and margin as an operator writes them, such as `2.9% + 0.30`.

use gangway_core::config::{Config, Key};
use gangway_pay::{Currency, Money, Provider};

use crate::domain::markup::div_ceil;
use crate::domain::{Fee, MarkupRates, Rail, Unit, WHOLE};

/// In parts per million. A surcharge near 100% would make the charge endless.
const MAX_SURCHARGE: i128 = WHOLE / 2;
const MAX_MARGIN: i128 = WHOLE * 10;
const MAX_WHOLE_DIGITS: usize = 9;
const PERCENT_DECIMALS: usize = 4;
const SHAPE: &str = "must be a percentage, an amount or both, such as 2.9% + 0.30, or 0 for none";

gangway_core::settings! {
    pub(crate) const KEYS;
    /// What a card payer adds to cover the provider's fee: a percentage of the whole charge and an
    /// amount in PRICE_CURRENCY, or 0 for none. Unset, it is Stripe's list fee: in USD, 2.9% +
    /// 0.30.
    SURCHARGE_CARD: String;
    /// The same for PayPal. Unset, it is PayPal's list fee: in USD, 3.49% + 0.49.
    SURCHARGE_PAYPAL: String;
    /// The same for Lightning.
    SURCHARGE_LIGHTNING: String = "0";
    /// The same for BLURT, with the amount in BLURT.
    SURCHARGE_BLURT: String = "0";
    /// The same for HIVE, with the amount in HIVE.
    SURCHARGE_HIVE: String = "0";
    /// The same for STEEM, with the amount in STEEM.
    SURCHARGE_STEEM: String = "0";
    /// What you keep on an account that is paid by card: a percentage of its price and an amount in
    /// PRICE_CURRENCY, such as 10% + 0.05.
    MARGIN_CARD: String = "0";
    /// Your margin on PayPal, written the same way.
    MARGIN_PAYPAL: String = "0";
    /// Your margin on Lightning, written the same way.
    MARGIN_LIGHTNING: String = "0";
    /// Your margin on BLURT, with the amount in BLURT.
    MARGIN_BLURT: String = "0";
    /// Your margin on HIVE, with the amount in HIVE.
    MARGIN_HIVE: String = "0";
    /// Your margin on STEEM, with the amount in STEEM.
    MARGIN_STEEM: String = "0";
}

impl MarkupRates {
    /// Reads the settings of `rail`. `currency` is what the providers charge in.
    pub(crate) fn read(config: &mut Config, rail: Rail, currency: Currency) -> Self {
        let unit = match rail {
            Rail::Chain(network) => Unit::Coin(network.coin()),
            Rail::Provider(_) => Unit::Fiat(currency),
        };
        let (surcharge, margin) = match rail {
            Rail::BLURT => (SURCHARGE_BLURT.key, MARGIN_BLURT.key),
            Rail::HIVE => (SURCHARGE_HIVE.key, MARGIN_HIVE.key),
            Rail::STEEM => (SURCHARGE_STEEM.key, MARGIN_STEEM.key),
            Rail::CARD => (SURCHARGE_CARD.key, MARGIN_CARD.key),
            Rail::PAYPAL => (SURCHARGE_PAYPAL.key, MARGIN_PAYPAL.key),
            Rail::LIGHTNING => (SURCHARGE_LIGHTNING.key, MARGIN_LIGHTNING.key),
        };
        // What the text means depends on the rail's unit, so it is parsed here.
        let mut read = |key: Key, max_per_million| {
            config.optional_with(key.name, |it| fee(it, unit, max_per_million))
        };
        let listed = || list_fee(rail.provider()?, currency);
        Self {
            surcharge: read(surcharge, MAX_SURCHARGE).or_else(listed).unwrap_or_default(),
            margin: read(margin, MAX_MARGIN).unwrap_or_default(),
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

/// PayPal lists a fixed fee for each currency that is received.
const PAYPAL_FIXED_FEES: &str = "0.59 AUD, 2.90 BRL, 0.59 CAD, 0.49 CHF, 9 CZK, 2.90 DKK, \
    0.39 EUR, 0.39 GBP, 3.79 HKD, 149 HUF, 1.60 ILS, 49 JPY, 9 MXN, 2 MYR, 3.90 NOK, 0.69 NZD, \
    25 PHP, 1.89 PLN, 4.09 SEK, 0.69 SGD, 15 THB, 14 TWD, 0.49 USD";

/// Roughly how much of each currency ten US dollars buy, rounded up. These estimates convert a
/// fixed fee that is listed in dollars alone. They never convert a price.
const PER_TEN_DOLLARS: &[(i128, &str)] = &[
    (10, "BMD BSD CHF EUR FKP GBP GIP KYD PAB SHP USD"),
    (15, "BND CAD SGD"),
    (20, "AUD AWG AZN BAM BBD BZD NZD XCG"),
    (30, "FJD GEL TOP WST XCD"),
    (40, "AED BYN ILS PEN PLN QAR SAR TMT"),
    (50, "MYR PGK RON"),
    (70, "BRL DKK TTD"),
    (80, "CNY GTQ HKD MOP"),
    (100, "BOB MAD SBD SVC"),
    (120, "NOK SEK TJS"),
    (150, "BWP ERN GHS SCR"),
    (200, "LSL MDL MVR MXN NAD SZL ZAR"),
    (250, "CZK SLE STN"),
    (300, "HNL ZMW ZWG"),
    (350, "THB TWD"),
    (450, "MRU NIO SRD UAH UYU"),
    (600, "EGP MKD MUR PHP TRY"),
    (800, "AFN DOP GMD MZN"),
    (1_000, "ALL BTN CVE INR KGS RUB"),
    (1_300, "BDT CUP RSD SYP VUV XPF"),
    (1_600, "DZD HTG ISK JMD JPY KES NPR"),
    (2_000, "DJF ETB LRD"),
    (3_000, "GYD PKR"),
    (4_000, "AMD HUF LKR"),
    (6_000, "CRC KMF KZT SOS XAF XOF YER"),
    (10_000, "AOA CLP KPW VES"),
    (16_000, "KRW RWF"),
    (20_000, "ARS MWK NGN"),
    (30_000, "BIF CDF MMK SDG TZS"),
    (40_000, "MNT UGX"),
    (50_000, "COP KHR MGA SSP"),
    (90_000, "GNF PYG"),
    (130_000, "UZS"),
    (180_000, "IDR"),
    (270_000, "LAK VND"),
    (900_000, "LBP"),
    (15_000_000, "IRR"),
];

/// What the provider charges a US merchant at list price, which is the default surcharge, in
/// `currency`. `None` if its fixed part is not known in that currency, which is so for none that
/// the provider takes.
pub(crate) fn list_fee(provider: Provider, currency: Currency) -> Option<Fee> {
    let (per_million, fixed) = match provider {
        Provider::Stripe => (29_000, from_us_cents(30, currency)?),
        Provider::PayPal => {
            (34_900, paypal_fixed_fee(currency).or_else(|| from_us_cents(49, currency))?)
        }
        // BTCPay runs on the operator's own server, and takes no fee.
        Provider::BtcPay => (0, 0),
    };
    Some(Fee { per_million, fixed })
}

fn paypal_fixed_fee(currency: Currency) -> Option<i128> {
    let mut fees = PAYPAL_FIXED_FEES.split(", ").filter_map(|fee| fee.parse::<Money>().ok());
    fees.find(|fee| fee.currency() == currency).map(|fee| fee.minor().into())
}

/// About what `cents` are worth in the minor units of `currency`, rounded up.
fn from_us_cents(cents: i128, currency: Currency) -> Option<i128> {
    let per_ten_dollars = currency.look_up(PER_TEN_DOLLARS)?;
    Some(div_ceil(cents * per_ten_dollars * 10_i128.pow(currency.exponent()), 1_000))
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

    #[test]
    fn the_fixed_part_is_in_the_currency_of_the_charge() {
        for (code, expected) in [
            ("USD", ["0.30", "0.49"]),
            ("EUR", ["0.30", "0.39"]),
            ("JPY", ["48", "49"]),
            ("HUF", ["120.00", "149.00"]),
            ("CNY", ["2.40", "3.92"]),
        ] {
            let currency = code.parse().unwrap();
            let fixed = |provider| list_fee(provider, currency).unwrap().fixed.try_into().unwrap();
            let fixed = |provider| Money::new(fixed(provider), currency).decimal();
            assert_eq!([Provider::Stripe, Provider::PayPal].map(fixed), expected, "{code}");
        }
    }

    #[test]
    fn every_currency_that_a_provider_takes_has_a_list_fee() {
        let letters = || 'A'..='Z';
        let codes =
            letters().flat_map(|a| letters().flat_map(move |b| letters().map(move |c| [a, b, c])));
        let currencies: Vec<Currency> =
            codes.filter_map(|code| String::from_iter(code).parse().ok()).collect();
        assert!(currencies.len() > 150);
        for provider in Provider::ALL {
            for &currency in currencies.iter().filter(|it| provider.terms(**it).is_some()) {
                let fee = list_fee(provider, currency);
                let is_free = provider == Provider::BtcPay;
                assert_eq!(fee.map(|it| it.fixed == 0), Some(is_free), "{provider:?} {currency}");
            }
        }
    }
}
