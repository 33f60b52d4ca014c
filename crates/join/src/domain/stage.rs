//! Where an order stands, as an operator thinks of it: one word for its payment and its account.

use gangway_core::db::FromRow;
use jiff::Timestamp;
use strum::IntoStaticStr;

use super::order::{Order, OrderState};
use super::outbox::Outcome;

/// An order, with what it takes to tell its [`Stage`].
#[derive(FromRow)]
pub(crate) struct OrderSummary {
    #[row(flatten)]
    pub order: Order,
    pub provision: Option<Outcome>,
    #[row(column = "waiting_for_funds")]
    pub is_waiting_for_funds: bool,
    #[row(column = "held")]
    pub has_held_payment: bool,
    #[row(column = "sightings")]
    pub has_sighting: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub(crate) enum Stage {
    AwaitingPayment,
    PaymentObserved,
    Expired,
    /// The deadline has passed, and a payment arrived anyway.
    PaymentHeld,
    ManualReview,
    Creating,
    WaitingForFunds,
    NeedsIntervention,
    Complete,
    Refunded,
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
            OrderState::Review(review) => Some(review.into_str()),
            _ => self.provision.filter(|it| it.is_incident()).map(|it| it.into_str()),
        }
    }

    pub(crate) fn paid(&self) -> Option<gangway_graphene::Asset> {
        if let OrderState::Settled(paid) = self.order.state { Some(paid) } else { None }
    }
}
