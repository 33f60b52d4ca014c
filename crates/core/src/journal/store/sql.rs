//! The store traits on SQLite and PostgreSQL.

use std::collections::BTreeMap;

use async_trait::async_trait;
use jiff::Timestamp;

use super::{Chain, Claim, Cursor, LedgerStore, OutboxStore, Outcome};
use crate::db::{Database, DbError, ReadTx, Sql, WriteTx};
use crate::ledger::{self, Entry, Page};
use crate::outbox::{Delivery, Depth};
use crate::{Id, Tenant, sql};

impl Database {
    /// The workers' records belong to no app, so on PostgreSQL they wait for none.
    async fn write_for_workers(&self) -> Result<WriteTx, DbError> {
        self.for_tenant(Tenant::of_app("kernel")).write().await
    }

    async fn commit_one(&self, statement: Sql) -> Result<(), DbError> {
        let mut tx = self.write_for_workers().await?;
        tx.execute(statement).await?;
        tx.commit().await
    }
}

#[async_trait]
impl LedgerStore for Database {
    async fn chains(&self, reader: &str) -> Result<Vec<Chain>, DbError> {
        // Any one trace of a chain counts, so that deleting its tip does not hide it.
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
        ledger::page(&mut self.for_tenant(tenant.clone()).read().await?, after, limit).await
    }

    async fn about(
        &self,
        tenant: &Tenant,
        subject: &str,
        before: Option<u64>,
        limit: u32,
    ) -> Result<Vec<(Entry, BTreeMap<String, String>)>, DbError> {
        let (mut tx, mut told) = (self.for_tenant(tenant.clone()).read().await?, Vec::new());
        for entry in ledger::latest(&mut tx, Some(subject), before, limit).await? {
            let personal = ledger::personal(&mut tx, entry.seq).await?;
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
        tx.execute(sql!(
            "INSERT INTO core_ledger_cursors VALUES ($1, $2, $3, $4)
             ON CONFLICT (tenant, reader) DO UPDATE SET seq = $3, note = $4",
            tenant,
            reader,
            to.seq,
            to.note,
        ))
        .await?;
        tx.commit().await.map(|()| true)
    }
}

#[async_trait]
impl OutboxStore for Database {
    async fn claim(&self, claim: &Claim<'_>) -> Result<Option<Delivery>, DbError> {
        // An idle relay never takes a write lock.
        if longest_due(&mut self.read().await?, claim).await?.is_none() {
            return Ok(None);
        }
        let mut tx = self.write_for_workers().await?;
        let Some(id) = longest_due(&mut tx, claim).await? else { return Ok(None) };
        let query = sql!(
            "UPDATE core_outbox SET attempts = attempts + 1, due_at = $2 WHERE id = $1 RETURNING *",
            id,
            claim.until,
        );
        let delivery = tx.all(query).await?.pop();
        tx.commit().await.map(|()| delivery)
    }

    async fn settle(&self, id: Id, attempt: u32, outcome: &Outcome) -> Result<(), DbError> {
        self.commit_one(match outcome {
            Outcome::Delivered => sql!("DELETE FROM core_outbox WHERE id = $1", id),
            Outcome::Failed { error, retry_at } => sql!(
                "UPDATE core_outbox SET error = $3, due_at = $4 WHERE id = $1 AND attempts = $2",
                id,
                attempt,
                error,
                retry_at,
            ),
        })
        .await
    }

    async fn purge(&self, cutoff: Timestamp) -> Result<(), DbError> {
        self.commit_one(sql!(
            "DELETE FROM core_outbox WHERE due_at IS NULL AND expires_at < $1",
            cutoff
        ))
        .await
    }

    async fn depth(&self) -> Result<Depth, DbError> {
        let query = sql!("SELECT COUNT(due_at), COUNT(*) - COUNT(due_at) FROM core_outbox");
        let (waiting, failed) = self.read().await?.one(query).await?;
        Ok(Depth { waiting, failed })
    }
}

async fn longest_due(tx: &mut ReadTx, claim: &Claim<'_>) -> Result<Option<Id>, DbError> {
    tx.optional(sql!(
        "SELECT id FROM core_outbox
         WHERE due_at <= $1 AND (due_at <= $2 OR REPLACE($3, ' ' || channel || ' ', '') <> $3)
         ORDER BY due_at, id LIMIT 1",
        claim.now,
        claim.unclaimed_since,
        format!(" {} ", claim.channels.join(" ")),
    ))
    .await
}
