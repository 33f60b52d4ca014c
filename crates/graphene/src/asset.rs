//! Amounts of money: an integer count of an asset's smallest unit, with its symbol.

use std::fmt;
use std::str::FromStr;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::json::Writer;
use crate::{Dialect, Network, ToJson, Wire};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "UPPERCASE", parse_err_ty = AssetError, parse_err_fn = unknown_symbol)]
pub enum Symbol {
    #[default]
    Blurt,
    Vests,
    Hive,
    Hbd,
    Steem,
    Sbd,
}

impl Symbol {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// The number of decimals.
    pub(crate) fn precision(self) -> u8 {
        if self == Self::Vests { 6 } else { 3 }
    }

    /// The typed dialect's asset id. The chains share these, so it takes a network to name one.
    fn nai(self) -> &'static str {
        match self {
            Self::Blurt | Self::Hive | Self::Steem => "@@000000021",
            Self::Hbd | Self::Sbd => "@@000000013",
            Self::Vests => "@@000000037",
        }
    }
}

fn unknown_symbol(_: &str) -> AssetError {
    AssetError::Symbol
}

/// An exact amount, printed as `1.000 BLURT`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Asset {
    pub units: i64,
    pub symbol: Symbol,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AssetError {
    #[error("an amount is digits with an optional decimal point, such as 200 or 0.500")]
    Number,
    #[error("the amount has the wrong number of decimals: its asset has {0}")]
    Precision(u8),
    #[error("the amount's symbol is not one of this chain's")]
    Symbol,
    #[error("the amount is too large")]
    Overflow,
}

impl Asset {
    /// An amount of `units` thousandths of a BLURT.
    pub const fn blurt(units: i64) -> Self {
        Self { units, symbol: Symbol::Blurt }
    }

    pub const fn zero(symbol: Symbol) -> Self {
        Self { units: 0, symbol }
    }

    /// Parses a bare number that is not negative, such as `200` or `0.5`. It never rounds.
    ///
    /// # Errors
    ///
    /// If the text is not such a number, has more decimals than `symbol`, or does not fit 64 bits.
    pub fn from_decimal(number: &str, symbol: Symbol) -> Result<Self, AssetError> {
        Self::with_sign("", number, symbol)
    }

    /// The sign is read with the digits, since the most negative amount has no opposite.
    fn with_sign(sign: &str, number: &str, symbol: Symbol) -> Result<Self, AssetError> {
        let (whole, fraction) = number.split_once('.').unwrap_or((number, "0"));
        let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
        if !is_digits(whole) || !is_digits(fraction) {
            return Err(AssetError::Number);
        }
        let precision = usize::from(symbol.precision());
        if fraction.len() > precision {
            return Err(AssetError::Precision(symbol.precision()));
        }
        let units = format!("{sign}{whole}{fraction:0<precision$}").parse();
        Ok(Self { units: units.map_err(|_| AssetError::Overflow)?, symbol })
    }

    /// The exact sum. `None` on overflow, or if the symbols differ.
    pub fn checked_add(self, other: Self) -> Option<Self> {
        let units = self.units.checked_add(other.units)?;
        (self.symbol == other.symbol).then_some(Self { units, ..self })
    }

    /// The exact difference, which may be negative. `None` on overflow, or if the symbols differ.
    pub fn checked_sub(self, other: Self) -> Option<Self> {
        let units = self.units.checked_sub(other.units)?;
        (self.symbol == other.symbol).then_some(Self { units, ..self })
    }
}

impl FromStr for Asset {
    type Err = AssetError;

    fn from_str(text: &str) -> Result<Self, AssetError> {
        let (number, symbol) = text.split_once(' ').ok_or(AssetError::Symbol)?;
        let symbol: Symbol = symbol.parse()?;
        let decimals = number.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        if decimals != usize::from(symbol.precision()) {
            return Err(AssetError::Precision(symbol.precision()));
        }
        match number.strip_prefix('-') {
            Some(size) => Self::with_sign("-", size, symbol),
            None => Self::from_decimal(number, symbol),
        }
    }
}

impl fmt::Display for Asset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let precision = usize::from(self.symbol.precision());
        let scale = 10_u64.pow(self.symbol.precision().into());
        let size = self.units.unsigned_abs();
        let sign = if self.units < 0 { "-" } else { "" };
        write!(f, "{sign}{}.{:0precision$} {}", size / scale, size % scale, self.symbol.as_str())
    }
}

debug_as_display!(Asset);

impl Wire for Asset {
    fn write(&self, out: &mut Vec<u8>) {
        self.units.write(out);
        out.push(self.symbol.precision());
        // Hive renamed its tokens, but not in the bytes that are signed.
        let packed = match self.symbol {
            Symbol::Hive => Symbol::Steem,
            Symbol::Hbd => Symbol::Sbd,
            other => other,
        };
        out.extend(packed.as_str().bytes().chain([0; 7]).take(7));
    }
}

impl ToJson for Asset {
    fn write_json(&self, out: &mut Writer) {
        match out.dialect() {
            Dialect::Condenser => out.string(self.to_string().as_bytes()),
            Dialect::Typed => out.object(|object| {
                object
                    .member("amount", &self.units.to_string().as_str())
                    .member("precision", &self.symbol.precision())
                    .member("nai", &self.symbol.nai());
            }),
        }
    }
}

impl Serialize for Asset {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

/// Reads an amount on Blurt. For another chain, read a [`ServedAsset`].
impl<'de> Deserialize<'de> for Asset {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        ServedAsset::deserialize(input)?.on(Network::Blurt).map_err(D::Error::custom)
    }
}

/// An amount in any form that a node serves. Its symbol depends on the node's chain: see
/// [`on`](Self::on).
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "an amount")]
pub enum ServedAsset {
    Text(String),
    Object { amount: String, precision: u8, nai: String },
    Array(String, u8, String),
}

impl ServedAsset {
    /// The amount, as a node of `network` means it.
    ///
    /// # Errors
    ///
    /// If it is malformed, has the wrong precision, or is not one of that chain's tokens.
    pub fn on(&self, network: Network) -> Result<Asset, AssetError> {
        let mut symbols = [network.coin(), Symbol::Vests].into_iter().chain(network.dollar());
        match self {
            Self::Text(text) => {
                let asset: Asset = text.parse()?;
                symbols.find(|known| *known == asset.symbol).ok_or(AssetError::Symbol)?;
                Ok(asset)
            }
            Self::Object { amount, precision, nai } | Self::Array(amount, precision, nai) => {
                let symbol = symbols.find(|known| known.nai() == nai).ok_or(AssetError::Symbol)?;
                if *precision != symbol.precision() {
                    return Err(AssetError::Precision(symbol.precision()));
                }
                Ok(Asset { units: amount.parse().map_err(|_| AssetError::Number)?, symbol })
            }
        }
    }
}
