//! The currencies of ISO 4217, and bitcoin.

use std::fmt;
use std::str::FromStr;

use crate::InvalidMoney;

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
    pub(crate) fn look_up<T: Copy>(self, table: &[(T, &str)]) -> Option<T> {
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

crate::text::as_text!(Currency);
