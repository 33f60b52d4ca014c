//! Everything that is recorded about one order, and what follows from it at a given time: its
//! [`Status`] for a newcomer, and its [`Stage`] for an operator.

use gangway_core::db::FromRow;
use gangway_graphene::TransactionId;
use jiff::Timestamp;
use utoipa::ToSchema;

use super::{
    ChainTx, Disposition, GiftStatus, GiftView, Intent, Obligation, Order, OrderState, Origin,
    OtherTransfer, Outcome, Payment, PaymentMatch, Rail, Refund, Withdrawal,
};

#[derive(Clone, Debug)]
pub(crate) struct OrderDetails {
    pub order: Order,
    /// One for each rail that was chosen, oldest first.
    pub obligations: Vec<Obligation>,
    /// Oldest first. Of its dust, only the first few and the parts of a quote are here.
    pub payments: Vec<Payment>,
    /// The savings and recurrent transfers that name it, without the dust.
    pub unusable: Vec<OtherTransfer>,
    pub receipts: Receipts,
    pub refunds: Vec<Refund>,
    /// Why the provider of the rail that is shown refused the last payment.
    pub decline: Option<gangway_pay::Decline>,
    /// A transfer for this order in a block that is not final yet.
    pub sighting: Option<TransferLocation>,
    /// The provision and the referral, once the order is settled.
    pub outbox: Option<(ChainTx, ChainTx)>,
    /// A gift has this in their place.
    pub gift: Option<GiftView>,
}

/// The order's final payments.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Receipts {
    pub has_any: bool,
    /// Whether the order was settled with a payment that has not been refunded.
    pub has_counted: bool,
    /// Whether none of those has been refunded or taken back, in whole or in part.
    pub is_whole: bool,
    /// What was paid against the quote that is shown, and not refunded, in its units.
    pub received: i64,
    /// Whether a payment is held because it came too late or was not asked for.
    pub has_stray: bool,
    /// The newest transfer that was paid against that quote, or else the newest on its rail.
    pub latest: Option<TransferLocation>,
}

impl Receipts {
    /// Sums up an order's `payments`, oldest first, against the obligation that is `shown`.
    pub(crate) fn of(payments: &[Payment], shown: Option<&Obligation>) -> Self {
        use PaymentMatch::*;
        let is_kept = |it: &Payment| it.disposition != Disposition::Refunded;
        let is_for_quote =
            |it: &Payment| it.is_counted || matches!(it.standing, Part | Completing | Overpaid);
        let is_stray = |it: &Payment| {
            it.is_held()
                && !it.is_dust()
                && matches!(it.standing, Late | Uninvited | Suspect | NoRoom)
        };
        let mut counted = payments.iter().filter(|it| it.is_counted);
        let has_counted = counted.clone().any(is_kept);
        let rail = shown.map_or(Rail::BLURT, Obligation::rail);
        let on_rail = payments.iter().filter(|it| it.rail() == rail);
        let received = (on_rail.clone().filter(|it| is_kept(it) && is_for_quote(it)))
            .filter(|it| shown.is_some_and(|shown| shown.quote.amount.unit == it.amount.unit));
        Self {
            has_any: !payments.is_empty(),
            has_counted,
            is_whole: has_counted && counted.all(|it| is_kept(it) && it.taken_back == 0),
            received: Payment::total_units(received),
            has_stray: payments.iter().any(is_stray),
            latest: (on_rail.filter(|it| !it.is_dust()))
                .max_by_key(|it| is_for_quote(it))
                .and_then(TransferLocation::of),
        }
    }
}

/// Where a transfer is on its chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromRow)]
pub(crate) struct TransferLocation {
    pub rail: Rail,
    pub block: u32,
    #[row(parse)]
    pub transaction_id: Option<TransactionId>,
}

impl TransferLocation {
    fn of(payment: &Payment) -> Option<Self> {
        let Origin::Transfer { block, transaction_id, .. } = &payment.origin else { return None };
        let transaction_id = transaction_id.as_ref().and_then(|id| id.parse().ok());
        Some(Self { rail: payment.rail(), block: *block, transaction_id })
    }
}

/// Where an order's payment stands.
#[gangway_core::word_enum]
#[derive(ToSchema)]
#[non_exhaustive]
pub enum Status {
    AwaitingPayment,
    /// A transfer is in a block that is not final yet, or a provider is waiting for the money.
    PaymentObserved,
    /// A final transfer is held, because it came too late or was not asked for.
    PaymentRecorded,
    ManualReview,
    Settled,
    Expired,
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

impl OrderDetails {
    /// The rail that the order is on, unless money is on its way by one that was chosen earlier.
    pub(crate) fn shown_rail(&self) -> Option<Rail> {
        let Self { order, obligations, sighting, .. } = self;
        let is_busy = |it: &&Obligation| {
            it.is_open && (it.is_pending() || sighting.is_some_and(|found| found.rail == it.rail()))
        };
        obligations.iter().find(is_busy).map(|it| it.rail()).or(order.rail)
    }

    pub(crate) fn shown(&self) -> Option<&Obligation> {
        self.obligation(self.shown_rail()?)
    }

    pub(crate) fn obligation(&self, rail: Rail) -> Option<&Obligation> {
        self.obligations.iter().find(|it| it.rail() == rail)
    }

    /// Why its account could not be created, if that failed.
    pub(crate) fn incident(&self) -> Option<Outcome> {
        self.outbox.as_ref()?.0.outcome.filter(|it| it.is_incident())
    }

    /// Whether its account is made or being made, or its gift stands.
    pub(crate) fn is_provisioned(&self) -> bool {
        self.outbox.is_some() && self.incident().is_none()
            || self.gift.as_ref().is_some_and(|it| it.status != GiftStatus::Revoked)
    }

    pub(crate) fn can_rename(&self) -> bool {
        self.incident() == Some(Outcome::NameTaken)
            && self.receipts.is_whole
            && !self.is_unfinished()
    }

    /// Whether a row of its outbox has not ended. A failed provision's referral ends a little
    /// later.
    pub(crate) fn is_unfinished(&self) -> bool {
        self.outbox.as_ref().is_some_and(|(one, other)| one.outcome.and(other.outcome).is_none())
    }

    pub(crate) fn has_money_on_its_way(&self) -> bool {
        self.sighting.is_some() || self.obligations.iter().any(|it| it.is_open && it.is_pending())
    }

    pub(crate) fn status(&self, now: Timestamp) -> Status {
        match self.order.state {
            OrderState::Settled(_) => Status::Settled,
            OrderState::Review(_) => Status::ManualReview,
            OrderState::Open if self.has_money_on_its_way() => Status::PaymentObserved,
            OrderState::Open if self.receipts.has_stray => Status::PaymentRecorded,
            OrderState::Open if self.is_live(now) => Status::AwaitingPayment,
            OrderState::Open => Status::Expired,
        }
    }

    /// Whether the order can still be paid. A window that the chain has closed stays closed, even
    /// if our clock says that there is time left.
    pub(crate) fn is_live(&self, now: Timestamp) -> bool {
        let has_drained = self.obligations.iter().any(|it| it.closure_block().is_some());
        now < self.order.expires_at && !has_drained
    }

    pub(crate) fn is_finalizing(&self, now: Timestamp) -> bool {
        !self.is_live(now) && self.obligations.iter().any(|it| it.is_open)
    }

    /// Whether any payment has named it. From then on its name and keys may be public knowledge.
    pub(crate) fn has_payment(&self) -> bool {
        self.has_money_on_its_way() || self.receipts.has_any
    }

    /// Why the order still holds its name. The deadline alone never frees a name whose payment may
    /// still arrive. A late transfer holds nothing, because tiny payments could otherwise block a
    /// name for ever.
    pub(crate) fn hold(&self, now: Timestamp) -> Option<Hold> {
        let is_payable = self.obligations.iter().any(|it| it.is_open);
        if self.order.sponsor().is_some() {
            self.is_provisioned().then_some(Hold::Paid)
        } else if self.receipts.has_counted || (is_payable && self.has_money_on_its_way()) {
            Some(Hold::Paid)
        } else if self.order.withdrawal.is_some() {
            None
        } else if self.is_live(now) {
            Some(Hold::Until(self.order.expires_at))
        } else {
            self.is_finalizing(now).then_some(Hold::Finalizing)
        }
    }

    /// Whether there is anything to show. An order that ran out before it showed any instructions
    /// is treated as if it did not exist.
    pub(crate) fn is_worth_showing(&self, now: Timestamp) -> bool {
        self.status(now) != Status::Expired
            || !self.obligations.is_empty()
            || self.order.withdrawal.is_some()
            || self.receipts.has_any
            || !self.unusable.is_empty()
    }

    /// Whether we hold a payment for it that is more than dust, or one is on its way.
    pub(crate) fn holds_money(&self) -> bool {
        self.has_money_on_its_way() || self.payments.iter().any(|it| it.is_held() && !it.is_dust())
    }

    pub(crate) fn is_name_taken(&self) -> bool {
        match self.outbox {
            Some(_) => self.incident() == Some(Outcome::NameTaken),
            None => self.order.withdrawal == Some(Withdrawal::NameTaken),
        }
    }

    /// Whether a new order with the same name and keys may take its place. That is so once it has
    /// ended without an account. It is also so once one of its checkouts has closed unpaid, because
    /// a provider opens only one for each order.
    pub(crate) fn can_renew(&self, now: Timestamp) -> bool {
        let is_closed_checkout = |it: &Obligation| {
            it.rail().provider().is_some() && (!it.is_open || self.order.is_abandoned)
        };
        let is_over = match self.order.state {
            OrderState::Open if self.is_live(now) => {
                self.obligations.iter().any(is_closed_checkout) && !self.holds_money()
            }
            OrderState::Open => self.order.withdrawal.is_some() || !self.is_finalizing(now),
            OrderState::Review(_) | OrderState::Settled(_) => !self.is_provisioned(),
        };
        is_over
            && self.order.intent == Intent::Account
            && !self.receipts.has_counted
            && !self.has_money_on_its_way()
            && !self.is_name_taken()
    }

    /// Whether its cookie still opens it.
    pub(crate) fn is_readable(&self, now: Timestamp) -> bool {
        now < self.order.readable_until && self.is_worth_showing(now)
    }
}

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
    pub is_unused_gift: bool,
    pub is_redeemed_gift: bool,
}

#[gangway_core::word_enum]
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
    UnusedGift,
    /// A sponsored account could not be made. It has cost nothing.
    NotCreated,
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
            _ if self.is_redeemed_gift => Stage::Complete,
            _ if self.is_unused_gift => Stage::UnusedGift,
            _ if self.order.is_gift() => unless_refunded(Stage::PaymentHeld),
            (OrderState::Settled(_), None) if self.is_waiting_for_funds => Stage::WaitingForFunds,
            (OrderState::Settled(_), None) => Stage::Creating,
            (OrderState::Settled(_), Some(Outcome::Confirmed)) => Stage::Complete,
            _ if self.order.sponsor().is_some() => Stage::NotCreated,
            (OrderState::Settled(_), Some(_)) => unless_refunded(Stage::NeedsIntervention),
        }
    }

    /// Why it went to review, or why its account could not be made.
    pub(crate) fn trouble(&self) -> Option<&'static str> {
        match self.order.state {
            OrderState::Review(review) => Some(review.as_str()),
            _ => self.provision.filter(|it| it.is_incident()).map(|it| it.as_str()),
        }
    }

    pub(crate) fn paid(&self) -> Option<gangway_graphene::Asset> {
        if let OrderState::Settled(paid) = self.order.state { Some(paid) } else { None }
    }
}
