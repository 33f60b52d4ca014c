//! Read models that are derived from a tenant's ledger: a [`UserActivity`] for each user, the
//! [`Signal`]s in those, and the [`Tally`] of all users.
//!
//! The tally holds the cursor, and every commit to these records checks the tally's version. So
//! each entry counts exactly once, however many instances run, and a page that was read before an
//! erasure cannot restore the erased values.

mod activity;
mod rebuild;
mod tally;

use std::collections::btree_map::Entry as Slot;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use gangway_core::db::DbError;
use gangway_core::ledger::BatchProjection;
use gangway_core::store::{Chain, LedgerStore};
use gangway_core::worker::Worker;
use gangway_core::{Id, Tenant, async_trait};

pub(crate) use self::activity::{Device, Signal, UserActivity};
pub(crate) use self::rebuild::rebuild;
pub(crate) use self::tally::{Stats, Tally};
use crate::store::{ChangeSet, Range, Record, Records, Store, StoreError, Stored, retrying};

/// The kind of a user's last entry.
pub(crate) const ERASED: &str = "user.erased";
/// Keeps a commit within the 500 writes that a document store may allow.
const PAGE: u32 = 100;

/// Pending changes to users' activity. Saving also updates the signals and the tally.
struct Draft<'a> {
    records: &'a Records,
    tally: Stored<Tally>,
    /// Each user's activity, before and after the changes.
    activities: BTreeMap<Id, (UserActivity, UserActivity)>,
}

impl<'a> Draft<'a> {
    async fn open(records: &'a Records) -> Result<Self, StoreError> {
        Ok(Self { records, tally: Tally::load(records).await?, activities: BTreeMap::new() })
    }

    async fn activity(&mut self, user: Id) -> Result<&mut UserActivity, StoreError> {
        Ok(match self.activities.entry(user) {
            Slot::Occupied(slot) => &mut slot.into_mut().1,
            Slot::Vacant(slot) => {
                let found = UserActivity::load(self.records, user).await?;
                &mut slot.insert((found.clone(), found)).1
            }
        })
    }

    fn save(mut self, changes: &mut ChangeSet) {
        for (before, after) in self.activities.into_values() {
            self.tally.stats.count(&before, -1);
            self.tally.stats.count(&after, 1);
            for gone in before.places.iter().filter(|it| !after.places.contains(it)) {
                changes.remove::<Signal>(gone.key());
            }
            for new in after.places.iter().filter(|it| !before.places.contains(it)) {
                changes.overwrite(new, None);
            }
            if after.fields.is_empty() {
                changes.remove::<UserActivity>(after.key());
            } else {
                changes.overwrite(&after, None);
            }
        }
        changes.put(&self.tally);
    }
}

/// Adds to `changes` the removal of everything that was derived from the personal data of `user`.
pub(crate) async fn forget(
    records: &Records,
    user: Id,
    changes: &mut ChangeSet,
) -> Result<(), StoreError> {
    let mut draft = Draft::open(records).await?;
    draft.activity(user).await?.forget();
    draft.save(changes);
    Ok(())
}

/// Applies one page of the ledger, and returns the new cursor. Returns `None` if it cleared old
/// records for a rebuild, and must be called again.
async fn advance(records: &Records) -> Result<Option<u64>, StoreError> {
    let (mut draft, mut changes) = (Draft::open(records).await?, ChangeSet::default());
    if draft.tally.is_clearing {
        return clear_some(records, draft.tally).await.map(|()| None);
    }
    let (tenant, after) = (records.tenant(), draft.tally.stats.through_entry);
    let page = records.ledger().page(tenant, after, PAGE).await?;
    let entries = page.run_from(after).map_err(|fault| {
        DbError::Value(format!("the ledger of `{tenant}` cannot be followed: {fault}"))
    })?;
    let Some(last) = entries.last() else { return Ok(Some(after)) };
    for entry in entries.iter().filter(|entry| entry.kind.starts_with("user.")) {
        let Ok(user) = entry.subject.parse() else { continue };
        draft.activity(user).await?.apply(entry, &page.personal_of(entry.seq));
        draft.tally.stats.sign_ins += u64::from(entry.kind == activity::SIGNED_IN);
    }
    draft.tally.stats.through_entry = last.seq;
    draft.save(&mut changes);
    records.commit(changes).await.map(|()| Some(last.seq))
}

/// Deletes one page of old records. Signals go first, since an erasure finds them through the
/// user's activity.
async fn clear_some(records: &Records, mut tally: Stored<Tally>) -> Result<(), StoreError> {
    let mut changes = ChangeSet::default();
    for signal in records.documents::<Signal>(Range::first(PAGE)).await? {
        changes.remove::<Signal>(signal.key);
    }
    if changes.writes.is_empty() {
        for activity in records.documents::<UserActivity>(Range::first(PAGE)).await? {
            changes.remove::<UserActivity>(activity.key);
        }
    }
    tally.value = Tally { is_clearing: !changes.writes.is_empty(), ..Tally::default() };
    changes.put(&tally);
    records.commit(changes).await
}

/// Applies every entry that the ledger has now.
async fn catch_up(records: &Records) -> Result<(), StoreError> {
    let length = records.ledger().page(records.tenant(), 0, 0).await?.tip.seq;
    loop {
        match advance(records).await {
            Ok(Some(cursor)) if cursor >= length => return Ok(()),
            // A conflict means that another instance has applied the same page, so it is ignored.
            Err(error @ StoreError::Failed(_)) => return Err(error),
            _ => {}
        }
    }
}

/// The worker that keeps these records up to date for every tenant.
pub(crate) struct ActivityProjection {
    store: Arc<dyn Store>,
    /// Each tenant's last known cursor, so that an unchanged ledger needs no read.
    reached: HashMap<Tenant, u64>,
}

impl ActivityProjection {
    pub(crate) fn new(store: Arc<dyn Store>) -> Self {
        Self { store, reached: HashMap::new() }
    }
}

#[async_trait]
impl BatchProjection for ActivityProjection {
    const NAME: &'static str = "accounts.projections";

    fn ledger(&self) -> &dyn LedgerStore {
        self.store.ledger()
    }

    async fn apply_batch(&mut self, Chain { tenant, length, .. }: &Chain) -> anyhow::Result<bool> {
        if tenant.is_of_app() || self.reached.get(tenant).is_some_and(|seq| seq >= length) {
            return Ok(false);
        }
        let records = Records::new(self.store.clone(), tenant.clone());
        let reached = retrying(|| advance(&records)).await?.filter(|seq| seq >= length);
        self.reached.extend(reached.map(|seq| (tenant.clone(), seq)));
        Ok(reached.is_none())
    }
}

#[async_trait]
impl Worker for ActivityProjection {
    async fn step(&mut self) -> anyhow::Result<Duration> {
        self.follow_chains().await
    }
}
