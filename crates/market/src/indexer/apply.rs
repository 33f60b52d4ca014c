//! Applies log entries to the derived tables.
//!
//! A batch is any run of whole blocks. The tables come out the same wherever the batches begin and
//! end.

use gangway_core::db::{DbError, WriteTx};

use crate::features::op::{OpContext, PendingOp, Sent};
use crate::features::{self, Batch};
use crate::log::Verdict;
use crate::log::entry::{Entry, Event};
use crate::settings::Rules;

/// Puts every derived table in the state that it has before the first block.
pub(super) async fn reset(tx: &mut WriteTx) -> Result<(), DbError> {
    for table in features::tables() {
        if let Some(reset) = table.reset {
            tx.execute(reset()).await?;
        }
    }
    for hooks in features::hooks() {
        hooks.seed(tx).await?;
    }
    Ok(())
}

/// Applies the entries of whole blocks, and returns a verdict for each entry.
pub(super) async fn batch(
    tx: &mut WriteTx,
    entries: &[Entry],
    rules: &Rules,
) -> Result<Vec<Verdict>, DbError> {
    let Some(first) = entries.first() else { return Ok(Vec::new()) };
    let (mut verdicts, pending) = read(entries, rules);
    let mut batch = Batch::begin(tx, rules, &pending, first.millis()).await?;

    let (all_hooks, mut pending) = (features::hooks(), pending.into_iter().peekable());
    let blocks: Vec<_> = entries.chunk_by(|a, b| a.location.block == b.location.block).collect();
    for block in blocks {
        for hooks in &all_hooks {
            hooks.before_block(&mut batch, block).await?;
        }
        let last = &block[block.len() - 1];
        while let Some(op) = pending.next_if(|op| op.context.location <= last.location) {
            verdicts[op.index] = Some(batch.run(&op).await?);
        }
        if matches!(last.event, Event::Sweep) {
            batch.flush().await?;
            for hooks in &all_hooks {
                hooks.sweep(&mut batch, last).await?;
            }
        }
    }
    batch.flush().await?;
    for hooks in &all_hooks {
        hooks.after_batch(&mut batch, entries).await?;
    }
    Ok(verdicts)
}

/// Reads every op's payload. Returns the verdicts so far, and the ops that passed, in the order in
/// which they must run.
fn read<'a>(entries: &'a [Entry], rules: &Rules) -> (Vec<Verdict>, Vec<PendingOp<'a>>) {
    let (mut verdicts, mut pending) = (Vec::new(), Vec::new());
    let transaction = |entry: &Entry| (entry.location.block, entry.location.trx);
    for siblings in entries.chunk_by(|a, b| transaction(a) == transaction(b)) {
        for entry in siblings {
            let (index, location, time) = (verdicts.len(), entry.location, entry.millis());
            let handled = entry.op().and_then(|op| Some((op, features::handler_of(&op.id)?)));
            verdicts.push(handled.map(|(logged, handler)| {
                let signer = features::signer_of(logged)?;
                let op = (handler.read)(&logged.payload, Sent { signer, time }, rules)?;
                let context = OpContext { signer, time, location, logged, siblings };
                pending.push(PendingOp { index, goes_first: handler.goes_first, context, op });
                Ok(())
            }));
        }
    }
    pending.sort_by_key(|op| (op.context.location.block, !op.goes_first));
    (verdicts, pending)
}
