//! What the ledger's readers need from storage, and its implementation on SQL.

use std::collections::BTreeMap;

use async_trait::async_trait;

use super::{Entry, Page};
use crate::db::{Database, DbError, Sql};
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
            "INSERT INTO core_ledger_cursors VALUES ($1, $2, $3, $4)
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
