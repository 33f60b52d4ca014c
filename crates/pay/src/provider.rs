//! The providers, and which amounts each can charge.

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
/// Stripe takes eight digits. The others are held to the same.
const MAX_UNITS: i64 = 99_999_999;

crate::text::words! {
    /// Who takes the buyer's money.
    pub enum Provider {
        /// Cards, through Stripe Checkout.
        Stripe = "stripe",
        /// PayPal.
        PayPal = "paypal",
        /// Lightning or bitcoin, through a BTCPay Server.
        BtcPay = "btcpay",
    }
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
    /// All of them.
    pub const ALL: [Self; 3] = [Self::Stripe, Self::PayPal, Self::BtcPay];

    /// Its name for people.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Stripe => "Stripe",
            Self::PayPal => "PayPal",
            Self::BtcPay => "BTCPay",
        }
    }

    /// `None` if it does not take `currency`.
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

    /// The least that it can charge which covers `price`. `None` if there is no such amount.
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
