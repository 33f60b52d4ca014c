//! Where accounts are stored: the SQL store, and moving or mirroring to another store.
//!
//! A binary can bring a store of its own, by implementing [`Store`].

mod dual;
mod moving;
mod records;
mod sql;

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use gangway_core::db::DbError;
use gangway_core::moving::{Mark, Stage};
use gangway_core::store::LedgerStore;
use gangway_core::store::documents::OpenStores;
pub use gangway_core::store::documents::{
    ABSENT, ChangeSet, CommitError, Document, Edit, FullDocument, Range, Store, Verbatim, Write,
};
pub(crate) use gangway_core::store::documents::{Record, Stored};
use gangway_core::{Tenant, async_trait};
use gangway_web::Context;

pub use self::dual::Dual;
pub use self::moving::{Move, Moved};
use self::moving::{mark_of, swap};
pub(crate) use self::records::{MaybeConflict, Records, StoreError, decode, retrying};
pub use self::sql::SqlStore;

/// An instance that has a mirror may mark the store again after each attempt.
const ATTEMPTS: usize = 10;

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

/// A store with no mirror. It accepts no commit while a move has closed it.
#[derive(Clone)]
pub struct Single(Arc<dyn Verbatim>);

impl Single {
    /// Uses `store` with no mirror.
    pub fn new(store: Arc<dyn Verbatim>) -> Self {
        Self(store)
    }

    /// Prepares the store for `serve`.
    ///
    /// # Errors
    /// If a move has closed the store, or has not finished filling it.
    pub async fn admit(&self) -> Result<()> {
        let mark = self.mark_if_open().await?;
        // The relay is about to deliver this copy's messages. Without its mark, the store cannot
        // be copied to again, which would put those messages back.
        if mark.stage == Stage::Ready {
            swap(&*self.0, &mark, &Mark::default()).await?;
        }
        self.mark_if_open().await.map(drop)
    }

    /// Opens a store that a move has closed or left out of date. Returns whether it was closed.
    ///
    /// # Errors
    /// If the store is an unfinished copy, or a move is changing it now.
    pub async fn reopen(&self) -> Result<bool> {
        let mark = mark_of(&*self.0).await?;
        let Some(why) = mark.refusal() else { return Ok(false) };
        ensure!(mark.stage != Stage::Unfinished, "the accounts' store {why}");
        ensure!(swap(&*self.0, &mark, &Mark::default()).await?, "a move is changing this store");
        Ok(true)
    }

    async fn mark_if_open(&self) -> Result<Mark> {
        let mark = mark_of(&*self.0).await?;
        match mark.refusal() {
            Some(why) if mark.stage != Stage::Leading => bail!("the accounts' store {why}"),
            _ => Ok(mark),
        }
    }
}

#[async_trait]
impl Store for Single {
    async fn get(
        &self,
        tenant: &Tenant,
        kind: &str,
        key: &str,
    ) -> Result<Option<Document>, DbError> {
        self.0.get(tenant, kind, key).await
    }

    async fn get_each(
        &self,
        tenant: &Tenant,
        names: &[(&str, &str)],
    ) -> Result<Vec<Option<Document>>, DbError> {
        self.0.get_each(tenant, names).await
    }

    async fn list(
        &self,
        tenant: &Tenant,
        kind: &str,
        range: Range<'_>,
    ) -> Result<Vec<Document>, DbError> {
        self.0.list(tenant, kind, range).await
    }

    async fn commit(&self, tenant: &Tenant, changes: ChangeSet) -> Result<(), CommitError> {
        for _ in 0..ATTEMPTS {
            match self.0.commit(tenant, changes.clone()).await {
                Err(CommitError::Conflict) => {}
                outcome => return outcome,
            }
            let mark = self.mark_if_open().await.map_err(into_db_error)?;
            if mark == Mark::default() {
                break;
            }
            // This commit makes the store differ from its copy or mirror. Clearing the mark tells
            // a later switch that it must compare everything.
            swap(&*self.0, &mark, &Mark::default()).await?;
        }
        Err(CommitError::Conflict)
    }

    fn ledger(&self) -> &dyn LedgerStore {
        self.0.ledger()
    }
}
