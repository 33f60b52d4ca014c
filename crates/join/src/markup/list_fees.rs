//! What each provider charges a US merchant at list price: the default surcharge.

use gangway_pay::{Currency, Money, Provider};

use super::Fee;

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

/// The list fee on a charge in `currency`. `None` if its fixed part is not known in that currency,
/// which is so for none that the provider takes.
pub(super) fn of(provider: Provider, currency: Currency) -> Option<Fee> {
    let (per_million, fixed) = match provider {
        Provider::Stripe => (29_000, from_us_cents(30, currency)?),
        Provider::PayPal => {
            (34_900, paypal_fixed_fee(currency).or_else(|| from_us_cents(49, currency))?)
        }
        // BTCPay runs on the operator's own server, and takes no fee.
        _ => (0, 0),
    };
    Some(Fee { per_million, fixed })
}

fn paypal_fixed_fee(currency: Currency) -> Option<i128> {
    let mut fees = PAYPAL_FIXED_FEES.split(", ").filter_map(|fee| fee.parse::<Money>().ok());
    fees.find(|fee| fee.currency() == currency).map(|fee| fee.minor().into())
}

/// About what `cents` are worth in the minor units of `currency`, rounded up.
fn from_us_cents(cents: i128, currency: Currency) -> Option<i128> {
    let has_currency = |codes: &str| codes.split(' ').any(|code| code == currency.code());
    let (per_ten_dollars, _) = PER_TEN_DOLLARS.iter().find(|(_, codes)| has_currency(codes))?;
    Some(super::div_ceil(cents * per_ten_dollars * 10_i128.pow(currency.exponent()), 1_000))
}

#[cfg(test)]
mod tests {
    use super::*;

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
            let fixed = |provider| of(provider, currency).unwrap().fixed.try_into().unwrap();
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
                let fee = of(provider, currency);
                let is_free = provider == Provider::BtcPay;
                assert_eq!(fee.map(|it| it.fixed == 0), Some(is_free), "{provider:?} {currency}");
            }
        }
    }
}
