//! An amount of money, in a coin or in a fiat currency.

use std::fmt;

use gangway_graphene::{Asset, Symbol};
use gangway_pay::{Currency, Money};
use serde::{Serialize, Serializer};

use super::{Quote, Rail};

/// An amount in the smallest unit of a coin or a currency, written `0.420 HIVE` or `0.60 USD`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Amount {
    pub units: i64,
    pub unit: Unit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Coin(Symbol),
    Fiat(Currency),
}

impl Unit {
    /// The unit that `code` means on `rail`. The code alone is ambiguous: `SBD` is both Steem's
    /// dollar and the Solomon Islands dollar.
    pub(crate) fn on(rail: Rail, code: &str) -> Option<Self> {
        match rail {
            Rail::Chain(_) => code.parse().ok().map(Self::Coin),
            Rail::Provider(_) => code.parse().ok().map(Self::Fiat),
        }
    }

    pub(crate) fn code(self) -> &'static str {
        match self {
            Self::Coin(symbol) => symbol.as_str(),
            Self::Fiat(currency) => currency.code(),
        }
    }

    /// The decimals of an amount that can be paid. Every coin that a transfer can carry has three.
    pub(crate) fn decimals(self) -> usize {
        match self {
            Self::Coin(_) => 3,
            Self::Fiat(currency) => currency.exponent() as usize,
        }
    }
}

impl Amount {
    /// Whether it is too small to be worth anyone's time: less than 1 BLURT, or than 0.010 of
    /// another coin. A provider takes no such amounts.
    pub(crate) fn is_dust(self) -> bool {
        match self.unit {
            Unit::Coin(Symbol::Blurt) => self.units < 1_000,
            Unit::Coin(_) => self.units < 10,
            Unit::Fiat(_) => false,
        }
    }

    pub(crate) fn coins(self) -> Option<Asset> {
        let Unit::Coin(symbol) = self.unit else { return None };
        Some(Asset { units: self.units, symbol })
    }

    pub(crate) fn money(self) -> Option<Money> {
        let Unit::Fiat(currency) = self.unit else { return None };
        Some(Money::new(self.units, currency))
    }

    pub(crate) fn blurt(self) -> Option<Asset> {
        self.coins().filter(|coins| coins.symbol == Symbol::Blurt)
    }

    /// The BLURT that this amount buys at the rate of `quote`. Without a quote in the same unit,
    /// only an amount of BLURT has a known worth.
    pub(crate) fn worth_at(self, quote: Option<Quote>) -> Option<Asset> {
        match quote.filter(|it| it.amount.unit == self.unit) {
            Some(quote) => quote.worth_of(self.units),
            None => self.blurt(),
        }
    }
}

impl From<Asset> for Amount {
    fn from(Asset { units, symbol }: Asset) -> Self {
        Self { units, unit: Unit::Coin(symbol) }
    }
}

impl From<Money> for Amount {
    fn from(money: Money) -> Self {
        Self { units: money.minor(), unit: Unit::Fiat(money.currency()) }
    }
}

impl PartialEq<Asset> for Amount {
    fn eq(&self, other: &Asset) -> bool {
        self.coins() == Some(*other)
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self.unit {
            Unit::Coin(symbol) => Asset { units: self.units, symbol }.to_string(),
            Unit::Fiat(currency) => Money::new(self.units, currency).to_string(),
        })
    }
}

impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}
