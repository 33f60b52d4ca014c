//! The cold archive: a chain's oldest entries, moved out of the database into files.
//!
//! The database keeps a row for each run of up to 500 entries, which says where the run lies and
//! what its checksum is. It also keeps the personal values, so that they can still be erased. A file
//! is on disk before its rows commit, and the entries are deleted in that same commit: a crash
//! leaves at most a file that nothing refers to.

mod file;
mod mover;

use std::path::PathBuf;

pub use self::file::ArchiveFile;
use self::file::Run;
pub use self::mover::archive;
use super::{Entry, Verdict};
use crate::db::{ArchiveFolder, DbError, ReadTx, Sql};
use crate::{Tenant, sql};

/// The archived part of a page.
#[derive(Default)]
pub(super) struct Cold {
    pub(super) entries: Vec<Entry>,
    /// Why the entries after those cannot be read.
    pub(super) fault: Option<Verdict>,
}

/// The number of the last archived entry. No row of `core_ledger` up to it counts.
pub(super) async fn end(tx: &mut ReadTx) -> Result<u64, DbError> {
    tx.one(sql!(
        "SELECT COALESCE(MAX(last_seq), 0) FROM core_ledger_runs WHERE tenant = $1",
        tx.tenant(),
    ))
    .await
}

/// Up to `limit` archived entries that follow number `after`, oldest first.
pub(super) async fn following(tx: &mut ReadTx, after: u64, limit: u32) -> Result<Cold, DbError> {
    let (mut cold, mut reached, limit) = (Cold::default(), after, limit as usize);
    while cold.entries.len() < limit && cold.fault.is_none() {
        let next = sql!(
            "SELECT * FROM core_ledger_runs WHERE tenant = $1 AND last_seq > $2
             ORDER BY last_seq LIMIT 1",
            tx.tenant(),
            reached,
        );
        let Some(run) = tx.optional::<Run>(next).await? else { break };
        reached = run.last_seq;
        match load(tx, run).await? {
            Ok(entries) => cold.entries.extend(entries.into_iter().filter(|it| it.seq > after)),
            Err(fault) => cold.fault = Some(fault),
        }
    }
    cold.entries.truncate(limit);
    Ok(cold)
}

/// Up to `limit` archived entries before number `before`, newest first: all, or those of `subject`.
pub(super) async fn preceding(
    tx: &mut ReadTx,
    subject: Option<&str>,
    mut before: u64,
    limit: usize,
) -> Result<Vec<Entry>, DbError> {
    let mut found = Vec::new();
    while found.len() < limit
        && let Some(run) = tx.optional::<Run>(run_before(tx.tenant(), subject, before)).await?
    {
        let entries = load(tx, run).await?.map_err(|fault| unreadable(tx.tenant(), fault))?;
        let is_wanted = |it: &Entry| it.seq < before && subject.is_none_or(|of| of == it.subject);
        found.extend(entries.into_iter().rev().filter(is_wanted));
        before = run.first_seq;
    }
    found.truncate(limit);
    Ok(found)
}

fn run_before(tenant: &Tenant, subject: Option<&str>, before: u64) -> Sql {
    match subject {
        None => sql!(
            "SELECT * FROM core_ledger_runs WHERE tenant = $1 AND first_seq < $2
             ORDER BY first_seq DESC LIMIT 1",
            tenant,
            before,
        ),
        Some(subject) => sql!(
            "SELECT * FROM core_ledger_runs WHERE tenant = $1 AND first_seq = (
                 SELECT MAX(first_seq) FROM core_ledger_run_subjects
                 WHERE tenant = $1 AND subject = $3 AND first_seq < $2)",
            tenant,
            before,
            subject,
        ),
    }
}

/// For a reader that cannot do without the entries.
pub(super) fn unreadable(tenant: &Tenant, fault: Verdict) -> DbError {
    DbError::Value(format!("the ledger of `{tenant}` cannot be read: {fault}"))
}

fn folder(tx: &ReadTx) -> Result<PathBuf, DbError> {
    let unset = || DbError::Archive(format!("{} is not set", ArchiveFolder::KEY.name));
    Ok(tx.archive().ok_or_else(unset)?.of(tx.tenant()))
}

async fn load(tx: &mut ReadTx, run: Run) -> Result<Result<Vec<Entry>, Verdict>, DbError> {
    let path = folder(tx)?.join(run.file.to_string());
    on_disk(path, move |path| run.read(path)).await
}

/// Runs `work` off the async threads, and names `path` if it fails.
async fn on_disk<T: Send + 'static>(
    path: PathBuf,
    work: impl FnOnce(&std::path::Path) -> std::io::Result<T> + Send + 'static,
) -> Result<T, DbError> {
    let named = move || work(&path).map_err(|why| format!("{}: {why}", path.display()));
    let outcome = tokio::task::spawn_blocking(named).await;
    outcome.unwrap_or_else(|panic| Err(panic.to_string())).map_err(DbError::Archive)
}
