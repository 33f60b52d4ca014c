//! The audit trail: per tenant, entries numbered from 1, each hashed together with the hash before
//! it.
//!
//! An entry commits with the change that it describes, or not at all. It holds opaque ids and
//! plain facts. Personal data sits in a side row, and only its salted hash (its seal) is chained,
//! so it can be erased. No secret belongs in either.
//!
//! ```
//! use gangway_core::ledger::{Event, Ledger};
//! use gangway_core::{Clock, Random};
//!
//! # #[tokio::main]
//! # async fn main() -> anyhow::Result<()> {
//! # let store = gangway_core::testing::TestDatabase::sqlite();
//! # let db = store.open(&[]).await;
//! let ledger = Ledger::new(Clock::system(), Random::system());
//! let event = Event::new("shop.shipped", "order-7").personal("street", "1 Harbour Road");
//! let mut tx = db.write().await?;
//! let seq = ledger.append(&mut tx, event).await?;
//!
//! ledger.erase(&mut tx, "order-7").await?;
//! assert!(ledger.personal(&mut tx, seq).await?.is_empty());
//! assert_eq!(ledger.about(&mut tx, "order-7").await?[0].kind, "shop.shipped");
//! tx.commit().await?;
//! # Ok(())
//! # }
//! ```

mod anchor;
mod archive;
mod entry;
mod erasure;
mod projection;
pub(super) mod store;
mod verify;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::anchor::{Anchor, AnchorKey, AnchorPublicKey};
pub use self::archive::{ArchiveFile, archive};
pub use self::entry::{Detail, Entry, Event};
pub use self::erasure::{Eraser, Erasures, USER_ERASED};
pub use self::projection::{BatchProjection, Projection, Projector};
pub use self::store::Page;
pub(crate) use self::store::page;
pub use self::verify::{Audit, Verdict, Verifier, verify};
pub use crate::db::ArchiveFolder;
use crate::db::{DbError, FromRow, ReadTx, WriteTx};
use crate::{Clock, Random, Tenant, sql};

/// How many entries a worker reads at once.
const PAGE: u32 = 500;

/// Appends to and reads the chain of whichever tenant and database a transaction belongs to.
#[derive(Clone, Debug)]
pub struct Ledger {
    clock: Clock,
    random: Random,
}

/// The end of a chain. The default is that of an empty one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tip {
    /// The last entry's number.
    pub seq: u64,
    /// The last entry's hash.
    #[serde(with = "anchor::in_hex")]
    pub hash: [u8; 32],
}

/// A personal value, which its entry holds only as a salted hash.
#[derive(Clone, FromRow)]
pub struct Personal {
    /// Its entry's number.
    pub seq: u64,
    /// Its name in the entry.
    pub name: String,
    /// Its salt.
    pub salt: [u8; 16],
    /// Its text.
    pub value: Vec<u8>,
}

impl Personal {
    /// Its name and its text.
    pub fn as_text(&self) -> (String, String) {
        (self.name.clone(), String::from_utf8_lossy(&self.value).into())
    }
}

impl Ledger {
    /// A handle that holds no state.
    pub fn new(clock: Clock, random: Random) -> Self {
        Self { clock, random }
    }

    /// Adds `event` to the chain, and returns its number. The entry is stored only if `tx` commits.
    ///
    /// # Errors
    ///
    /// If a statement fails. `tx` must then be dropped.
    pub async fn append(&self, tx: &mut WriteTx, event: Event) -> Result<u64, DbError> {
        let tenant = &tx.tenant().clone();
        let (entry, personal) = self.link(tenant, tip(tx).await?, event);
        let seq = entry.seq;
        for Personal { name, salt, value, .. } in personal {
            tx.execute(sql!(
                "INSERT INTO core_ledger_personal (tenant, seq, name, salt, value, subject)
                 VALUES ($1, $2, $3, $4, $5, $6)",
                tenant,
                seq,
                name,
                salt,
                value,
                entry.subject,
            ))
            .await?;
        }
        tx.execute(entry.insert(tenant)).await?;
        set_tip(tx, &entry).await?;
        Ok(seq)
    }

    /// Builds the entry that follows `tip`, and its personal values. A store that is not SQL must
    /// commit them only if `tip` is still the end of the chain.
    pub fn link(&self, tenant: &Tenant, tip: Tip, event: Event) -> (Entry, Vec<Personal>) {
        let (seq, mut seals, mut personal) = (tip.seq + 1, BTreeMap::new(), Vec::new());
        for (&name, value) in &event.personal {
            let (salt, value) = (self.random.bytes(), value.as_bytes());
            seals.insert(name, entry::seal(&salt, value));
            personal.push(Personal { seq, name: name.to_owned(), salt, value: value.to_vec() });
        }
        (event.into_entry(tenant, seq, self.clock.now(), &seals, &tip.hash), personal)
    }

    /// Up to `limit` entries that follow number `after`, oldest first.
    ///
    /// # Errors
    ///
    /// If an entry in the range is missing or unreadable, or the database fails.
    pub async fn read(
        &self,
        tx: &mut ReadTx,
        after: u64,
        limit: u32,
    ) -> Result<Vec<Entry>, DbError> {
        let page = page(tx, after, limit).await?;
        page.run_from(after).map_err(|fault| archive::unreadable(tx.tenant(), fault))?;
        Ok(page.entries)
    }

    /// Up to `limit` entries that come before number `before`, newest first: all of them, or those
    /// about `subject`.
    pub async fn latest(
        &self,
        tx: &mut ReadTx,
        subject: Option<&str>,
        before: Option<u64>,
        limit: u32,
    ) -> Result<Vec<Entry>, DbError> {
        latest(tx, subject, before, limit).await
    }

    /// Every entry about `subject`, oldest first.
    pub async fn about(&self, tx: &mut ReadTx, subject: &str) -> Result<Vec<Entry>, DbError> {
        Ok(latest(tx, Some(subject), None, u32::MAX).await?.into_iter().rev().collect())
    }

    /// The personal data of entry `seq` that has not been erased, by name.
    pub async fn personal(
        &self,
        tx: &mut ReadTx,
        seq: u64,
    ) -> Result<BTreeMap<String, String>, DbError> {
        personal(tx, seq).await
    }

    /// Erases the personal data, with its salts, of every entry about `subject`. The chain still
    /// verifies. Returns how many values were erased.
    ///
    /// # Errors
    ///
    /// If the statement fails.
    pub async fn erase(&self, tx: &mut WriteTx, subject: &str) -> Result<u64, DbError> {
        tx.execute(sql!(
            "DELETE FROM core_ledger_personal WHERE tenant = $1 AND subject = $2",
            tx.tenant(),
            subject,
        ))
        .await
    }
}

pub(crate) async fn latest(
    tx: &mut ReadTx,
    subject: Option<&str>,
    before: Option<u64>,
    limit: u32,
) -> Result<Vec<Entry>, DbError> {
    let archived = archive::end(tx).await?;
    let (tenant, before) = (tx.tenant(), before.unwrap_or(u64::MAX).min(i64::MAX.unsigned_abs()));
    let query = match subject {
        None => sql!(
            "SELECT * FROM core_ledger WHERE tenant = $1 AND seq > $2 AND seq < $3
             ORDER BY seq DESC LIMIT $4",
            tenant,
            archived,
            before,
            limit,
        ),
        Some(subject) => sql!(
            "SELECT * FROM core_ledger WHERE tenant = $1 AND subject = $5 AND seq > $2 AND seq < $3
             ORDER BY seq DESC LIMIT $4",
            tenant,
            archived,
            before,
            limit,
            subject,
        ),
    };
    let mut entries: Vec<Entry> = tx.all(query).await?;
    if archived > 0 {
        entries
            .extend(archive::preceding(tx, subject, before, limit as usize - entries.len()).await?);
    }
    Ok(entries)
}

pub(crate) async fn personal(
    tx: &mut ReadTx,
    seq: u64,
) -> Result<BTreeMap<String, String>, DbError> {
    Ok(side_rows(tx, seq, seq).await?.iter().map(Personal::as_text).collect())
}

async fn side_rows<T: FromRow>(tx: &mut ReadTx, first: u64, last: u64) -> Result<Vec<T>, DbError> {
    tx.all(sql!(
        "SELECT CAST(seq AS BIGINT) AS seq, name, salt, value FROM core_ledger_personal
         WHERE tenant = $1 AND seq BETWEEN $2 AND $3",
        tx.tenant(),
        first,
        last,
    ))
    .await
}

async fn tip(tx: &mut ReadTx) -> Result<Tip, DbError> {
    let query = sql!("SELECT seq, hash FROM core_ledger_tips WHERE tenant = $1", tx.tenant());
    let (seq, hash): (u64, Option<[u8; 32]>) = tx.optional(query).await?.unwrap_or_default();
    Ok(Tip { seq, hash: hash.unwrap_or(entry::GENESIS) })
}

pub(crate) async fn set_tip(tx: &mut WriteTx, last: &Entry) -> Result<(), DbError> {
    let statement = sql!(
        "INSERT INTO core_ledger_tips (tenant, seq, hash) VALUES ($1, $2, $3)
         ON CONFLICT (tenant) DO UPDATE SET seq = $2, hash = $3",
        tx.tenant(),
        last.seq,
        last.hash,
    );
    tx.execute(statement).await.map(drop)
}
