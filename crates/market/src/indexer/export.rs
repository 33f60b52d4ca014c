//! The log as one file: JSON lines, compressed with zstd.
//!
//! The first line says which chain and blocks it covers, and the last holds the SHA-256 of all
//! before it. Verdicts are not in it, since the importer's settings decide them.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use gangway_chain::Position;
use gangway_core::db::Database;
use gangway_core::{file, sql};
use gangway_graphene::{BlockId, ChainId, ChainTime};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::workspace::Workspace;
use crate::features;
use crate::log::{self, Entry, EntryLocation, Event, Mark};
use crate::log::{Cursor, check_origin};
use crate::settings::Settings;

const FORMAT: u32 = 1;
/// Several times the largest block.
const MAX_LINE_BYTES: u64 = 16 * 1024 * 1024;
const BYTES_PER_BATCH: usize = 1024 * 1024;
const EXPORT: file::Kind = file::Kind {
    name: "an earlier export",
    is_private: false,
    recognizes: |path| Lines::open(path).is_ok(),
};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    MarketLog(Header),
    Entry {
        #[serde(rename = "place")]
        location: EntryLocation,
        time: ChainTime,
        event: Event,
        payload: String,
        mark: Option<Mark>,
    },
    Sha256(String),
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    chain_id: ChainId,
    first_block: u32,
    last_id: BlockId,
    last_time: ChainTime,
}

/// How much an export or an import covered.
pub(crate) struct Transferred {
    pub entries: usize,
    pub block: u32,
}

/// Writes a snapshot of the log. The file appears at `path` only when it is complete.
pub(crate) async fn export(db: &Database, settings: &Settings, path: &Path) -> Result<Transferred> {
    let mut tx = db.read().await?;
    let cursor = Cursor::load(&mut tx).await?;
    cursor.check_origin(settings)?;
    let last = cursor.position.context("this database has no block indexed yet")?;
    let mut out = zstd::Encoder::new(EXPORT.begin(path)?, 9)?;
    out.include_checksum(true)?;
    let (mut hash, mut entries) = (Sha256::new(), 0);
    let header = Header {
        format: FORMAT,
        chain_id: settings.pool.chain_id(),
        first_block: settings.start_block,
        last_id: last.id,
        last_time: last.time,
    };
    hash.update(Line::MarketLog(header).write(&mut out)?);
    log::for_each(&mut tx, |logged| {
        hash.update(Line::from(logged.entry).write(&mut out)?);
        entries += 1;
        Ok(())
    })
    .await?;
    Line::Sha256(const_hex::encode(hash.finalize())).write(&mut out)?;
    out.finish()?.finish()?;
    Ok(Transferred { entries, block: last.number() })
}

/// Replaces the database's log with the file's, and derives the tables, in one transaction.
pub(crate) async fn import(db: &Database, settings: &Settings, path: &Path) -> Result<Transferred> {
    ensure!(path.metadata()?.is_file(), "it is read twice, so it must be a plain file");
    // Check the whole file first, so that a damaged one is reported before any writer is blocked.
    let (mut lines, _) = Lines::open(path)?;
    while lines.next_entry()?.is_some() {}

    let (mut lines, header) = Lines::open(path)?;
    check_origin("the file", header.chain_id, header.first_block, settings)?;
    let mut tx = db.write().await?;
    let mut cursor = Cursor::load(&mut tx).await?;
    cursor.check_origin(settings)?;
    let (ours, block) = (cursor.block(), header.last_id.number());
    ensure!(ours <= block, "it ends at block {block}, and this database has reached {ours}");
    tx.execute(sql!("DELETE FROM market_log")).await?;
    let mut workspace = Workspace::open(db, &mut tx).await?;

    let (mut next, mut entries) = (lines.next_entry()?, 0);
    while next.is_some() {
        let (mut batch, full_at) = (Vec::<Entry>::new(), lines.bytes + BYTES_PER_BATCH);
        while let Some(entry) = next.take_if(|entry| {
            lines.bytes < full_at
                || batch.last().is_none_or(|it| it.location.block == entry.location.block)
        }) {
            next = lines.next_entry()?;
            let is_in_order = next.as_ref().is_none_or(|next| entry.location < next.location);
            let is_covered = (header.first_block..=block).contains(&entry.location.block);
            ensure!(
                is_in_order && is_covered,
                "it is damaged: an entry is out of order or outside its range of blocks"
            );
            batch.push(entry);
        }
        let verdicts = workspace.apply(&mut tx, &batch, &settings.rules).await?;
        log::append(&mut tx, &batch, &verdicts).await?;
        entries += batch.len();
    }
    workspace.finish(&mut tx).await?;
    cursor.position = Some(Position { id: header.last_id, time: header.last_time });
    cursor.rederive(settings, features::derivation(settings));
    cursor.save(&mut tx).await?;
    tx.commit().await?;
    Ok(Transferred { entries, block })
}

impl Line {
    /// Returns what it wrote.
    fn write(&self, out: &mut impl Write) -> Result<String> {
        let line = serde_json::to_string(self)? + "\n";
        out.write_all(line.as_bytes())?;
        Ok(line)
    }
}

impl From<Entry> for Line {
    fn from(entry: Entry) -> Self {
        let payload = entry.op().map(|op| BASE64_STANDARD.encode(&op.payload)).unwrap_or_default();
        let mark = entry.op().and_then(|op| op.mark);
        let Entry { location, time, event } = entry;
        Self::Entry { location, time, event, payload, mark }
    }
}

struct Lines {
    input: BufReader<zstd::Decoder<'static, BufReader<File>>>,
    hash: Sha256,
    bytes: usize,
}

impl Lines {
    fn open(path: &Path) -> Result<(Self, Header)> {
        let input = BufReader::new(zstd::Decoder::new(File::open(path)?)?);
        let mut lines = Self { input, hash: Sha256::new(), bytes: 0 };
        let Ok(Line::MarketLog(header @ Header { format, .. })) = lines.next() else {
            bail!("it is damaged, or was not written by `market export`");
        };
        ensure!(format == FORMAT, "it has format {format}, and this release reads {FORMAT}");
        Ok((lines, header))
    }

    /// Returns `None` at the end of the file, once the checksum has matched.
    fn next_entry(&mut self) -> Result<Option<Entry>> {
        match self.next().context("it is damaged or cut short")? {
            Line::Entry { location, time, mut event, payload, mark } => {
                if let Event::Op(op) = &mut event {
                    op.payload = BASE64_STANDARD.decode(payload).context("it is damaged")?;
                    op.mark = mark;
                }
                Ok(Some(Entry { location, time, event }))
            }
            Line::Sha256(sum) if sum == const_hex::encode(self.hash.clone().finalize()) => {
                let is_at_end = self.input.fill_buf().is_ok_and(<[u8]>::is_empty);
                ensure!(is_at_end, "it is damaged at its end");
                Ok(None)
            }
            _ => bail!("it is damaged: its checksum does not match"),
        }
    }

    fn next(&mut self) -> Result<Line> {
        let mut text = Vec::new();
        self.bytes += (&mut self.input).take(MAX_LINE_BYTES).read_until(b'\n', &mut text)?;
        let line = serde_json::from_slice(&text)?;
        if !matches!(line, Line::Sha256(_)) {
            self.hash.update(text);
        }
        Ok(line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_keeps_the_format_of_the_first_release() {
        let line = r#"{"entry":{"place":{"block":9,"trx":1,"op":0},"time":"2026-11-01T00:00:00","event":"sweep","payload":"","mark":null}}"#;
        let written = serde_json::from_str::<Line>(line).unwrap().write(&mut Vec::new()).unwrap();
        assert_eq!(written.trim_end(), line);
    }

    #[test]
    fn a_small_file_cannot_unpack_into_an_endless_line() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let frame = zstd::encode_all(&*vec![b'x'; 1024 * 1024], 1).unwrap();
        std::fs::write(&file, frame.repeat(1_000)).unwrap();
        let input = BufReader::new(zstd::Decoder::new(file.reopen().unwrap()).unwrap());
        let mut lines = Lines { input, hash: Sha256::new(), bytes: 0 };
        assert_eq!(lines.next_entry().unwrap_err().to_string(), "it is damaged or cut short");
        assert_eq!(lines.bytes, 16 * 1024 * 1024);
    }
}
