//! Moving entries to the archive, a file at a time.

use anyhow::{Context, ensure};
use jiff::Timestamp;

use super::file::{self, ArchiveFile, Frame, Run};
use super::{end, folder, on_disk};
use crate::db::Database;
use crate::journal::ledger::store::LedgerStore;
use crate::ledger::{PAGE, Verdict, verify};
use crate::sql;

/// Bounds the memory of a move, and how long its commit keeps other writers waiting.
const RUNS_PER_FILE: usize = 20;

/// Archives the chain of `db`'s tenant up to its first entry that is not older than `cutoff`, and
/// returns the new files. It works beside writers, and refuses a chain that does not verify.
pub async fn archive(db: &Database, cutoff: Timestamp) -> anyhow::Result<Vec<ArchiveFile>> {
    let folder = folder(&db.read().await?)?;
    let verdict = verify(db, db.tenant(), &[]).await?;
    ensure!(matches!(verdict, Verdict::Intact(_)), "the chain does not verify: {verdict}");
    let mut files = Vec::new();
    loop {
        let frames = pack(db, cutoff).await?;
        if frames.is_empty() {
            return Ok(files);
        }
        let runs = on_disk(folder.clone(), move |folder| file::write(folder, &frames)).await?;
        commit(db, &runs).await?;
        files.push(runs[0].file);
    }
}

async fn pack(db: &Database, cutoff: Timestamp) -> anyhow::Result<Vec<Frame>> {
    let (mut frames, mut after) = (Vec::new(), end(&mut db.read().await?).await?);
    while frames.len() < RUNS_PER_FILE {
        let entries = db.page(db.tenant(), after, PAGE).await?.entries;
        let old = entries.iter().take_while(|entry| entry.at < cutoff).count();
        frames.extend(Frame::of(&entries[..old]).context("cannot compress")?);
        if old < PAGE as usize {
            break;
        }
        after = entries[old - 1].seq;
    }
    Ok(frames)
}

async fn commit(db: &Database, runs: &[Run]) -> anyhow::Result<()> {
    let (tenant, file, mut tx) = (db.tenant(), runs[0].file, db.write().await?);
    ensure!(end(&mut tx).await? + 1 == file.first, "another `ledger archive` is at work on it");
    for run in runs {
        tx.execute(run.insert(tenant)).await?;
        tx.execute(sql!(
            "INSERT INTO core_ledger_run_subjects
             SELECT DISTINCT tenant, subject, CAST($2 AS BIGINT) FROM core_ledger
             WHERE tenant = $1 AND seq BETWEEN $2 AND $3",
            tenant,
            run.first_seq,
            run.last_seq,
        ))
        .await?;
    }
    tx.execute(sql!(
        "DELETE FROM core_ledger WHERE tenant = $1 AND seq BETWEEN $2 AND $3",
        tenant,
        file.first,
        file.last,
    ))
    .await?;
    Ok(tx.commit().await?)
}
