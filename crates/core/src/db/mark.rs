//! A store's stage in a move between stores. The JSON of a [`Mark`] is a stored format.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Database, DbError, OpenError, ReadTx, WriteTx, restore, tx};
use crate::{Id, sql};

/// A store's part in a move.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// It is in no move: it is in use, or blank.
    #[default]
    Free,
    /// It is in use, and each commit leaves a note for its mirror.
    Leading,
    /// It is being copied to.
    Unfinished,
    /// It is a complete copy of a store that was still being written.
    Standby,
    /// It is a complete copy of a store that was not being written.
    Ready,
    /// Its data has moved to another store.
    Closed,
}

/// A stage, and the move that it is a stage of. The default is stored as the empty text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// The store's part.
    pub stage: Stage,
    /// Which two stores the move is between. See [`Mark::pair_of`].
    pub pair: String,
    /// Identifies one unbroken period of mirroring. `None` in a move without a mirror.
    pub epoch: Option<Id>,
    /// Counts the changes, so that a swap from an older mark fails.
    pub turn: u64,
}

impl Mark {
    /// An id for two locations. It does not depend on their order, and reveals neither.
    pub fn pair_of(mut places: [String; 2]) -> String {
        places.sort();
        const_hex::encode(&Sha256::digest(places.join("\n"))[..16])
    }

    /// The next mark of the same move.
    #[must_use]
    pub fn then(&self, stage: Stage) -> Self {
        Self { stage, turn: self.turn + 1, ..self.clone() }
    }

    /// Why the store cannot be served. The text continues a sentence that starts with the store's
    /// name.
    pub fn refusal(&self) -> Option<&'static str> {
        match self.stage {
            Stage::Free | Stage::Leading | Stage::Ready => None,
            Stage::Unfinished => {
                Some("is an unfinished copy. Run the same `store copy` or `store switch` again")
            }
            Stage::Standby if self.epoch.is_some() => Some(
                "is only a mirror, and may lack the latest commits. Configure the store that leads, \
                 alone or beside this one. Only if it is lost, run `store restored`",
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

/// What a mark in an SQL database is about.
#[gangway_core::word_enum]
pub enum Scope {
    /// All of it.
    Database,
    /// Its accounts and tenants.
    Accounts,
}

crate::stored_as_text!(Scope);

impl Scope {
    /// The text of its [`Mark`].
    pub async fn mark(self, tx: &mut ReadTx) -> Result<String, DbError> {
        tx.one(sql!("SELECT mark FROM core_moves WHERE scope = $1", self)).await
    }

    /// As [`mark`](Self::mark), and also locks the mark until `tx` ends.
    pub async fn hold(self, tx: &mut WriteTx) -> Result<String, DbError> {
        if tx.is_sqlite() {
            return self.mark(tx).await;
        }
        tx.one(sql!("SELECT mark FROM core_moves WHERE scope = $1 FOR SHARE", self)).await
    }

    /// Sets the mark to `to`, if it is still `from`. Returns whether it was.
    pub async fn swap(self, tx: &mut WriteTx, from: &str, to: &str) -> Result<bool, DbError> {
        if from == to {
            return Ok(self.hold(tx).await? == from);
        }
        if !tx.is_sqlite() {
            // Shared locks on a row can block a writer for ever. A table lock has a fair queue.
            tx.script("LOCK TABLE core_moves IN EXCLUSIVE MODE").await?;
        }
        let swap =
            sql!("UPDATE core_moves SET mark = $3 WHERE scope = $1 AND mark = $2", self, from, to);
        Ok(tx.execute(swap).await? == 1)
    }
}

/// The mark of the whole database.
pub async fn mark_of(db: &Database) -> Result<Mark, DbError> {
    Scope::Database.mark(&mut db.read().await?).await?.parse()
}

/// Checks that the database may be served.
///
/// # Errors
///
/// [`DbError::Shut`], with the reason, if a move has closed it.
pub async fn ensure_servable(tx: &mut ReadTx) -> Result<(), DbError> {
    let mark: Mark = Scope::Database.mark(tx).await?.parse()?;
    mark.refusal().map_or(Ok(()), |why| Err(DbError::Shut(why)))
}

/// Sets the mark of the whole database to `to`, if it is still `from`, and invalidates every lease.
/// Returns whether the mark was set.
pub async fn replace_mark(db: &Database, from: &Mark, to: &Mark) -> Result<bool, DbError> {
    let mut tx = db.write_for_workers().await?;
    if !Scope::Database.swap(&mut tx, &from.to_string(), &to.to_string()).await? {
        return Ok(false);
    }
    // An instance that is still running must not go on signing from a database that has been
    // closed.
    match to.stage {
        Stage::Closed => tx::withhold_leases(&mut tx).await?,
        _ => tx::revoke_fences(&mut tx).await?,
    }
    tx.commit().await.map(|()| true)
}

/// Checks the mark when `serve` starts. A copy that is ready becomes an ordinary database. It is
/// also marked as restored, because its source may have been served since the copy was made.
pub(super) async fn admit(tx: &mut WriteTx) -> Result<(), OpenError> {
    let text = Scope::Database.mark(tx).await?;
    let mark: Mark = text.parse()?;
    if let Some(why) = mark.refusal() {
        return Err(OpenError::Moving(why));
    }
    if mark.stage == Stage::Ready {
        if !Scope::Database.swap(tx, &text, "").await? {
            return Err(OpenError::Moving("is being written by `store copy`"));
        }
        restore::mark_in(tx).await?;
    }
    Ok(())
}
