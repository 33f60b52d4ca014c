//! The hooks through which an app learns what became of its checkouts.

use gangway_core::async_trait;
use gangway_core::db::WriteTx;
use gangway_core::outbox::Undelivered;

use crate::{Checkout, Notice, Order};

/// An app's hooks. Each does nothing unless the app writes it. An app that calls
/// [`Pay::sell`](crate::Pay::sell) needs at most [`fulfil`](Self::fulfil) and
/// [`revoke`](Self::revoke). One that opens its own checkouts needs [`record`](Self::record).
///
/// Implement it for a type that holds the app's [`Context`](gangway_web::Context), and a hook can
/// enqueue and cancel messages in its transaction.
#[async_trait]
pub trait Seller: Send + Sync + 'static {
    /// Delivers what was ordered, in the transaction that records its payment. Exactly one call for
    /// each order commits. A payment with a [flaw](crate::Payment::flaw) fulfils nothing. Make no
    /// network call here.
    ///
    /// # Errors
    ///
    /// After an error nothing commits, not even the payment, and it is called again later. So do
    /// not fail because the product is gone.
    async fn fulfil(&self, _tx: &mut WriteTx, _order: &Order) -> anyhow::Result<()> {
        Ok(())
    }

    /// Takes back what [`fulfil`](Self::fulfil) gave, once the payment is disputed or all of it has
    /// been refunded, at once or in parts. The order's stock is free again. This is final, even if
    /// the dispute is won or a bank returns the refund.
    ///
    /// # Errors
    ///
    /// As [`fulfil`](Self::fulfil).
    async fn revoke(&self, _tx: &mut WriteTx, _order: &Order) -> anyhow::Result<()> {
        Ok(())
    }

    /// Records a fact in the app's own tables. `tx` also holds the fact's record and its ledger
    /// entry, so exactly one call for each fact commits. Make no network call here.
    ///
    /// # Errors
    ///
    /// After an error nothing commits, and the same fact is delivered again later.
    async fn record(&self, _tx: &mut WriteTx, _notice: &Notice) -> anyhow::Result<()> {
        Ok(())
    }

    /// Runs after that commit, unless the process dies first. Use it to wake a worker.
    fn committed(&self, _notice: &Notice) {}

    /// Runs after a checkout's [`decline`](Checkout::decline) has been stored, unless the process
    /// dies first. Use it to tell a buyer who is watching a page.
    ///
    /// # Errors
    ///
    /// An error fails the current review. The decline stays stored, and this is not called again
    /// for it.
    async fn declined(&self, _checkout: &Checkout) -> anyhow::Result<()> {
        Ok(())
    }

    /// Runs at least once after each [`Fact::Paid`](crate::Fact::Paid), from the outbox. Use it for
    /// effects outside the database, such as a call to a warehouse.
    ///
    /// # Errors
    ///
    /// [`Undelivered::Later`] to be called again, or [`Undelivered::Refused`] to leave it to an
    /// operator.
    async fn follow_up(&self, _notice: &Notice) -> Result<(), Undelivered> {
        Ok(())
    }
}
