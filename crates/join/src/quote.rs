//! What an account costs on each rail. Every rounding is in the service's favour.

use gangway_graphene::{Asset, Network};
use gangway_pay::{Currency, Money, Provider};

use crate::prices::{Rate, Unpriced};
use crate::{Amount, Rail};

/// It stands for the life of its obligation, whatever prices do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Quote {
    pub amount: Amount,
    pub creation_fee: Asset,
    pub starting_balance: Asset,
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(crate) enum Unquotable {
    #[error("{} has no price: {}", .0.coin().as_str(), .1)]
    Unpriced(Network, Unpriced),
    #[error("the price of an account is out of range")]
    OutOfRange,
}

impl Quote {
    /// `None` if the nodes named a fee that is no amount of BLURT.
    pub(crate) fn in_blurt(creation_fee: Asset, starting_balance: Asset) -> Option<Self> {
        let amount =
            creation_fee.checked_add(starting_balance).filter(|_| creation_fee.units >= 0)?;
        Some(Self { amount: amount.into(), creation_fee, starting_balance })
    }

    /// This quote in BLURT, as `rail` would have it.
    pub(crate) fn on(
        self,
        rail: Rail,
        currency: Currency,
        pay: &gangway_pay::Settings,
        rate_of: impl Fn(Network) -> Result<Rate, Unpriced>,
    ) -> Result<Self, Unquotable> {
        let rate = |coin| rate_of(coin).map_err(|why| Unquotable::Unpriced(coin, why));
        let quote = match (rail.network(), rail.provider()) {
            (_, Some(provider)) => {
                let blurt = rate(Network::Blurt)?;
                pay.minimum(provider, currency).and_then(|it| self.through(provider, it, blurt))
            }
            (Some(Network::Blurt) | None, _) => Some(self),
            (Some(coin), _) => {
                let units = rate(Network::Blurt)?.cost_in_coin(self.worth().units, rate(coin)?);
                let amount = units.map(|units| Asset { units: units.max(1), symbol: coin.coin() });
                amount.map(|amount| Self { amount: amount.into(), ..self })
            }
        };
        quote.ok_or(Unquotable::OutOfRange)
    }

    /// Whoever must pay more than the price to reach a provider's minimum gets that much more.
    fn through(self, provider: Provider, minimum: Money, blurt: Rate) -> Option<Self> {
        let currency = minimum.currency();
        let price = blurt.cost_in_fiat(self.worth().units, currency.exponent())?;
        let charge = provider.round_up(Money::new(price.max(minimum.minor()), currency))?;
        let mut starting_balance = self.starting_balance;
        if price < minimum.minor() {
            let worth = blurt.bought_with_fiat(charge.minor(), currency.exponent())?;
            starting_balance = Asset::blurt(worth).checked_sub(self.creation_fee)?;
        }
        Some(Self { amount: charge.into(), starting_balance, ..self })
    }

    /// The BLURT that it buys.
    pub(crate) fn worth(&self) -> Asset {
        Asset::blurt(self.creation_fee.units + self.starting_balance.units)
    }

    /// The BLURT that `units` of its asset buy at its rate.
    pub(crate) fn worth_of(&self, units: i64) -> Option<Asset> {
        if self.amount.blurt().is_some() {
            return Some(Asset::blurt(units));
        }
        let scaled = i128::from(units) * i128::from(self.worth().units);
        scaled.checked_div(self.amount.units.into())?.try_into().ok().map(Asset::blurt)
    }
}
