//! One hash of everything that is derived from the log. It is the same on both databases.
//!
//! It leaves out what depends on when an instance synced: signer marks, probe results and the times
//! of flags. It also leaves out the last block, which two live instances seldom share.

use anyhow::{Result, ensure};
use gangway_core::db::{Database, DbError, FromRow, Row, Value};
use serde::Serialize;
use sha2::Sha256;
use sha2::digest::Digest as _;

use crate::features;
use crate::log::{AN_EARLIER_LOG, Cursor};
use crate::settings::Settings;

/// Two instances with the same settings agree if their digests are equal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Digest {
    pub digest: String,
    pub block: u32,
    pub settings: String,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RowHash([u8; 32]);

impl FromRow for RowHash {
    fn from_row(row: &Row) -> Result<Self, DbError> {
        let mut hash = Sha256::new();
        for value in row.values()? {
            let (kind, bytes) = match value {
                Value::Integer(Some(number)) => (1, number.to_be_bytes().to_vec()),
                Value::Text(Some(text)) => (2, text.into_bytes()),
                Value::Bytes(Some(bytes)) => (3, bytes),
                _ => (0, Vec::new()),
            };
            hash.update([kind]);
            hash.update((bytes.len() as u64).to_be_bytes());
            hash.update(bytes);
        }
        Ok(Self(hash.finalize().into()))
    }
}

impl Digest {
    pub async fn of(db: &Database, settings: &Settings) -> Result<Self> {
        let mut tx = db.read().await?;
        let cursor = Cursor::load(&mut tx).await?;
        ensure!(cursor.position.is_some(), "this database has no block indexed yet");
        ensure!(
            cursor.derived_with != AN_EARLIER_LOG,
            "explorers' answers have just been logged, and the tables do not show them yet; \
             try again soon, or run `market rebuild` if the service is stopped"
        );
        ensure!(
            cursor.derived_with == features::derivation(settings),
            "the tables were derived with other settings or by another release; \
             pass the service's --env-file, or run `market rebuild`"
        );
        let mut hash = Sha256::new();
        for table in features::tables() {
            let Some(select) = table.digest else { continue };
            // The engines collate text differently, so rows are ordered by their hashes.
            let mut rows = Vec::<RowHash>::new();
            tx.for_each(select(), |row| {
                rows.push(row);
                anyhow::Ok(())
            })
            .await?;
            rows.sort_unstable();
            hash.update((rows.len() as u64).to_be_bytes());
            rows.iter().for_each(|row| hash.update(row.0));
        }
        let digest = const_hex::encode(hash.finalize());
        Ok(Self { digest, block: cursor.block(), settings: settings.hash() })
    }
}
