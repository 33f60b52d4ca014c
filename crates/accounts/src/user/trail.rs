//! A user in the ledger. Each entry about one carries the fields that it changed, so that the
//! entries, in order, give the user back. A field with no value is written as empty text.

use gangway_core::ledger::Event;
use serde_json::{Value, json};

use super::User;

pub(crate) const PLAIN: [&str; 6] =
    ["email_verified", "phone_verified", "role", "status", "created_at", "signed_in_at"];
/// These can be erased.
pub(crate) const PERSONAL: [&str; 4] = ["email", "username", "name", "phone"];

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
