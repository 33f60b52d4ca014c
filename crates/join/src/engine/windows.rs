//! Closes each obligation's window as the final scan passes it, and shows what is not final yet.

use std::collections::BTreeMap;

use gangway_chain::{Block, PlacedTransfer};

use crate::context::Change;
use crate::dossier::Found;
use crate::inbox::Inbox;
use crate::store::{self, Result};
use crate::{Rail, Reference, till};

/// Before the payments in `blocks` are taken: finds the last block of each window that ends there.
pub(super) async fn bound(change: &mut Change<'_>, rail: Rail, blocks: &[Block]) -> Result<()> {
    let Some(last) = blocks.last() else { return Ok(()) };
    for mut obligation in
        store::obligations::due(&mut change.tx, rail, last.time.timestamp()).await?
    {
        obligation.closure_block = obligation.closure_within(blocks);
        store::obligations::set_closure(&mut change.tx, &obligation).await?;
    }
    Ok(())
}

/// After them: closes the windows that they have passed and left unpaid.
pub(super) async fn drain(change: &mut Change<'_>, rail: Rail, blocks: &[Block]) -> Result<()> {
    let Some(last) = blocks.last() else { return Ok(()) };
    for obligation in store::obligations::due(&mut change.tx, rail, last.time.timestamp()).await? {
        if obligation.closure_block.is_some_and(|it| it <= last.number()) {
            till::drain(change, obligation.reference, rail).await?;
        }
    }
    Ok(())
}

/// Makes the stored sightings match the reversible blocks, the last of which is `tip_block`.
pub(super) async fn show_reversible(
    change: &mut Change<'_>,
    rail: Rail,
    inbox: &Inbox<'_>,
    blocks: &[Block],
    tip_block: u32,
) -> Result<()> {
    let mut seen = BTreeMap::new();
    for block in blocks {
        for PlacedTransfer { transfer, transaction_id, .. } in inbox.payments_in(block) {
            let found = Found { rail, block: block.number(), transaction_id };
            seen.extend(Reference::from_memo(&transfer.memo).map(|order| (order, found)));
        }
    }
    let mut stored = store::sightings::all(&mut change.tx, rail).await?;
    for (reference, found) in seen {
        let is_news = stored.remove(&reference) != Some(found);
        if is_news && store::sightings::put(&mut change.tx, reference, found).await? {
            change
                .journal(reference, "join.payment.observed", |it| it.with("block", found.block))
                .await?;
        }
    }
    // The rest became final or were forked out, unless the scan has not come back up to them.
    for (reference, _) in stored.into_iter().filter(|(_, it)| it.block <= tip_block) {
        store::sightings::remove(&mut change.tx, rail, reference).await?;
        change.touch(reference);
    }
    Ok(())
}
