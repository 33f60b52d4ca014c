//! The providers, the amounts that each can charge, and the commission on a sale.

use std::str::FromStr;

use utoipa::ToSchema;

use crate::{Currency, Money};

const AT_PAYPAL: &str = "AUD BRL CAD CHF CNY CZK DKK EUR GBP HKD HUF ILS JPY MXN MYR NOK NZD PHP \
                         PLN SEK SGD THB TWD USD";
/// In minor units.
const STRIPE_MINIMUMS: [(i64, &str); 9] = [
    (30, "GBP"),
    (50, "AUD BRL CAD CHF EUR INR JPY NZD SGD USD"),
    (200, "AED MYR PLN RON"),
    (250, "DKK"),
    (300, "NOK SEK"),
    (400, "HKD"),
    (1_000, "MXN THB"),
    (1_500, "CZK"),
    (17_500, "HUF"),
];
/// Stripe accepts at most eight digits. We apply the same limit to the other providers.
const MAX_UNITS: i64 = 99_999_999;

/// Who takes the buyer's money.
#[gangway_core::word_enum("lowercase")]
#[derive(ToSchema)]
pub enum Provider {
    /// Cards, through Stripe Checkout.
    Stripe,
    /// PayPal.
    PayPal,
    /// Lightning or bitcoin, through a BTCPay Server.
    BtcPay,
}

/// What one provider can charge in one currency.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Terms {
    /// The smallest charge.
    pub minimum: Money,
    /// The largest charge.
    pub maximum: Money,
    /// Every charge and refund is a multiple of this.
    pub step: Money,
}

impl Provider {
    /// Its name for people.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Stripe => "Stripe",
            Self::PayPal => "PayPal",
            Self::BtcPay => "BTCPay",
        }
    }

    /// What this provider can charge in `currency`. `None` if it does not accept that currency.
    pub fn terms(self, currency: Currency) -> Option<Terms> {
        let step = match (self, currency.code()) {
            (Self::Stripe, _) if currency.exponent() > 2 => return None,
            (Self::Stripe, "MGA") | (Self::PayPal, "HUF" | "TWD") => 100,
            (Self::PayPal, _) if !currency.is_among(AT_PAYPAL) => return None,
            _ => 1,
        };
        let listed = currency.look_up(&STRIPE_MINIMUMS).filter(|_| self == Self::Stripe);
        let minimum = listed.unwrap_or(step);
        let maximum = match (self, currency.code()) {
            (Self::Stripe, "ISK" | "UGX") => MAX_UNITS / 100,
            _ => MAX_UNITS * step,
        };
        let [minimum, maximum, step] = [minimum, maximum, step].map(|it| Money::new(it, currency));
        Some(Terms { minimum, maximum, step })
    }

    /// The smallest amount that this provider can charge and that is at least `price`. `None` if it
    /// does not accept the currency, or if the price is over its maximum.
    pub fn round_up(self, price: Money) -> Option<Money> {
        let Terms { minimum, maximum, step } = self.terms(price.currency())?;
        let least = price.minor().max(minimum.minor());
        let minor = least.checked_add((-least).rem_euclid(step.minor()))?;
        (minor <= maximum.minor()).then_some(Money::new(minor, price.currency()))
    }

    /// Whether it can charge exactly `amount`.
    pub fn can_charge(self, amount: Money) -> bool {
        self.round_up(amount) == Some(amount)
    }

    pub(crate) fn step(self, currency: Currency) -> i64 {
        self.terms(currency).map_or(1, |terms| terms.step.minor())
    }
}

/// The default floor for Stripe in each currency, in whole units.
///
/// Stripe converts a charge into the account's payout currency, and applies that currency's
/// minimum. We know neither that currency nor the day's rate. The highest minimum, 15 CZK, is about
/// 0.70 USD, so each floor is worth about one US dollar or more. A currency that loses value
/// quickly has a wider margin.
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

const WHOLE: u16 = 10_000;

/// The platform's commission on each sale. The rest goes to a seller's account at the provider.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Split {
    basis_points: u16,
    minimums: Vec<Money>,
}

impl Split {
    /// A commission of `basis_points` of each total (250 is 2.5%), or of the minimum in its
    /// currency if that is more. Returns `None` for over 100%, a negative minimum, or two minimums
    /// in one currency.
    pub fn new(basis_points: u16, minimums: Vec<Money>) -> Option<Self> {
        let count =
            |of: &Money| minimums.iter().filter(|it| it.currency() == of.currency()).count();
        let is_sound = minimums.iter().all(|it| it.minor() >= 0 && count(it) == 1);
        (is_sound && basis_points <= WHOLE).then_some(Self { basis_points, minimums })
    }

    /// The commission on `total`. It is never negative or more than `total`, and is rounded down to
    /// the provider's step.
    pub fn commission(&self, total: Money, provider: Provider) -> Money {
        let (currency, total) = (total.currency(), total.minor().max(0));
        let (points, whole) = (i64::from(self.basis_points), i64::from(WHOLE));
        // This is computed in two parts, so that no product can overflow.
        let share = total / whole * points + total % whole * points / whole;
        let minimum = self.minimums.iter().find(|it| it.currency() == currency);
        let minor = share.max(minimum.map_or(0, |it| it.minor())).min(total);
        Money::new(minor - minor % provider.step(currency), currency)
    }
}

gangway_core::stored_as_text!(Provider);
