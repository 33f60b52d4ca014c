//! Derives the tables again from the log alone.
//!
//! It runs in the caller's transaction. Readers see the old tables until that commits, and an
//! interrupted rebuild changes nothing.

use anyhow::Result;
use gangway_core::db::{Database, DbError, WriteTx};
use tokio::task::JoinHandle;

use super::apply;
use crate::features;
use crate::log::cursor::Cursor;
use crate::log::{self, LogRow};
use crate::settings::Settings;

pub(crate) struct Rebuilt {
    pub cursor: Cursor,
    /// How many ops have a verdict.
    pub ops: usize,
    /// How many of those verdicts changed.
    pub changed: usize,
}

pub(crate) async fn rebuild(
    db: &Database,
    tx: &mut WriteTx,
    settings: &Settings,
) -> Result<Rebuilt> {
    let mut cursor = Cursor::load(tx).await?;
    cursor.check_origin(settings)?;
    let (mut ahead, mut ops, mut changed) = (read_ahead(db, 0), 0, 0);
    apply::reset(tx).await?;
    loop {
        let apart = |LogRow { entry, status, reason }| (entry, (status, reason));
        let page = ahead.await??;
        let (entries, before): (Vec<_>, Vec<_>) = page.into_iter().map(apart).unzip();
        let Some(last) = entries.last() else { break };
        ahead = read_ahead(db, last.location.block);

        let verdicts = apply::batch(tx, &entries, &settings.rules).await?;
        let differing: Vec<_> = (0..entries.len())
            .filter(|&at| log::status_and_reason(verdicts[at]) != before[at])
            .map(|at| (entries[at].location, verdicts[at]))
            .collect();
        log::correct(tx, &differing).await?;
        ops += verdicts.iter().flatten().count();
        changed += differing.len();
    }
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
