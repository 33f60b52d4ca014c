//! `user rebuild`: derives the read models again, and repairs users and claims from them.
//!
//! It works beside the running service, a page of documents at a time. Each page is read, checked
//! and repaired in one commit, and is read again after a conflict. Old documents are read as text,
//! since they may be corrupt.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use anyhow::ensure;
use gangway_core::Id;
use gangway_core::ledger::{self, Verdict};

use super::{FORMAT, PAGE, TALLY_KEY, Tally, UserActivity, catch_up, ledger_length};
use crate::model::account::{Claim, handles_of};
use crate::model::user::User;
use crate::store::{
    ABSENT, ChangeSet, Document, Range, Record, Records, StoreError, Stored, Write, retrying,
};

/// What a rebuild found.
#[derive(Default)]
pub(crate) struct Rebuilt {
    pub(crate) users: usize,
    /// Users, claims and activities that were missing, or differed from the ledger.
    pub(crate) repaired: usize,
    /// The keys of users that the ledger does not know. They are left as they are.
    pub(crate) unknown_users: Vec<String>,
}

pub(crate) async fn rebuild(records: &Records) -> anyhow::Result<Rebuilt> {
    let verdict = ledger::verify(records.ledger(), records.tenant(), &[]).await?;
    ensure!(matches!(verdict, Verdict::Intact(_)), "the ledger does not verify: {verdict}");
    let old_activities = ActivitySnapshot::take(records).await?;
    retrying(|| async {
        let mut changes = ChangeSet::default();
        let version = version(records.document::<Tally>(TALLY_KEY).await?.as_ref());
        changes.overwrite(&Tally { is_clearing: true, ..Tally::default() }, Some(version));
        records.commit(changes).await
    })
    .await?;
    catch_up(records).await?;

    let repaired = old_activities.count_wrong(records).await?;
    let mut rebuilt = Rebuilt { repaired, ..Rebuilt::default() };
    let mut activities = Pages::default();
    while let Some(keys) = activities.next_keys::<UserActivity>(records).await? {
        let ids = keys.iter().map(|key| key.parse()).collect::<Result<Vec<Id>, _>>()?;
        rebuilt.users += ids.len();
        rebuilt.repaired += retrying(|| restore_users(records, &ids)).await?;
    }
    let mut claims = Pages::default();
    while let Some(keys) = claims.next_keys::<Claim>(records).await? {
        rebuilt.repaired += retrying(|| drop_stale_claims(records, &keys)).await?;
    }
    let mut users = Pages::default();
    while let Some(mut keys) = users.next_keys::<User>(records).await? {
        let unknown = unknown_users(records, &keys).await?;
        keys.retain(|key| !unknown.contains(key));
        rebuilt.unknown_users.extend(unknown);
        rebuilt.repaired += retrying(|| restore_claims(records, &keys)).await?;
    }
    Ok(rebuilt)
}

/// The activities as they were before a rebuild, which deletes them all, right or wrong.
struct ActivitySnapshot {
    /// The last ledger entry that they should reflect.
    cursor: u64,
    hashes: BTreeMap<String, u64>,
}

impl ActivitySnapshot {
    async fn take(records: &Records) -> Result<Self, StoreError> {
        let length = ledger_length(records).await?;
        let cursor = match records.document::<Tally>(TALLY_KEY).await?.as_ref().map(parsed) {
            Some(Some(Tally { format: FORMAT, stats, .. })) => stats.through_entry.min(length),
            // A corrupt tally gives no cursor, so every difference counts.
            Some(None) => length,
            // Nothing has been derived yet, or not in this format.
            _ => 0,
        };
        Ok(Self { cursor, hashes: activity_hashes(records).await? })
    }

    /// Counts those that differ from the stored ones. A user with an entry after the cursor is left
    /// out, since their activity may only have been behind.
    async fn count_wrong(self, records: &Records) -> Result<usize, StoreError> {
        let (old, new) = (self.hashes, activity_hashes(records).await?);
        let keys = old.keys().chain(new.keys());
        let mut wrong = BTreeSet::from_iter(keys.filter(|&key| old.get(key) != new.get(key)));
        for after in (self.cursor..ledger_length(records).await?).step_by(PAGE as usize) {
            for entry in records.ledger().page(records.tenant(), after, PAGE).await?.entries {
                wrong.remove(&entry.subject);
            }
        }
        Ok(wrong.len())
    }
}

/// A hash of each stored activity, by its key.
async fn activity_hashes(records: &Records) -> Result<BTreeMap<String, u64>, StoreError> {
    let hasher = BuildHasherDefault::<DefaultHasher>::new();
    let (mut hashes, mut pages) = (BTreeMap::new(), Pages::default());
    while let Some(page) = pages.next::<UserActivity>(records).await? {
        hashes.extend(page.into_iter().map(|it| (it.key, hasher.hash_one(it.body))));
    }
    Ok(hashes)
}

/// The documents are read before the ledger, so a change in between fails the commit.
async fn restore_users(records: &Records, ids: &[Id]) -> Result<usize, StoreError> {
    let documents = records.documents_at::<User>(ids).await?;
    catch_up(records).await?;
    let mut changes = ChangeSet::default();
    for (activity, found) in UserActivity::load_each(records, ids).await?.iter().zip(documents) {
        if let Some(user) = activity.fields.user(activity.user)
            && found.as_ref().and_then(parsed).as_ref() != Some(&user)
        {
            changes.overwrite(&user, Some(version(found.as_ref())));
        }
    }
    let repaired = changes.writes.len();
    commit_if_any(records, changes).await.map(|()| repaired)
}

/// Deletes each of these claims, unless its user has that handle.
async fn drop_stale_claims(records: &Records, keys: &[String]) -> Result<usize, StoreError> {
    let documents = records.documents_at::<Claim>(keys).await?.into_iter().flatten();
    let claim_in = |found: &Document| parsed::<Claim>(found).filter(|it| it.handle == found.key);
    let documents = Vec::from_iter(documents.map(|found| (claim_in(&found), found)));
    let claims = Vec::from_iter(documents.iter().filter_map(|(claim, _)| claim.as_ref()));
    let holders = Vec::from_iter(claims.iter().map(|claim| claim.user));
    let mut held = BTreeSet::new();
    for (claim, holder) in claims.iter().zip(records.documents_at::<User>(&holders).await?) {
        let handles = holder.as_ref().and_then(parsed).map(|user| handles_of(&user));
        held.extend(handles.into_iter().flatten().find(|handle| *handle == claim.handle));
    }

    let mut changes = ChangeSet::default();
    for (_, Document { key, version, .. }) in documents {
        if !held.contains(&key) {
            let (kind, expected) = (Claim::KIND, Some(version));
            changes.writes.push(Write { kind, key, expected, body: None, expires_at: None });
        }
    }
    let dropped = changes.writes.len();
    commit_if_any(records, changes).await.map(|()| dropped)
}

/// Those of these users who have no activity, and were not erased meanwhile.
async fn unknown_users(records: &Records, keys: &[String]) -> Result<Vec<String>, StoreError> {
    catch_up(records).await?;
    let activities = keys.iter().zip(records.documents_at::<UserActivity>(keys).await?);
    let unknown = Vec::from_iter(activities.filter(|(_, it)| it.is_none()).map(|(key, _)| key));
    let users = records.documents_at::<User>(&unknown).await?;
    Ok(users.into_iter().flatten().map(|user| user.key).collect())
}

/// Writes the claims that these users lack. Of two with the same handle, the first gets it.
async fn restore_claims(records: &Records, keys: &[String]) -> Result<usize, StoreError> {
    let users = records.documents_at::<User>(keys).await?;
    let users: Vec<Stored<User>> =
        users.iter().flatten().map(Stored::decode).collect::<Result<_, _>>()?;
    let handles = Vec::from_iter(users.iter().flat_map(|user| handles_of(user)));
    let claims = records.documents_at::<Claim>(&handles).await?;
    let mut taken = BTreeSet::from_iter(claims.into_iter().flatten().map(|claim| claim.key));

    let (mut changes, mut restored) = (ChangeSet::default(), 0);
    for user in &users {
        let mut missing = handles_of(user);
        missing.retain(|handle| taken.insert(handle.clone()));
        if !missing.is_empty() {
            // Fails the commit if they have given up a handle meanwhile.
            changes.put(user);
        }
        for handle in missing {
            changes.put(&Stored::new(Claim { handle, user: user.id }));
            restored += 1;
        }
    }
    commit_if_any(records, changes).await.map(|()| restored)
}

async fn commit_if_any(records: &Records, changes: ChangeSet) -> Result<(), StoreError> {
    if changes.writes.is_empty() { Ok(()) } else { records.commit(changes).await }
}

fn version(document: Option<&Document>) -> u64 {
    document.map_or(ABSENT, |document| document.version)
}

fn parsed<T: Record>(document: &Document) -> Option<T> {
    serde_json::from_str(&document.body).ok()
}

/// A pass over all documents of one kind.
#[derive(Default)]
struct Pages {
    after: Option<String>,
}

impl Pages {
    async fn next<T: Record>(
        &mut self,
        records: &Records,
    ) -> Result<Option<Vec<Document>>, StoreError> {
        let range = Range { after: self.after.as_deref(), ..Range::first(PAGE) };
        let page = records.documents::<T>(range).await?;
        let Some(last) = page.last() else { return Ok(None) };
        self.after = Some(last.key.clone());
        Ok(Some(page))
    }

    async fn next_keys<T: Record>(
        &mut self,
        records: &Records,
    ) -> Result<Option<Vec<String>>, StoreError> {
        Ok(self.next::<T>(records).await?.map(|page| page.into_iter().map(|it| it.key).collect()))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use gangway_core::testing::TestDatabase;
    use gangway_core::{Clock, Random, Tenant, Timestamp};

    use super::*;
    use crate::model::account::Account;
    use crate::store::SqlStore;

    async fn register(records: &Records, number: u8) -> String {
        let (id, email) = (Id::from_bytes([number; 16]), format!("{number}@example.com"));
        let account = Account::new(User::new(id, &email.parse().unwrap(), Timestamp::UNIX_EPOCH));
        let mut changes = ChangeSet::default();
        account.save(account.event("user.registered"), &mut changes);
        records.commit(changes).await.unwrap();
        id.to_string()
    }

    async fn damage<T: Record>(records: &Records, key: &str, body: Option<&str>) {
        let (key, body) = (key.to_owned(), body.map(str::to_owned));
        let mut changes = ChangeSet::default();
        changes.writes.push(Write { kind: T::KIND, key, expected: None, body, expires_at: None });
        records.commit(changes).await.unwrap();
    }

    #[tokio::test]
    async fn an_activity_counts_as_repaired_if_it_was_wrong_but_not_if_it_was_behind() {
        let database = TestDatabase::sqlite();
        let db = database.open(&[SqlStore::MIGRATIONS]).await;
        let store = SqlStore::in_database(&db, Clock::system(), Random::system());
        let records = &Records::new(Arc::new(store), Tenant::default());
        let repaired = async || rebuild(records).await.unwrap().repaired;

        let (lost, spoiled) = (register(records, 1).await, register(records, 2).await);
        register(records, 3).await;
        assert_eq!(repaired().await, 0, "none had been derived");
        register(records, 4).await;
        assert_eq!(repaired().await, 0, "one had not been derived");

        damage::<UserActivity>(records, &lost, None).await;
        damage::<UserActivity>(records, &spoiled, Some("{spoiled")).await;
        damage::<UserActivity>(records, "stray", Some("{}")).await;
        assert_eq!(repaired().await, 3);

        damage::<UserActivity>(records, &lost, None).await;
        damage::<Tally>(records, TALLY_KEY, Some("{spoiled")).await;
        assert_eq!(repaired().await, 1);
        assert_eq!(repaired().await, 0);
    }
}
