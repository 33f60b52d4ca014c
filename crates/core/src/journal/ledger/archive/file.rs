//! Format 1 of an archive file: one Zstandard frame for each run, so that a reader unpacks only the
//! run that it needs, and `zstdcat` all of them. A frame holds lines of JSON: a header, then one
//! entry on each.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::db::{DbError, FromRow, Row, Sql};
use crate::ledger::{Entry, Verdict};
use crate::{Tenant, sql};

const FORMAT: u64 = 1;
const LEVEL: i32 = 9;

/// A file of the archive. It prints as its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ArchiveFile {
    /// The number of its first entry.
    pub first: u64,
    /// The number of its last entry.
    pub last: u64,
    /// The start of its SHA-256, so that no file is ever replaced by a different one.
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

/// Where some consecutive entries lie.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub(super) first_seq: u64,
    pub(super) last_seq: u64,
    pub(super) file: ArchiveFile,
    file_bytes: u64,
    start: u64,
    length: u64,
    checksum: [u8; 32],
}

/// A run, packed.
pub(super) struct Frame {
    first_seq: u64,
    last_seq: u64,
    bytes: Vec<u8>,
}

impl Frame {
    /// `None` for no entries.
    pub(super) fn of(entries: &[Entry]) -> io::Result<Option<Self>> {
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

/// Puts `frames`, which are consecutive and not none, in a durable file, and reads them back.
pub(super) fn write(folder: &Path, frames: &[Frame]) -> io::Result<Vec<Run>> {
    let bytes: Vec<u8> = frames.iter().flat_map(|frame| &frame.bytes).copied().collect();
    let tag = Sha256::digest(&bytes)[..6].iter().fold(0, |tag, &byte| tag << 8 | u64::from(byte));
    let (first, last) = (frames[0].first_seq, frames[frames.len() - 1].last_seq);
    let (file, file_bytes) = (ArchiveFile { first, last, tag }, bytes.len() as u64);
    let path = folder.join(file.to_string());

    fs::create_dir_all(folder)?;
    let mut draft = NamedTempFile::new_in(folder)?;
    draft.write_all(&bytes)?;
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    // A name lasts only once its folder is synced, and the two folders above the file may be new.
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
    pub(super) fn read(&self, path: &Path) -> io::Result<Result<Vec<Entry>, Verdict>> {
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

    pub(super) fn insert(&self, tenant: &Tenant) -> Sql {
        sql!(
            "INSERT INTO core_ledger_runs VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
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

impl FromRow for Run {
    fn from_row(row: &Row) -> Result<Self, DbError> {
        Ok(Self {
            first_seq: row.get("first_seq")?,
            last_seq: row.get("last_seq")?,
            file: ArchiveFile {
                first: row.get("file_first")?,
                last: row.get("file_last")?,
                tag: row.get("file_tag")?,
            },
            file_bytes: row.get("file_bytes")?,
            start: row.get("start")?,
            length: row.get("length")?,
            checksum: row.get("checksum")?,
        })
    }
}
