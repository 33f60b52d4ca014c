//! `user rebuild`: derives a tenant's documents again from its ledger, while the service runs. The
//! old documents may be corrupt, so they are read as text.

use anyhow::ensure;
use gangway_core::Id;
use gangway_core::ledger::{self, Verdict};

use super::{PAGE, TALLY_KEY, Tally, UserActivity, catch_up};
use crate::model::account::{Claim, handles_of};
use crate::model::user::User;
use crate::store::{
    ABSENT, ChangeSet, Document, Range, Record, Records, StoreError, Stored, Write, retrying,
};

/// What a rebuild found.
#[derive(Default)]
pub(crate) struct Rebuilt {
    pub(crate) users: u64,
    /// Users and claims that were missing, or differed from the ledger.
    pub(crate) repaired: u64,
    /// The keys of users that the ledger does not know. They are left as they are.
    pub(crate) unknown_users: Vec<String>,
}

pub(crate) async fn rebuild(records: &Records) -> anyhow::Result<Rebuilt> {
    let verdict = ledger::verify(records.ledger(), records.tenant(), &[]).await?;
    ensure!(matches!(verdict, Verdict::Intact(_)), "the ledger does not verify: {verdict}");
    retrying(|| async {
        let mut changes = ChangeSet::default();
        let version = version(records.document::<Tally>(TALLY_KEY).await?.as_ref());
        changes.overwrite(&Tally { is_clearing: true, ..Tally::default() }, Some(version));
        records.commit(changes).await
    })
    .await?;
    catch_up(records).await?;

    let mut rebuilt = Rebuilt::default();
    let mut activities = Scan::default();
    while let Some(Document { key, .. }) = activities.next::<UserActivity>(records).await? {
        let id = key.parse()?;
        rebuilt.users += 1;
        rebuilt.repaired += retrying(|| restore_user(records, id)).await?;
    }
    let mut claims = Scan::default();
    while let Some(Document { key, .. }) = claims.next::<Claim>(records).await? {
        rebuilt.repaired += retrying(|| drop_if_stale(records, &key)).await?;
    }
    let mut users = Scan::default();
    while let Some(Document { key, .. }) = users.next::<User>(records).await? {
        if is_known(records, &key).await? {
            rebuilt.repaired += retrying(|| restore_claims(records, &key)).await?;
        } else {
            rebuilt.unknown_users.push(key);
        }
    }
    Ok(rebuilt)
}

/// The document is read before the ledger, so a change in between fails the commit.
async fn restore_user(records: &Records, id: Id) -> Result<u64, StoreError> {
    let found = records.document::<User>(&id.to_string()).await?;
    catch_up(records).await?;
    let Some(user) = UserActivity::load(records, id).await?.fields.user(id) else { return Ok(0) };
    if found.as_ref().and_then(parsed).as_ref() == Some(&user) {
        return Ok(0);
    }
    let mut changes = ChangeSet::default();
    changes.overwrite(&user, Some(version(found.as_ref())));
    records.commit(changes).await.map(|()| 1)
}

async fn drop_if_stale(records: &Records, key: &str) -> Result<u64, StoreError> {
    let Some(found) = records.document::<Claim>(key).await? else { return Ok(0) };
    if let Some(claim) = parsed::<Claim>(&found).filter(|claim| claim.handle == key) {
        let holder = records.document::<User>(&claim.user.to_string()).await?;
        if holder
            .as_ref()
            .and_then(parsed)
            .is_some_and(|it| handles_of(&it).contains(&claim.handle))
        {
            return Ok(0);
        }
    }
    let (mut changes, expected) = (ChangeSet::default(), Some(found.version));
    changes.writes.push(Write {
        kind: Claim::KIND,
        key: found.key,
        expected,
        body: None,
        expires_at: None,
    });
    records.commit(changes).await.map(|()| 1)
}

async fn is_known(records: &Records, key: &str) -> Result<bool, StoreError> {
    catch_up(records).await?;
    Ok(records.document::<UserActivity>(key).await?.is_some()
        || records.document::<User>(key).await?.is_none())
}

async fn restore_claims(records: &Records, key: &str) -> Result<u64, StoreError> {
    let Some(user) = records.get::<User>(key).await? else { return Ok(0) };
    let mut changes = ChangeSet::default();
    for handle in handles_of(&user) {
        if records.document::<Claim>(&handle).await?.is_none() {
            changes.put(&Stored::new(Claim { handle, user: user.id }));
        }
    }
    let missing = changes.writes.len() as u64;
    if missing > 0 {
        // Fails the commit if they have given up a handle meanwhile.
        changes.put(&user);
        records.commit(changes).await?;
    }
    Ok(missing)
}

fn version(document: Option<&Document>) -> u64 {
    document.map_or(ABSENT, |document| document.version)
}

fn parsed<T: Record>(document: &Document) -> Option<T> {
    serde_json::from_str(&document.body).ok()
}

/// A pass over all documents of one kind.
#[derive(Default)]
struct Scan {
    page: std::vec::IntoIter<Document>,
    after: Option<String>,
}

impl Scan {
    async fn next<T: Record>(&mut self, records: &Records) -> Result<Option<Document>, StoreError> {
        if self.page.len() == 0 {
            let range = Range { after: self.after.as_deref(), ..Range::first(PAGE) };
            self.page = records.documents::<T>(range).await?.into_iter();
        }
        Ok(self.page.next().inspect(|document| self.after = Some(document.key.clone())))
    }
}
