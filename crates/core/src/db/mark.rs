//! Where a store stands in a move. Its JSON is a stored format.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::DbError;
use crate::Id;

/// A store's part in a move.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// None: it is in use, or blank.
    #[default]
    Free,
    /// It is in use, and each commit leaves a note for its mirror.
    Leading,
    /// It is being copied to.
    Unfinished,
    /// It is a whole copy of a store that was still being written.
    Standby,
    /// It is a whole copy of a store that was at rest.
    Ready,
    /// Its data has moved on.
    Closed,
}

/// A stage, and the move that it is a stage of. The default is stored as the empty text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// The store's part.
    pub stage: Stage,
    /// Which two stores the move is between. See [`Mark::pair_of`].
    pub pair: String,
    /// Names one unbroken stretch of mirroring. `None` in a move without a mirror.
    pub epoch: Option<Id>,
    /// Counts the changes, so that whoever read an earlier mark fails to swap it.
    pub turn: u64,
}

impl Mark {
    /// A name for two places that is the same in both directions, and gives neither away.
    pub fn pair_of(mut places: [String; 2]) -> String {
        places.sort();
        hex::encode(&Sha256::digest(places.join("\n"))[..16])
    }

    /// The next mark of the same move.
    #[must_use]
    pub fn then(&self, stage: Stage) -> Self {
        Self { stage, turn: self.turn + 1, ..self.clone() }
    }

    /// Why the store cannot be served, in words that follow its name.
    pub fn refusal(&self) -> Option<&'static str> {
        match self.stage {
            Stage::Free | Stage::Leading | Stage::Ready => None,
            Stage::Unfinished => {
                Some("is an unfinished copy. Run the same `store copy` or `store switch` again")
            }
            Stage::Standby if self.epoch.is_some() => Some(
                "is only a mirror, and may lack the latest commits. Name the store that leads in \
                 ACCOUNTS_STORE_URL, or name that one as the mirror; only if it is lost, run \
                 `store restored`",
            ),
            Stage::Standby => Some(
                "is a copy of a store that was still in use. Finish the move with `store switch`; \
                 if the other store is lost, run `store restored`",
            ),
            Stage::Closed => Some(
                "was closed by `store switch`. Use the store that it moved to; if that is lost, \
                 run `store restored`",
            ),
        }
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.stage {
            Stage::Free => Ok(()),
            _ => f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?),
        }
    }
}

impl FromStr for Mark {
    type Err = DbError;

    fn from_str(text: &str) -> Result<Self, DbError> {
        if text.is_empty() {
            return Ok(Self::default());
        }
        serde_json::from_str(text)
            .map_err(|why| DbError::Value(format!("the mark of a move is unreadable: {why}")))
    }
}
