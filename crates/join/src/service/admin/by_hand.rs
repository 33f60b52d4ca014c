//! An operator's side of [a refund by hand](crate::service::by_hand).

use gangway_core::db::ReadTx;
use gangway_core::ledger::Event;
use gangway_graphene::TransactionId;

use super::{Admin, Result, held_payment, refuse, require_caught_up, require_unspent};
use crate::domain::transfer::NotItsRefund;
use crate::domain::{OtherTransfer, Payment, RefundState};
use crate::service::by_hand::{self, Found};
use crate::store;

impl Admin {
    /// Records that the operator has sent the refund of `name` in `transaction` or, with none, that
    /// they are about to send it.
    pub(super) async fn refund_by_hand(
        &self,
        name: &str,
        transaction: Option<TransactionId>,
    ) -> Result<RefundState> {
        let is_sent = transaction.is_some();
        let payment = refundable(&mut self.join.db.read().await?, name, is_sent).await?;
        let found = match transaction {
            Some(id) => Some(self.find_refund(&payment, id).await?),
            None => None,
        };

        let mut change = self.join.change(None).await?;
        let mut payment = refundable(&mut change.tx, &payment.id, is_sent).await?;
        let sent = match &found {
            Some(found) => Some(check(&mut change.tx, &payment, found).await?),
            None => None,
        };
        let describe =
            |it: Event| it.with("amount", payment.amount.to_string()).with("by", &*self.operator);
        change.journal_payment(&payment.id, payment.order, "join.refund.ordered", describe).await?;
        let state = match sent.filter(|_| found.as_ref().is_some_and(|it| it.is_final)) {
            Some(sent) => {
                by_hand::confirm(&mut change, payment, sent).await?;
                RefundState::Done
            }
            None => {
                by_hand::put_refund(&mut change, &mut payment, RefundState::Pending, sent).await?;
                RefundState::Pending
            }
        };
        change.commit().await?;
        Ok(state)
    }

    async fn find_refund(&self, payment: &Payment, id: TransactionId) -> Result<Found> {
        if payment.transaction_id() == Some(&id.to_string()) {
            refuse!("That is the transaction of the payment itself. Give the refund's.");
        }
        let rail = payment.rail();
        let Some(found) = by_hand::find(&self.join, self.chain_of(rail)?, id).await? else {
            refuse!(
                "The {rail} nodes do not know that transaction. If you have just sent it, try again in a few seconds. If they keep no history, scan its block first."
            )
        };
        Ok(found)
    }
}

/// The payment that `name` means. If the refund `is_sent`, this also finds a payment whose refund
/// was already ordered.
async fn refundable(tx: &mut ReadTx, name: &str, is_sent: bool) -> Result<Payment> {
    require_caught_up(tx).await?;
    let ordered = if is_sent { only_unsettled(tx, name.trim()).await? } else { None };
    let payment = match ordered {
        Some(payment) => payment,
        None => held_payment(tx, name, false).await?,
    };
    if !by_hand::is_used_on(payment.rail()) {
        refuse!("Only HIVE and STEEM are refunded by hand. Join makes this refund itself.");
    }
    if payment.is_held() {
        require_unspent(tx, payment.order).await?;
    }
    Ok(payment)
}

/// The payment that still awaits its refund, if `name` is its id, or an order with no other such.
async fn only_unsettled(tx: &mut ReadTx, name: &str) -> Result<Option<Payment>> {
    let named = match name.parse() {
        Ok(order) => store::payments::of_order(tx, order).await?,
        Err(_) => Vec::from_iter(super::payment(tx, name).await?),
    };
    let mut unsettled = Vec::new();
    for payment in named {
        if by_hand::is_unsettled(tx, &payment).await? {
            unsettled.push(payment);
        }
    }
    Ok(unsettled.pop().filter(|_| unsettled.is_empty()))
}

async fn check<'a>(
    tx: &mut ReadTx,
    payment: &Payment,
    found: &'a Found,
) -> Result<&'a OtherTransfer> {
    match by_hand::check(tx, payment, &found.transfers).await? {
        Ok(sent) => Ok(sent),
        Err(NotItsRefund::RefundsAnother) => {
            refuse!("That transaction is the refund of another payment already.")
        }
        Err(NotItsRefund::SendsSomethingElse) => refuse!(
            "That transaction does not send {} from @{} after the payment arrived, or its memo names another payment.",
            payment.amount,
            payment.recipient().unwrap_or_default()
        ),
    }
}

/// Refuses to spend a payment whose amount the chain shows going back to its sender.
pub(super) async fn require_not_sent_back(tx: &mut ReadTx, payments: &[Payment]) -> Result<()> {
    if let Some(sent) = by_hand::sent_back(tx, payments).await? {
        refuse!(
            "The chain shows {} sent back to @{} in the transaction {}. Record that as its refund.",
            sent.amount,
            sent.recipient,
            sent.transaction_id
        );
    }
    Ok(())
}
