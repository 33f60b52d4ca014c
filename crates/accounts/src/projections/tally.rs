//! The counts of one tenant.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::UserActivity;
use crate::store::{Record, Records, StoreError, Stored};

pub(super) const KEY: &str = "all";

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(crate) stats: Stats,
    /// A rebuild has begun, and the old activities and signals are still being removed.
    pub(super) is_clearing: bool,
}

/// Counts of users. Someone who has been erased is in none but `sign_ins`.
#[derive(Default, Serialize, Deserialize, ToSchema)]
pub(crate) struct Stats {
    pub(crate) users: u64,
    pub(crate) by_status: BTreeMap<String, u64>,
    by_role: BTreeMap<String, u64>,
    /// By where each was last seen.
    pub(crate) by_country: BTreeMap<String, u64>,
    /// By what each last signed in on.
    pub(crate) by_agent: BTreeMap<String, u64>,
    pub(crate) sign_ins: u64,
    /// The last ledger entry that is counted.
    pub(super) through_entry: u64,
}

impl Tally {
    pub(crate) async fn load(records: &Records) -> Result<Stored<Self>, StoreError> {
        Ok(records.get(KEY).await?.unwrap_or_else(|| Stored::new(Self::default())))
    }
}

impl Stats {
    /// Adds a user to the counts with `by` 1, or removes them with -1.
    pub(super) fn count(&mut self, activity: &UserActivity, by: i64) {
        let Some(status) = activity.fields.text("status") else { return };
        self.users = self.users.saturating_add_signed(by);
        for (counts, key) in [
            (&mut self.by_status, Some(status)),
            (&mut self.by_role, activity.fields.text("role")),
            (&mut self.by_country, activity.places.first().map(|it| &*it.place.country)),
            (&mut self.by_agent, activity.devices.first().map(|it| &*it.agent)),
        ] {
            let Some(key) = key else { continue };
            let count = counts.remove(key).unwrap_or(0).saturating_add_signed(by);
            counts.extend((count > 0).then(|| (key.to_owned(), count)));
        }
    }
}

impl Record for Tally {
    const KIND: &'static str = "tally";

    fn key(&self) -> String {
        KEY.to_owned()
    }
}
