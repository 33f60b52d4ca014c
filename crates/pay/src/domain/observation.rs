//! What a provider reports about a checkout, in a form that is the same for all providers.

use gangway_core::{Id, Timestamp};

use crate::{Flaw, Money, Refund, RefundState};

/// A checkout that the provider has opened.
pub(crate) struct Page {
    pub(crate) provider_id: String,
    pub(crate) url: String,
}

/// A checkout's state at the provider, when the provider was asked.
pub(crate) struct Observation {
    pub(crate) status: PaymentStatus,
    pub(crate) refunds: Vec<SeenRefund>,
    pub(crate) is_disputed: bool,
}

pub(crate) enum PaymentStatus {
    Open,
    /// The buyer has agreed, and the money is ours to capture.
    Approved,
    Pending,
    Paid(Receipt),
    Closed,
}

impl From<PaymentStatus> for Observation {
    fn from(status: PaymentStatus) -> Self {
        Self { status, refunds: Vec::new(), is_disputed: false }
    }
}

pub(crate) struct Receipt {
    pub(crate) provider_id: String,
    /// The checkout's id, as the provider has it.
    pub(crate) reference: String,
    /// All that has arrived so far.
    pub(crate) total: Money,
    pub(crate) paid_at: Timestamp,
    /// A flaw that only the provider's own fields show.
    pub(crate) flaw: Option<Flaw>,
}

pub(crate) struct SeenRefund {
    pub(crate) provider_id: Option<String>,
    /// Our id for it, if we made it.
    pub(crate) label: Option<Id>,
    pub(crate) amount: Money,
    pub(crate) state: RefundState,
    pub(crate) claim_url: Option<String>,
    pub(crate) failure: Option<String>,
}

impl SeenRefund {
    pub(crate) fn refused(refund: &Refund, why: String) -> Self {
        Self {
            provider_id: None,
            label: Some(refund.id),
            amount: refund.amount,
            state: RefundState::Failed,
            claim_url: None,
            failure: Some(why),
        }
    }
}
