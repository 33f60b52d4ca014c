//! Read models that are derived from a tenant's ledger: a [`UserActivity`] for each user, the
//! [`Signal`]s in those, and the [`Tally`] of all users.
//!
//! The tally holds the cursor, and every commit to these records checks the tally's version. So
//! each entry counts exactly once, however many instances run, and a page that was read before an
//! erasure cannot restore the erased values.

mod rebuild;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use gangway_core::db::DbError;
use gangway_core::ledger::{BatchProjection, Entry, USER_ERASED};
use gangway_core::store::{Chain, LedgerStore};
use gangway_core::worker::Worker;
use gangway_core::{Id, Tenant, Timestamp, async_trait};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub(crate) use self::rebuild::rebuild;
use crate::model::account::{Claim, handles_of};
use crate::model::audit::Fields;
use crate::model::location::GeoLocation;
use crate::model::user::Status;
use crate::store::{
    ChangeSet, Range, Record, Records, Store, StoreError, Stored, decode, retrying,
};

/// Raise it when more is derived from the same entries. Older records are then derived again.
const FORMAT: u32 = 1;
/// Keeps a commit within the 500 writes that a document store may allow.
const PAGE: u32 = 100;
const SIGNED_IN: &str = "user.signed_in";
const REGISTERED: &str = "user.registered";
/// The most devices, and the most locations, that are kept. The oldest is dropped first.
const MAX_KEPT: usize = 20;
/// The most names in one count, which keeps the tally small. Further ones are counted as [`OTHER`].
const MAX_COUNTED: usize = 1_000;
const OTHER: &str = "Other";
const TALLY_KEY: &str = "all";

/// Pending changes to users' activity. Saving also updates the signals and the tally.
struct Draft {
    tally: Stored<Tally>,
    /// Each user's activity, before and after the changes.
    activities: BTreeMap<Id, (UserActivity, UserActivity)>,
}

impl Draft {
    /// `tally` is read first, so that the commit fails if an activity has changed since.
    async fn open(
        records: &Records,
        tally: Stored<Tally>,
        users: BTreeSet<Id>,
    ) -> Result<Self, StoreError> {
        let users = Vec::from_iter(users);
        let found = UserActivity::load_each(records, &users).await?;
        let activities =
            users.into_iter().zip(found).map(|(id, it)| (id, (it.clone(), it))).collect();
        Ok(Self { tally, activities })
    }

    fn activity(&mut self, user: Id) -> &mut UserActivity {
        &mut self.activities.get_mut(&user).expect("the draft was opened with this user").1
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
            // Release 0.1.0 left a closed account with no claim to be found by.
            for user in
                after.fields.user(after.user).iter().filter(|it| it.status == Status::Deleted)
            {
                for handle in handles_of(user) {
                    changes.overwrite(&Claim { handle, user: user.id }, None);
                }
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
    let mut draft = Draft::open(records, Tally::load(records).await?, [user].into()).await?;
    draft.activity(user).forget();
    draft.save(changes);
    Ok(())
}

/// Applies one page of the ledger, and returns the new cursor. Returns `None` if it cleared old
/// records for a rebuild, and must be called again.
async fn advance(records: &Records) -> Result<Option<u64>, StoreError> {
    let (tally, mut changes) = (Tally::load(records).await?, ChangeSet::default());
    if tally.is_clearing || tally.format < FORMAT {
        return clear_some(records, tally).await.map(|()| None);
    }
    let (tenant, after) = (records.tenant(), tally.stats.through_entry);
    let page = records.ledger().page(tenant, after, PAGE).await?;
    let entries = page.run_from(after).map_err(|fault| {
        DbError::Value(format!("the ledger of `{tenant}` cannot be followed: {fault}"))
    })?;
    let Some(last) = entries.last() else { return Ok(Some(after)) };
    let about_users = entries.iter().filter(|entry| entry.kind.starts_with("user."));
    let about_users = about_users.filter_map(|entry| Some((entry.subject.parse().ok()?, entry)));
    let users = about_users.clone().map(|(user, _)| user).collect();
    let mut draft = Draft::open(records, tally, users).await?;
    for (user, entry) in about_users {
        draft.activity(user).apply(entry, &page.personal_of(entry.seq));
        draft.tally.stats.sign_ins += u64::from(entry.kind == SIGNED_IN);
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

async fn ledger_length(records: &Records) -> Result<u64, StoreError> {
    Ok(records.ledger().page(records.tenant(), 0, 0).await?.tip.seq)
}

/// Applies every entry that the ledger has now.
async fn catch_up(records: &Records) -> Result<(), StoreError> {
    let length = ledger_length(records).await?;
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

/// One user's fields, devices and locations.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct UserActivity {
    user: Id,
    /// Empty for someone who never was a user, or has been erased.
    fields: Fields,
    /// The latest first.
    pub(crate) devices: Vec<Device>,
    /// The latest first.
    pub(crate) places: Vec<Signal>,
}

/// A browser that a user has signed in on.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub(crate) struct Device {
    /// Such as "Firefox on Linux".
    pub(crate) agent: String,
    /// `phone`, `tablet`, `desktop` or `unknown`.
    #[serde(default)]
    device_type: String,
    /// The /24 or /56 that it last came from.
    pub(crate) network: String,
    pub(crate) sign_ins: u64,
    #[schema(value_type = String)]
    pub(crate) seen_at: Timestamp,
    /// The id in the device's cookie. It is removed from responses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(ignore)]
    pub(crate) cookie: Option<String>,
}

/// The latest time that a user registered or signed in from one place.
#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub(crate) struct Signal {
    /// Its number in the ledger.
    entry: u64,
    /// `user.registered` or `user.signed_in`.
    kind: String,
    #[schema(value_type = String)]
    user: Id,
    pub(crate) place: GeoLocation,
    /// The /24 or /56 that they came from.
    network: String,
    /// Whether they had been seen before, and only in other countries.
    pub(crate) is_new_country: bool,
    #[schema(value_type = String)]
    pub(crate) at: Timestamp,
}

impl UserActivity {
    fn new(user: Id) -> Self {
        Self { user, fields: Fields::default(), devices: Vec::new(), places: Vec::new() }
    }

    pub(crate) async fn load(records: &Records, user: Id) -> Result<Self, StoreError> {
        let found = records.get::<Self>(&user.to_string()).await?;
        Ok(found.map_or_else(|| Self::new(user), |found| found.value))
    }

    async fn load_each(records: &Records, users: &[Id]) -> Result<Vec<Self>, StoreError> {
        let found = records.documents_at::<Self>(users).await?;
        let or_new = |(&user, found)| Ok(decode(found)?.map_or(Self::new(user), |it| it.value));
        users.iter().zip(found).map(or_new).collect()
    }

    /// `personal` holds those of the entry's personal values that have not been erased.
    fn apply(&mut self, entry: &Entry, personal: &BTreeMap<String, String>) {
        if entry.kind == USER_ERASED {
            *self = Self::new(self.user);
            return;
        }
        self.fields.apply(entry, personal);
        let text = |name: &str| personal.get(name).cloned().unwrap_or_default();
        if entry.kind == SIGNED_IN && personal.contains_key("device") {
            let cookie = Some(text("device"));
            let earlier = take(&mut self.devices, |it| it.cookie == cookie);
            let sign_ins = earlier.map_or(0, |it| it.sign_ins) + 1;
            let (agent, network) = (text("agent"), text("network"));
            let device_type =
                personal.get("device_type").map_or(guess_type(&agent), |it| it).into();
            let seen_at = entry.at;
            self.devices
                .insert(0, Device { agent, device_type, network, sign_ins, seen_at, cookie });
            self.devices.truncate(MAX_KEPT);
        }
        if [SIGNED_IN, REGISTERED].contains(&&*entry.kind)
            && let Ok(place) = serde_json::from_str::<GeoLocation>(&text("place"))
        {
            let is_new_country = !self.places.is_empty()
                && self.places.iter().all(|it| it.place.country != place.country);
            take(&mut self.places, |it| it.place.to_string() == place.to_string());
            let signal = Signal {
                entry: entry.seq,
                kind: entry.kind.clone(),
                user: self.user,
                place,
                network: text("network"),
                is_new_country,
                at: entry.at,
            };
            self.places.insert(0, signal);
            self.places.truncate(MAX_KEPT);
        }
    }

    fn forget(&mut self) {
        self.fields.forget();
        self.devices.clear();
        self.places.clear();
    }
}

/// For a sign-in of release 0.1.0, which recorded only the browser and the system.
fn guess_type(agent: &str) -> &'static str {
    match agent.rsplit(" on ").next() {
        Some("Android" | "iOS") => "phone",
        Some("ChromeOS" | "Windows" | "macOS" | "Linux") => "desktop",
        _ => "unknown",
    }
}

fn take<T>(items: &mut Vec<T>, is_it: impl Fn(&T) -> bool) -> Option<T> {
    items.iter().position(is_it).map(|index| items.remove(index))
}

impl Record for UserActivity {
    const KIND: &'static str = "footprint";

    fn key(&self) -> String {
        self.user.to_string()
    }
}

impl Record for Signal {
    const KIND: &'static str = "signal";

    fn key(&self) -> String {
        format!("{:020}", self.entry)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Tally {
    #[serde(default)]
    format: u32,
    pub(crate) stats: Stats,
    /// A rebuild has begun, and the old activities and signals are still being removed.
    is_clearing: bool,
}

/// Counts of users. Someone who has been erased is in none but `sign_ins`.
#[derive(Default, Serialize, Deserialize, ToSchema)]
pub(crate) struct Stats {
    pub(crate) users: u64,
    pub(crate) by_status: BTreeMap<String, u64>,
    by_role: BTreeMap<String, u64>,
    /// By where each was last seen.
    pub(crate) by_country: BTreeMap<String, u64>,
    /// Such as "Rhône, FR". Beyond 1,000 of them, the rest are counted as "Other".
    #[serde(default)]
    pub(crate) by_region: BTreeMap<String, u64>,
    /// Such as "Lyon, Rhône, FR". Beyond 1,000 of them, the rest are counted as "Other".
    #[serde(default)]
    pub(crate) by_city: BTreeMap<String, u64>,
    /// `phone`, `tablet`, `desktop` or `unknown`.
    #[serde(default)]
    pub(crate) by_device_type: BTreeMap<String, u64>,
    /// By what each last signed in on.
    pub(crate) by_agent: BTreeMap<String, u64>,
    pub(crate) sign_ins: u64,
    /// The last ledger entry that is counted.
    through_entry: u64,
}

impl Default for Tally {
    fn default() -> Self {
        Self { format: FORMAT, stats: Stats::default(), is_clearing: false }
    }
}

impl Tally {
    pub(crate) async fn load(records: &Records) -> Result<Stored<Self>, StoreError> {
        Ok(records.get(TALLY_KEY).await?.unwrap_or_else(|| Stored::new(Self::default())))
    }
}

impl Stats {
    /// Adds a user to the counts with `by` 1, or removes them with -1.
    fn count(&mut self, activity: &UserActivity, by: i64) {
        let Some(status) = activity.fields.text("status") else { return };
        self.users = self.users.saturating_add_signed(by);
        let (place, device) =
            (activity.places.first().map(|it| &it.place), activity.devices.first());
        let (region, city) =
            (place.and_then(GeoLocation::region), place.and_then(GeoLocation::city));
        for (counts, key) in [
            (&mut self.by_status, Some(status)),
            (&mut self.by_role, activity.fields.text("role")),
            (&mut self.by_country, place.map(|it| &*it.country)),
            (&mut self.by_region, region.as_deref()),
            (&mut self.by_city, city.as_deref()),
            (&mut self.by_agent, device.map(|it| &*it.agent)),
            (&mut self.by_device_type, device.map(|it| &*it.device_type)),
        ] {
            let Some(key) = key else { continue };
            let has_place = counts.contains_key(key) || by > 0 && counts.len() < MAX_COUNTED;
            let key = if has_place { key } else { OTHER };
            let count = counts.remove(key).unwrap_or(0).saturating_add_signed(by);
            counts.extend((count > 0).then(|| (key.to_owned(), count)));
        }
    }
}

impl Record for Tally {
    const KIND: &'static str = "tally";

    fn key(&self) -> String {
        TALLY_KEY.to_owned()
    }
}
