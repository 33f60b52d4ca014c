//! The least that is worth asking Stripe for.
//!
//! Stripe converts a charge into the currency that the account is paid out in, and applies that
//! currency's minimum. We know neither that currency nor the day's rate. The dearest minimum, 15 CZK,
//! is about 0.70 USD, so the default floor is worth about one US dollar or more in every currency.

use std::str::FromStr;

use crate::{Currency, Money, Provider};

/// In whole units. A currency that loses value quickly has a wider margin.
const SAFE_AMOUNTS: [(i64, &str); 26] = [
    (1, "BMD BSD CHF EUR FKP GBP GIP KYD PAB SHP USD"),
    (2, "AUD AWG AZN BAM BBD BND BZD CAD NZD SGD XCG"),
    (3, "FJD TOP WST XCD"),
    (4, "AED GEL ILS PEN PLN QAR SAR"),
    (5, "BYN MYR PGK RON TMT"),
    (8, "BRL CNY DKK GTQ HKD TTD"),
    (12, "MAD MOP NOK SBD SEK SVC TJS"),
    (20, "BOB BWP ERN GHS MDL MVR MXN SCR"),
    (25, "CZK LSL NAD STN SZL ZAR"),
    (40, "HNL NIO SLE THB TWD ZMW"),
    (60, "MKD MRU MUR SRD UYU ZWG"),
    (80, "DOP EGP MZN PHP UAH"),
    (120, "AFN ALL BTN CVE GMD INR KGS RSD RUB TRY XPF"),
    (180, "BDT DZD HTG ISK JPY KES NPR VUV"),
    (250, "DJF ETB GYD JMD LRD"),
    (400, "HUF LKR PKR"),
    (700, "AMD CRC CUP KMF KZT SOS XAF XOF"),
    (1_200, "CLP"),
    (2_000, "AOA KRW RWF YER"),
    (3_000, "ARS NGN VES"),
    (5_000, "BIF CDF COP KHR MMK MNT MWK SDG TZS UGX"),
    (10_000, "GNF KPW MGA PYG SSP"),
    (20_000, "IDR SYP UZS"),
    (30_000, "LAK VND"),
    (120_000, "LBP"),
    (900_000, "IRR"),
];

/// An amount in `currency` that is above Stripe's minimum in any payout currency. `None` if Stripe
/// does not take `currency`.
pub(crate) fn safe_amount(currency: Currency) -> Option<Money> {
    let whole = currency.look_up(&SAFE_AMOUNTS)?;
    Some(Money::new(whole * 10_i64.pow(currency.exponent()), currency))
}

/// The floors that the operator has set, at most one for each currency.
#[derive(Clone, Debug, Default)]
pub(crate) struct Floors(Vec<Money>);

impl Floors {
    /// See [`Settings::minimum`](crate::Settings::minimum).
    pub(crate) fn minimum(&self, provider: Provider, currency: Currency) -> Option<Money> {
        let floor = match provider {
            Provider::Stripe => self.set_for(currency).or_else(|| safe_amount(currency))?,
            Provider::PayPal | Provider::BtcPay => Money::new(0, currency),
        };
        provider.round_up(floor)
    }

    fn set_for(&self, currency: Currency) -> Option<Money> {
        self.0.iter().copied().find(|floor| floor.currency() == currency)
    }
}

/// A list such as `0.60 USD, EUR 0,50`.
impl FromStr for Floors {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut floors = Self::default();
        for item in with_decimal_points(text).split(',').filter(|it| !it.trim().is_empty()) {
            let floor = parse_floor(item)?;
            if floors.set_for(floor.currency()).is_some() {
                return Err(format!("names {} twice", floor.currency()));
            }
            floors.0.push(floor);
        }
        Ok(floors)
    }
}

/// Replaces each comma that stands between two digits, so that the others separate the items.
fn with_decimal_points(text: &str) -> String {
    let is_digit = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    let is_decimal = |at: usize| at > 0 && is_digit(at - 1) && is_digit(at + 1);
    text.char_indices().map(|(at, it)| if it == ',' && is_decimal(at) { '.' } else { it }).collect()
}

fn parse_floor(text: &str) -> Result<Money, String> {
    let number = text.trim_matches(|it: char| it.is_ascii_alphabetic() || it.is_whitespace());
    let currency = text.replacen(number, "", 1).trim().parse::<Currency>();
    let currency =
        currency.map_err(|_| "must give a number and a currency code, such as 0.60 USD")?;
    if number.split('.').skip(1).any(|group| group.len() == 3) {
        return Err("could mean thousands or decimals; write 1000 or 1.00".to_owned());
    }
    let floor = Money::from_decimal(number, currency).map_err(|why| why.to_string())?;
    let is_chargeable = floor.minor() >= 0 && Provider::Stripe.round_up(floor).is_some();
    is_chargeable.then_some(floor).ok_or(format!("is {floor}, which Stripe cannot charge"))
}
