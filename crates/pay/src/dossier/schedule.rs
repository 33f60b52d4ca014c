//! When the provider is asked next: often while a buyer may be waiting, and ever more rarely after.

use gangway_core::Timestamp;
use jiff::SignedDuration;

use super::Dossier;
use crate::{CheckoutState, Provider, RefundState};

const SOON: SignedDuration = SignedDuration::from_secs(5);
const SLOWEST_WHILE_OPEN: SignedDuration = SignedDuration::from_mins(1);
const SLOWEST_WHILE_PENDING: SignedDuration = SignedDuration::from_hours(1);
const SLOWEST_RETRY: SignedDuration = SignedDuration::from_mins(5);
const FIRST_REVIEW: SignedDuration = SignedDuration::from_mins(10);
/// BTCPay watches an invoice for a day after it has expired.
const LATE_MONEY: SignedDuration = SignedDuration::from_hours(31);
const UNREAD_INVOICE: SignedDuration = SignedDuration::from_hours(6);
const DISPUTES: SignedDuration = SignedDuration::from_hours(180 * 24);

impl Dossier {
    /// After the provider has answered.
    pub(crate) fn schedule(&mut self, now: Timestamp) {
        self.failures = 0;
        self.due_at = self.wait(now).and_then(|wait| now.checked_add(wait).ok());
    }

    /// After it has not, or its answer could not be recorded.
    pub(crate) fn postpone(&mut self, now: Timestamp) {
        let retry = SOON.saturating_mul(1 << self.failures.min(10)).min(SLOWEST_RETRY);
        self.failures = self.failures.saturating_add(1);
        let is_urgent = !self.has_ended() || self.unfinished_refunds().next().is_some();
        let wait = self.wait(now).map(|usual| if is_urgent { retry } else { usual });
        // Money may have reached an invoice since it was last read, so the watch cannot end unread.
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
            CheckoutState::Opening | CheckoutState::Open if self.is_over(now) => Some(SOON),
            CheckoutState::Opening => Some(left),
            CheckoutState::Open => Some((age / 10).clamp(SOON, SLOWEST_WHILE_OPEN).min(left)),
            CheckoutState::Pending => Some((age / 10).clamp(SOON, SLOWEST_WHILE_PENDING)),
            CheckoutState::Closed if self.is_untouched() => None,
            CheckoutState::Closed if self.checkout.provider == Provider::Stripe => None,
            CheckoutState::Paid if self.checkout.provider != Provider::BtcPay => review(DISPUTES),
            CheckoutState::Closed | CheckoutState::Paid => review(LATE_MONEY),
        };
        refunds.chain(own).min()
    }
}
