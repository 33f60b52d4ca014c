//! The storage traits that the kernel's workers use. [`Database`] implements them on SQL. The
//! relay, projections, the verifier and anchors know only these traits.
//!
//! Each method is atomic, and safe to call from several instances at once.

pub mod documents;

use std::fmt::Debug;

use async_trait::async_trait;

pub use super::ledger::store::{Chain, Cursor, LedgerStore};
pub use super::outbox::relay::{Claim, OutboxStore, Outcome};
use crate::db::{Database, DbError};
use crate::ledger::{self, Entry, Event, Ledger};
use crate::outbox::{self, Depth, Outbox, Queued, Scheduled, Selection};
use crate::{Id, Tenant, Timestamp, sql};

/// A store's ledger and outbox together, with what an operator's pages and commands need of them.
#[async_trait]
pub trait Journal: LedgerStore + OutboxStore + Debug {
    /// Up to `limit` entries that come before number `before`, newest first: all of them, or those
    /// about `subject`.
    async fn latest(
        &self,
        tenant: &Tenant,
        subject: Option<&str>,
        before: Option<u64>,
        limit: u32,
    ) -> Result<Vec<Entry>, DbError>;

    /// Every tenant that has an undelivered intent, in order.
    async fn queues(&self) -> Result<Vec<Tenant>, DbError>;

    /// Up to `limit` of a tenant's undelivered intents whose ids follow `after`, oldest first. It
    /// leaves out the scheduled ones, however many they are.
    async fn queued(
        &self,
        tenant: &Tenant,
        after: Option<Id>,
        limit: u32,
    ) -> Result<Vec<Queued>, DbError>;

    /// The same, of the scheduled ones alone.
    async fn scheduled(
        &self,
        tenant: &Tenant,
        after: Option<Id>,
        limit: u32,
    ) -> Result<Vec<Queued>, DbError>;

    /// How many of a tenant's intents are undelivered, and not scheduled.
    async fn depth_of(&self, tenant: &Tenant) -> Result<Depth, DbError>;

    /// How many intents are scheduled: those of `tenant`, or else those of all.
    async fn count_scheduled(
        &self,
        tenant: Option<&Tenant>,
        now: Timestamp,
    ) -> Result<Scheduled, DbError>;

    /// Deletes undelivered intents, and returns how many. If there is a `record`, its ledger
    /// appends it in each commit that deletes any.
    async fn cancel(
        &self,
        tenant: &Tenant,
        selection: Selection<'_>,
        record: Option<(&Ledger, Event)>,
    ) -> Result<u64, DbError>;

    /// [Retries](Outbox::retry) the intent `id`, or else all of the tenant's, by the clock of
    /// `outbox`. `ledger` appends `record` in each commit that does so. Returns how many it
    /// retried.
    async fn retry(
        &self,
        tenant: &Tenant,
        id: Option<Id>,
        record: Event,
        ledger: &Ledger,
        outbox: &Outbox,
    ) -> Result<u64, DbError>;
}

#[async_trait]
impl Journal for Database {
    async fn latest(
        &self,
        tenant: &Tenant,
        subject: Option<&str>,
        before: Option<u64>,
        limit: u32,
    ) -> Result<Vec<Entry>, DbError> {
        let mut tx = self.for_tenant(tenant.clone()).read().await?;
        ledger::latest(&mut tx, subject, before, limit).await
    }

    async fn queues(&self) -> Result<Vec<Tenant>, DbError> {
        self.read()
            .await?
            .all(sql!("SELECT DISTINCT tenant FROM core_outbox ORDER BY tenant"))
            .await
    }

    async fn queued(
        &self,
        tenant: &Tenant,
        after: Option<Id>,
        limit: u32,
    ) -> Result<Vec<Queued>, DbError> {
        let mut tx = self.for_tenant(tenant.clone()).read().await?;
        outbox::list(&mut tx, Some(false), after, limit).await
    }

    async fn scheduled(
        &self,
        tenant: &Tenant,
        after: Option<Id>,
        limit: u32,
    ) -> Result<Vec<Queued>, DbError> {
        let mut tx = self.for_tenant(tenant.clone()).read().await?;
        outbox::list(&mut tx, Some(true), after, limit).await
    }

    async fn depth_of(&self, tenant: &Tenant) -> Result<Depth, DbError> {
        let query = sql!(
            "SELECT COUNT(due_at), COUNT(*) - COUNT(due_at) FROM core_outbox
             WHERE is_scheduled = 0 AND tenant = $1",
            tenant,
        );
        self.read().await?.one(query).await.map(|(waiting, failed)| Depth { waiting, failed })
    }

    async fn count_scheduled(
        &self,
        tenant: Option<&Tenant>,
        now: Timestamp,
    ) -> Result<Scheduled, DbError> {
        let query = sql!(
            "SELECT COUNT(CASE WHEN due_at > $2 THEN 1 END), COUNT(CASE WHEN due_at <= $2 THEN 1 END)
             FROM core_outbox WHERE is_scheduled = 1 AND tenant = COALESCE($1, tenant)",
            tenant,
            now,
        );
        self.read().await?.one(query).await.map(|(ahead, due)| Scheduled { ahead, due })
    }

    async fn cancel(
        &self,
        tenant: &Tenant,
        selection: Selection<'_>,
        record: Option<(&Ledger, Event)>,
    ) -> Result<u64, DbError> {
        let mut tx = self.for_tenant(tenant.clone()).write().await?;
        let cancelled = selection.delete(&mut tx).await?;
        if cancelled > 0 {
            if let Some((ledger, record)) = record {
                ledger.append(&mut tx, record).await?;
            }
            tx.commit().await?;
            self.scrub_erased().await;
        }
        Ok(cancelled)
    }

    async fn retry(
        &self,
        tenant: &Tenant,
        id: Option<Id>,
        record: Event,
        ledger: &Ledger,
        outbox: &Outbox,
    ) -> Result<u64, DbError> {
        let mut tx = self.for_tenant(tenant.clone()).write().await?;
        let retried = outbox.renew(&mut tx, id).await?;
        if retried > 0 {
            ledger.append(&mut tx, record).await?;
            tx.commit().await?;
        }
        Ok(retried)
    }
}
