//! Checks the refunds that an operator sends on Hive and Steem, whose keys Join does not hold. Such
//! a refund is done only once a final block shows it, and no transfer refunds more than it sent.
//!
//! The scan records all that a collector sends. A transfer becomes a refund by itself if its memo
//! names the payment. So does one that returns the exact amount to its sender, if a restore may
//! have lost the operator's record of it. For any other, the operator names the transaction.

use gangway_chain::{Filter, Scan};
use gangway_core::db::ReadTx;
use gangway_graphene::TransactionId;

use super::alerts;
use super::chain::Chain;
use super::change::Change;
use super::error::ChainOrDbError;
use super::state::JoinState;
use crate::domain::transfer::{self, NotItsRefund};
use crate::domain::{Disposition, OtherTransfer, Payment, Rail, Refund, RefundState};
use crate::store::{self, Result};

/// Whether the refunds of `rail` are sent by hand.
pub(crate) fn is_used_on(rail: Rail) -> bool {
    rail.network().is_some() && rail != Rail::BLURT
}

/// The transfers of one transaction.
pub(crate) struct Found {
    pub transfers: Vec<OtherTransfer>,
    /// Whether they come from a final block. Otherwise they come from the nodes' history.
    pub is_final: bool,
}

/// Looks for a transaction among those that the scan has met, and then asks the nodes.
pub(crate) async fn find(
    join: &JoinState,
    chain: &Chain,
    id: TransactionId,
) -> Result<Option<Found>, ChainOrDbError> {
    let transfers = store::transfers::in_transaction(&mut join.db.read().await?, id).await?;
    if !transfers.is_empty() {
        return Ok(Some(Found { transfers, is_final: true }));
    }
    let Some(hint) = chain.pool.find_transaction(id).await? else { return Ok(None) };
    let only_it = Filter::transactions(move |it| it.id == Some(id));
    let blocks = Scan::of(hint.block..=hint.block, only_it).read(&chain.pool).await?;
    let transfers = match blocks.first() {
        Some(block) => OtherTransfer::in_block(chain.network, block).collect(),
        None => OtherTransfer::unplaced((chain.rail(), hint.block, id), &hint.actions),
    };
    Ok(Some(Found { transfers, is_final: !blocks.is_empty() }))
}

/// The transfer that refunds `payment`, among the `transfers` of one transaction.
pub(crate) async fn check<'a>(
    tx: &mut ReadTx,
    payment: &Payment,
    transfers: &'a [OtherTransfer],
) -> Result<Result<&'a OtherTransfer, NotItsRefund>> {
    let claimed = match transfers.first() {
        Some(any) => store::refunds::resting_on(tx, any.transaction_id, payment).await?,
        None => Vec::new(),
    };
    Ok(transfer::refund_among(transfers, payment, &claimed))
}

/// The recorded transfers that could each be the refund of `payment`, and refund no other.
pub(crate) async fn candidates(tx: &mut ReadTx, payment: &Payment) -> Result<Vec<OtherTransfer>> {
    let mut candidates = Vec::new();
    if is_used_on(payment.rail()) {
        for like in store::transfers::sent_like(tx, payment).await? {
            let transfers = store::transfers::in_transaction(tx, like.transaction_id).await?;
            candidates.extend(check(tx, payment, &transfers).await?.ok().cloned());
        }
    }
    Ok(candidates)
}

/// A transfer that returns one of `payments` to its sender, and is not recorded as a refund. Such a
/// payment must not be spent.
pub(crate) async fn sent_back(
    tx: &mut ReadTx,
    payments: &[Payment],
) -> Result<Option<OtherTransfer>> {
    for payment in payments {
        let mut candidates = candidates(tx, payment).await?.into_iter();
        if let Some(sent) = candidates.find(|it| it.goes_to_sender_of(payment)) {
            return Ok(Some(sent));
        }
    }
    Ok(None)
}

/// Whether `payment` is held, or waits for a refund that the chain has not confirmed.
pub(crate) async fn is_unsettled(tx: &mut ReadTx, payment: &Payment) -> Result<bool> {
    let refund = store::refunds::of_payment(tx, &payment.id).await?;
    Ok(payment.is_held() || refund.is_some_and(|it| it.state == RefundState::Pending))
}

/// Records a final transfer that a collector has sent, and the refunds that it makes.
pub(crate) async fn take(change: &mut Change<'_>, sent: &OtherTransfer) -> Result<()> {
    store::transfers::insert(&mut change.tx, sent).await?;
    for payment in store::transfers::payments_like(&mut change.tx, sent).await? {
        if payment.disposition == Disposition::Consumed {
            let (id, transaction) = (&payment.id, sent.transaction_id);
            let message = format!(
                "The chain shows a refund of {id} in {transaction}, and that payment bought an account"
            );
            change.alert(alerts::INCIDENT, id, message);
        }
        adopt(change, &payment.id).await?;
    }
    Ok(())
}

/// Records the payment `id` as refunded, if a recorded transfer is its refund with no doubt.
pub(crate) async fn adopt(change: &mut Change<'_>, id: &str) -> Result<()> {
    let Some(payment) = store::payments::get(&mut change.tx, id).await? else { return Ok(()) };
    if !is_unsettled(&mut change.tx, &payment).await? {
        return Ok(());
    }
    for sent in candidates(&mut change.tx, &payment).await? {
        if sent.named_payment().is_some()
            || sent.goes_to_sender_of(&payment)
                && store::restores::may_have_lost(&mut change.tx, sent.time).await?
        {
            return confirm(change, payment, &sent).await;
        }
    }
    Ok(())
}

/// Marks `payment` as refunded, so that nothing else can use it, and stores its refund.
pub(crate) async fn put_refund(
    change: &mut Change<'_>,
    payment: &mut Payment,
    state: RefundState,
    sent: Option<&OtherTransfer>,
) -> Result<()> {
    payment.disposition = Disposition::Refunded;
    super::payments::save_returned(change, payment).await?;
    let refund = Refund {
        destination: sent.and_then(|it| it.recipient.parse().ok()),
        transaction_id: sent.map(|it| it.transaction_id.to_string()),
        ..Refund::of(payment, state)
    };
    store::refunds::put(&mut change.tx, &payment.id, &refund, change.now).await
}

/// Records that `sent`, which is final and has passed [`check`], is the refund of `payment`.
pub(crate) async fn confirm(
    change: &mut Change<'_>,
    mut payment: Payment,
    sent: &OtherTransfer,
) -> Result<()> {
    put_refund(change, &mut payment, RefundState::Done, Some(sent)).await?;
    let transaction = sent.transaction_id.to_string();
    change
        .journal_payment(&payment.id, payment.order, "join.refund.verified", |it| {
            it.with("transaction", transaction).with("block", sent.block)
        })
        .await
}
