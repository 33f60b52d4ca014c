//! The audit trail of a user. Each ledger entry records the fields that it changed, so replaying
//! the entries rebuilds the user. A field with no value is written as empty text.

use std::collections::BTreeMap;

use gangway_core::Id;
use gangway_core::ledger::{Entry, Event};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::user::User;

/// Sorts every field of [`User`] but its id into two lists. A field that is in neither list is a
/// compile error here. Otherwise no entry would record it, and `user rebuild` would erase it.
macro_rules! audited_fields {
    (plain: $($plain:ident),+; personal: $($personal:ident),+;) => {
        const PLAIN: &[&str] = &[$(stringify!($plain)),+];
        /// The fields that are erased with the user.
        const PERSONAL: &[&str] = &[$(stringify!($personal)),+];
        const _: fn(User) -> User =
            |user| User { id: user.id, $($plain: user.$plain,)+ $($personal: user.$personal,)+ };
    };
}

audited_fields! {
    plain: email_verified, phone_verified, role, status, created_at, signed_in_at;
    personal: email, username, name, phone;
}

/// Adds to `event` each field that differs between `before` and `after`.
pub(crate) fn with_changes(mut event: Event, before: Option<&User>, after: &User) -> Event {
    let (before, after) = (json!(before), json!(after));
    for &field in PLAIN.iter().chain(PERSONAL).filter(|&&field| before[field] != after[field]) {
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
        let plain = PLAIN.iter().map(|&field| (field, details.get(field).cloned()));
        let personal =
            PERSONAL.iter().map(|&field| (field, personal.get(field).map(|text| json!(text))));
        for (field, value) in plain.chain(personal) {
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

#[cfg(test)]
mod tests {
    use gangway_core::Timestamp;

    use super::*;

    /// The compiler checks the names of the fields, but not what serde calls them.
    #[test]
    fn the_audited_fields_are_those_of_a_stored_user() {
        let email = "bo@example.com".parse().unwrap();
        let stored = json!(User::new(Id::from_bytes([1; 16]), &email, Timestamp::UNIX_EPOCH));
        let mut stored: Vec<_> = stored.as_object().unwrap().keys().collect();
        let mut audited = [&["id"], PLAIN, PERSONAL].concat();
        stored.sort();
        audited.sort();
        assert_eq!(stored, audited);
    }
}
