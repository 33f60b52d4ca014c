//! Money that has arrived, and money that goes back.

use gangway_core::{Id, Timestamp};
use serde::{Deserialize, Serialize};

use crate::Money;

/// Money that a provider has received for a checkout.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Payment {
    /// Its id, by which it is [refunded](crate::Pay::refund).
    pub id: Id,
    /// Stripe's payment intent, PayPal's capture or BTCPay's invoice. Money that reaches an invoice
    /// which has ended is a further payment with the same `provider_id`.
    pub provider_id: String,
    /// What was received, before the provider's fees.
    pub amount: Money,
    /// When, as nearly as the provider tells. Whether that was in time is for `flaw` to say.
    pub paid_at: Timestamp,
    /// `None` if it is what the checkout asked for. Otherwise hold it, and deliver nothing.
    pub flaw: Option<Flaw>,
}

crate::text::words! {
    /// How a payment differs from its checkout. Of several, the first in this order is given.
    pub enum Flaw {
        /// It is test money and our key is live, or the reverse.
        Mode = "mode",
        /// The provider has it under another checkout's id.
        Reference = "reference",
        /// It is in another currency.
        Currency = "currency",
        /// The BTCPay invoice is invalid or cannot be read, or an administrator set its status.
        Unsettled = "unsettled",
        /// It came after the deadline, or after the checkout had ended.
        Late = "late",
        /// It is too little.
        Short = "short",
        /// It is too much.
        Over = "over",
    }
}

crate::text::words! {
    /// How far a refund has come. It only ever moves down this list.
    pub enum RefundState {
        /// It is recorded here, and the provider has not confirmed it.
        Requested = "requested",
        /// The provider is working on it.
        Pending = "pending",
        /// The money is on its way. At BTCPay, it can be claimed.
        Succeeded = "succeeded",
        /// The money stays with the seller.
        Failed = "failed",
    }
}

/// Some or all of a payment, going back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Refund {
    /// Its id.
    pub id: Id,
    /// The id of its payment.
    pub payment: Id,
    /// How much.
    pub amount: Money,
    /// Whether someone made it at the provider, and not through [`Pay`](crate::Pay).
    pub is_outside: bool,
    /// How far it has come.
    pub state: RefundState,
    /// When it was asked for or, if made outside, first seen.
    pub created_at: Timestamp,
    /// When it was last sent to the provider.
    pub sent_at: Option<Timestamp>,
    /// Whether that attempt is known to have ended, so that it cannot still take effect.
    #[serde(skip)]
    pub(crate) has_attempt_ended: bool,
    /// The provider's id for it.
    pub provider_id: Option<String>,
    /// Where the buyer claims a BTCPay refund. Whoever has this link can, so show it to no one else.
    pub claim_url: Option<String>,
    /// Why it failed.
    pub failure: Option<String>,
}
