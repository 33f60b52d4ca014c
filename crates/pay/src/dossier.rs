//! Everything that is known of one checkout, and the rules by which it changes. No I/O.
//!
//! ```text
//! opening ──▶ open ──▶ pending ──▶ paid ◀── late money ──┐
//!    └─────────┴──────────┴──────────────────────────▶ closed
//! ```
//!
//! Every change moves one way, so a provider's answer that is stale, or is seen twice, changes
//! nothing.

mod captures;
mod refunds;
mod schedule;

use gangway_core::{Id, Timestamp};
use jiff::SignedDuration;

use crate::CheckoutState::{Closed, Open, Opening, Paid, Pending};
use crate::gateway::{Page, Progress, Receipt, Sighting};
use crate::{Checkout, Fact, Flaw, Payment, Provider, Refund};

/// A request that was begun longer ago than this has either taken effect or never will.
pub(crate) const IN_FLIGHT: SignedDuration = SignedDuration::from_mins(1);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Dossier {
    pub(crate) checkout: Checkout,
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
    pub(crate) payments: Vec<Payment>,
    pub(crate) refunds: Vec<Refund>,
}

impl Dossier {
    pub(crate) fn new(checkout: Checkout, return_url: String, request: String) -> Self {
        Self {
            idempotency_key: checkout.id,
            due_at: Some(checkout.deadline),
            checkout,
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

    pub(crate) fn is_unpaid(&self) -> bool {
        matches!(self.checkout.state, Opening | Open)
    }

    pub(crate) fn has_ended(&self) -> bool {
        matches!(self.checkout.state, Paid | Closed)
    }

    /// Whether the seller no longer wants it paid.
    pub(crate) fn is_over(&self, now: Timestamp) -> bool {
        self.is_withdrawn || now >= self.checkout.deadline
    }

    /// Whether no money can have moved without our knowing: no buyer has its address, or it is a
    /// PayPal order that we never tried to capture.
    pub(crate) fn is_untouched(&self) -> bool {
        self.provider_id.is_none()
            || self.checkout.provider == Provider::PayPal && self.capturing_at.is_none()
    }

    /// Takes in what the provider said when it was asked at `asked_at`, and returns what is new.
    pub(crate) fn absorb(
        &mut self,
        sighting: &Sighting,
        asked_at: Timestamp,
        new_id: &dyn Fn() -> Id,
    ) -> Vec<Fact> {
        let mut facts = Vec::from_iter(match (&sighting.progress, self.checkout.state) {
            (Progress::Paid(receipt), _) => self.receive(receipt, new_id).map(Fact::Paid),
            (Progress::Pending, Open) => Some(Fact::Pending),
            (Progress::Closed, Open | Pending) => Some(Fact::Closed),
            (Progress::Open | Progress::Approved, Opening | Open) => {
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
        for seen in &sighting.refunds {
            facts.extend(self.absorb_refund(seen, asked_at, new_id));
        }
        if let Some(payment) = self.payments.first().filter(|_| sighting.is_disputed)
            && !std::mem::replace(&mut self.is_disputed, true)
        {
            facts.push(Fact::Disputed(payment.clone()));
        }
        facts
    }

    /// Whether it closes by our doing nothing more.
    fn lapses(&self, now: Timestamp) -> bool {
        let capture_failed = self.capturing_at.is_some_and(|at| now.duration_since(at) > IN_FLIGHT);
        self.is_over(now) && (self.is_untouched() || capture_failed)
    }

    /// The part of the receipt's total that is not recorded yet.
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
            (self.has_ended(), Flaw::Late),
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
}
