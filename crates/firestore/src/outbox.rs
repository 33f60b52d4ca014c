//! The outbox: undelivered messages as documents, and the relay's queries on them.

use std::collections::HashMap;
use std::slice;
use std::time::Duration;

use gangway_core::db::DbError;
use gangway_core::ledger::{Entry, Event, Ledger};
use gangway_core::outbox::{Delivery, Depth, Message, Outbox, Queued, Scheduled, Selection};
use gangway_core::store::{Claim, Journal, OutboxStore, Outcome};
use gangway_core::{Id, Tenant, Timestamp, async_trait};
use serde_json::Value;

use crate::client::{Snapshot, Write};
use crate::fields::{Field, Fields};
use crate::shapes::{self, Bound, Query};
use crate::{Firestore, layout, ledger};

const PURGED_AT_ONCE: u32 = 100;
const RETRIED_AT_ONCE: u32 = 100;
const CANCELLED_AT_ONCE: u32 = 100;
/// Of the messages that are due, only so many are read to count the scheduled ones among them.
const MOST_DUE_COUNTED: u32 = 1_000;
/// A document holds 1 MiB, with its other fields.
const MAX_PAYLOAD_BYTES: usize = 1_000_000;

#[async_trait]
impl OutboxStore for Firestore {
    async fn claim(&self, claim: &Claim<'_>) -> Result<Option<Delivery>, DbError> {
        let _turn = self.claimant.lock().await;
        let plan = || async {
            let Some((due, found)) = self.longest_due(claim).await? else {
                return Ok((Vec::new(), None));
            };
            let (attempts, due_at) = (due.attempts + 1, Some(claim.until));
            let claimed =
                Message { attempts, due_at, is_claimed: true, is_scheduled: false, ..due };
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
            let failed = Message {
                error: Some(error.clone()),
                due_at: *retry_at,
                is_claimed: false,
                ..tried
            };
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

    /// An idle relay makes one query, and a busy one usually makes two.
    async fn longest_due(&self, claim: &Claim<'_>) -> Result<Option<(Message, Snapshot)>, DbError> {
        let is_paused = |channel: &str| claim.paused.iter().any(|paused| paused == channel);
        if claim.paused.is_empty() {
            let Some(oldest) = self.first_in_line(shapes::MESSAGES_DUE.with([]), claim).await?
            else {
                return Ok(None);
            };
            let Message { channel, due_at, .. } = &oldest.0;
            if claim.channels.contains(&&**channel) || *due_at <= Some(claim.unclaimed_since) {
                return Ok(Some(oldest));
            }
        }
        let mut ours = Vec::new();
        for &channel in claim.channels.iter().filter(|channel| !is_paused(channel)) {
            let query = shapes::MESSAGES_DUE_IN.with([channel.to_owned().encode()]);
            ours.extend(self.first_in_line(query, claim).await?);
        }
        Ok(ours.into_iter().min_by_key(|(message, _)| (message.due_at, message.id)))
    }

    /// The first due message of `query` whose recipient has no earlier one waiting.
    async fn first_in_line(
        &self,
        query: Query,
        claim: &Claim<'_>,
    ) -> Result<Option<(Message, Snapshot)>, DbError> {
        let query = query.bound(Bound::LessThanOrEqual, Some(&claim.now));
        let (mut earliest, mut limit) = (HashMap::new(), 1);
        loop {
            let due = self.client.query(&query, limit).await?;
            let has_more = due.len() == limit as usize;
            for found in due {
                let message = read(&found)?;
                let Message { id, recipient, .. } = &message;
                if !recipient.is_empty() && !earliest.contains_key(recipient) {
                    let to =
                        shapes::MESSAGES_TO.with([State::Waiting.encode(), recipient.encode()]);
                    let first = self.client.query(&to, 1).await?.pop();
                    let first: Option<Id> = first.map(|it| it.fields.get("id")).transpose()?;
                    earliest.insert(recipient.clone(), first);
                }
                if earliest.get(recipient).copied().flatten().is_none_or(|first| first >= *id) {
                    return Ok(Some((message, found)));
                }
            }
            if !has_more {
                return Ok(None);
            }
            limit *= 8;
        }
    }

    /// Up to `limit` of the tenant's messages that `selection` names.
    pub(crate) async fn selected(
        &self,
        tenant: &Tenant,
        selection: Selection<'_>,
        limit: u32,
    ) -> Result<Vec<Snapshot>, DbError> {
        let (shape, value) = match selection {
            Selection::Id(id) => {
                let found = self.message(id).await?.filter(|(it, _)| it.tenant == *tenant);
                return Ok(found.into_iter().map(|(_, found)| found).collect());
            }
            Selection::Key(key) => (&shapes::MESSAGES_WITH_KEY, key),
            Selection::About(subject) => (&shapes::MESSAGES_ABOUT, subject),
            Selection::To(recipient) => (&shapes::MESSAGES_OF_TO, recipient),
        };
        self.client.query(&shape.with([tenant.encode(), value.to_owned().encode()]), limit).await
    }

    /// Lists the scheduled messages, or the others. It reads past those of the other sort, so that
    /// it needs no index of its own.
    async fn listed(
        &self,
        tenant: &Tenant,
        is_scheduled: bool,
        mut after: Option<Id>,
        limit: u32,
    ) -> Result<Vec<Queued>, DbError> {
        let mut listed = Vec::new();
        while listed.len() < limit as usize {
            let query = shapes::MESSAGES_OF.with([tenant.encode()]);
            let query = query.bound(Bound::GreaterThan, after.as_ref());
            let page = self.client.query(&query, limit).await?;
            for found in &page {
                let message = read(found)?;
                after = Some(message.id);
                listed.extend((message.is_scheduled == is_scheduled).then(|| message.into()));
            }
            if page.len() < limit as usize {
                break;
            }
        }
        listed.truncate(limit as usize);
        Ok(listed)
    }

    async fn retry_one(
        &self,
        tenant: &Tenant,
        id: Id,
        record: &Event,
        (ledger, outbox): (&Ledger, &Outbox),
    ) -> Result<u64, DbError> {
        let _turn = self.appenders.wait(tenant).await?;
        let plan = || async {
            let found = self.message(id).await?.filter(|(it, _)| it.tenant == *tenant);
            let found = found.and_then(|(message, found)| Some((outbox.renewed(message)?, found)));
            let Some((renewed, found)) = found else { return Ok((Vec::new(), 0)) };
            let tip = self.client.get(&layout::tenant(tenant)).await?;
            let mut writes = ledger::append(ledger, tenant, tip.as_ref(), slice::from_ref(record))?;
            writes.push(put(&renewed)?.if_still(Some(&found)));
            Ok((writes, 1))
        };
        self.client.change(plan).await
    }
}

fn with_message(found: Snapshot) -> Result<(Message, Snapshot), DbError> {
    Ok((read(&found)?, found))
}

/// Follows from `due_at` and `is_scheduled`. It is stored because no query can find documents that
/// lack a field.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum State {
    Scheduled,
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
    layout::check_indexed("a message's key", message.key.as_ref().map_or(0, String::len))?;
    if message.payload.len() > MAX_PAYLOAD_BYTES {
        let why = format!("a message is over Firestore's limit of {MAX_PAYLOAD_BYTES} bytes");
        return Err(DbError::Value(why));
    }
    let state = match message.due_at {
        Some(_) if message.is_scheduled => State::Scheduled,
        Some(_) => State::Waiting,
        None => State::Failed,
    };
    let fields = Fields::default()
        .with("id", &message.id)
        .with("tenant", &message.tenant)
        .with("channel", &message.channel)
        .with("subject", &message.subject)
        .with("recipient", &message.recipient)
        .with("kind", &message.kind)
        .with("is_perishable", &message.is_perishable)
        .with("is_claimed", &message.is_claimed)
        .with("payload", &message.payload)
        .with("attempts", &message.attempts)
        .with("created_at", &message.created_at)
        .with("expires_at", &message.expires_at)
        .with("state", &state.to_string())
        .maybe("key", message.key.as_ref())
        .maybe("due_at", message.due_at.as_ref())
        .maybe("error", message.error.as_ref());
    Ok(Write::put(layout::message(message.id), fields))
}

pub(crate) fn read(Snapshot { fields, .. }: &Snapshot) -> Result<Message, DbError> {
    let (created_at, expires_at): (Timestamp, _) =
        (fields.get("created_at")?, fields.get("expires_at")?);
    let payload: String = fields.get("payload")?;
    // Release 0.1.0 stored no such field. This is the rule of the SQL migration that added it.
    let was_perishable =
        expires_at < created_at + Duration::from_hours(24) || payload.contains("?token=");
    Ok(Message {
        id: fields.get("id")?,
        tenant: fields.get("tenant")?,
        channel: fields.get("channel")?,
        subject: fields.get("subject")?,
        recipient: fields.optional("recipient")?.unwrap_or_default(),
        kind: fields.optional("kind")?.unwrap_or_default(),
        is_perishable: fields.optional("is_perishable")?.unwrap_or(was_perishable),
        is_claimed: fields.optional("is_claimed")?.unwrap_or_default(),
        is_scheduled: fields.get::<String>("state")? == State::Scheduled.to_string(),
        key: fields.optional("key")?,
        payload,
        attempts: fields.get("attempts")?,
        created_at,
        expires_at,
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
        self.listed(tenant, false, after, limit).await
    }

    async fn scheduled(
        &self,
        tenant: &Tenant,
        after: Option<Id>,
        limit: u32,
    ) -> Result<Vec<Queued>, DbError> {
        self.listed(tenant, true, after, limit).await
    }

    async fn count_scheduled(
        &self,
        tenant: Option<&Tenant>,
        now: Timestamp,
    ) -> Result<Scheduled, DbError> {
        let state = State::Scheduled.encode();
        let all = match tenant {
            Some(tenant) => shapes::MESSAGES_IN_STATE_OF.with([state, tenant.encode()]),
            None => shapes::MESSAGES_IN_STATE.with([state]),
        };
        let (all, mut due) = (self.client.count(&all).await?, 0);
        if all > 0 {
            let query = shapes::MESSAGES_DUE.with([]).bound(Bound::LessThanOrEqual, Some(&now));
            for found in self.client.query(&query, MOST_DUE_COUNTED).await? {
                let it = read(&found)?;
                due += u64::from(it.is_scheduled && tenant.is_none_or(|own| *own == it.tenant));
            }
        }
        Ok(Scheduled { ahead: all.saturating_sub(due), due })
    }

    async fn cancel(
        &self,
        tenant: &Tenant,
        selection: Selection<'_>,
        record: Option<(&Ledger, Event)>,
    ) -> Result<u64, DbError> {
        let _turn = self.appenders.wait(tenant).await?;
        let plan = || async {
            let found = self.selected(tenant, selection, CANCELLED_AT_ONCE).await?;
            let delete = |it: &Snapshot| Write::delete(&it.path).if_still(Some(it));
            let mut writes: Vec<_> = found.iter().map(delete).collect();
            if let Some((ledger, record)) = record.as_ref().filter(|_| !found.is_empty()) {
                let tip = self.client.get(&layout::tenant(tenant)).await?;
                let record = slice::from_ref(record);
                writes.extend(ledger::append(ledger, tenant, tip.as_ref(), record)?);
            }
            Ok::<_, DbError>((writes, found.len() as u64))
        };
        let mut cancelled = 0;
        loop {
            let count = self.client.change(plan).await?;
            cancelled += count;
            if count < u64::from(CANCELLED_AT_ONCE) {
                return Ok(cancelled);
            }
        }
    }

    async fn depth_of(&self, tenant: &Tenant) -> Result<Depth, DbError> {
        let shape = &shapes::MESSAGES_IN_STATE_OF;
        self.count_states(|state| shape.with([state.encode(), tenant.encode()])).await
    }

    async fn retry(
        &self,
        tenant: &Tenant,
        id: Option<Id>,
        record: Event,
        ledger: &Ledger,
        outbox: &Outbox,
    ) -> Result<u64, DbError> {
        if let Some(id) = id {
            return self.retry_one(tenant, id, &record, (ledger, outbox)).await;
        }
        let (mut retried, mut after) = (0, None);
        loop {
            let page = self.queued(tenant, after, RETRIED_AT_ONCE).await?;
            let Some(last) = page.last() else { return Ok(retried) };
            after = Some(last.id);
            for message in page {
                retried += self.retry_one(tenant, message.id, &record, (ledger, outbox)).await?;
            }
        }
    }
}
