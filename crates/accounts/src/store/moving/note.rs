//! What a commit changed, kept as a document of that very commit until the mirror has it too.
//!
//! A note holds no values. Whoever carries it reads them anew, so notes may be carried in any
//! order, more than once, and by any instance.

use std::collections::BTreeSet;
use std::time::Duration;

use gangway_core::{Clock, Id, Random};
use serde::{Deserialize, Serialize};

use crate::store::{ChangeSet, Write};

/// A key may be an address. A copy finds whatever a note that has expired would have told.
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
