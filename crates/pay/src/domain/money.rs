//! Exact amounts, in the currencies of ISO 4217 and in bitcoin. No floating-point number is used,
//! and nothing rounds unless its name says so.

use std::fmt;
use std::str::FromStr;

/// A number of a currency's minor units. It is written `12.50 USD`.
///
/// ```
/// use gangway_pay::{InvalidMoney, Money};
///
/// let price: Money = "12.50 USD".parse()?;
/// assert_eq!(price.checked_mul(3), Some("37.50 USD".parse()?));
/// assert_eq!(price.checked_add("1.00 EUR".parse()?), None);
/// assert!("0.001 USD".parse::<Money>().is_err());
/// # Ok::<(), InvalidMoney>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Money {
    minor: i64,
    currency: Currency,
}

/// The text is not an amount.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidMoney {
    /// It is not digits with at most one point, and a code.
    #[error("must look like 12.50 USD")]
    Shape,
    /// No currency has that code.
    #[error("must name a currency by its ISO code, such as USD")]
    Currency,
    /// It has a fraction of the minor unit.
    #[error("has more decimals than {0} has")]
    TooFine(Currency),
    /// It does not fit 64 bits.
    #[error("is too large")]
    TooLarge,
}

impl Money {
    /// `minor` cents, or whatever the currency's smallest unit is.
    pub const fn new(minor: i64, currency: Currency) -> Self {
        Self { minor, currency }
    }

    /// Parses a number such as `12.5`. It never rounds.
    ///
    /// # Errors
    ///
    /// If the text is not a number, has a fraction of the minor unit, or does not fit 64 bits.
    pub fn from_decimal(text: &str, currency: Currency) -> Result<Self, InvalidMoney> {
        let (minor, is_exact) = scale(text, currency.exponent())?;
        is_exact.then_some(Self { minor, currency }).ok_or(InvalidMoney::TooFine(currency))
    }

    pub(crate) fn truncating(text: &str, currency: Currency) -> Result<Self, InvalidMoney> {
        scale(text, currency.exponent()).map(|(minor, _)| Self { minor, currency })
    }

    /// The number of minor units.
    pub const fn minor(self) -> i64 {
        self.minor
    }

    /// Its currency.
    pub const fn currency(self) -> Currency {
        self.currency
    }

    /// The number alone, with all the currency's decimals.
    pub fn decimal(self) -> String {
        let (sign, size) = (if self.minor < 0 { "-" } else { "" }, self.minor.unsigned_abs());
        let unit = 10u64.pow(self.currency.exponent());
        match self.currency.exponent() as usize {
            0 => format!("{sign}{size}"),
            width => format!("{sign}{}.{:0width$}", size / unit, size % unit),
        }
    }

    /// The exact sum. `None` on overflow, or if the currencies differ.
    pub fn checked_add(self, other: Self) -> Option<Self> {
        self.combine(other, i64::checked_add)
    }

    /// The exact difference, which may be negative. `None` on overflow, or if the currencies
    /// differ.
    pub fn checked_sub(self, other: Self) -> Option<Self> {
        self.combine(other, i64::checked_sub)
    }

    /// The exact product. `None` on overflow.
    pub fn checked_mul(self, times: u32) -> Option<Self> {
        Some(Self { minor: self.minor.checked_mul(times.into())?, ..self })
    }

    fn combine(self, other: Self, operation: fn(i64, i64) -> Option<i64>) -> Option<Self> {
        let minor = operation(self.minor, other.minor)?;
        (self.currency == other.currency).then_some(Self { minor, ..self })
    }
}

/// The number in `text` times ten to the power of `decimals`, and whether nothing was cut off.
pub(crate) fn scale(text: &str, decimals: u32) -> Result<(i64, bool), InvalidMoney> {
    let (sign, size) = text.strip_prefix('-').map_or(("", text), |size| ("-", size));
    let (whole, fraction) = size.split_once('.').unwrap_or((size, "0"));
    let is_digits = |it: &str| !it.is_empty() && it.bytes().all(|byte| byte.is_ascii_digit());
    if !is_digits(whole) || !is_digits(fraction) {
        return Err(InvalidMoney::Shape);
    }
    let width = decimals as usize;
    let (kept, cut) = fraction.split_at(fraction.len().min(width));
    let minor = format!("{sign}{whole}{kept:0<width$}").parse();
    Ok((minor.map_err(|_| InvalidMoney::TooLarge)?, cut.bytes().all(|digit| digit == b'0')))
}

impl FromStr for Money {
    type Err = InvalidMoney;

    fn from_str(text: &str) -> Result<Self, InvalidMoney> {
        let (number, code) = text.split_once(' ').ok_or(InvalidMoney::Shape)?;
        Self::from_decimal(number, code.parse()?)
    }
}

impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{} {}", self.decimal(), self.currency))
    }
}

impl fmt::Debug for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

const BY_EXPONENT: [(u32, &str); 4] = [
    (0, "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF"),
    (
        2,
        "AED AFN ALL AMD AOA ARS AUD AWG AZN BAM BBD BDT BMD BND BOB BRL BSD BTN BWP BYN BZD CAD \
         CDF CHF CNY COP CRC CUP CVE CZK DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL GHS GIP GMD \
         GTQ GYD HKD HNL HTG HUF IDR ILS INR IRR JMD KES KGS KHR KPW KYD KZT LAK LBP LKR LRD LSL \
         MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD PAB PEN \
         PGK PHP PKR PLN QAR RON RSD RUB SAR SBD SCR SDG SEK SGD SHP SLE SOS SRD SSP STN SVC SYP \
         SZL THB TJS TMT TOP TRY TTD TWD TZS UAH USD UYU UZS VES WST XCD XCG YER ZAR ZMW ZWG",
    ),
    (3, "BHD IQD JOD KWD LYD OMR TND"),
    (8, "BTC"),
];

/// A currency, with the size of its minor unit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Currency {
    code: &'static str,
    exponent: u32,
}

impl Currency {
    /// The US dollar.
    pub const USD: Self = Self { code: "USD", exponent: 2 };
    /// The euro.
    pub const EUR: Self = Self { code: "EUR", exponent: 2 };

    /// Three capitals.
    pub const fn code(self) -> &'static str {
        self.code
    }

    /// How many decimals it has: 2 for USD, 0 for JPY.
    pub const fn exponent(self) -> u32 {
        self.exponent
    }

    pub(crate) fn is_among(self, codes: &str) -> bool {
        codes.split(' ').any(|code| code == self.code)
    }

    /// The value of the row that lists this currency among its codes.
    pub fn look_up<T: Copy>(self, table: &[(T, &str)]) -> Option<T> {
        table.iter().find(|(_, codes)| self.is_among(codes)).map(|(value, _)| *value)
    }
}

/// A code in either case.
impl FromStr for Currency {
    type Err = InvalidMoney;

    fn from_str(text: &str) -> Result<Self, InvalidMoney> {
        let mut all = BY_EXPONENT.into_iter().flat_map(|(exponent, codes)| {
            codes.split(' ').map(move |code| Self { code, exponent })
        });
        all.find(|it| it.code.eq_ignore_ascii_case(text)).ok_or(InvalidMoney::Currency)
    }
}

impl fmt::Display for Currency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.code)
    }
}

impl fmt::Debug for Currency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

gangway_core::serde_as_text!(Money, Currency);
gangway_core::stored_as_text!(Money, Currency);
