//! A change set, as one commit.

use std::collections::{BTreeMap, BTreeSet};

use gangway_core::Tenant;
use gangway_core::db::DbError;

use super::client::Snapshot;
use super::fields::Field;
use super::write::Write;
use super::{Firestore, documents, entry, layout, message, shapes};
use crate::store::{self, ABSENT, ChangeSet, CommitError, Filed};

/// An erasure with this many entries or messages would outgrow a commit sooner or later.
const ERASED_AT_ONCE: u32 = 500;

impl Firestore {
    pub(super) async fn commit_changes(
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

    /// The writes, and whether they are the whole change. Of a long erasure, all but the end goes
    /// first, so that whoever is being erased is still there to be erased again after a crash.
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
        rest.extend(entry::append(&self.ledger, tenant, end, &changes.events)?);
        for intent in &changes.intents {
            rest.push(message::put(&self.outbox.message(tenant, intent.clone()))?);
        }

        // Looked for after the tip was read, so an entry that is missed here fails the commit.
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
            writes.extend(entries.into_iter().map(|found| entry::forget(found.path)));
            writes.extend(messages.into_iter().map(|found| Write::delete(found.path)));
            if writes.len() >= ERASED_AT_ONCE as usize {
                return Ok((writes, false));
            }
        }
        Ok((writes, true))
    }
}

/// The store's mark, given its document.
pub(super) fn mark_in(found: Option<&Snapshot>) -> Result<String, DbError> {
    found.map_or(Ok(String::new()), |found| found.fields.get("mark"))
}

/// What `writes`, in order, make of one document.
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
                (version, documents::put(tenant, &filed)?)
            }
            None => (ABSENT, Write::delete(path)),
        };
    }
    let depends_on_it = writes.iter().any(|it| it.expected.is_some() || it.body.is_some());
    Ok(if depends_on_it { outcome.if_still(found) } else { outcome })
}
