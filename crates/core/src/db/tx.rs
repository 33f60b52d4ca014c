//! Transactions. One that is dropped rolls back, and one in which a statement failed cannot commit.
//!
//! Without that rule the engines would differ: SQLite would commit the other statements, and
//! PostgreSQL would roll back and report success.

use std::collections::HashMap;
use std::fmt::Debug;
use std::hash::Hash;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::timeout;

use super::driver::Connection;
use super::pool::Lent;
use super::{ACQUIRE_TIMEOUT, ArchiveFolder, Database, DbError, FromRow, Peers, Sql};
use crate::{Tenant, sql};

/// A consistent view of the database. A store function that only reads takes `&mut ReadTx`, and
/// then accepts a [`WriteTx`] too.
#[derive(Debug)]
pub struct ReadTx {
    inner: Lent,
    tenant: Tenant,
    pub(crate) archive: Option<ArchiveFolder>,
    /// Set while a statement runs. It stays set if the statement fails or is cancelled.
    doomed: bool,
}

/// A write transaction. It holds its tenant's turn until it commits or is dropped.
#[derive(Debug)]
#[must_use = "a write transaction rolls back unless it is committed"]
pub struct WriteTx {
    pub(super) view: ReadTx,
    pub(super) peers: Option<Arc<Peers>>,
    pub(super) turn: OwnedMutexGuard<()>,
    pub(super) intercept: Intercept,
}

impl ReadTx {
    pub(super) fn new(inner: Lent, db: &Database) -> Self {
        Self { inner, tenant: db.tenant.clone(), archive: db.archive.clone(), doomed: false }
    }

    /// The tenant whose ledger and outbox it uses.
    pub fn tenant(&self) -> &Tenant {
        &self.tenant
    }

    /// Runs a query, and returns every row.
    ///
    /// # Errors
    ///
    /// [`DbError::Value`] if a parameter or a column does not fit its type. After any other error,
    /// the transaction can only be dropped.
    pub async fn all<T: FromRow>(&mut self, sql: Sql) -> Result<Vec<T>, DbError> {
        let query = sql.into_statement()?;
        let rows = self.run(|connection| connection.fetch_all(query)).await?;
        rows.iter().map(T::from_row).collect()
    }

    /// Runs a query, and returns the first row if there is one. It fails as [`all`](Self::all)
    /// does.
    pub async fn optional<T: FromRow>(&mut self, sql: Sql) -> Result<Option<T>, DbError> {
        let query = sql.into_statement()?;
        let row = self.run(|connection| connection.fetch_optional(query)).await?;
        row.as_ref().map(T::from_row).transpose()
    }

    /// Runs a query, and returns the first row.
    ///
    /// # Errors
    ///
    /// [`DbError::Engine`] if there is no row, and the errors of [`all`](Self::all).
    pub async fn one<T: FromRow>(&mut self, sql: Sql) -> Result<T, DbError> {
        let none = || DbError::Engine("a query that must return a row returned none".to_owned());
        self.optional(sql).await?.ok_or_else(none)
    }

    pub(crate) fn is_sqlite(&self) -> bool {
        self.inner.is_sqlite()
    }

    pub(super) async fn run<'a, T, F: Future<Output = Result<T, DbError>>>(
        &'a mut self,
        statement: impl FnOnce(&'a mut Connection) -> F,
    ) -> Result<T, DbError> {
        if std::mem::replace(&mut self.doomed, true) {
            return Err(doomed());
        }
        let outcome = statement(&mut self.inner).await?;
        self.doomed = false;
        Ok(outcome)
    }
}

impl WriteTx {
    /// Runs a statement, and returns how many rows it changed.
    ///
    /// # Errors
    ///
    /// [`DbError::Value`] if a parameter cannot be stored, and nothing was run.
    /// [`DbError::Duplicate`] or [`DbError::Engine`] if the statement failed, and the transaction
    /// can then no longer commit.
    pub async fn execute(&mut self, sql: Sql) -> Result<u64, DbError> {
        let query = sql.into_statement()?;
        self.intercept.pass(WritePoint::Statement).await.inspect_err(|_| self.doomed = true)?;
        self.run(|connection| connection.execute(query)).await
    }

    /// Makes the changes durable.
    ///
    /// # Errors
    ///
    /// [`DbError::Engine`] if an earlier statement failed, or if the commit did. After a failed
    /// commit, the changes may or may not be stored.
    pub async fn commit(self) -> Result<(), DbError> {
        if self.doomed {
            return Err(doomed());
        }
        self.intercept.pass(WritePoint::BeforeCommit).await?;
        self.view.inner.commit().await?;
        drop(self.turn);
        self.intercept.pass(WritePoint::AfterCommit).await
    }

    pub(crate) async fn script(&mut self, statements: &'static str) -> Result<(), DbError> {
        self.run(|connection| connection.script(statements.into())).await
    }
}

fn doomed() -> DbError {
    DbError::Engine("an earlier statement of this transaction failed".to_owned())
}

impl Deref for WriteTx {
    type Target = ReadTx;

    fn deref(&self) -> &ReadTx {
        &self.view
    }
}

impl DerefMut for WriteTx {
    fn deref_mut(&mut self) -> &mut ReadTx {
        &mut self.view
    }
}

/// A point in a write transaction at which a simulator can inject a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WritePoint {
    /// A statement is about to run.
    Statement,
    /// Every statement has run, and none is durable.
    BeforeCommit,
    /// The changes are durable, and the writer has not been told.
    AfterCommit,
}

/// Sees every write of a [`Database`](super::Database). A deployment has none.
#[async_trait]
pub trait Interceptor: Debug + Send + Sync {
    /// Called at each `point`. The writer gets an error from here as if the engine had failed.
    async fn pass(&self, point: WritePoint) -> Result<(), DbError>;
}

#[derive(Clone, Debug, Default)]
pub(super) struct Intercept(pub Option<Arc<dyn Interceptor>>);

impl Intercept {
    pub(super) async fn pass(&self, point: WritePoint) -> Result<(), DbError> {
        match &self.0 {
            Some(interceptor) => interceptor.pass(point).await,
            None => Ok(()),
        }
    }
}

/// A queue for each key, such as a tenant whose writers run one at a time. They wait here in order,
/// without holding a connection, so that one busy tenant cannot take every connection. Its clones
/// share the queues.
#[derive(Clone, Debug)]
pub struct Turns<K = Tenant>(Arc<parking_lot::Mutex<HashMap<K, Arc<Mutex<()>>>>>);

impl<K> Default for Turns<K> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<K: Clone + Eq + Hash> Turns<K> {
    /// Waits for the turn of `key`, which lasts until the guard is dropped.
    ///
    /// # Errors
    ///
    /// [`DbError::Engine`] after 10 s.
    pub async fn wait(&self, key: &K) -> Result<OwnedMutexGuard<()>, DbError> {
        let queue = {
            let mut queues = self.0.lock();
            queues.retain(|_, queue| Arc::strong_count(queue) > 1);
            queues.entry(key.clone()).or_default().clone()
        };
        let too_long = |_| DbError::Engine("timed out waiting for earlier writers".to_owned());
        timeout(ACQUIRE_TIMEOUT, queue.lock_owned()).await.map_err(too_long)
    }
}

/// The expiry time of a lease that no one may take.
pub(crate) const WITHHELD: Timestamp = Timestamp::constant(253_370_764_800, 0);

/// Proof of having held a lease. [`Database::write_fenced`] checks it, so that a worker that has
/// lost its lease cannot commit. Two fences are equal only if the holder did not change between
/// them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fence {
    pub(crate) name: &'static str,
    pub(crate) token: i64,
}

impl Fence {
    pub(super) async fn check(&self, tx: &mut ReadTx) -> Result<(), DbError> {
        // The write may be for another tenant than the lease, and a successor must wait for it.
        let token = tx.optional(match tx.is_sqlite() {
            false => sql!("SELECT token FROM core_leases WHERE name = $1 FOR SHARE", self.name),
            true => sql!("SELECT token FROM core_leases WHERE name = $1", self.name),
        });
        if token.await? == Some(self.token) { Ok(()) } else { Err(DbError::LeaseLost(self.name)) }
    }
}

pub(super) async fn revoke_fences(tx: &mut WriteTx) -> Result<(), DbError> {
    tx.execute(sql!("UPDATE core_leases SET token = token + 1, expires_at = 0")).await.map(drop)
}

/// Invalidates every fence, and lets no one take a lease until [`revoke_fences`] is called.
pub(super) async fn withhold_leases(tx: &mut WriteTx) -> Result<(), DbError> {
    let withhold = sql!("UPDATE core_leases SET token = token + 1, expires_at = $1", WITHHELD);
    tx.execute(withhold).await.map(drop)
}
