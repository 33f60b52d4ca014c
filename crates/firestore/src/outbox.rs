//! The outbox: undelivered messages as documents, and the relay's queries on them.

use std::slice;

use gangway_core::db::DbError;
use gangway_core::ledger::{Entry, Event, Ledger};
use gangway_core::outbox::{Delivery, Depth, Message, Outbox, Queued};
use gangway_core::store::{Claim, Journal, OutboxStore, Outcome};
use gangway_core::{Id, Tenant, Timestamp, async_trait};
use serde_json::Value;

use crate::client::{Snapshot, Write};
use crate::fields::{Field, Fields};
use crate::shapes::{self, Bound, Query};
use crate::{Firestore, layout, ledger};

const PURGED_AT_ONCE: u32 = 100;

#[async_trait]
impl OutboxStore for Firestore {
    async fn claim(&self, claim: &Claim<'_>) -> Result<Option<Delivery>, DbError> {
        let _turn = self.claimant.lock().await;
        let plan = || async {
            let Some((due, found)) = self.longest_due(claim).await? else {
                return Ok((Vec::new(), None));
            };
            let claimed = Message { attempts: due.attempts + 1, due_at: Some(claim.until), ..due };
            Ok((vec![put(&claimed)?.if_still(Some(&found))], Some(claimed.into())))
        };
        self.client.change(plan).await
    }

    async fn settle(&self, id: Id, attempt: u32, outcome: &Outcome) -> Result<(), DbError> {
        let plan = || async {
            let Outcome::Failed { error, retry_at } = outcome else {
                return Ok((vec![Write::delete(layout::message(id))], ()));
            };
            let Some((tried, found)) =
                self.message(id).await?.filter(|(it, _)| it.attempts == attempt)
            else {
                return Ok((Vec::new(), ()));
            };
            let failed = Message { error: Some(error.clone()), due_at: *retry_at, ..tried };
            Ok((vec![put(&failed)?.if_still(Some(&found))], ()))
        };
        self.client.change(plan).await
    }

    async fn purge(&self, cutoff: Timestamp) -> Result<(), DbError> {
        let failed = shapes::MESSAGES_BY_EXPIRY.with([State::Failed.encode()]);
        let failed = failed.bound(Bound::LessThan, Some(&cutoff));
        let plan = || async {
            let found = self.client.query(&failed, PURGED_AT_ONCE).await?;
            let writes = found.iter().map(|it| Write::delete(&it.path).if_still(Some(it)));
            Ok::<_, DbError>((writes.collect(), found.len() == PURGED_AT_ONCE as usize))
        };
        while self.client.change(plan).await? {}
        Ok(())
    }

    async fn depth(&self) -> Result<Depth, DbError> {
        self.count_states(|state| shapes::MESSAGES_IN_STATE.with([state.encode()])).await
    }
}

impl Firestore {
    pub(crate) async fn message(&self, id: Id) -> Result<Option<(Message, Snapshot)>, DbError> {
        self.client.get(&layout::message(id)).await?.map(with_message).transpose()
    }

    pub(crate) async fn count_states(&self, of: impl Fn(State) -> Query) -> Result<Depth, DbError> {
        let (waiting, failed) = (of(State::Waiting), of(State::Failed));
        let (waiting, failed) =
            tokio::try_join!(self.client.count(&waiting), self.client.count(&failed))?;
        Ok(Depth { waiting, failed })
    }

    /// An idle relay makes one query, and a busy one usually does too.
    async fn longest_due(&self, claim: &Claim<'_>) -> Result<Option<(Message, Snapshot)>, DbError> {
        let first = async |query: Query| {
            let query = query.bound(Bound::LessThanOrEqual, Some(&claim.now));
            self.client.query(&query, 1).await?.pop().map(with_message).transpose()
        };
        let Some((oldest, found)) = first(shapes::MESSAGES_DUE.with([])).await? else {
            return Ok(None);
        };
        if claim.channels.contains(&&*oldest.channel)
            || oldest.due_at <= Some(claim.unclaimed_since)
        {
            return Ok(Some((oldest, found)));
        }
        let mut ours = Vec::new();
        for &channel in claim.channels {
            ours.extend(first(shapes::MESSAGES_DUE_IN.with([channel.to_owned().encode()])).await?);
        }
        Ok(ours.into_iter().min_by_key(|(message, _)| (message.due_at, message.id)))
    }
}

fn with_message(found: Snapshot) -> Result<(Message, Snapshot), DbError> {
    Ok((read(&found)?, found))
}

/// Follows from `due_at`. It is stored because no query can find documents that lack a field.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum State {
    Waiting,
    Failed,
}

impl State {
    pub(crate) fn encode(self) -> Value {
        self.to_string().encode()
    }
}

pub(crate) fn put(message: &Message) -> Result<Write, DbError> {
    layout::check_indexed("a subject", message.subject.len())?;
    let state = if message.due_at.is_some() { State::Waiting } else { State::Failed };
    let fields = Fields::default()
        .with("id", &message.id)
        .with("tenant", &message.tenant)
        .with("channel", &message.channel)
        .with("subject", &message.subject)
        .with("payload", &message.payload)
        .with("attempts", &message.attempts)
        .with("created_at", &message.created_at)
        .with("expires_at", &message.expires_at)
        .with("state", &state.to_string())
        .maybe("due_at", message.due_at.as_ref())
        .maybe("error", message.error.as_ref());
    Ok(Write::put(layout::message(message.id), fields))
}

pub(crate) fn read(Snapshot { fields, .. }: &Snapshot) -> Result<Message, DbError> {
    Ok(Message {
        id: fields.get("id")?,
        tenant: fields.get("tenant")?,
        channel: fields.get("channel")?,
        subject: fields.get("subject")?,
        payload: fields.get("payload")?,
        attempts: fields.get("attempts")?,
        created_at: fields.get("created_at")?,
        expires_at: fields.get("expires_at")?,
        due_at: fields.optional("due_at")?,
        error: fields.optional("error")?,
    })
}

/// What an operator sees of the ledger and outbox.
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
        found.iter().map(|found| read(found).map(Queued::from)).collect()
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
            writes.push(put(&outbox.renewed(failed))?.if_still(Some(&found)));
            Ok((writes, true))
        };
        self.client.change(plan).await
    }
}
