//! What every move between stores has in common: the mark that says where a store stands in one,
//! and the words for how two stores differ.
//!
//! A mark lives in the store that it is about, and changes only by compare-and-swap. So whichever
//! process is killed, and whatever an instance's settings say, the stores know which may be served.

pub mod verbatim;

pub use crate::db::mark::{Mark, Stage};
pub use crate::db::tables::difference::{Difference, KeyNaming, Mismatch};
use crate::db::{Database, DbError, OpenError, ReadTx, WriteTx};
use crate::{Tenant, lease, restore, sql};

/// What a mark in an SQL database is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// All of it.
    Database,
    /// Its accounts and tenants.
    Accounts,
}

/// Hears how far a copy or a comparison has come.
pub trait Progress: Send + Sync {
    /// Work on a table or a tenant begins. It has `total` rows, if that is known.
    fn begin(&self, what: &str, total: Option<u64>);

    /// So many more rows are dealt with.
    fn advance(&self, rows: u64);

    /// That work has ended, and took so many writes and deletions.
    fn end(&self, changes: u64);
}

impl Scope {
    fn name(self) -> &'static str {
        match self {
            Self::Database => "database",
            Self::Accounts => "accounts",
        }
    }

    /// The text of its [`Mark`].
    pub async fn mark(self, tx: &mut ReadTx) -> Result<String, DbError> {
        tx.one(sql!("SELECT mark FROM core_moves WHERE scope = $1", self.name())).await
    }

    /// As [`mark`](Self::mark), and it cannot change until `tx` ends.
    pub async fn hold(self, tx: &mut WriteTx) -> Result<String, DbError> {
        if tx.is_sqlite() {
            return self.mark(tx).await;
        }
        tx.one(sql!("SELECT mark FROM core_moves WHERE scope = $1 FOR SHARE", self.name())).await
    }

    /// Sets the mark to `to`, if it is still `from`. Returns whether it was.
    pub async fn swap(self, tx: &mut WriteTx, from: &str, to: &str) -> Result<bool, DbError> {
        if from == to {
            return Ok(self.hold(tx).await? == from);
        }
        if !tx.is_sqlite() {
            // Those who share a row's lock can keep a writer out for ever. A table's has a queue.
            tx.script("LOCK TABLE core_moves IN EXCLUSIVE MODE").await?;
        }
        let swap = sql!(
            "UPDATE core_moves SET mark = $3 WHERE scope = $1 AND mark = $2",
            self.name(),
            from,
            to,
        );
        Ok(tx.execute(swap).await? == 1)
    }
}

/// Where `db` as a whole stands.
pub async fn mark_of(db: &Database) -> Result<Mark, DbError> {
    Scope::Database.mark(&mut db.read().await?).await?.parse()
}

/// Fails, and says why, if a move has shut the database.
pub async fn ensure_servable(tx: &mut ReadTx) -> Result<(), DbError> {
    let mark: Mark = Scope::Database.mark(tx).await?.parse()?;
    mark.refusal().map_or(Ok(()), |why| Err(DbError::Shut(why)))
}

/// Gives `db` as a whole the mark `to`, if it still has `from`. Returns whether it had.
pub async fn replace_mark(db: &Database, from: &Mark, to: &Mark) -> Result<bool, DbError> {
    let mut tx = db.for_tenant(Tenant::of_app("kernel")).write().await?;
    if !Scope::Database.swap(&mut tx, &from.to_string(), &to.to_string()).await? {
        return Ok(false);
    }
    // An instance that was overlooked must not go on signing in a database that has been left.
    match to.stage {
        Stage::Closed => lease::withhold_all(&mut tx).await?,
        _ => lease::revoke_all(&mut tx).await?,
    }
    tx.commit().await.map(|()| true)
}

/// The gate that `serve` passes. A copy that is ready becomes a database in its own right, and a
/// restored one: nothing has kept its source from being served since.
pub(crate) async fn admit(tx: &mut WriteTx) -> Result<(), OpenError> {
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
