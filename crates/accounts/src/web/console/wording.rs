//! Roles, statuses and ledger entries, in an operator's words.

use gangway_web::Role;
use gangway_web::console::{Badge, Tone};

use crate::model::user::Status;

pub(super) fn role(role: &Role) -> String {
    sentence(role.as_str())
}

pub(super) fn status(status: &Status) -> Badge {
    match status {
        Status::Pending => Badge::new(Tone::Busy, "Unconfirmed"),
        Status::Active => Badge::new(Tone::Good, "Active"),
        Status::Blocked => Badge::new(Tone::Warning, "Blocked"),
        Status::Banned => Badge::new(Tone::Bad, "Banned"),
        Status::Deleted => Badge::new(Tone::Neutral, "Closed"),
    }
}

/// `user.signed_in` gives "Signed in".
pub(super) fn sentence(name: &str) -> String {
    let words =
        name.trim_start_matches("user.").replace("totp", "authenticator app").replace('_', " ");
    words.chars().take(1).flat_map(char::to_uppercase).chain(words.chars().skip(1)).collect()
}

pub(super) fn tone(kind: &str) -> Tone {
    match kind {
        "user.created" | "user.registered" | "user.unblocked" => Tone::Good,
        "user.blocked" | "user.role_changed" | "user.closed" => Tone::Warning,
        "user.banned" | "user.session_revoked" | "user.passkey_cloned" => Tone::Bad,
        _ => Tone::Neutral,
    }
}
