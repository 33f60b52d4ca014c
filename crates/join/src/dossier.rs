//! Everything that is recorded about one order, and what follows from it at a given time.

use gangway_graphene::TransactionId;
use jiff::Timestamp;

use crate::obligation::Obligation;
use crate::order::{Order, OrderState};
use crate::outbox::Outgoing;
use crate::words::words;

#[derive(Clone, Debug)]
pub(crate) struct Dossier {
    pub order: Order,
    pub obligation: Option<Obligation>,
    pub receipts: Receipts,
    /// A transfer that is not final yet.
    pub sighting: Option<Found>,
    /// The provision and the referral, once the order is settled.
    pub outbox: Option<(Outgoing, Outgoing)>,
}

/// The order's final payments.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Receipts {
    /// Whether any of them has not been refunded.
    pub has_money: bool,
    /// What was paid against the quote and not refunded, in its units.
    pub received: i64,
    /// Whether a payment is held that came too late, or unasked.
    pub has_stray: bool,
    /// The newest that was paid against the quote, or else the newest.
    pub latest: Option<Found>,
}

/// Where a transfer stands on chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Found {
    pub block: u32,
    pub transaction_id: Option<TransactionId>,
}

words! {
    /// Where an order's payment stands.
    pub enum Status {
        AwaitingPayment = "awaiting_payment",
        /// A transfer is in a block that is not final yet.
        PaymentObserved = "payment_observed",
        /// A final transfer is held, since it came too late or unasked.
        PaymentRecorded = "payment_recorded",
        ManualReview = "manual_review",
        Settled = "settled",
        Expired = "expired",
    }
}

/// Why an order keeps its name from everyone else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    /// It may still be paid, until this time.
    Until(Timestamp),
    /// Its time is up, but blocks that may hold a payment are still to be scanned.
    Finalizing,
    Paid,
}

impl Dossier {
    pub(crate) fn status(&self, now: Timestamp) -> Status {
        match self.order.state {
            OrderState::Settled(_) => Status::Settled,
            OrderState::Review(_) => Status::ManualReview,
            OrderState::Open if self.sighting.is_some() => Status::PaymentObserved,
            OrderState::Open if self.receipts.has_stray => Status::PaymentRecorded,
            OrderState::Open if self.is_live(now) => Status::AwaitingPayment,
            OrderState::Open => Status::Expired,
        }
    }

    /// A window that has drained stays shut, even if our clock says that there is time.
    pub(crate) fn is_live(&self, now: Timestamp) -> bool {
        let has_drained = self.obligation.as_ref().is_some_and(|it| it.closure_block.is_some());
        now < self.order.expires_at && !has_drained
    }

    pub(crate) fn is_finalizing(&self, now: Timestamp) -> bool {
        !self.is_live(now) && self.obligation.as_ref().is_some_and(|it| it.is_open)
    }

    /// Whether any transfer has named it. From then on its name and keys may be public knowledge.
    pub(crate) fn has_payment(&self) -> bool {
        self.sighting.is_some() || self.receipts.latest.is_some()
    }

    /// The deadline alone never frees a name whose payment may still turn up.
    pub(crate) fn hold(&self, now: Timestamp) -> Option<Hold> {
        let is_settled = matches!(self.order.state, OrderState::Settled(_));
        if (is_settled && self.receipts.received > 0) || self.sighting.is_some() {
            Some(Hold::Paid)
        } else if self.is_live(now) {
            Some(Hold::Until(self.order.expires_at))
        } else {
            self.is_finalizing(now).then_some(Hold::Finalizing)
        }
    }

    /// Whether there is anything to show: an order that ran out unpaid looks like none at all.
    pub(crate) fn is_worth_showing(&self, now: Timestamp) -> bool {
        self.status(now) != Status::Expired || self.is_finalizing(now)
    }

    /// Whether its cookie still opens it.
    pub(crate) fn is_readable(&self, now: Timestamp) -> bool {
        now < self.order.readable_until && self.is_worth_showing(now)
    }
}
