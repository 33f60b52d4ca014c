//! Where an order stands, as an operator thinks of it: one word for its payment and its account.

use jiff::Timestamp;

use super::order::{Order, OrderState};
use super::outbox::Outcome;
use super::words::words;

/// An order, with what it takes to tell its [`Stage`].
pub(crate) struct OrderSummary {
    pub order: Order,
    pub provision: Option<Outcome>,
    pub is_waiting_for_funds: bool,
    pub has_held_payment: bool,
    pub has_sighting: bool,
}

words! {
    pub(crate) enum Stage {
        AwaitingPayment = "awaiting_payment",
        PaymentObserved = "payment_observed",
        Expired = "expired",
        /// Its time is up, and money came all the same.
        PaymentHeld = "payment_held",
        ManualReview = "manual_review",
        Creating = "creating",
        WaitingForFunds = "waiting_for_funds",
        NeedsIntervention = "needs_intervention",
        Complete = "complete",
        Refunded = "refunded",
    }
}

impl OrderSummary {
    pub(crate) fn stage(&self, now: Timestamp) -> Stage {
        let unless_refunded = |stage| if self.has_held_payment { stage } else { Stage::Refunded };
        match (self.order.state, self.provision) {
            (OrderState::Open, _) if self.has_sighting => Stage::PaymentObserved,
            (OrderState::Open, _) if now < self.order.expires_at => Stage::AwaitingPayment,
            (OrderState::Open, _) if self.has_held_payment => Stage::PaymentHeld,
            (OrderState::Open, _) => Stage::Expired,
            (OrderState::Review(_), _) => unless_refunded(Stage::ManualReview),
            (OrderState::Settled(_), None) if self.is_waiting_for_funds => Stage::WaitingForFunds,
            (OrderState::Settled(_), None) => Stage::Creating,
            (OrderState::Settled(_), Some(Outcome::Confirmed)) => Stage::Complete,
            (OrderState::Settled(_), Some(_)) => unless_refunded(Stage::NeedsIntervention),
        }
    }

    /// Why it went to review, or why its account could not be made.
    pub(crate) fn trouble(&self) -> Option<&'static str> {
        match self.order.state {
            OrderState::Review(review) => Some(review.as_str()),
            _ => self.provision.filter(|it| it.is_incident()).map(Outcome::as_str),
        }
    }

    pub(crate) fn paid(&self) -> Option<gangway_graphene::Asset> {
        if let OrderState::Settled(paid) = self.order.state { Some(paid) } else { None }
    }
}
