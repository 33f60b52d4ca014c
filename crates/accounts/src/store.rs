//! Where accounts are stored: the SQL store, and moving or mirroring to another store.
//!
//! A binary can bring a store of its own, by implementing [`Store`].

mod dual;
mod moving;
mod records;
mod single;
mod sql;

use gangway_core::db::DbError;
use gangway_core::store::documents::OpenStores;
pub use gangway_core::store::documents::{
    ABSENT, ChangeSet, CommitError, Document, Edit, Filed, Range, Store, Verbatim, Write,
};
pub(crate) use gangway_core::store::documents::{Record, Stored};
use gangway_web::Context;

pub use self::dual::Dual;
pub use self::moving::{Move, Moved};
pub(crate) use self::records::{MaybeConflict, Records, StoreError, retrying};
pub use self::single::Single;
pub use self::sql::SqlStore;

/// The store or stores that accounts are in.
#[derive(Clone)]
pub enum Stores {
    /// One store, as on every site that is not moving.
    Single(Single),
    /// A store and its mirror.
    Dual(Dual),
}

impl Stores {
    /// The stores that the kernel has opened, or `None` if the app is off.
    pub fn of(context: &Context) -> Option<Self> {
        let OpenStores { configured, mirror, .. } = context.document_stores()?.clone();
        Some(match mirror {
            Some((mirror, pair)) => Self::Dual(Dual::new([configured, mirror], pair, context)),
            None => Self::Single(Single::new(configured)),
        })
    }

    /// Checks that a store accepts commits.
    ///
    /// # Errors
    /// If a move has closed every store, or a store cannot be read.
    pub async fn ensure_open(&self) -> anyhow::Result<()> {
        match self {
            Self::Single(single) => single.mark_if_open().await.map(drop),
            Self::Dual(dual) => dual.reading().await.map(drop),
        }
    }
}

fn into_db_error(why: anyhow::Error) -> DbError {
    why.downcast().unwrap_or_else(|why| DbError::Engine(format!("{why:#}")))
}
