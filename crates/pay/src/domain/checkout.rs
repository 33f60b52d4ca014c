//! A checkout, which is one attempt to collect one amount through one provider. Also its payments
//! and refunds, and the facts that an app is told about them.

use gangway_core::db::{DbError, FromRow};
use gangway_core::mail::Address;
use gangway_core::{Id, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Money, Provider};

/// What an app wants collected.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sale {
    /// The app's own opaque id for it, up to 128 bytes. It has one checkout with each provider.
    pub reference: String,
    /// Who collects it.
    pub provider: Provider,
    /// The price, which the provider must [be able to charge](Provider::round_up).
    pub amount: Money,
    /// What the provider's page shows, up to 127 characters.
    pub description: String,
    /// Where the buyer goes afterwards: the absolute URL of a page that this deployment serves.
    pub return_url: String,
    /// Where the buyer goes after cancelling. BTCPay has no such link.
    pub cancel_url: String,
    /// When it closes. A deadline more than 6 hours away is shortened to 6 hours.
    pub deadline: Timestamp,
}

/// How far a checkout has come.
#[gangway_core::word_enum]
#[derive(ToSchema)]
pub enum CheckoutState {
    /// The provider has not confirmed it, so no buyer has its address.
    Opening,
    /// It can be paid.
    Open,
    /// A payment that takes time is under way.
    Pending,
    /// Money has arrived, though not always the right amount.
    Paid,
    /// It can no longer be paid.
    Closed,
}

/// Why the provider refused a payment that the buyer had approved. No money has moved. The
/// checkout stays open, and is tried again once the buyer has been back to its page.
#[gangway_core::word_enum]
#[derive(ToSchema)]
pub enum Decline {
    /// The buyer's card or account was refused.
    Buyer,
    /// The cause is not the buyer's, so another way to pay is the better choice.
    Seller,
}

/// A stored checkout.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, FromRow)]
#[non_exhaustive]
pub struct Checkout {
    /// Its id.
    pub id: Id,
    /// The app's reference.
    pub reference: String,
    /// Who collects it.
    pub provider: Provider,
    /// The price.
    pub amount: Money,
    /// The platform's part of the price, if it is split.
    pub commission: Option<Money>,
    /// What was bought, if it came from a [`Catalogue`](crate::Catalogue).
    #[row(json)]
    pub purchase: Option<Purchase>,
    /// When it was first asked for.
    pub created_at: Timestamp,
    /// When it closes.
    pub deadline: Timestamp,
    /// How far it has come.
    pub state: CheckoutState,
    /// The provider's page for it, once it has opened.
    pub url: Option<String>,
    /// Set while it is open and its last payment was refused. Tell the buyer.
    pub decline: Option<Decline>,
}

/// What a caller picked from a catalogue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Purchase {
    /// The product's id.
    pub product: String,
    /// How many.
    pub quantity: u32,
    /// Who was signed in, if the catalogue's gate has sessions.
    pub buyer: Option<Id>,
}

/// Money that a provider has received for a checkout.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, FromRow)]
#[non_exhaustive]
pub struct Payment {
    /// Its id, by which it is [refunded](crate::Pay::refund).
    pub id: Id,
    /// Stripe's payment intent, PayPal's capture or BTCPay's invoice. Money that reaches an invoice
    /// which has ended is a further payment with the same `provider_id`.
    pub provider_id: String,
    /// What was received, before the provider's fees.
    pub amount: Money,
    /// When it was paid, as exactly as the provider reports. Use `flaw`, not this time, to tell
    /// whether it was late.
    pub paid_at: Timestamp,
    /// `None` if it is what the checkout asked for. Otherwise hold it, and deliver nothing.
    pub flaw: Option<Flaw>,
}

/// How a payment differs from its checkout. Of several, the first in this order is given.
#[gangway_core::word_enum]
#[derive(ToSchema)]
pub enum Flaw {
    /// It is test money and our key is live, or the reverse.
    Mode,
    /// The provider has it under another checkout's id.
    Reference,
    /// It is in another currency.
    Currency,
    /// The BTCPay invoice is invalid or cannot be read, or an administrator set its status.
    Unsettled,
    /// It came after the deadline, or after the checkout or its order had ended.
    Late,
    /// It is too little.
    Short,
    /// It is too much.
    Over,
}

/// How far a refund has come. It only ever moves down this list.
#[gangway_core::word_enum]
#[derive(ToSchema)]
pub enum RefundState {
    /// It is recorded here, and the provider has not confirmed it.
    Requested,
    /// The provider is working on it.
    Pending,
    /// The money is on its way. At BTCPay, it can be claimed.
    Succeeded,
    /// The money stays with the seller.
    Failed,
}

/// A refund of some or all of a payment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, FromRow)]
#[non_exhaustive]
pub struct Refund {
    /// Its id.
    pub id: Id,
    /// The id of its payment.
    pub payment: Id,
    /// The amount.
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
    /// Where the buyer claims a BTCPay refund. Anyone who has this link can claim it, so show it
    /// only to the buyer.
    pub claim_url: Option<String>,
    /// Why it failed.
    pub failure: Option<String>,
}

/// A fact about one checkout.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Notice {
    /// The checkout, with the app's reference, as it now stands.
    pub checkout: Checkout,
    /// What has happened.
    pub fact: Fact,
}

/// Something that happened to a checkout. Each checkout ends with `Paid` or `Closed`; a flawed
/// `Paid` can still follow either.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fact {
    /// A payment that takes time is under way. `Paid` or `Closed` follows, even after the deadline.
    Pending,
    /// Money has arrived. Look at its `flaw`.
    Paid(Payment),
    /// It was not paid, and no longer can be.
    Closed,
    /// A refund that the app asked for has gone out, or at BTCPay can be claimed.
    RefundSucceeded(Refund),
    /// A refund has failed, also one that [was made at the provider](Refund::is_outside). A bank
    /// can send one back after it succeeded.
    RefundFailed(Refund),
    /// Someone made a refund at the provider.
    RefundedAtProvider(Refund),
    /// The buyer disputes this payment.
    Disputed(Payment),
}

/// Why a refund was not recorded. The caller's transaction is unchanged, unless the database
/// failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RefundError {
    /// This app has no such payment.
    #[error("there is no such payment")]
    Unknown,
    /// The provider's keys are not set.
    #[error("{} is not set up", .0.name())]
    Off(Provider),
    /// The payment is disputed, so the buyer's bank or the provider decides where the money goes.
    #[error("the payment is disputed, so it must be settled at the provider")]
    Disputed,
    /// The amount is not positive, in another currency, too fine, or more than is left.
    #[error("a refund must be above zero and within the payment; {left} of the payment is left")]
    Amount {
        /// What is neither refunded nor being refunded.
        left: Money,
    },
    /// The database failed.
    #[error(transparent)]
    Db(#[from] DbError),
}

gangway_core::stored_as_text!(CheckoutState, Decline, Flaw, RefundState);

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
    /// The address that the payer gave the provider. It is never stored with the checkout.
    pub(crate) payer: Option<Address>,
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
        Self { status, refunds: Vec::new(), is_disputed: false, payer: None }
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
