//! Documents. One field, `place`, orders them by kind and key, so listing needs no composite index.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use gangway_accounts::store::{
    self, ABSENT, ChangeSet, CommitError, Document, Edit, FullDocument, Range, Store, Verbatim,
};
use gangway_core::db::DbError;
use gangway_core::ledger::Tip;
use gangway_core::outbox::{Message, Selection};
use gangway_core::store::{Cursor, Journal, LedgerStore};
use gangway_core::{Id, Tenant, Timestamp, async_trait};

use crate::client::{Snapshot, Write};
use crate::fields::{Field, Fields};
use crate::layout::{self, MAX_INDEXED_BYTES};
use crate::shapes::{self, Bound};
use crate::{Firestore, ledger, outbox};

/// A byte that never occurs in UTF-8, so it sorts after any key with the same prefix.
const END: u8 = 0xff;
const SWEEP_EVERY: Duration = Duration::from_secs(5);
const SWEPT_AT_ONCE: u32 = 100;
/// The most entries or messages that one commit erases. A commit's size is limited.
const ERASED_AT_ONCE: u32 = 500;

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
        let (mut writes, is_whole) = self.removals(tenant, changes).await?;
        writes.push(Write::verify(layout::MARK, mark));
        writes.extend(rest.into_iter().filter(|_| is_whole));
        Ok((writes, is_whole))
    }

    /// The writes that erase and cancel, and whether they are all that it takes.
    async fn removals(
        &self,
        tenant: &Tenant,
        changes: &ChangeSet,
    ) -> Result<(Vec<Write>, bool), DbError> {
        let (mut writes, subjects) = (Vec::new(), BTreeSet::from_iter(&changes.erasures));
        for subject in &subjects {
            layout::check_indexed("a subject", subject.len())?;
            let entries = shapes::ENTRIES_TO_ERASE.of(tenant, [subject.encode()]);
            let entries = self.client.query(&entries, ERASED_AT_ONCE).await?;
            writes.extend(entries.into_iter().map(|found| ledger::forget(found.path)));
            if writes.len() >= ERASED_AT_ONCE as usize {
                return Ok((writes, false));
            }
        }
        let about = subjects.iter().map(|subject| Selection::About(subject));
        let keys = changes.cancellations.iter().map(|key| Selection::Key(key));
        let (selections, mut deleted): (Vec<_>, _) = (about.chain(keys).collect(), BTreeSet::new());
        for selection in selections {
            let messages = self.selected(tenant, selection, ERASED_AT_ONCE).await?;
            let is_new = |found: &Snapshot| deleted.insert(found.path.clone());
            writes.extend(messages.into_iter().filter(is_new).map(|it| Write::delete(it.path)));
            if writes.len() >= ERASED_AT_ONCE as usize {
                return Ok((writes, false));
            }
        }
        Ok((writes, true))
    }
}

/// A value of `place` to use as a query's bound. It is cut to just over the longest stored value,
/// which does not change how it compares.
pub(crate) fn bound(kind: &str, key: &str) -> Vec<u8> {
    let mut place = layout::pair(kind, key);
    place.truncate(kind.len() + MAX_INDEXED_BYTES + 2);
    place
}

pub(crate) fn put(tenant: &Tenant, filed: &FullDocument) -> Result<Write, DbError> {
    let FullDocument { kind, key, version, body, expires_at } = filed;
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

pub(crate) fn filed(Snapshot { fields, .. }: &Snapshot) -> Result<FullDocument, DbError> {
    Ok(FullDocument {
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
                let filed = FullDocument { kind, key, version, body, expires_at: *expires_at };
                (version, put(tenant, &filed)?)
            }
            None => (ABSENT, Write::delete(path)),
        };
    }
    let depends_on_it = writes.iter().any(|it| it.expected.is_some() || it.body.is_some());
    Ok(if depends_on_it { outcome.if_still(found) } else { outcome })
}

/// The data just as it is stored, for a move to or from another store.
#[async_trait]
impl Verbatim for Firestore {
    async fn mark(&self) -> Result<String, DbError> {
        mark_in(self.client.get(layout::MARK).await?.as_ref())
    }

    async fn tenants(&self) -> Result<Vec<Tenant>, DbError> {
        let paths = self.client.paths_in(layout::TENANTS).await?;
        let mut tenants: BTreeSet<_> =
            paths.iter().filter_map(|it| layout::tenant_at(it)).collect();
        tenants.extend(self.chains("").await?.into_iter().map(|chain| chain.tenant));
        tenants.extend(self.queues().await?);
        Ok(tenants.into_iter().collect())
    }

    async fn documents_at(
        &self,
        tenant: &Tenant,
        names: &[(String, String)],
    ) -> Result<Vec<Option<FullDocument>>, DbError> {
        let paths: Vec<_> =
            names.iter().map(|(kind, key)| layout::document(tenant, kind, key)).collect();
        let asked: Vec<_> = paths.iter().map(String::as_str).collect();
        let found = self.client.get_all(&asked).await?;
        paths.iter().map(|path| found.get(path).map(filed).transpose()).collect()
    }

    async fn documents(
        &self,
        tenant: &Tenant,
        after: Option<(&str, &str)>,
        limit: u32,
    ) -> Result<Vec<FullDocument>, DbError> {
        let after = after.map(|(kind, key)| bound(kind, key));
        let query =
            shapes::DOCUMENTS_RISING.of(tenant, []).bound(Bound::GreaterThan, after.as_ref());
        self.client.query(&query, limit).await?.iter().map(filed).collect()
    }

    async fn cursors(&self, tenant: &Tenant) -> Result<BTreeMap<String, Cursor>, DbError> {
        let found = self.client.scan(&shapes::CURSORS_OF.with([tenant.encode()])).await?;
        found.iter().map(|it| Ok((it.fields.get("reader")?, ledger::cursor(it)?))).collect()
    }

    async fn messages(&self, after: Option<Id>, limit: u32) -> Result<Vec<Message>, DbError> {
        let query = shapes::MESSAGES_BY_ID.with([]).bound(Bound::GreaterThan, after.as_ref());
        self.client.query(&query, limit).await?.iter().map(outbox::read).collect()
    }

    async fn apply(
        &self,
        tenant: &Tenant,
        from: &str,
        to: &str,
        edits: Vec<Edit>,
    ) -> Result<(), CommitError> {
        let tip = layout::tenant(tenant);
        let plan = || async {
            let found = self.client.get_all(&[layout::MARK, &tip]).await?;
            let (mark, tip) = (found.get(layout::MARK), found.get(&tip));
            if mark_in(mark)? != from {
                return Err(CommitError::Conflict);
            }
            let mut writes = vec![match from == to {
                true => Write::verify(layout::MARK, mark),
                false => {
                    let fields = Fields::default().with("mark", &to.to_owned());
                    Write::put(layout::MARK, fields).if_still(mark)
                }
            }];
            let start = ledger::tip(tip)?;
            let mut end = start;
            for edit in &edits {
                writes.extend(writes_of(tenant, edit, &mut end)?);
            }
            writes.extend((end != start).then(|| ledger::move_tip(tenant, end).if_still(tip)));
            Ok((writes, ()))
        };
        self.client.change(plan).await
    }
}

/// The writes for one edit. An append also advances `end`.
fn writes_of(tenant: &Tenant, edit: &Edit, end: &mut Tip) -> Result<Vec<Write>, CommitError> {
    Ok(vec![match edit {
        Edit::Append { after, .. } if after != end => return Err(CommitError::Conflict),
        Edit::Append { entries, personal, .. } => {
            *end = entries.last().map_or(*end, |last| Tip { seq: last.seq, hash: last.hash });
            let writes = entries.iter().map(|it| ledger::create(tenant, it, personal));
            return Ok(writes.collect::<Result<_, _>>()?);
        }
        Edit::Put(filed) => put(tenant, filed)?,
        Edit::Remove { kind, key } => Write::delete(layout::document(tenant, kind, key)),
        Edit::Forget(seq) => ledger::forget(layout::entry(tenant, *seq)),
        Edit::Cursor { reader, cursor: Some(cursor) } => ledger::put_cursor(tenant, reader, cursor),
        Edit::Cursor { reader, cursor: None } => Write::delete(layout::cursor(tenant, reader)),
        Edit::Enqueue(queued) => outbox::put(queued)?,
        Edit::Dequeue(id) => Write::delete(layout::message(*id)),
    }])
}
