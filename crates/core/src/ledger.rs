//! The audit trail: entries numbered from 1, each hashed together with the hash before it.
//!
//! An entry commits with the change that it describes, or not at all. It holds opaque ids and
//! plain facts. Personal data sits in a side row, and only its salted hash (its seal) is chained,
//! so it can be erased. No secret belongs in either.

mod entry;
mod verify;

use std::collections::BTreeMap;

pub use entry::{Detail, Entry, Event};
pub use verify::Verdict;

use crate::db::{DbError, ReadTx, WriteTx};
use crate::{Clock, Random, sql};

pub(crate) const DEFAULT_TENANT: &str = "default";

/// Appends to and reads one tenant's chain, in whichever database a transaction belongs to.
#[derive(Clone, Debug)]
pub struct Ledger {
    tenant: String,
    clock: Clock,
    random: Random,
}

impl Ledger {
    /// The default tenant's ledger.
    pub fn new(clock: Clock, random: Random) -> Self {
        Self { tenant: DEFAULT_TENANT.to_owned(), clock, random }
    }

    /// Adds `event` to the chain, and returns its number.
    pub async fn append(&self, tx: &mut WriteTx, event: Event) -> Result<u64, DbError> {
        let tenant = &self.tenant;
        let (last, previous) = self.tip(tx).await?;
        let seq = last + 1;
        let mut seals = BTreeMap::new();
        for (&name, value) in &event.personal {
            let (salt, value) = (self.random.bytes(), value.as_bytes());
            seals.insert(name, entry::seal(&salt, value));
            tx.execute(sql!(
                "INSERT INTO core_ledger_personal VALUES ($1, $2, $3, $4, $5)",
                tenant,
                seq,
                name,
                salt,
                value,
            ))
            .await?;
        }
        let entry = event.into_entry(tenant, seq, self.clock.now(), &seals, &previous);
        tx.execute(entry.insert(tenant)).await?;
        tx.execute(sql!(
            "UPDATE core_ledger_tips SET seq = $2, hash = $3 WHERE tenant = $1",
            tenant,
            seq,
            entry.hash,
        ))
        .await?;
        Ok(seq)
    }

    /// Up to `limit` entries that follow number `after`, oldest first.
    pub async fn read(
        &self,
        tx: &mut ReadTx,
        after: u64,
        limit: u32,
    ) -> Result<Vec<Entry>, DbError> {
        tx.all(sql!(
            "SELECT * FROM core_ledger WHERE tenant = $1 AND seq > $2 ORDER BY seq LIMIT $3",
            self.tenant,
            after,
            limit,
        ))
        .await
    }

    /// Every entry about `subject`, oldest first.
    pub async fn about(&self, tx: &mut ReadTx, subject: &str) -> Result<Vec<Entry>, DbError> {
        tx.all(sql!(
            "SELECT * FROM core_ledger WHERE tenant = $1 AND subject = $2 ORDER BY seq",
            self.tenant,
            subject,
        ))
        .await
    }

    /// The personal data of entry `seq` that has not been erased, by name.
    pub async fn personal(
        &self,
        tx: &mut ReadTx,
        seq: u64,
    ) -> Result<BTreeMap<String, String>, DbError> {
        let rows = self.side_rows(tx, seq).await?.into_iter();
        Ok(rows.map(|(name, _, value)| (name, String::from_utf8_lossy(&value).into())).collect())
    }

    /// Erases the personal data, with its salts, of every entry about `subject`. The chain still
    /// verifies. Returns how many values were erased.
    pub async fn erase(&self, tx: &mut WriteTx, subject: &str) -> Result<u64, DbError> {
        tx.execute(sql!(
            "DELETE FROM core_ledger_personal WHERE tenant = $1
             AND seq IN (SELECT seq FROM core_ledger WHERE tenant = $1 AND subject = $2)",
            self.tenant,
            subject,
        ))
        .await
    }

    async fn side_rows(&self, tx: &mut ReadTx, seq: u64) -> Result<Vec<SideRow>, DbError> {
        tx.all(sql!(
            "SELECT name, salt, value FROM core_ledger_personal WHERE tenant = $1 AND seq = $2",
            self.tenant,
            seq,
        ))
        .await
    }

    async fn tip(&self, tx: &mut ReadTx) -> Result<(u64, [u8; 32]), DbError> {
        let tip = sql!("SELECT seq, hash FROM core_ledger_tips WHERE tenant = $1", self.tenant);
        let (seq, hash): (u64, Option<[u8; 32]>) = tx.one(tip).await?;
        Ok((seq, hash.unwrap_or(entry::GENESIS)))
    }
}

/// A personal value's name, salt and bytes.
type SideRow = (String, [u8; 16], Vec<u8>);
