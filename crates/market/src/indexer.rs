//! Writes the log and the tables, and keeps what is in memory in step with them.
//!
//! It knows the features only through their declarations.
//!
//! A batch is any run of whole blocks. The tables come out the same wherever the batches begin and
//! end.

pub(crate) mod digest;
pub(crate) mod export;
pub(crate) mod ingest;
pub(crate) mod updater;
mod workspace;

use anyhow::Result;
use gangway_core::db::{Database, DbError, WriteTx};
use gangway_graphene::ChainTime;
use gangway_web::Context;
use tokio::task::JoinHandle;

use self::workspace::Workspace;
use crate::features::op::{OpContext, PendingOp, Sent};
use crate::features::{self, Batch};
use crate::log::Cursor;
use crate::log::{self, Entry, EntryLocation, Event, LogRow, LoggedOp, Verdict};
use crate::settings::{Rules, Settings};

/// Applies the entries of whole blocks, and returns a verdict for each entry.
async fn apply_batch(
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

/// The verdict that an op would get if `signer` sent it now. Nothing is stored.
pub(crate) async fn try_op(
    context: &Context,
    rules: &Rules,
    id: &str,
    signer: &str,
    payload: &str,
) -> Result<Verdict, DbError> {
    let mut tx = context.db.write().await?;
    let op = LoggedOp {
        id: id.to_owned(),
        trx_id: String::new(),
        active: Vec::new(),
        posting: vec![signer.to_owned()],
        keys: None,
        answers: Vec::new(),
        payload: payload.into(),
        mark: None,
    };
    let entry = Entry {
        location: EntryLocation { block: Cursor::load(&mut tx).await?.block() + 1, trx: 0, op: 0 },
        time: ChainTime::floor(context.clock.now()),
        event: Event::Op(op),
    };
    Ok(apply_batch(&mut tx, &[entry], rules).await?[0])
}

pub(crate) struct Rebuilt {
    pub cursor: Cursor,
    /// How many ops have a verdict.
    pub ops: usize,
    /// How many of those verdicts changed.
    pub changed: usize,
}

/// Derives the tables again from the log alone.
///
/// It runs in the caller's transaction. Readers see the old tables until that commits, and an
/// interrupted rebuild changes nothing.
pub(crate) async fn rebuild(
    db: &Database,
    tx: &mut WriteTx,
    settings: &Settings,
) -> Result<Rebuilt> {
    let mut cursor = Cursor::load(tx).await?;
    cursor.check_origin(settings)?;
    let (mut ahead, mut ops, mut changed) = (read_ahead(db, 0), 0, 0);
    let mut workspace = Workspace::open(db, tx).await?;
    loop {
        let apart = |LogRow { entry, status, reason }| (entry, (status, reason));
        let page = ahead.await??;
        let (entries, before): (Vec<_>, Vec<_>) = page.into_iter().map(apart).unzip();
        let Some(last) = entries.last() else { break };
        ahead = read_ahead(db, last.location.block);

        let verdicts = workspace.apply(tx, &entries, &settings.rules).await?;
        let differing: Vec<_> = (0..entries.len())
            .filter(|&at| log::status_and_reason(verdicts[at]) != before[at])
            .map(|at| (entries[at].location, verdicts[at]))
            .collect();
        log::correct(tx, &differing).await?;
        ops += verdicts.iter().flatten().count();
        changed += differing.len();
    }
    workspace.finish(tx).await?;
    cursor.rederive(settings, features::derivation(settings));
    cursor.save(tx).await?;
    Ok(Rebuilt { cursor, ops, changed })
}

/// Reads the log's next page on another connection while the rebuild writes. Both see the same log,
/// because the rebuild blocks other writers and changes only pages that it has already read.
fn read_ahead(db: &Database, block: u32) -> JoinHandle<Result<Vec<LogRow>, DbError>> {
    let db = db.clone();
    tokio::spawn(async move { log::page_after(&mut db.read().await?, block).await })
}
