//! A note lists what one commit changed. It is stored in that same commit, and deleted once the
//! mirror has the changes.
//!
//! A note holds only keys. The values are read when they are copied, so notes may be handled in any
//! order, more than once, and by any instance.

use std::collections::BTreeSet;
use std::time::Duration;

use gangway_core::{Clock, Id, Random};
use serde::{Deserialize, Serialize};

use crate::store::{ChangeSet, Write};

/// Notes expire, since a key may be an e-mail address. `store copy` still finds the changes that an
/// expired note listed.
const LIFETIME: Duration = Duration::from_hours(7 * 24);

/// A document's kind and key.
pub(super) type Name = (String, String);

/// Its JSON is a stored format.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Note {
    pub(super) documents: BTreeSet<Name>,
    pub(super) erasures: BTreeSet<String>,
}

impl Note {
    pub(super) const KIND: &str = "mirror_note";

    /// Adds to `changes` the note about them.
    pub(crate) fn add_to(changes: &mut ChangeSet, clock: &Clock, random: &Random) {
        let names = changes.writes.iter().map(|it| (it.kind.to_owned(), it.key.clone()));
        let erasures = changes.erasures.iter().cloned().collect();
        let note = Self { documents: names.collect(), erasures };
        changes.writes.push(Write {
            kind: Self::KIND,
            key: Id::generate(clock, random).to_string(),
            expected: None,
            body: Some(serde_json::to_string(&note).expect("a note is plain data")),
            expires_at: Some(clock.after(LIFETIME)),
        });
    }
}
