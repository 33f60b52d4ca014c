//! Commits what one poll of the chain means, in one transaction with the cursor.

use gangway_chain::Progress;
use gangway_core::lease::Fence;
use gangway_graphene::{AccountName, Symbol};

use super::{Halt, Unfinished, windows};
use crate::chain::Chain;
use crate::context::{Change, Context};
use crate::inbox::{self, Inbox};
use crate::outbox::{Errand, Horizon, Inclusion, News, Outgoing, Purpose};
use crate::provisioning::Evidence;
use crate::refund::{Refund, RefundState};
use crate::store::scans::Scan;
use crate::store::{self, Result};

/// Returns the scan as it now stands, or `None` if the poll did not start from the stored cursor.
pub(super) async fn record(
    context: &Context,
    chain: &Chain,
    fence: &Fence,
    from: &Scan,
    progress: &Progress<'_>,
) -> std::result::Result<Option<Scan>, Halt> {
    let (rail, finalized, reversible) = (chain.rail, progress.finalized, progress.reversible);
    let fees = inbox::fees_for(chain, finalized).await?;
    let mut change = context.change(Some(fence)).await?;
    let stored = store::scans::get(&mut change.tx, rail).await?;
    if stored.is_none_or(|stored| stored.cursor != from.cursor) {
        return Ok(None);
    }
    let cursor = finalized.last().map_or(from.cursor, |block| block.position());
    let tip_block = reversible.last().map_or(cursor.number(), |block| block.number());

    // Payments come first: after a restore, the same blocks may hold an order's payment and the
    // provision that an earlier life signed for it.
    let inbox = Inbox::open(&mut change.tx, chain).await?;
    windows::bound(&mut change, rail, finalized).await?;
    inbox.take(&mut change, finalized, fees, true).await?;
    windows::drain(&mut change, rail, finalized).await?;
    windows::show_reversible(&mut change, rail, &inbox, reversible, tip_block).await?;

    let mut scan = Scan { cursor, tip_block, ..*from };
    if let Some(provisioner) = &chain.provisioner {
        let horizon = Horizon { final_block: cursor.number(), final_time: cursor.time, tip_block };
        let evidence = Evidence::gather(finalized.iter().chain(reversible), provisioner);
        observe_outbox(&mut change, &evidence, horizon).await?;
        scan.unfinal_inflow = unfinal_inflow(provisioner, progress);
    }
    store::scans::put(&mut change.tx, rail, &scan).await?;
    change.show_scan(rail, &scan);
    change.commit().await?;
    tracing::debug!(%rail, final_block = cursor.number(), tip_block, "Scanned");
    Ok(Some(scan))
}

async fn observe_outbox(
    change: &mut Change<'_>,
    evidence: &Evidence<'_>,
    horizon: Horizon,
) -> Result<()> {
    let Unfinished { orders, refunds } = Unfinished::read(&mut change.tx).await?;
    for mut provisioning in orders {
        for (purpose, news) in provisioning.observe(evidence, horizon) {
            save(change, &provisioning.errand(purpose), provisioning.row(purpose), news).await?;
        }
    }
    for mut repayment in refunds {
        for news in repayment.row.observe(evidence.of_refund(&repayment), horizon) {
            save(change, &repayment.errand(), &repayment.row, news).await?;
        }
    }
    Ok(())
}

fn unfinal_inflow(provisioner: &AccountName, progress: &Progress<'_>) -> i64 {
    let transfers = progress.reversible.iter().flat_map(|block| block.transfers());
    transfers
        .map(|placed| placed.transfer)
        .filter(|it| it.to == *provisioner && it.amount.symbol == Symbol::Blurt)
        .fold(0, |sum, transfer| sum.saturating_add(transfer.amount.units))
}

/// Stores `row`, which has taken in `news`, with all that follows from that.
pub(super) async fn save(
    change: &mut Change<'_>,
    errand: &Errand,
    row: &Outgoing,
    news: News,
) -> Result<()> {
    store::outbox::save(&mut change.tx, errand, row).await?;
    let Errand { subject, purpose, .. } = errand;
    let placed = |kind, inclusion: Inclusion| {
        errand
            .event(kind)
            .with("transaction", inclusion.id.to_string())
            .with("block", inclusion.block)
    };
    let event = match news {
        News::Included(inclusion) => placed("join.transaction.included", inclusion),
        News::ForkedOut(inclusion) => placed("join.transaction.forked_out", inclusion),
        News::Confirmed(inclusion) => {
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
                store::refunds::put(&mut change.tx, subject, &done, change.now).await?;
            }
            placed("join.transaction.confirmed", inclusion)
                .with("amount", inclusion.amount.to_string())
        }
        News::Expired(id) => {
            errand.event("join.transaction.expired").with("transaction", id.to_string())
        }
    };
    change.journal_errand(errand, event).await
}
