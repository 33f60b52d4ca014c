//! An order, which is a checkout for one item by one user. It holds one of the item's stock until
//! it ends.
//!
//! ```text
//! reserved ──▶ fulfilled ──▶ ended
//!    └─────────────────────────▲
//! ```

use std::fmt::Display;
use std::time::Duration;

use gangway_core::{Id, Timestamp};

use super::record::CheckoutRecord;
use crate::{Money, Provider};

const TIME_TO_PAY: Duration = Duration::from_mins(30);
/// How many of a stock one buyer can hold unpaid. A BTCPay invoice that was replaced still holds
/// one.
const MAX_HELD: usize = 3;

/// Something to [sell](crate::Pay::sell).
#[derive(Clone, Debug)]
#[must_use]
pub struct Item {
    pub(crate) product: String,
    pub(crate) name: String,
    pub(crate) price: Money,
    pub(crate) stock: Option<u64>,
    pub(crate) is_once: bool,
    pub(crate) back_to: String,
    pub(crate) provider: Option<Provider>,
    pub(crate) time_to_pay: Duration,
}

impl Item {
    /// `product` is the app's key for it, such as a row's id: one line of up to 128 bytes, which
    /// must never change. `name` is what the buyer sees, as one line cut to 127 characters.
    pub fn new(product: impl Display, name: impl Display, price: Money) -> Self {
        Self {
            product: product.to_string(),
            name: name.to_string(),
            price,
            stock: None,
            is_once: false,
            back_to: "/".to_owned(),
            provider: None,
            time_to_pay: TIME_TO_PAY,
        }
    }

    /// How many there are in all, such as the seats of a class. An unpaid order holds one until its
    /// checkout closes, and a paid one until it is [revoked](crate::Seller::revoke). A buyer who
    /// has three unpaid orders for it goes back to the latest.
    pub fn stock(self, count: impl TryInto<u64>) -> Self {
        Self { stock: Some(count.try_into().unwrap_or(0)), ..self }
    }

    /// Someone who has it already, or whose payment for it is under way, is sent back and is not
    /// charged again. If they still pay an earlier checkout for it, that payment is
    /// [late](crate::Flaw::Late).
    pub fn once(self) -> Self {
        Self { is_once: true, ..self }
    }

    /// The path of the page to which the buyer returns, paid or not. The default is `/`.
    pub fn back_to(self, path: impl Into<String>) -> Self {
        Self { back_to: path.into(), ..self }
    }

    /// Who collects the price. The default is the first healthy provider that can charge it.
    pub fn provider(self, provider: Provider) -> Self {
        Self { provider: Some(provider), ..self }
    }

    /// How long the checkout stays open, up to 6 hours. The default is 30 minutes.
    pub fn time_to_pay(self, time_to_pay: Duration) -> Self {
        Self { time_to_pay, ..self }
    }

    /// Decides on `new`, given the buyer's `own` orders for this item that have not ended, and how
    /// many of everyone's have not.
    pub(crate) fn admit<'a>(
        &self,
        new: &CheckoutRecord,
        own: &'a [CheckoutRecord],
        taken: u64,
        now: Timestamp,
    ) -> Admission<'a> {
        if self.is_once && own.iter().any(|order| !order.is_unpaid()) {
            return Admission::Owned;
        }
        let is_sold_out = self.stock.is_some_and(|stock| taken >= stock);
        let unpaid = own.iter().filter(|order| order.is_unpaid());
        let holds_enough = self.stock.is_some() && unpaid.clone().count() >= MAX_HELD;
        let terms = |it: &CheckoutRecord| (it.checkout.provider, it.checkout.amount);
        // An earlier checkout may still be paid, so it cannot hand the last one to a new checkout.
        let mut open = unpaid.filter(|order| !order.is_over(now));
        match open.rfind(|order| is_sold_out || holds_enough || terms(order) == terms(new)) {
            Some(order) => Admission::Resume(order),
            None if is_sold_out => Admission::SoldOut,
            None => Admission::New,
        }
    }
}

/// What becomes of a wish to buy.
pub(crate) enum Admission<'a> {
    New,
    /// The buyer goes back to the checkout that they have.
    Resume(&'a CheckoutRecord),
    Owned,
    SoldOut,
}

/// One item that a user has paid for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Order {
    /// Its id, which is that of its checkout. It makes a good key for a reminder.
    pub id: Id,
    /// The app's key for the item.
    pub product: String,
    /// What the buyer was shown.
    pub name: String,
    /// What was paid.
    pub price: Money,
    /// The user's id. Their account may have been closed or erased since.
    pub buyer: Id,
}

#[gangway_core::word_enum]
pub(crate) enum OrderState {
    Reserved,
    Fulfilled,
    Ended,
}

gangway_core::stored_as_text!(OrderState);

/// What the app must do about an order.
pub(crate) enum OrderChange {
    Fulfil(Order),
    Revoke(Order),
}

impl CheckoutRecord {
    /// Brings its order, if it is one, in line with its payments and refunds.
    pub(crate) fn advance_order(&mut self) -> Option<OrderChange> {
        let mut correct = self.payments.iter().filter(|payment| payment.flaw.is_none());
        let is_owed = !self.is_disputed && correct.any(|payment| self.kept(payment).minor() > 0);
        let order = Order {
            id: self.checkout.id,
            product: self.product.clone()?,
            name: self.description.clone(),
            price: self.checkout.amount,
            buyer: self.buyer?,
        };
        let (state, change) = match self.order_state? {
            OrderState::Reserved if is_owed => {
                (OrderState::Fulfilled, Some(OrderChange::Fulfil(order)))
            }
            OrderState::Reserved if self.has_ended() => (OrderState::Ended, None),
            OrderState::Fulfilled if !is_owed => {
                (OrderState::Ended, Some(OrderChange::Revoke(order)))
            }
            _ => return None,
        };
        self.order_state = Some(state);
        change
    }
}
