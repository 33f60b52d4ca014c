//! A user in the ledger. Each entry about one carries the fields that it changed, so that the
//! entries, in order, give the user back. A field with no value is written as empty text.

use std::collections::BTreeMap;

use gangway_core::Id;
use gangway_core::ledger::{Entry, Event};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::user::User;

const PLAIN: [&str; 6] =
    ["email_verified", "phone_verified", "role", "status", "created_at", "signed_in_at"];
/// These can be erased.
const PERSONAL: [&str; 4] = ["email", "username", "name", "phone"];

/// Adds to `event` what differs between the two.
pub(crate) fn with_changes(mut event: Event, before: Option<&User>, after: &User) -> Event {
    let (before, after) = (json!(before), json!(after));
    for field in PLAIN.into_iter().chain(PERSONAL).filter(|&field| before[field] != after[field]) {
        let text = after[field].as_str().unwrap_or_default();
        event = match after[field] {
            Value::Bool(flag) => event.with(field, flag),
            _ if PERSONAL.contains(&field) => event.personal(field, text),
            _ => event.with(field, text),
        };
    }
    event
}

/// The fields that a user's entries have set so far.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Fields(BTreeMap<String, Value>);

impl Fields {
    /// `personal` holds those of the entry's personal values that have not been erased.
    pub(crate) fn apply(&mut self, entry: &Entry, personal: &BTreeMap<String, String>) {
        let details: Value = serde_json::from_str(&entry.details).unwrap_or_default();
        let plain = PLAIN.map(|field| (field, details.get(field).cloned()));
        let personal = PERSONAL.map(|field| (field, personal.get(field).map(|text| json!(text))));
        for (field, value) in plain.into_iter().chain(personal) {
            match value {
                Some(value) if value == "" => drop(self.0.remove(field)),
                Some(value) => drop(self.0.insert(field.to_owned(), value)),
                None => {}
            }
        }
    }

    pub(crate) fn forget(&mut self) {
        self.0.retain(|field, _| PLAIN.contains(&field.as_str()));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn text(&self, field: &str) -> Option<&str> {
        self.0.get(field)?.as_str()
    }

    /// `None` once their personal values have been erased.
    pub(crate) fn user(&self, id: Id) -> Option<User> {
        let mut fields = json!(self.0);
        fields["id"] = json!(id);
        serde_json::from_value(fields).ok()
    }
}
