//! The cold archive: a chain's oldest entries, moved out of the database into files.
//!
//! The database keeps a row for each run of up to 500 entries, which says where the run lies and
//! what its checksum is. It also keeps the personal values, so that they can still be erased. A
//! file is on disk before its rows commit, and the entries are deleted in that same commit: a crash
//! leaves at most a file that nothing refers to.
//!
//! Format 1 of an archive file: one Zstandard frame for each run, so that a reader unpacks only the
//! run that it needs, and `zstdcat` all of them. A frame holds lines of JSON: a header, then one
//! entry on each.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::store::LedgerStore;
use super::{Entry, Verdict};
use crate::db::{ArchiveFolder, Database, DbError, FromRow, ReadTx, Sql};
use crate::ledger::{PAGE, verify};
use crate::{Tenant, sql};

/// The archived part of a page.
#[derive(Default)]
pub(super) struct Part {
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
pub(super) async fn following(tx: &mut ReadTx, after: u64, limit: u32) -> Result<Part, DbError> {
    let (mut part, mut reached, limit) = (Part::default(), after, limit as usize);
    while part.entries.len() < limit && part.fault.is_none() {
        let next = sql!(
            "SELECT * FROM core_ledger_runs WHERE tenant = $1 AND last_seq > $2
             ORDER BY last_seq LIMIT 1",
            tx.tenant(),
            reached,
        );
        let Some(run) = tx.optional::<Run>(next).await? else { break };
        reached = run.last_seq;
        match load(tx, run).await? {
            Ok(entries) => part.entries.extend(entries.into_iter().filter(|it| it.seq > after)),
            Err(fault) => part.fault = Some(fault),
        }
    }
    part.entries.truncate(limit);
    Ok(part)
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

/// The error for a reader that needs entries which cannot be read.
pub(super) fn unreadable(tenant: &Tenant, fault: Verdict) -> DbError {
    DbError::Value(format!("the ledger of `{tenant}` cannot be read: {fault}"))
}

fn folder(tx: &ReadTx) -> Result<PathBuf, DbError> {
    let unset = || DbError::Archive(format!("{} is not set", ArchiveFolder::KEY.name));
    Ok(tx.archive.as_ref().ok_or_else(unset)?.of(tx.tenant()))
}

async fn load(tx: &mut ReadTx, run: Run) -> Result<Result<Vec<Entry>, Verdict>, DbError> {
    let path = folder(tx)?.join(run.file.to_string());
    on_disk(path, move |path| run.read(path)).await
}

/// Runs `work` off the async threads, and names `path` if it fails.
async fn on_disk<T: Send + 'static>(
    path: PathBuf,
    work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Result<T, DbError> {
    let named = move || work(&path).map_err(|why| format!("{}: {why}", path.display()));
    let outcome = tokio::task::spawn_blocking(named).await;
    outcome.unwrap_or_else(|panic| Err(panic.to_string())).map_err(DbError::Archive)
}

const FORMAT: u64 = 1;
const LEVEL: i32 = 9;

/// A file of the archive. It prints as its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, FromRow)]
pub struct ArchiveFile {
    /// The number of its first entry.
    #[row(column = "file_first")]
    pub first: u64,
    /// The number of its last entry.
    #[row(column = "file_last")]
    pub last: u64,
    /// The start of its SHA-256, so that no file is ever replaced by a different one.
    #[row(column = "file_tag")]
    tag: u64,
}

impl fmt::Display for ArchiveFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:010}-{:010}-{:012x}.jsonl.zst", self.first, self.last, self.tag)
    }
}

#[derive(Serialize, Deserialize)]
struct Header {
    gangway_ledger_archive: u64,
}

/// The location of some consecutive entries in an archive file.
#[derive(Clone, Copy, FromRow)]
struct Run {
    first_seq: u64,
    last_seq: u64,
    #[row(flatten)]
    file: ArchiveFile,
    file_bytes: u64,
    start: u64,
    length: u64,
    checksum: [u8; 32],
}

/// The compressed entries of one run.
struct Frame {
    first_seq: u64,
    last_seq: u64,
    bytes: Vec<u8>,
}

impl Frame {
    /// `None` for no entries.
    fn of(entries: &[Entry]) -> io::Result<Option<Self>> {
        let Some((first, last)) = entries.first().zip(entries.last()) else { return Ok(None) };
        let mut text = serde_json::to_vec(&Header { gangway_ledger_archive: FORMAT })?;
        text.push(b'\n');
        for entry in entries {
            serde_json::to_writer(&mut text, entry)?;
            text.push(b'\n');
        }
        let bytes = zstd::bulk::compress(&text, LEVEL)?;
        Ok(Some(Self { first_seq: first.seq, last_seq: last.seq, bytes }))
    }
}

/// Its name holds a hash of its content, so any file with that name is an earlier attempt at it.
const ARCHIVE_FILE: crate::file::Kind =
    crate::file::Kind { name: "an archive file", is_private: true, recognizes: |_| true };

/// Writes `frames` to a new file, syncs it, and reads it back. There must be at least one frame,
/// and they must be consecutive.
fn write(folder: &Path, frames: &[Frame]) -> io::Result<Vec<Run>> {
    let bytes: Vec<u8> = frames.iter().flat_map(|frame| &frame.bytes).copied().collect();
    let tag = Sha256::digest(&bytes)[..6].iter().fold(0, |tag, &byte| tag << 8 | u64::from(byte));
    let (first, last) = (frames[0].first_seq, frames[frames.len() - 1].last_seq);
    let (file, file_bytes) = (ArchiveFile { first, last, tag }, bytes.len() as u64);
    let path = folder.join(file.to_string());

    fs::create_dir_all(folder)?;
    ARCHIVE_FILE.write(&path, &bytes)?;
    // A file's name is durable only once its folder is synced, and the two folders above it may be
    // new.
    #[cfg(unix)]
    for folder in folder.ancestors().take(3) {
        File::open(folder)?.sync_all()?;
    }

    let (mut runs, mut start) = (Vec::new(), 0);
    for Frame { first_seq, last_seq, bytes } in frames {
        let (first_seq, last_seq) = (*first_seq, *last_seq);
        let (length, checksum) = (bytes.len() as u64, Sha256::digest(bytes).into());
        let run = Run { first_seq, last_seq, file, file_bytes, start, length, checksum };
        run.read(&path)?.map_err(|fault| io::Error::other(fault.to_string()))?;
        runs.push(run);
        start += length;
    }
    Ok(runs)
}

impl Run {
    /// Its entries, or what is wrong with the file at `path`.
    fn read(&self, path: &Path) -> io::Result<Result<Vec<Entry>, Verdict>> {
        let mut file = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Ok(Err(Verdict::ArchiveMissing(self.file)));
            }
            file => file?,
        };
        let (file_bytes, mut frame) = (file.metadata()?.len(), Vec::new());
        file.seek(SeekFrom::Start(self.start))?;
        file.take(self.length).read_to_end(&mut frame)?;
        let is_whole = file_bytes == self.file_bytes && Sha256::digest(&frame)[..] == self.checksum;
        Ok(if is_whole { self.unpack(&frame) } else { Err(Verdict::ArchiveAltered(self.file)) })
    }

    fn unpack(&self, frame: &[u8]) -> Result<Vec<Entry>, Verdict> {
        let altered = Verdict::ArchiveAltered(self.file);
        let text = zstd::decode_all(frame).or(Err(altered))?;
        let mut lines = str::from_utf8(&text).or(Err(altered))?.lines();
        let header: Header = serde_json::from_str(lines.next().ok_or(altered)?).or(Err(altered))?;
        if header.gangway_ledger_archive != FORMAT {
            return Err(Verdict::UnknownFormat(self.first_seq));
        }
        lines.map(|line| serde_json::from_str(line).or(Err(altered))).collect()
    }

    fn insert(&self, tenant: &Tenant) -> Sql {
        sql!(
            "INSERT INTO core_ledger_runs (tenant, first_seq, last_seq, file_first, file_last,
                 file_tag, file_bytes, start, length, checksum)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
            tenant,
            self.first_seq,
            self.last_seq,
            self.file.first,
            self.file.last,
            self.file.tag,
            self.file_bytes,
            self.start,
            self.length,
            self.checksum,
        )
    }
}

/// Bounds the memory of a move, and how long its commit keeps other writers waiting.
const RUNS_PER_FILE: usize = 20;

/// Archives the entries of `db`'s tenant that are older than `cutoff`, and returns the new files.
/// It can run while others write.
///
/// # Errors
///
/// If the archive's folder is not set or cannot be written, if the chain does not verify, or if
/// another run is archiving it. The files that were finished stay valid.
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
        let runs = on_disk(folder.clone(), move |folder| write(folder, &frames)).await?;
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
    ensure!(
        end(&mut tx).await? + 1 == file.first,
        "another `ledger archive` is running on this ledger"
    );
    for run in runs {
        tx.execute(run.insert(tenant)).await?;
        tx.execute(sql!(
            "INSERT INTO core_ledger_run_subjects (tenant, subject, first_seq)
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
