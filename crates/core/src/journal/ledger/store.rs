//! What the ledger's readers need from storage, and its implementation on SQL. A chain may have
//! been tampered with, so a row that no longer fits its types is a finding, and does not fail the
//! read.

use std::collections::BTreeMap;

use async_trait::async_trait;

use super::archive::{self, Part};
use super::{Entry, Personal, Tip, Verdict, side_rows};
use crate::db::{Database, DbError, FromRow, ReadTx, Row, Sql};
use crate::{Tenant, sql};

/// Every tenant's chain, and how far each reader has come in it.
#[async_trait]
pub trait LedgerStore: Send + Sync + 'static {
    /// Each chain that has ever had an entry, by tenant, with the cursor of `reader`.
    async fn chains(&self, reader: &str) -> Result<Vec<Chain>, DbError>;

    /// Up to `limit` entries that follow number `after`, and the tip, as of one moment.
    async fn page(&self, tenant: &Tenant, after: u64, limit: u32) -> Result<Page, DbError>;

    /// Up to `limit` entries about `subject` that come before number `before`, newest first, each
    /// with its personal values that have not been erased.
    async fn about(
        &self,
        tenant: &Tenant,
        subject: &str,
        before: Option<u64>,
        limit: u32,
    ) -> Result<Vec<(Entry, BTreeMap<String, String>)>, DbError>;

    /// Moves the cursor of `reader` to `to`, if it still equals `from`. Returns whether it did.
    async fn move_cursor(
        &self,
        tenant: &Tenant,
        reader: &str,
        from: &Cursor,
        to: &Cursor,
    ) -> Result<bool, DbError>;
}

/// A tenant's chain, as one reader finds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chain {
    /// The tenant that owns the chain.
    pub tenant: Tenant,
    /// The number of its last entry.
    pub length: u64,
    /// The reader's position.
    pub cursor: Cursor,
}

/// A reader's position in a chain. The default is the start.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    /// The last entry that the reader has dealt with.
    pub seq: u64,
    /// Whatever else the reader must remember with it.
    pub note: String,
}

impl Cursor {
    pub(crate) fn upsert(&self, tenant: &Tenant, reader: &str) -> Sql {
        sql!(
            "INSERT INTO core_ledger_cursors (tenant, reader, seq, note) VALUES ($1, $2, $3, $4)
             ON CONFLICT (tenant, reader) DO UPDATE SET seq = $3, note = $4",
            tenant,
            reader,
            self.seq,
            self.note,
        )
    }
}

#[async_trait]
impl LedgerStore for Database {
    async fn chains(&self, reader: &str) -> Result<Vec<Chain>, DbError> {
        // Any remaining row of a chain counts, so that deleting its tip does not hide the chain.
        let query = sql!(
            "SELECT known.tenant, COALESCE(t.seq, 0), COALESCE(c.seq, 0), COALESCE(c.note, '')
             FROM (SELECT tenant FROM core_ledger_tips t
                   WHERE seq > 0 OR EXISTS (SELECT 1 FROM core_ledger WHERE tenant = t.tenant)
                       OR EXISTS (SELECT 1 FROM core_ledger_runs WHERE tenant = t.tenant)
                   UNION SELECT tenant FROM core_ledger_cursors) known
             LEFT JOIN core_ledger_tips t ON t.tenant = known.tenant
             LEFT JOIN core_ledger_cursors c ON c.tenant = known.tenant AND c.reader = $1
             ORDER BY known.tenant",
            reader,
        );
        let rows: Vec<(Tenant, u64, u64, String)> = self.read().await?.all(query).await?;
        let chain =
            |(tenant, length, seq, note)| Chain { tenant, length, cursor: Cursor { seq, note } };
        Ok(rows.into_iter().map(chain).collect())
    }

    async fn page(&self, tenant: &Tenant, after: u64, limit: u32) -> Result<Page, DbError> {
        super::page(&mut self.for_tenant(tenant.clone()).read().await?, after, limit).await
    }

    async fn about(
        &self,
        tenant: &Tenant,
        subject: &str,
        before: Option<u64>,
        limit: u32,
    ) -> Result<Vec<(Entry, BTreeMap<String, String>)>, DbError> {
        let (mut tx, mut told) = (self.for_tenant(tenant.clone()).read().await?, Vec::new());
        for entry in super::latest(&mut tx, Some(subject), before, limit).await? {
            let personal = super::personal(&mut tx, entry.seq).await?;
            told.push((entry, personal));
        }
        Ok(told)
    }

    async fn move_cursor(
        &self,
        tenant: &Tenant,
        reader: &str,
        from: &Cursor,
        to: &Cursor,
    ) -> Result<bool, DbError> {
        let mut tx = self.write_for_workers().await?;
        let query = sql!(
            "SELECT seq, note FROM core_ledger_cursors WHERE tenant = $1 AND reader = $2",
            tenant,
            reader,
        );
        let (seq, note) = tx.optional(query).await?.unwrap_or_default();
        if *from != (Cursor { seq, note }) {
            return Ok(false);
        }
        tx.execute(to.upsert(tenant, reader)).await?;
        tx.commit().await.map(|()| true)
    }
}

/// A run of entries, with all that it takes to verify them.
#[derive(Clone)]
pub struct Page {
    /// The entries, oldest first.
    pub entries: Vec<Entry>,
    /// Their personal values that have not been erased.
    pub personal: Vec<Personal>,
    /// The end of the whole chain.
    pub tip: Tip,
    /// Why the run ends early: the next entry, or its personal data, cannot be read.
    pub cut_short_by: Option<Verdict>,
    /// Whether this is the first page, and an entry is numbered below 1.
    pub has_stray: bool,
}

impl Page {
    /// Returns the entries, for a reader that must not skip any.
    ///
    /// # Errors
    ///
    /// The fault, if they do not follow number `after` without a gap, or if the page is cut short.
    pub fn run_from(&self, after: u64) -> Result<&[Entry], Verdict> {
        let gap = self.entries.iter().zip(after + 1..).find(|(entry, seq)| entry.seq != *seq);
        let is_gone = self.entries.is_empty() && after < self.tip.seq;
        let fault = gap.map(|(_, seq)| Verdict::Missing(seq)).or(self.cut_short_by);
        fault.or(is_gone.then_some(Verdict::Missing(after + 1))).map_or(Ok(&self.entries), Err)
    }

    /// The personal values of entry `seq`, by name.
    pub fn personal_of(&self, seq: u64) -> BTreeMap<String, String> {
        self.personal.iter().filter(|value| value.seq == seq).map(Personal::as_text).collect()
    }
}

/// A row's value or, if it does not fit, the row's number as far as that can be read.
struct Stored<T>(Result<T, u64>);

impl<T: FromRow> FromRow for Stored<T> {
    fn from_row(row: &Row) -> Result<Self, DbError> {
        Ok(Self(T::from_row(row).map_err(|_| row.get("seq").unwrap_or_default())))
    }
}

pub(crate) async fn page(tx: &mut ReadTx, after: u64, limit: u32) -> Result<Page, DbError> {
    let Part { mut entries, fault } = archive::following(tx, after, limit).await?;
    let rest = sql!(
        "SELECT * FROM core_ledger WHERE tenant = $1 AND seq > $2 ORDER BY seq LIMIT $3",
        tx.tenant(),
        entries.last().map_or(after, |entry| entry.seq),
        if fault.is_some() { 0 } else { limit as usize - entries.len() } as u64,
    );
    let rows: Vec<Stored<Entry>> = tx.all(rest).await?;
    let stored = entries.len() + rows.len();
    entries.extend(rows.into_iter().map_while(|row| row.0.ok()));
    let mut personal = Vec::new();
    if let Some(last) = entries.last().map(|entry| entry.seq) {
        for Stored(row) in side_rows(tx, after + 1, last).await? {
            match row {
                Ok(value) => personal.push(value),
                Err(seq) => entries.retain(|entry| entry.seq < seq),
            }
        }
    }
    let has_stray = after == 0 && has_stray(tx).await?;
    let next = after + entries.len() as u64 + 1;
    let cut_short_by = (entries.len() < stored).then_some(Verdict::Altered(next)).or(fault);
    Ok(Page { entries, personal, tip: tip(tx).await?, cut_short_by, has_stray })
}

async fn has_stray(tx: &mut ReadTx) -> Result<bool, DbError> {
    let query = sql!("SELECT COUNT(*) FROM core_ledger WHERE tenant = $1 AND seq < 1", tx.tenant());
    Ok(tx.one::<u64>(query).await? > 0)
}

/// A hash that cannot be read becomes zeros, which match no entry.
async fn tip(tx: &mut ReadTx) -> Result<Tip, DbError> {
    let query = sql!("SELECT seq, hash FROM core_ledger_tips WHERE tenant = $1", tx.tenant());
    Ok(match tx.optional(query).await? {
        Some(Stored(Ok((seq, hash)))) => Tip { seq, hash },
        Some(Stored(Err(seq))) => Tip { seq, ..Tip::default() },
        None => Tip::default(),
    })
}
