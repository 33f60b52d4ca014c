//! What an app is told, and how.

use gangway_core::async_trait;
use gangway_core::db::WriteTx;
use gangway_core::outbox::Undelivered;
use serde::{Deserialize, Serialize};

use crate::{Checkout, Payment, Refund};

/// An app's fulfilment hook.
#[async_trait]
pub trait Seller: Send + Sync + 'static {
    /// Takes a fact into the app's own tables. `tx` also holds the fact's record and its ledger
    /// entry, so exactly one call for each fact commits. After an error nothing does, and the fact
    /// comes again. Call no network here.
    async fn record(&self, tx: &mut WriteTx, notice: &Notice) -> anyhow::Result<()>;

    /// Runs after that commit, unless the process dies first. For waking a worker.
    fn committed(&self, _notice: &Notice) {}

    /// Runs after a checkout's [`decline`](Checkout::decline) has been stored, unless the process
    /// dies first. For telling a buyer who is watching a page.
    async fn declined(&self, _checkout: &Checkout) -> anyhow::Result<()> {
        Ok(())
    }

    /// Runs at least once after each [`Fact::Paid`], from the outbox. For what lies outside the
    /// database, such as a receipt.
    async fn follow_up(&self, _notice: &Notice) -> Result<(), Undelivered> {
        Ok(())
    }
}

/// News of one checkout.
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
    /// A refund that the app asked for has failed. A bank can send one back after it succeeded.
    RefundFailed(Refund),
    /// Someone made a refund at the provider.
    RefundedAtProvider(Refund),
    /// The buyer disputes this payment.
    Disputed(Payment),
}
