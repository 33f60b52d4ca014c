//! Commits what one poll of the chain means, in one transaction with the cursor.

use gangway_chain::Progress;
use gangway_core::lease::Fence;
use gangway_core::ledger::Event;
use gangway_graphene::Symbol;

use super::payments::Till;
use crate::context::{Change, Context};
use crate::outbox::{Horizon, Inclusion, News, Purpose};
use crate::provisioning::Evidence;
use crate::store::scans::Scan;
use crate::store::{self, Result};
use crate::{Rail, Reference, alerts};

/// Returns the scan as it now stands, or `None` if the poll did not start from the stored cursor.
pub(super) async fn record(
    context: &Context,
    fence: &Fence,
    from: &Scan,
    progress: &Progress<'_>,
) -> Result<Option<Scan>> {
    let mut change = context.change(Some(fence)).await?;
    let stored = store::scans::get(&mut change.tx, Rail::Blurt).await?;
    if stored.is_none_or(|stored| stored.cursor != from.cursor) {
        return Ok(None);
    }
    let cursor = progress.finalized.last().map_or(from.cursor, |block| block.position());
    let horizon = Horizon {
        final_block: cursor.number(),
        final_time: cursor.time,
        tip_block: progress.reversible.last().map_or(cursor.number(), |block| block.number()),
    };

    // Payments come first: after a restore, the same blocks may hold an order's payment and the
    // provision that an earlier life signed for it.
    let till = Till::open(&mut change, &context.settings).await?;
    till.take_final(&mut change, progress.finalized).await?;
    till.show_reversible(&mut change, progress.reversible, horizon).await?;

    let blocks = progress.finalized.iter().chain(progress.reversible);
    let evidence = Evidence::gather(blocks, &context.settings.provisioner);
    for mut provisioning in store::outbox::unfinished(&mut change.tx).await? {
        for (purpose, news) in provisioning.observe(&evidence, horizon) {
            store::outbox::save(&mut change.tx, &mut provisioning, purpose).await?;
            journal(&mut change, provisioning.order.reference, purpose, news).await?;
        }
    }

    // An idle scan would never learn that this inflow became final.
    let is_wanted = store::scans::is_wanted(&mut change.tx, Rail::Blurt).await?;
    let unfinal_inflow = if is_wanted { unfinal_inflow(context, progress) } else { 0 };
    let scan = Scan { cursor, tip_block: horizon.tip_block, unfinal_inflow, ..*from };
    store::scans::put(&mut change.tx, Rail::Blurt, &scan).await?;
    change.commit().await?;
    context.feed.scan_moved(context.scan_view(&scan));
    tracing::debug!(final_block = horizon.final_block, tip_block = horizon.tip_block, "Scanned");
    Ok(Some(scan))
}

fn unfinal_inflow(context: &Context, progress: &Progress<'_>) -> i64 {
    let transfers = progress.reversible.iter().flat_map(|block| block.transfers());
    transfers
        .map(|placed| placed.transfer)
        .filter(|it| it.to == context.settings.provisioner && it.amount.symbol == Symbol::Blurt)
        .fold(0, |sum, transfer| sum.saturating_add(transfer.amount.units))
}

async fn journal(
    change: &mut Change<'_>,
    order: Reference,
    purpose: Purpose,
    news: News,
) -> Result<()> {
    let placed = |kind, inclusion: Inclusion| {
        let event = Event::new(kind, order).with("transaction", inclusion.id.to_string());
        event.with("block", inclusion.block)
    };
    let event = match news {
        News::Included(inclusion) => placed("join.transaction.included", inclusion),
        News::ForkedOut(inclusion) => placed("join.transaction.forked_out", inclusion),
        News::Confirmed(inclusion) => {
            tracing::info!(%order, purpose = purpose.as_str(), block = inclusion.block, "A transaction is final");
            placed("join.transaction.confirmed", inclusion)
                .with("amount", inclusion.amount.to_string())
        }
        News::Expired(id) | News::Unheard(id) => {
            Event::new("join.transaction.expired", order).with("transaction", id.to_string())
        }
    };
    if matches!(news, News::Unheard(_)) {
        change.alert(
            alerts::OUTAGE,
            "broadcasts",
            "No node is answering broadcasts; paid orders wait",
        );
    }
    change.touch(order);
    change.record(event.with("purpose", purpose.as_str())).await
}
