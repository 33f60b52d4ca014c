//! The rules of refunds.

use gangway_core::{Id, Timestamp};
use jiff::SignedDuration;

use super::{Dossier, IN_FLIGHT};
use crate::RefundState::{Failed, Pending, Requested, Succeeded};
use crate::gateway::SeenRefund;
use crate::{Fact, Money, Payment, Provider, Refund, RefundError};

const GIVEN_UP: SignedDuration = SignedDuration::from_mins(10);

impl Dossier {
    pub(crate) fn request_refund(
        &mut self,
        id: Id,
        payment: Id,
        amount: Option<Money>,
        now: Timestamp,
    ) -> Result<Refund, RefundError> {
        let paid = self.payment(payment).ok_or(RefundError::Unknown)?.amount;
        if self.is_disputed {
            return Err(RefundError::Disputed);
        }
        let refunds = self.refunds.iter().filter(|it| it.payment == payment && it.state != Failed);
        let left = refunds.fold(paid.minor(), |left, it| left.saturating_sub(it.amount.minor()));
        let left = Money::new(left.max(0), paid.currency());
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

    /// The refunds that the provider has neither made nor refused.
    pub(crate) fn unfinished_refunds(&self) -> impl Iterator<Item = &Refund> {
        self.refunds.iter().filter(|it| matches!(it.state, Requested | Pending))
    }

    /// Notes that a refund is being sent, if the provider did not have it when asked at `asked_at`
    /// and no earlier attempt could make it a second time.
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

    /// Notes that the attempt to send a refund was answered, or never left.
    pub(crate) fn end_refund_attempt(&mut self, id: Id) -> Option<()> {
        self.refunds.iter_mut().find(|it| it.id == id).map(|it| it.has_attempt_ended = true)
    }

    /// The refunds that cannot be sent again, and that the provider still lacked at `asked_at`, long
    /// after they were sent. Should one arrive after all, no one is given the link that claims it.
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

    pub(super) fn absorb_refund(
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
            // Only money that has left counts. Its payment is the one that a card or PayPal has.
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
            Failed if !refund.is_outside => Some(Fact::RefundFailed(refund.clone())),
            _ => None,
        }
    }

    fn payment(&self, id: Id) -> Option<&Payment> {
        self.payments.iter().find(|payment| payment.id == id)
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
