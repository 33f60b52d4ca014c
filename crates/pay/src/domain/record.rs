//! Everything that is known of one checkout, and the rules by which it changes. No I/O.
//!
//! ```text
//! opening ──▶ open ──▶ pending ──▶ paid ◀── late money ──┐
//!    └─────────┴──────────┴──────────────────────────▶ closed
//! ```
//!
//! Every change moves in one direction, so a stale or repeated response from a provider changes
//! nothing.

use gangway_core::db::FromRow;
use gangway_core::{Id, Timestamp};
use jiff::SignedDuration;

use super::checkout::{Observation, Page, PaymentStatus, Receipt, SeenRefund};
use super::order::OrderState;
use crate::CheckoutState::{Closed, Open, Opening, Paid, Pending};
use crate::RefundState::{self, Failed, Requested, Succeeded};
use crate::{Checkout, Decline, Fact, Flaw, Money, Payment, Provider, Refund, RefundError};

/// A request that was begun longer ago than this has either taken effect or never will.
pub(crate) const IN_FLIGHT: SignedDuration = SignedDuration::from_mins(1);
/// This is longer than a buyer's redirect back from PayPal, and shorter than a second visit there.
const WAY_BACK: SignedDuration = SignedDuration::from_secs(10);
const GIVEN_UP: SignedDuration = SignedDuration::from_mins(10);

const SOON: SignedDuration = SignedDuration::from_secs(5);
const SLOWEST_WHILE_OPEN: SignedDuration = SignedDuration::from_mins(1);
const SLOWEST_WHILE_PENDING: SignedDuration = SignedDuration::from_hours(1);
const SLOWEST_RETRY: SignedDuration = SignedDuration::from_mins(5);
const FIRST_REVIEW: SignedDuration = SignedDuration::from_mins(10);
/// BTCPay watches an invoice for a day after it has expired.
const LATE_MONEY: SignedDuration = SignedDuration::from_hours(31);
const UNREAD_INVOICE: SignedDuration = SignedDuration::from_hours(6);
const DISPUTES: SignedDuration = SignedDuration::from_hours(180 * 24);

#[derive(Clone, Debug, PartialEq, Eq, FromRow)]
pub(crate) struct CheckoutRecord {
    #[row(flatten)]
    pub(crate) checkout: Checkout,
    /// What the provider's page showed. Release 0.1.0 stored none, so it may be empty.
    pub(crate) description: String,
    /// The user who is buying, if the app has said so.
    pub(crate) buyer: Option<Id>,
    /// The key of the [`Item`](crate::Item), if it is an order for one.
    pub(crate) product: Option<String>,
    pub(crate) order_state: Option<OrderState>,
    /// Whether its item is sold [once](crate::Item::once) to each buyer.
    pub(crate) is_once: bool,
    pub(crate) return_url: String,
    pub(crate) request: String,
    pub(crate) idempotency_key: Id,
    pub(crate) provider_id: Option<String>,
    pub(crate) is_withdrawn: bool,
    pub(crate) is_disputed: bool,
    pub(crate) capturing_at: Option<Timestamp>,
    pub(crate) declined_at: Option<Timestamp>,
    /// How many captures have been refused.
    pub(crate) declines: u32,
    pub(crate) has_returned: bool,
    pub(crate) failures: u32,
    pub(crate) due_at: Option<Timestamp>,
    #[row(skip)]
    pub(crate) payments: Vec<Payment>,
    #[row(skip)]
    pub(crate) refunds: Vec<Refund>,
}

impl CheckoutRecord {
    pub(crate) fn new(
        checkout: Checkout,
        description: String,
        return_url: String,
        request: String,
    ) -> Self {
        Self {
            buyer: None,
            product: None,
            order_state: None,
            is_once: false,
            idempotency_key: checkout.id,
            due_at: Some(checkout.deadline),
            checkout,
            description,
            return_url,
            request,
            provider_id: None,
            is_withdrawn: false,
            is_disputed: false,
            capturing_at: None,
            declined_at: None,
            declines: 0,
            has_returned: false,
            failures: 0,
            payments: Vec::new(),
            refunds: Vec::new(),
        }
    }

    pub(crate) fn open(&mut self, page: &Page, now: Timestamp) {
        self.checkout.state = Open;
        self.checkout.url = Some(page.url.clone());
        self.provider_id = Some(page.provider_id.clone());
        self.schedule(now);
    }

    /// The user who is buying: the one that the app named, or the caller of a catalogue.
    pub(crate) fn buyer(&self) -> Option<Id> {
        self.buyer.or_else(|| self.checkout.purchase.as_ref()?.buyer)
    }

    pub(crate) fn is_unpaid(&self) -> bool {
        matches!(self.checkout.state, Opening | Open)
    }

    pub(crate) fn has_ended(&self) -> bool {
        matches!(self.checkout.state, Paid | Closed)
    }

    /// Whether the app has withdrawn it, or its deadline has passed.
    pub(crate) fn is_over(&self, now: Timestamp) -> bool {
        self.is_withdrawn || now >= self.checkout.deadline
    }

    /// Whether no money has moved: no buyer has its URL, or it is a PayPal order that we never
    /// tried to capture. A restored backup may have forgotten a capture, so PayPal is asked all the
    /// same.
    pub(crate) fn is_untouched(&self) -> bool {
        self.provider_id.is_none()
            || self.checkout.provider == Provider::PayPal && self.capturing_at.is_none()
    }

    /// Applies what the provider reported when it was asked at `asked_at`, and returns the new
    /// facts. Applying the same observation again returns none.
    pub(crate) fn apply(
        &mut self,
        observation: &Observation,
        asked_at: Timestamp,
        new_id: &dyn Fn() -> Id,
    ) -> Vec<Fact> {
        let mut facts = Vec::from_iter(match (&observation.status, self.checkout.state) {
            (PaymentStatus::Paid(receipt), _) => self.receive(receipt, new_id).map(Fact::Paid),
            (PaymentStatus::Pending, Open) => Some(Fact::Pending),
            (PaymentStatus::Closed, Open | Pending) => Some(Fact::Closed),
            (PaymentStatus::Open | PaymentStatus::Approved, Opening | Open) => {
                self.lapses(asked_at).then_some(Fact::Closed)
            }
            _ => None,
        });
        self.checkout.state = match facts.first() {
            Some(Fact::Paid(_)) => Paid,
            Some(Fact::Pending) => Pending,
            Some(Fact::Closed) => Closed,
            _ => self.checkout.state,
        };
        self.checkout.decline.take_if(|_| self.checkout.state != Open);
        for seen in &observation.refunds {
            facts.extend(self.apply_refund(seen, asked_at, new_id));
        }
        if let Some(payment) = self.payments.first().filter(|_| observation.is_disputed)
            && !std::mem::replace(&mut self.is_disputed, true)
        {
            facts.push(Fact::Disputed(payment.clone()));
        }
        facts
    }

    /// Whether it can be closed with no call to the provider: it is over, and no money can still
    /// move.
    fn lapses(&self, now: Timestamp) -> bool {
        let capture_failed = self.capturing_at.is_some_and(|at| now.duration_since(at) > IN_FLIGHT);
        self.is_over(now) && (self.is_untouched() || capture_failed)
    }

    /// Records the part of the receipt's total that is new as a payment, with its [`Flaw`] if it
    /// has one. Returns `None` if nothing is new.
    fn receive(&mut self, receipt: &Receipt, new_id: &dyn Fn() -> Id) -> Option<Payment> {
        let mut earlier = self.payments.iter();
        let amount = earlier.try_fold(receipt.total, |rest, it| rest.checked_sub(it.amount))?;
        if amount.minor() <= 0 {
            return None;
        }
        let price = self.checkout.amount;
        let flaws = [
            (receipt.reference != self.checkout.id.to_string(), Flaw::Reference),
            (amount.currency() != price.currency(), Flaw::Currency),
            (self.has_ended() || self.order_state == Some(OrderState::Ended), Flaw::Late),
            (amount.minor() < price.minor(), Flaw::Short),
            (amount.minor() > price.minor(), Flaw::Over),
        ];
        let flaws = flaws.into_iter().filter_map(|(holds, flaw)| holds.then_some(flaw));
        self.payments.push(Payment {
            id: new_id(),
            provider_id: receipt.provider_id.clone(),
            amount,
            paid_at: receipt.paid_at,
            flaw: flaws.chain(receipt.flaw).min(),
        });
        self.payments.last().cloned()
    }

    /// Whether its money moves only when we capture it.
    pub(crate) fn awaits_capture(&self) -> bool {
        self.checkout.provider == Provider::PayPal && self.checkout.state == Open
    }

    /// Records that a capture begins, or returns `None` if none is allowed. The checkout does not
    /// close while the capture may be in flight. PayPal counts attempts, so each approval by the
    /// buyer gets only one.
    pub(crate) fn begin_capture(&mut self, now: Timestamp) -> Option<()> {
        let may_begin =
            self.awaits_capture() && !self.is_over(now) && self.checkout.decline.is_none();
        may_begin.then(|| self.capturing_at = Some(now))
    }

    /// Records that a capture was refused. `earlier_declines` is the count when that capture began.
    /// Returns `None` if this refusal is already recorded.
    pub(crate) fn decline(
        &mut self,
        earlier_declines: u32,
        decline: Decline,
        now: Timestamp,
    ) -> Option<()> {
        (self.awaits_capture() && self.declines == earlier_declines).then(|| {
            self.declines += 1;
            self.declined_at = Some(now);
            self.checkout.decline = Some(decline);
        })
    }

    /// Notes that the buyer is back from the provider, which allows another capture.
    ///
    /// A webhook often arrives before the buyer does. So a first return that comes soon after a
    /// decline belongs to the declined approval, and allows no new capture.
    pub(crate) fn note_return(&mut self, now: Timestamp) {
        let is_first = !std::mem::replace(&mut self.has_returned, true);
        let was_overtaken = self.declined_at.is_some_and(|at| now.duration_since(at) < WAY_BACK);
        if !(is_first && was_overtaken) {
            self.checkout.decline = None;
        }
    }

    /// Adds a refund of `amount`, or of all that is left of `payment`. Every refund that has not
    /// failed counts against what is left.
    ///
    /// # Errors
    ///
    /// If the payment is unknown or disputed, or if the amount cannot be refunded. The record is
    /// then unchanged.
    pub(crate) fn request_refund(
        &mut self,
        id: Id,
        payment: Id,
        amount: Option<Money>,
        now: Timestamp,
    ) -> Result<Refund, RefundError> {
        let left = self.refundable(self.payment(payment).ok_or(RefundError::Unknown)?);
        if self.is_disputed {
            return Err(RefundError::Disputed);
        }
        let amount = amount.unwrap_or(left);
        let fits = amount.currency() == left.currency()
            && (1..=left.minor()).contains(&amount.minor())
            && amount.minor() % self.checkout.provider.step(amount.currency()) == 0;
        if !fits {
            return Err(RefundError::Amount { left });
        }
        let refund = new_refund(id, payment, amount, now);
        self.refunds.push(refund.clone());
        Ok(refund)
    }

    /// What is neither refunded nor being refunded of `payment`.
    pub(crate) fn refundable(&self, payment: &Payment) -> Money {
        self.less_refunds(payment, |refund| refund.state != Failed)
    }

    /// What has not gone back of `payment`. A refund that was made at the provider counts at once,
    /// since no later fact reports its success.
    pub(crate) fn kept(&self, payment: &Payment) -> Money {
        self.less_refunds(payment, |it| {
            it.state == Succeeded || it.is_outside && it.state != Failed
        })
    }

    fn less_refunds(&self, payment: &Payment, counts: impl Fn(&Refund) -> bool) -> Money {
        let refunds = self.refunds.iter().filter(|it| it.payment == payment.id && counts(it));
        let paid = payment.amount;
        let left = refunds.fold(paid.minor(), |left, it| left.saturating_sub(it.amount.minor()));
        Money::new(left.max(0), paid.currency())
    }

    /// The refunds that the provider has neither made nor refused.
    pub(crate) fn unfinished_refunds(&self) -> impl Iterator<Item = &Refund> {
        self.refunds.iter().filter(|it| matches!(it.state, Requested | RefundState::Pending))
    }

    /// Picks the next refund to send, and records that it is being sent. A refund is picked only if
    /// the provider did not have it at `asked_at`, and no earlier attempt could still make it.
    pub(crate) fn begin_refund(
        &mut self,
        asked_at: Timestamp,
        now: Timestamp,
    ) -> Option<(Payment, Refund)> {
        let is_lost = |sent_at| asked_at.duration_since(sent_at) > IN_FLIGHT;
        let is_due = |it: &Refund| {
            it.state == Requested && it.sent_at.is_none_or(is_lost) && !self.may_double(it)
        };
        let position = self.refunds.iter().position(is_due)?;
        let refund = &mut self.refunds[position];
        refund.sent_at = Some(now);
        refund.has_attempt_ended = false;
        let refund = refund.clone();
        Some((self.payment(refund.payment)?.clone(), refund))
    }

    /// Records that the attempt to send a refund was answered, or was never sent.
    pub(crate) fn end_refund_attempt(&mut self, id: Id) -> Option<()> {
        self.refunds.iter_mut().find(|it| it.id == id).map(|it| it.has_attempt_ended = true)
    }

    /// The refunds to mark as failed: they cannot be sent again, and long after they were sent the
    /// provider still did not have them at `asked_at`. If one arrives after all, no one is given
    /// the link that claims it.
    pub(crate) fn lost_refunds(&self, asked_at: Timestamp) -> Vec<SeenRefund> {
        let is_old = |sent_at| asked_at.duration_since(sent_at) > GIVEN_UP;
        let lost = self
            .unfinished_refunds()
            .filter(|it| self.may_double(it) && it.sent_at.is_some_and(is_old));
        lost.map(|it| SeenRefund::refused(it, "the request did not arrive".to_owned())).collect()
    }

    /// Whether sending `refund` again could make two. BTCPay has no idempotency keys, and an
    /// attempt that has not ended may belong to a process that is only paused.
    fn may_double(&self, refund: &Refund) -> bool {
        self.checkout.provider == Provider::BtcPay
            && refund.sent_at.is_some()
            && !refund.has_attempt_ended
    }

    /// Updates the refund that `seen` describes, or adds it if it was made at the provider. Returns
    /// the fact to report, if there is one.
    fn apply_refund(
        &mut self,
        seen: &SeenRefund,
        now: Timestamp,
        new_id: &dyn Fn() -> Id,
    ) -> Option<Fact> {
        let is_it = |it: &&mut Refund| {
            Some(it.id) == seen.label
                || it.provider_id.is_some() && it.provider_id == seen.provider_id
        };
        let Some(refund) = self.refunds.iter_mut().find(is_it) else {
            // A refund that we did not make counts only if it has not failed. It belongs to the
            // first payment, since a card or PayPal checkout has only one.
            let payment = self.payments.first().filter(|_| seen.state != Failed)?.id;
            let refund = Refund {
                is_outside: true,
                state: seen.state,
                provider_id: seen.provider_id.clone(),
                ..new_refund(new_id(), payment, seen.amount, now)
            };
            self.refunds.push(refund.clone());
            return Some(Fact::RefundedAtProvider(refund));
        };
        if seen.state <= refund.state {
            return None;
        }
        refund.state = seen.state;
        refund.provider_id = refund.provider_id.take().or(seen.provider_id.clone());
        refund.claim_url.clone_from(&seen.claim_url);
        let why = || seen.failure.clone().unwrap_or("the provider gave no reason".to_owned());
        refund.failure = (seen.state == Failed).then(why);
        match seen.state {
            Succeeded if !refund.is_outside => Some(Fact::RefundSucceeded(refund.clone())),
            // A dispute has taken the payment back, whatever becomes of a refund at the provider.
            Failed if !(refund.is_outside && self.is_disputed) => {
                Some(Fact::RefundFailed(refund.clone()))
            }
            _ => None,
        }
    }

    pub(crate) fn payment(&self, id: Id) -> Option<&Payment> {
        self.payments.iter().find(|payment| payment.id == id)
    }

    /// Sets the time of the next review, after the provider has answered. Reviews are frequent
    /// while a buyer may be waiting, and ever rarer afterwards.
    pub(crate) fn schedule(&mut self, now: Timestamp) {
        self.failures = 0;
        self.due_at = self.wait(now).and_then(|wait| now.checked_add(wait).ok());
    }

    /// Sets the time of the next review, after the provider did not answer or its response could
    /// not be recorded.
    pub(crate) fn postpone(&mut self, now: Timestamp) {
        let retry = SOON.saturating_mul(1 << self.failures.min(10)).min(SLOWEST_RETRY);
        self.failures = self.failures.saturating_add(1);
        let is_urgent = !self.has_ended() || self.unfinished_refunds().next().is_some();
        let wait = self.wait(now).map(|usual| if is_urgent { retry } else { usual });
        // Money may have reached an invoice since it was last read, so reviews continue until a
        // read succeeds.
        let is_watched = self.checkout.provider == Provider::BtcPay
            && now.duration_since(self.checkout.created_at) < DISPUTES;
        let wait = wait.or(is_watched.then_some(UNREAD_INVOICE));
        self.due_at = wait.and_then(|wait| now.checked_add(wait).ok());
    }

    fn wait(&self, now: Timestamp) -> Option<SignedDuration> {
        let age = now.duration_since(self.checkout.created_at);
        let left = self.checkout.deadline.duration_since(now);
        let refunds = self.unfinished_refunds().map(|refund| match refund.state {
            RefundState::Requested => SOON,
            _ => (now.duration_since(refund.created_at) / 10).clamp(SOON, SLOWEST_WHILE_PENDING),
        });
        let review = |period| (age < period).then(|| age.max(FIRST_REVIEW).min(period - age));
        let own = match self.checkout.state {
            Opening | Open if self.is_over(now) => Some(SOON),
            Opening => Some(left),
            Open => Some((age / 10).clamp(SOON, SLOWEST_WHILE_OPEN).min(left)),
            Pending => Some((age / 10).clamp(SOON, SLOWEST_WHILE_PENDING)),
            Closed if self.provider_id.is_none() => None,
            Closed if self.checkout.provider == Provider::Stripe => None,
            Paid if self.checkout.provider != Provider::BtcPay => review(DISPUTES),
            Closed | Paid => review(LATE_MONEY),
        };
        refunds.chain(own).min()
    }
}

fn new_refund(id: Id, payment: Id, amount: Money, created_at: Timestamp) -> Refund {
    Refund {
        id,
        payment,
        amount,
        is_outside: false,
        state: Requested,
        created_at,
        sent_at: None,
        has_attempt_ended: false,
        provider_id: None,
        claim_url: None,
        failure: None,
    }
}
