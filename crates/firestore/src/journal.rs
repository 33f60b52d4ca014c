//! What an operator sees of the ledger and outbox.

use std::slice;

use gangway_core::db::DbError;
use gangway_core::ledger::{Entry, Event, Ledger};
use gangway_core::outbox::{Depth, Outbox, Queued};
use gangway_core::store::Journal;
use gangway_core::{Id, Tenant, async_trait};

use crate::fields::Field;
use crate::query::Bound;
use crate::{Firestore, layout, ledger, outbox, shapes};

#[async_trait]
impl Journal for Firestore {
    async fn latest(
        &self,
        tenant: &Tenant,
        subject: Option<&str>,
        before: Option<u64>,
        limit: u32,
    ) -> Result<Vec<Entry>, DbError> {
        let newest = self.newest(tenant, subject, before, limit).await?;
        Ok(newest.into_iter().map(|(entry, _)| entry).collect())
    }

    /// One read for each tenant, however many messages it has.
    async fn queues(&self) -> Result<Vec<Tenant>, DbError> {
        let mut tenants = Vec::new();
        loop {
            let next =
                shapes::MESSAGES_BY_TENANT.with([]).bound(Bound::GreaterThan, tenants.last());
            match self.client.query(&next, 1).await?.pop() {
                Some(found) => tenants.push(found.fields.get("tenant")?),
                None => return Ok(tenants),
            }
        }
    }

    async fn queued(
        &self,
        tenant: &Tenant,
        after: Option<Id>,
        limit: u32,
    ) -> Result<Vec<Queued>, DbError> {
        let query =
            shapes::MESSAGES_OF.with([tenant.encode()]).bound(Bound::GreaterThan, after.as_ref());
        let found = self.client.query(&query, limit).await?;
        found.iter().map(|found| outbox::read(found).map(Queued::from)).collect()
    }

    async fn depth_of(&self, tenant: &Tenant) -> Result<Depth, DbError> {
        let shape = &shapes::MESSAGES_IN_STATE_OF;
        self.count_states(|state| shape.with([state.encode(), tenant.encode()])).await
    }

    async fn retry(
        &self,
        tenant: &Tenant,
        id: Id,
        record: Event,
        ledger: &Ledger,
        outbox: &Outbox,
    ) -> Result<bool, DbError> {
        let _turn = self.appenders.wait(tenant).await?;
        let plan = || async {
            let found = self.message(id).await?;
            let found = found.filter(|(it, _)| it.tenant == *tenant && it.due_at.is_none());
            let Some((failed, found)) = found else { return Ok((Vec::new(), false)) };
            let tip = self.client.get(&layout::tenant(tenant)).await?;
            let mut writes =
                ledger::append(ledger, tenant, tip.as_ref(), slice::from_ref(&record))?;
            writes.push(outbox::put(&outbox.renewed(failed))?.if_still(Some(&found)));
            Ok((writes, true))
        };
        self.client.change(plan).await
    }
}
