//! Checking the chain. This finds edits made without recomputing every later hash and the tip.
//! Someone who can rewrite all of those is caught only by a tip that was kept elsewhere.

use serde_json::Value;

use super::Ledger;
use super::entry::{self, Entry};
use crate::db::{DbError, ReadTx};

const PAGE: u32 = 500;

/// What [`Ledger::verify`] found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// All of this many entries link up, and end at the recorded tip.
    Intact(u64),
    /// The entry with this number is gone.
    Missing(u64),
    /// The entry with this number, or its personal data, was edited, moved or forged.
    Altered(u64),
    /// The entry with this number is in a format that this release does not know.
    UnknownFormat(u64),
}

impl Ledger {
    /// Walks the whole chain in bounded memory, and names the first entry at fault.
    pub async fn verify(&self, tx: &mut ReadTx) -> Result<Verdict, DbError> {
        let (tip, tip_hash) = self.tip(tx).await?;
        let (mut last, mut hash) = (0, entry::GENESIS);
        loop {
            let page = self.read(tx, last, PAGE).await?;
            if page.is_empty() {
                break;
            }
            for entry in page {
                last += 1;
                if entry.seq != last {
                    return Ok(Verdict::Missing(last));
                }
                if entry.format != entry::FORMAT {
                    return Ok(Verdict::UnknownFormat(last));
                }
                hash = entry.digest(&self.tenant, &hash);
                if last > tip || hash != entry.hash || !self.seals_hold(tx, &entry).await? {
                    return Ok(Verdict::Altered(last));
                }
            }
        }
        Ok(match (last == tip, hash == tip_hash) {
            (true, true) => Verdict::Intact(last),
            (true, false) => Verdict::Altered(last),
            (false, _) => Verdict::Missing(last + 1),
        })
    }

    async fn seals_hold(&self, tx: &mut ReadTx, entry: &Entry) -> Result<bool, DbError> {
        let seals: Value = serde_json::from_str(&entry.seals).unwrap_or_default();
        let rows = self.side_rows(tx, entry.seq).await?;
        Ok(rows.iter().all(|(name, salt, value)| seals[name] == entry::seal(salt, value)))
    }
}
