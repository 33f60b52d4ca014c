//! What an operator sees of the ledger and outbox, on SQLite and PostgreSQL.

use async_trait::async_trait;

use super::Journal;
use crate::db::{Database, DbError};
use crate::ledger::{self, Entry, Event, Ledger};
use crate::outbox::{self, Depth, Outbox, Queued};
use crate::{Id, Tenant};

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
        outbox::tenants(&mut self.read().await?).await
    }

    async fn queued(
        &self,
        tenant: &Tenant,
        after: Option<Id>,
        limit: u32,
    ) -> Result<Vec<Queued>, DbError> {
        outbox::list(&mut self.for_tenant(tenant.clone()).read().await?, after, limit).await
    }

    async fn depth_of(&self, tenant: &Tenant) -> Result<Depth, DbError> {
        outbox::depth(&mut self.for_tenant(tenant.clone()).read().await?).await
    }

    async fn retry(
        &self,
        tenant: &Tenant,
        id: Id,
        record: Event,
        ledger: &Ledger,
        outbox: &Outbox,
    ) -> Result<bool, DbError> {
        let mut tx = self.for_tenant(tenant.clone()).write().await?;
        if !outbox.retry(&mut tx, id).await? {
            return Ok(false);
        }
        ledger.append(&mut tx, record).await?;
        tx.commit().await.map(|()| true)
    }
}
