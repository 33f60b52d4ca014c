//! Where a rebuild or an import derives the tables.
//!
//! Both run in one transaction, so that readers see the old tables until the new ones are whole.
//! But PostgreSQL keeps every version of a row until the transaction that wrote it ends, and each
//! later lookup walks past them all. Ops that change the same row again and again would take
//! quadratic time. So on PostgreSQL the ops are applied to a temporary SQLite file, and each row is
//! then written once. That also saves a round trip for every statement.

use std::pin::pin;
use std::time::Duration;

use anyhow::{Context as _, Result};
use gangway_core::db::{Access, Database, DatabaseUrl, DbError, WriteTx};
use gangway_core::sql;
use tempfile::TempDir;
use tokio::time::timeout;

use super::apply_batch;
use crate::MIGRATIONS;
use crate::features::{self, FEATURES};
use crate::log::{Entry, LastIds, Verdict};
use crate::settings::Rules;

/// PostgreSQL ends a write transaction that is idle for a few seconds.
const KEEP_ALIVE_EVERY: Duration = Duration::from_secs(1);

pub(super) enum Workspace {
    /// In the caller's own transaction.
    InPlace,
    Temporary(Box<TemporaryTables>),
}

pub(super) struct TemporaryTables {
    /// It never commits.
    tx: WriteTx,
    db: Database,
    _folder: TempDir,
}

impl Workspace {
    /// Empties the derived tables in `tx`, which is a transaction of `db`.
    pub(super) async fn open(db: &Database, tx: &mut WriteTx) -> Result<Self> {
        for reset in features::tables().filter_map(|table| table.reset) {
            tx.execute(reset()).await?;
        }
        if db.is_sqlite() {
            seed(tx).await?;
            return Ok(Self::InPlace);
        }
        let tables = keeping_alive(tx, TemporaryTables::create()).await?;
        let tables = tables.context("cannot create a temporary file; check TMPDIR")?;
        Ok(Self::Temporary(Box::new(tables)))
    }

    /// Applies the entries of whole blocks, and returns a verdict for each entry.
    pub(super) async fn apply(
        &mut self,
        tx: &mut WriteTx,
        entries: &[Entry],
        rules: &Rules,
    ) -> Result<Vec<Verdict>, DbError> {
        match self {
            Self::InPlace => apply_batch(tx, entries, rules).await,
            Self::Temporary(it) => {
                keeping_alive(tx, apply_batch(&mut it.tx, entries, rules)).await?
            }
        }
    }

    /// Leaves all that was derived in `tx`.
    pub(super) async fn finish(self, tx: &mut WriteTx) -> Result<()> {
        let Self::Temporary(mut tables) = self else { return Ok(()) };
        let declared = FEATURES.iter().flat_map(|feature| feature.tables);
        for table in declared.filter(|table| table.reset.is_some()) {
            tx.copy_table(table.name, &mut tables.tx).await?;
        }
        LastIds::load(&mut tables.tx).await?.save(tx).await?;
        let close = async move {
            drop(tables.tx);
            tables.db.close().await;
        };
        Ok(keeping_alive(tx, close).await?)
    }
}

impl TemporaryTables {
    async fn create() -> Result<Self> {
        let folder = TempDir::with_prefix("gangway-market-")?;
        let url = format!("sqlite://{}", folder.path().join("tables.db").display());
        let url: DatabaseUrl = url.parse().map_err(anyhow::Error::msg)?;
        let db = Database::open(&url, Access::Guest, &[MIGRATIONS]).await?;
        let mut tx = db.write().await?;
        seed(&mut tx).await?;
        Ok(Self { tx, db, _folder: folder })
    }
}

/// Writes the rows that exist before the first block.
async fn seed(tx: &mut WriteTx) -> Result<(), DbError> {
    for hooks in features::hooks() {
        hooks.seed(tx).await?;
    }
    Ok(())
}

/// Waits for `work`, and meanwhile keeps `tx` from being idle.
async fn keeping_alive<T>(tx: &mut WriteTx, work: impl Future<Output = T>) -> Result<T, DbError> {
    let mut work = pin!(work);
    loop {
        let outcome = timeout(KEEP_ALIVE_EVERY, &mut work).await;
        tx.execute(sql!("SELECT 1")).await?;
        if let Ok(value) = outcome {
            return Ok(value);
        }
    }
}
