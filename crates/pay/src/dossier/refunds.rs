//! The rules of refunds.

use gangway_core::{Id, Timestamp};

use super::{Dossier, IN_FLIGHT};
use crate::RefundState::{Failed, Pending, Requested, Succeeded};
use crate::gateway::SeenRefund;
use crate::{Fact, Money, Payment, Refund, RefundError};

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
    /// and no earlier attempt could still have been on its way.
    pub(crate) fn begin_refund(
        &mut self,
        asked_at: Timestamp,
        now: Timestamp,
    ) -> Option<(Payment, Refund)> {
        let is_lost = |sent_at| asked_at.duration_since(sent_at) > IN_FLIGHT;
        let mut refunds = self.refunds.iter_mut();
        let refund = refunds.find(|it| it.state == Requested && it.sent_at.is_none_or(is_lost))?;
        refund.sent_at = Some(now);
        let refund = refund.clone();
        Some((self.payment(refund.payment)?.clone(), refund))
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
        provider_id: None,
        claim_url: None,
        failure: None,
    }
}
