//! Documents. One field, `place`, orders them by kind and key, so listing needs no composite index.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use gangway_accounts::store::{
    self, ABSENT, ChangeSet, CommitError, Document, Filed, Range, Store,
};
use gangway_core::db::DbError;
use gangway_core::store::LedgerStore;
use gangway_core::{Tenant, Timestamp, async_trait};

use crate::client::Snapshot;
use crate::fields::{Field, Fields};
use crate::layout::{self, MAX_INDEXED_BYTES};
use crate::query::Bound;
use crate::write::Write;
use crate::{Firestore, ledger, outbox, shapes};

/// A byte that never occurs in UTF-8, so it sorts after any key with the same prefix.
const END: u8 = 0xff;
const SWEEP_EVERY: Duration = Duration::from_secs(5);
const SWEPT_AT_ONCE: u32 = 100;

#[async_trait]
impl Store for Firestore {
    async fn get(
        &self,
        tenant: &Tenant,
        kind: &str,
        key: &str,
    ) -> Result<Option<Document>, DbError> {
        let found = self.client.get(&layout::document(tenant, kind, key)).await?;
        found.as_ref().map(document).transpose()
    }

    async fn list(
        &self,
        tenant: &Tenant,
        kind: &str,
        Range { prefix, after, is_descending, limit }: Range<'_>,
    ) -> Result<Vec<Document>, DbError> {
        let mut from = bound(kind, prefix);
        let mut below = [&from[..], &[END]].concat();
        match after.map(|after| bound(kind, after)) {
            Some(after) if is_descending => below = below.min(after),
            Some(after) => from = from.max([&after[..], &[0]].concat()),
            None => {}
        }
        if from >= below {
            return Ok(Vec::new());
        }
        let shape =
            if is_descending { &shapes::DOCUMENTS_FALLING } else { &shapes::DOCUMENTS_RISING };
        let query = shape.of(tenant, []).bound(Bound::GreaterThanOrEqual, Some(&from));
        let found = self.client.query(&query.bound(Bound::LessThan, Some(&below)), limit).await?;
        found.iter().map(document).collect()
    }

    async fn commit(&self, tenant: &Tenant, changes: ChangeSet) -> Result<(), CommitError> {
        self.commit_changes(tenant, &changes).await?;
        if let Err(error) = self.sweep(tenant).await {
            tracing::debug!(%error, "Expired documents are left for the next sweep");
        }
        Ok(())
    }

    fn ledger(&self) -> &dyn LedgerStore {
        self
    }
}

impl Firestore {
    /// Drops some expired documents. Firestore's TTL policy takes the rest, but may take a day.
    async fn sweep(&self, tenant: &Tenant) -> Result<(), DbError> {
        let now = self.clock.now();
        if self.swept_at.lock().get(tenant).is_some_and(|at| *at > now - SWEEP_EVERY) {
            return Ok(());
        }
        self.swept_at.lock().insert(tenant.clone(), now);
        let query = shapes::DOCUMENTS_BY_EXPIRY.of(tenant, []).bound(Bound::LessThan, Some(&now));
        let expired = self.client.query(&query, SWEPT_AT_ONCE).await?;
        let delete = |it: &Snapshot| Write::delete(&it.path).if_still(Some(it));
        self.client.commit(&expired.iter().map(delete).collect::<Vec<_>>()).await
    }
}

/// A value of `place` to use as a query's bound. It is cut to just over the longest stored value,
/// which does not change how it compares.
pub(crate) fn bound(kind: &str, key: &str) -> Vec<u8> {
    let mut place = layout::pair(kind, key);
    place.truncate(kind.len() + MAX_INDEXED_BYTES + 2);
    place
}

pub(crate) fn put(tenant: &Tenant, filed: &Filed) -> Result<Write, DbError> {
    let Filed { kind, key, version, body, expires_at } = filed;
    layout::check_indexed("a key", key.len())?;
    let fields = Fields::default()
        .with("place", &layout::pair(kind, key))
        .with("kind", kind)
        .with("key", key)
        .with("version", version)
        .with("body", body)
        .maybe("expires_at", expires_at.map(in_milliseconds).as_ref());
    Ok(Write::put(layout::document(tenant, kind, key), fields))
}

pub(crate) fn filed(Snapshot { fields, .. }: &Snapshot) -> Result<Filed, DbError> {
    Ok(Filed {
        kind: fields.get("kind")?,
        key: fields.get("key")?,
        version: fields.get("version")?,
        body: fields.get("body")?,
        expires_at: fields.optional("expires_at")?,
    })
}

fn document(snapshot: &Snapshot) -> Result<Document, DbError> {
    filed(snapshot).map(Document::from)
}

/// Truncates as the SQL store does, so that a copy compares equal.
fn in_milliseconds(time: Timestamp) -> Timestamp {
    Timestamp::from_millisecond(time.as_millisecond()).unwrap_or(time)
}

/// The most entries or messages that one commit erases. A commit's size is limited.
const ERASED_AT_ONCE: u32 = 500;

impl Firestore {
    async fn commit_changes(
        &self,
        tenant: &Tenant,
        changes: &ChangeSet,
    ) -> Result<(), CommitError> {
        let _turn = match changes.events.is_empty() {
            true => None,
            false => Some(self.appenders.wait(tenant).await?),
        };
        while !self.client.change(|| self.plan(tenant, changes)).await? {}
        Ok(())
    }

    /// Returns the writes, and whether they complete the change. A long erasure is split, and the
    /// rest of the change commits last. After a crash the user then still exists, and can be erased
    /// again.
    async fn plan(
        &self,
        tenant: &Tenant,
        changes: &ChangeSet,
    ) -> Result<(Vec<Write>, bool), CommitError> {
        let tip = layout::tenant(tenant);
        let mut by_path = BTreeMap::<_, Vec<_>>::new();
        for write in &changes.writes {
            by_path
                .entry(layout::document(tenant, write.kind, &write.key))
                .or_default()
                .push(write);
        }
        let paths = by_path.keys().map(String::as_str).chain([layout::MARK]);
        let paths: Vec<_> = paths.chain((!changes.events.is_empty()).then_some(&*tip)).collect();
        let found = self.client.get_all(&paths).await?;

        let mark = found.get(layout::MARK);
        if mark_in(mark)? != changes.mark {
            return Err(CommitError::Conflict);
        }
        let mut rest = Vec::new();
        for (path, writes) in &by_path {
            rest.push(outcome_of(tenant, path, writes, found.get(path))?);
        }
        let end = found.get(&tip);
        rest.extend(ledger::append(&self.ledger, tenant, end, &changes.events)?);
        for intent in &changes.intents {
            rest.push(outbox::put(&self.outbox.message(tenant, intent.clone()))?);
        }

        // Queried after the tip was read, so an entry that is appended meanwhile fails the commit.
        let (mut writes, is_whole) = self.erasures(tenant, &changes.erasures).await?;
        writes.push(Write::verify(layout::MARK, mark));
        writes.extend(rest.into_iter().filter(|_| is_whole));
        Ok((writes, is_whole))
    }

    async fn erasures(
        &self,
        tenant: &Tenant,
        subjects: &[String],
    ) -> Result<(Vec<Write>, bool), DbError> {
        let mut writes = Vec::new();
        for subject in BTreeSet::from_iter(subjects) {
            layout::check_indexed("a subject", subject.len())?;
            let entries = shapes::ENTRIES_TO_ERASE.of(tenant, [subject.encode()]);
            let messages = shapes::MESSAGES_ABOUT.with([tenant.encode(), subject.encode()]);
            let (entries, messages) = tokio::try_join!(
                self.client.query(&entries, ERASED_AT_ONCE),
                self.client.query(&messages, ERASED_AT_ONCE),
            )?;
            writes.extend(entries.into_iter().map(|found| ledger::forget(found.path)));
            writes.extend(messages.into_iter().map(|found| Write::delete(found.path)));
            if writes.len() >= ERASED_AT_ONCE as usize {
                return Ok((writes, false));
            }
        }
        Ok((writes, true))
    }
}

/// The store's mark, given its document.
pub(crate) fn mark_in(found: Option<&Snapshot>) -> Result<String, DbError> {
    found.map_or(Ok(String::new()), |found| found.fields.get("mark"))
}

/// The one write that has the effect of `writes`, applied in order to one document.
fn outcome_of(
    tenant: &Tenant,
    path: &str,
    writes: &[&store::Write],
    found: Option<&Snapshot>,
) -> Result<Write, CommitError> {
    let mut version = found.map_or(Ok(ABSENT), |found| found.fields.get("version"))?;
    let mut outcome = Write::delete(path);
    for store::Write { kind, key, expected, body, expires_at } in writes {
        if expected.is_some_and(|expected| expected != version) {
            return Err(CommitError::Conflict);
        }
        (version, outcome) = match body.clone() {
            Some(body) => {
                let (kind, key, version) = ((*kind).to_owned(), key.clone(), version + 1);
                let filed = Filed { kind, key, version, body, expires_at: *expires_at };
                (version, put(tenant, &filed)?)
            }
            None => (ABSENT, Write::delete(path)),
        };
    }
    let depends_on_it = writes.iter().any(|it| it.expected.is_some() || it.body.is_some());
    Ok(if depends_on_it { outcome.if_still(found) } else { outcome })
}
