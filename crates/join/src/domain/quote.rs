//! What an account costs on each rail. Every rounding is in the service's favour.

use gangway_graphene::{Asset, Network};
use gangway_pay::{Currency, Money, Provider};

use super::{Amount, Markup, MarkupRates, Payment, PriceLines, Rail};
use crate::prices::{Rate, Unpriced};

/// The price of an account on one rail. It stays fixed for the life of its obligation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Quote {
    /// All that the buyer pays.
    pub amount: Amount,
    /// The parts of `amount` that buy no BLURT.
    pub markup: Markup,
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
    /// An account at cost, with no markup. `None` if the nodes named a fee that is no amount of
    /// BLURT.
    pub(crate) fn in_blurt(creation_fee: Asset, starting_balance: Asset) -> Option<Self> {
        let amount =
            creation_fee.checked_add(starting_balance).filter(|_| creation_fee.units >= 0)?;
        Some(Self {
            amount: amount.into(),
            markup: Markup::default(),
            creation_fee,
            starting_balance,
        })
    }

    /// Converts this quote in BLURT to what `rail` charges, with the markup that `rates` give.
    ///
    /// # Errors
    ///
    /// If a coin that the conversion needs has no price, or the charge overflows or is more than
    /// the provider takes.
    pub(crate) fn on(
        self,
        rail: Rail,
        currency: Currency,
        pay: &gangway_pay::Settings,
        rates: MarkupRates,
        rate_of: impl Fn(Network) -> Result<Rate, Unpriced>,
    ) -> Result<Self, Unquotable> {
        let rate = |coin| rate_of(coin).map_err(|why| Unquotable::Unpriced(coin, why));
        let quote = match rail {
            Rail::Provider(provider) => {
                let blurt = rate(Network::Blurt)?;
                let minimum = pay.minimum(provider, currency);
                minimum.and_then(|minimum| self.through(provider, minimum, rates, blurt))
            }
            Rail::BLURT => self.by_transfer(self.worth(), rates),
            Rail::Chain(coin) => {
                let units = rate(Network::Blurt)?.cost_in_coin(self.worth().units, rate(coin)?);
                let price = units.map(|units| Asset { units: units.max(1), symbol: coin.coin() });
                price.and_then(|price| self.by_transfer(price, rates))
            }
        };
        quote.ok_or(Unquotable::OutOfRange)
    }

    fn by_transfer(self, price: Asset, rates: MarkupRates) -> Option<Self> {
        let units = rates.gross_up(price.units)?;
        Some(Self { amount: Asset { units, ..price }.into(), markup: rates.within(units)?, ..self })
    }

    /// The charge at `provider`, in the currency of `minimum`. A charge that has to be raised to
    /// `minimum` gets a larger starting balance: all that its markup leaves buys BLURT.
    fn through(
        self,
        provider: Provider,
        minimum: Money,
        rates: MarkupRates,
        blurt: Rate,
    ) -> Option<Self> {
        let currency = minimum.currency();
        let least = rates.gross_up(blurt.cost_in_fiat(self.worth().units, currency.exponent())?)?;
        let charge = provider.round_up(Money::new(least.max(minimum.minor()), currency))?;
        let mut quote =
            Self { amount: charge.into(), markup: rates.within(charge.minor())?, ..self };
        if least < minimum.minor() {
            let worth = blurt.bought_with_fiat(quote.subtotal(), currency.exponent())?;
            quote.starting_balance = Asset::blurt(worth).checked_sub(self.creation_fee)?;
        }
        Some(quote)
    }

    /// The BLURT that it buys.
    pub(crate) fn worth(&self) -> Asset {
        Asset::blurt(self.creation_fee.units + self.starting_balance.units)
    }

    pub(crate) fn lines(&self) -> PriceLines {
        self.markup.lines(self.amount)
    }

    /// The units of `amount` that pay for the BLURT.
    fn subtotal(&self) -> i64 {
        self.amount.units - self.markup.total()
    }

    /// The quote's rate: the units of its asset, and the units of BLURT that they buy.
    fn rate(&self) -> (i128, i128) {
        match self.amount.blurt() {
            Some(_) => (1, 1),
            None => (self.subtotal().max(1).into(), self.worth().units.into()),
        }
    }

    /// The BLURT that a payment of `units` buys, rounded down. The whole markup comes off first,
    /// whether the payment is short, exact or over. `None` on overflow.
    pub(crate) fn worth_of(&self, units: i64) -> Option<Asset> {
        let (cost, worth) = self.rate();
        let net = units.saturating_sub(self.markup.total()).max(0);
        (i128::from(net) * worth / cost).try_into().ok().map(Asset::blurt)
    }

    /// The BLURT that `units` buy, if they reach the quote and buy at most `leeway` more than it.
    pub(crate) fn bought_with(&self, units: i64, leeway: Asset) -> Option<Asset> {
        let worth = self.worth_of(units).filter(|_| units >= self.amount.units)?;
        (worth.units - self.worth().units <= leeway.units).then_some(worth)
    }

    /// Notes on `payments` the markup that they keep when they buy `worth`. That is the quoted
    /// markup, less whatever an operator gave away by stating a higher worth. Payments in another
    /// asset keep none.
    pub(crate) fn book_markup(mut self, payments: &mut [Payment], worth: Asset) {
        let (cost, quoted_worth) = self.rate();
        let paid: i128 = payments.iter().map(|it| i128::from(it.amount.units)).sum();
        let spare = paid - (i128::from(worth.units) * cost).checked_div(quoted_worth).unwrap_or(0);
        let mut kept = self.markup.take(spare.max(0).try_into().unwrap_or(i64::MAX));
        for payment in payments.iter_mut().filter(|it| it.amount.unit == self.amount.unit) {
            payment.markup = kept.take(payment.amount.units);
        }
    }
}
