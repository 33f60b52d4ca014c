//! One user's fields, devices and locations, as derived from the ledger.

use std::collections::BTreeMap;

use gangway_core::ledger::Entry;
use gangway_core::{Id, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::ERASED;
use crate::model::audit::Fields;
use crate::model::location::GeoLocation;
use crate::store::{Record, Records, StoreError};

pub(super) const SIGNED_IN: &str = "user.signed_in";
const REGISTERED: &str = "user.registered";
/// The most devices, and the most locations, that are kept. The oldest is dropped first.
const MAX_KEPT: usize = 20;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct UserActivity {
    pub(super) user: Id,
    /// Empty for someone who never was a user, or has been erased.
    pub(super) fields: Fields,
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

    /// `personal` holds those of the entry's personal values that have not been erased.
    pub(super) fn apply(&mut self, entry: &Entry, personal: &BTreeMap<String, String>) {
        if entry.kind == ERASED {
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
            self.devices.insert(0, Device { agent, network, sign_ins, seen_at: entry.at, cookie });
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

    pub(super) fn forget(&mut self) {
        self.fields.forget();
        self.devices.clear();
        self.places.clear();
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
