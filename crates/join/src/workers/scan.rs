//! Records one poll of a chain: its payments, closed windows and our own transactions. All of it
//! commits together with the cursor.

use std::collections::{BTreeMap, HashSet};

use gangway_chain::{Block, PlacedTransfer, Polled};
use gangway_core::lease::Fence;
use gangway_core::ledger::Event;
use gangway_graphene::{AccountName, Symbol};

use super::engine::Unfinished;
use crate::domain::{
    Amount, ChainTx, ChainTxEvent, ChainTxKey, Evidence, Inclusion, PendingReward, Purpose, Rail,
    Reference, Refund, RefundState, ScanPosition, TransferLocation,
};
use crate::service::chain::Chain;
use crate::service::change::Change;
use crate::service::error::ChainOrDbError;
use crate::service::events::EventKind;
use crate::service::inbox::{self, Inbox};
use crate::service::payments;
use crate::service::state::JoinState;
use crate::store::scans::Scan;
use crate::store::sightings::Sighting;
use crate::store::{self, Result};

/// Returns the scan as it now stands, or `None` if the poll did not start from the stored cursor.
pub(crate) async fn record(
    join: &JoinState,
    chain: &Chain,
    fence: &Fence,
    from: &Scan,
    polled: &Polled<'_>,
) -> Result<Option<Scan>, ChainOrDbError> {
    let (rail, finalized, reversible) = (chain.rail(), polled.finalized, polled.reversible);
    let fees = inbox::fees_for(chain, finalized).await?;
    let mut change = join.change(Some(fence)).await?;
    let stored = store::scans::get(&mut change.tx, chain.network).await?;
    if stored.is_none_or(|stored| stored.cursor != from.cursor) {
        return Ok(None);
    }
    let cursor = finalized.last().map_or(from.cursor, |block| block.position());
    let tip_block = reversible.last().map_or(cursor.number(), |block| block.number());

    // Payments come first. After a restore, the same blocks may hold both an order's payment and
    // the transaction that was signed for it before the restore.
    let inbox = Inbox::open(&mut change.tx, chain).await?;
    bound_windows(&mut change, rail, finalized).await?;
    inbox.take(&mut change, finalized, fees, true).await?;
    drain_windows(&mut change, rail, finalized).await?;
    report_dropped(&mut change, rail, polled, tip_block).await?;
    show_reversible(&mut change, rail, &inbox, reversible, tip_block).await?;

    let mut scan = Scan { cursor, tip_block, ..*from };
    if let Some(provisioner) = &chain.provisioner {
        let position =
            ScanPosition { final_block: cursor.number(), final_time: cursor.time, tip_block };
        let evidence = Evidence::gather(finalized.iter().chain(reversible), provisioner);
        observe_outbox(&mut change, &evidence, position).await?;
        scan.unfinal_inflow = unfinal_inflow(provisioner, polled);
    }
    store::scans::put(&mut change.tx, chain.network, &scan).await?;
    change.show_scan(chain.network, &scan);
    change.commit().await?;
    tracing::debug!(%rail, final_block = cursor.number(), tip_block, "Scanned");
    Ok(Some(scan))
}

async fn observe_outbox(
    change: &mut Change<'_>,
    evidence: &Evidence<'_>,
    position: ScanPosition,
) -> Result<()> {
    let Unfinished { orders, refunds, rewards } = Unfinished::read(&mut change.tx).await?;
    for mut provisioning in orders {
        for (purpose, event) in provisioning.observe(evidence, position) {
            save(change, &provisioning.tx_key(purpose), provisioning.row(purpose), event).await?;
        }
    }
    for mut refund in refunds {
        for event in refund.row.observe(evidence.of_refund(&refund), position) {
            save(change, &refund.tx_key(), &refund.row, event).await?;
        }
    }
    for PendingReward { reward, mut row, .. } in rewards {
        for event in row.observe(evidence.of_reward(&row), position) {
            save(change, &reward.tx_key(), &row, event).await?;
        }
    }
    Ok(())
}

fn unfinal_inflow(provisioner: &AccountName, polled: &Polled<'_>) -> i64 {
    let transfers = polled.reversible.iter().flat_map(|block| block.transfers());
    transfers
        .map(|placed| placed.transfer)
        .filter(|it| it.to == *provisioner && it.amount.symbol == Symbol::Blurt)
        .fold(0, |sum, transfer| sum.saturating_add(transfer.amount.units))
}

/// Stores `row` after `event` has happened to it, with the ledger entry and the refund state that
/// follow.
pub(crate) async fn save(
    change: &mut Change<'_>,
    tx_key: &ChainTxKey,
    row: &ChainTx,
    event: ChainTxEvent,
) -> Result<()> {
    store::outbox::save(&mut change.tx, tx_key, row).await?;
    let ChainTxKey { subject, purpose, .. } = tx_key;
    let placed = |kind, inclusion: Inclusion| {
        tx_key
            .event(kind)
            .with("transaction", inclusion.id.to_string())
            .with("block", inclusion.block)
    };
    let event = match event {
        ChainTxEvent::Included(inclusion) => placed("join.transaction.included", inclusion),
        ChainTxEvent::ForkedOut(inclusion) => placed("join.transaction.forked_out", inclusion),
        ChainTxEvent::Confirmed(inclusion) => {
            tracing::info!(
                subject,
                purpose = purpose.as_str(),
                block = inclusion.block,
                "A transaction is final"
            );
            if *purpose == Purpose::Refund
                && let Some(asked) = store::refunds::of_payment(&mut change.tx, subject).await?
            {
                let transaction_id = Some(inclusion.id.to_string());
                let done = Refund { state: RefundState::Done, transaction_id, ..asked };
                // After a restore, the refund on chain may be one that had another fee.
                let done = done.sending(inclusion.amount.units);
                store::refunds::put(&mut change.tx, subject, &done, change.now).await?;
            }
            match purpose {
                Purpose::Provision => change.publish(EventKind::Completed, tx_key.order, None),
                Purpose::Refund => change.publish(EventKind::Refunded, tx_key.order, Some(subject)),
                Purpose::Referral | Purpose::Reward => {}
            }
            placed("join.transaction.confirmed", inclusion)
                .with("amount", inclusion.amount.to_string())
        }
        ChainTxEvent::Expired(id) => {
            tx_key.event("join.transaction.expired").with("transaction", id.to_string())
        }
    };
    change.journal_chain_tx(tx_key, event).await
}

/// Stores the last block of each window whose deadline falls in `blocks`. Call it before their
/// payments are recorded.
async fn bound_windows(change: &mut Change<'_>, rail: Rail, blocks: &[Block]) -> Result<()> {
    let Some(last) = blocks.last() else { return Ok(()) };
    for obligation in store::obligations::due(&mut change.tx, rail, last.time.timestamp()).await? {
        let closure_block = obligation.closure_within(blocks);
        store::obligations::set_closure(&mut change.tx, &obligation, closure_block).await?;
    }
    Ok(())
}

/// Closes the unpaid windows that `blocks` have passed. Call it after their payments are recorded.
async fn drain_windows(change: &mut Change<'_>, rail: Rail, blocks: &[Block]) -> Result<()> {
    let Some(last) = blocks.last() else { return Ok(()) };
    for obligation in store::obligations::due(&mut change.tx, rail, last.time.timestamp()).await? {
        if obligation.closure_block().is_some_and(|it| it <= last.number()) {
            payments::drain(change, obligation.reference, rail).await?;
        }
    }
    Ok(())
}

/// Notes in the ledger each sighted payment that a fork has taken out of its block. Call it before
/// the sightings are renewed.
async fn report_dropped(
    change: &mut Change<'_>,
    rail: Rail,
    polled: &Polled<'_>,
    tip_block: u32,
) -> Result<()> {
    let blocks = || polled.finalized.iter().chain(polled.reversible);
    let present: HashSet<_> =
        blocks().flat_map(Block::transfers).map(|it| it.transaction_id).collect();
    let first_block = blocks().next().map_or(u32::MAX, Block::number);
    for (order, Sighting { latest: seen, .. }) in
        store::sightings::all(&mut change.tx, rail).await?
    {
        let was_read = (first_block..=tip_block).contains(&seen.block);
        if let Some(id) = seen.transaction_id.filter(|&id| was_read && !present.contains(&Some(id)))
        {
            let describe =
                |it: Event| it.with("transaction", id.to_string()).with("block", seen.block);
            change.journal(order, "join.payment.forked_out", describe).await?;
        }
    }
    Ok(())
}

/// Makes the stored sightings match the reversible blocks, the last of which is `tip_block`.
async fn show_reversible(
    change: &mut Change<'_>,
    rail: Rail,
    inbox: &Inbox<'_>,
    blocks: &[Block],
    tip_block: u32,
) -> Result<()> {
    let (mut seen, mut dust) = (BTreeMap::new(), BTreeMap::new());
    for block in blocks {
        for PlacedTransfer { transfer, transaction_id, .. } in inbox.payments_in(block) {
            let Some(order) = Reference::from_memo(&transfer.memo) else { continue };
            let latest = TransferLocation { rail, block: block.number(), transaction_id };
            let list = if Amount::from(transfer.amount).is_dust() { &mut dust } else { &mut seen };
            let earlier = list.get(&order).map_or(0, |it: &Sighting| it.amount);
            let amount = earlier.saturating_add(transfer.amount.units);
            list.insert(order, Sighting { latest, amount });
        }
    }
    // A sighting tells a buyer to wait instead of paying. Dust does that only where it may be the
    // rest of a short payment.
    for (order, found) in dust {
        let parts = store::payments::parts(&mut change.tx, order, rail).await?;
        if parts.iter().any(|it| !it.is_dust()) {
            seen.entry(order).or_insert(found);
        }
    }
    let mut stored = store::sightings::all(&mut change.tx, rail).await?;
    for (reference, found) in seen {
        let before = stored.remove(&reference);
        let is_stored = before != Some(found)
            && store::sightings::put(&mut change.tx, reference, found).await?;
        if is_stored && before.is_none_or(|it| it.latest != found.latest) {
            let describe = |it: Event| it.with("block", found.latest.block);
            change.journal(reference, "join.payment.observed", describe).await?;
        }
    }
    // The rest became final or were forked out, unless the scan has not come back up to them.
    for (reference, _) in stored.into_iter().filter(|(_, it)| it.latest.block <= tip_block) {
        store::sightings::remove(&mut change.tx, rail, reference).await?;
        change.touch(reference);
    }
    Ok(())
}
