//! What staff can do. The admin API, the console and the commands are thin layers over these.

pub(crate) mod actions;
pub(crate) mod enrol;
pub(crate) mod export;
pub(crate) mod ip_blocks;
pub(crate) mod search;
pub(crate) mod tenants;

use gangway_core::Id;
use gangway_core::ledger::Event;
use gangway_web::Error;

use crate::context::refusal;

const MAX_REASON_CHARS: usize = 500;

/// Who made a change.
#[derive(Clone, Copy)]
pub(crate) enum Actor {
    User(Id),
    /// Whoever can run the binary with the service's settings.
    CommandLine,
}

impl Actor {
    pub(crate) fn sign(self, event: Event) -> Event {
        match self {
            Self::User(id) => event.with("actor", id),
            Self::CommandLine => event.with("actor", "command_line"),
        }
    }
}

/// Checks the reason that an admin gives for a block or a ban.
fn reason(typed: &str) -> Result<&str, Error> {
    let text = typed.trim();
    let is_sound =
        (1..=MAX_REASON_CHARS).contains(&text.chars().count()) && !text.contains(char::is_control);
    let why = || format!("Give a reason, on one line of up to {MAX_REASON_CHARS} characters.");
    is_sound.then_some(text).ok_or_else(|| refusal::invalid("reason", why()))
}
