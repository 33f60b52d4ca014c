//! One SQL text on SQLite and PostgreSQL.
//!
//! A tenant's writers run one at a time on both engines, so whatever a [`WriteTx`] has read stays
//! true until it commits. Keep one short: never call the network or open a second one inside it.
//!
//! | Column type | Rust types |
//! | --- | --- |
//! | `BIGINT` | integers, `bool` (0 or 1), [`Timestamp`](crate::Timestamp) (milliseconds) |
//! | `DOUBLE PRECISION` | `f64`, if it is finite |
//! | `TEXT` | `str`, `String`, [`Id`](crate::Id), [`Date`](crate::Date), [`TimeOfDay`](crate::TimeOfDay), `Money` (as `12.50 USD`), [`Json`]; any `FromStr` by [`Row::parse`] |
//! | `BYTEA` | `[u8]`, `[u8; N]`, `Vec<u8>` |
//!
//! `Option` makes any of them nullable. Write a sum as `CAST(SUM(x) AS BIGINT)`. To sort or sum
//! money in SQL, store its minor units.

mod driver;
mod error;
mod location;
pub(crate) mod mark;
mod migrate;
mod peers;
mod pool;
mod postgres;
pub mod restore;
mod row;
mod sql;
mod sqlite;
pub(crate) mod tables;
pub(crate) mod tx;

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
pub use gangway_macros::FromRow;
use parking_lot::Mutex;

use self::driver::{Statement, Target};
pub use self::error::{DbError, OpenError};
use self::location::Engine;
pub use self::location::{
    ArchiveFolder, DATABASE_KEYS, DATABASE_URL, DatabaseUrl, ORDER_STORE_FILE,
};
pub use self::migrate::Migrations;
use self::peers::Peers;
pub use self::peers::{Heard, Topic};
use self::pool::Pool;
pub use self::row::{Float, FromSql, Json, ToSql, Value, ValueError};
pub use self::row::{FromRow, Row};
pub use self::sql::{Sql, Values};
pub use self::tables::{Exclusive, Tables};
use self::tx::{Fence, Intercept};
pub use self::tx::{Interceptor, ReadTx, Turns, WritePoint, WriteTx};
use crate::Tenant;

const MAX_READERS: u32 = 8;
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(10);

/// The role in which a process opens the database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// The process that serves. An SQLite file has at most one; PostgreSQL may have several.
    Owner,
    /// A command that works beside the owner.
    Guest,
    /// A guest that is refused if the database was never set up, and then creates nothing.
    Inspector,
}

/// An open, migrated database. Its clones share its connections.
#[derive(Clone, Debug)]
pub struct Database {
    readers: Arc<Pool>,
    /// A separate pool, so that writers never starve readers. On SQLite it has one connection.
    writer: Arc<Pool>,
    tenant: Tenant,
    /// Whether it refuses transactions until a tenant is named.
    needs_tenant: bool,
    archive: Option<ArchiveFolder>,
    turns: Turns,
    intercept: Intercept,
    access: Access,
    peers: Option<Arc<Peers>>,
    owner_lock: Arc<Mutex<Option<File>>>,
}

impl Database {
    /// Opens the database, creating an SQLite file if there is none, and applies the kernel's
    /// migrations and those of `apps`. A database that is not ours, or whose encoding is not UTF-8,
    /// is refused and left untouched.
    ///
    /// # Errors
    ///
    /// An [`OpenError`] that says why. No migration has then been applied.
    pub fn open<'a>(
        url: &'a DatabaseUrl,
        access: Access,
        apps: &'a [Migrations],
    ) -> BoxFuture<'a, Result<Self, OpenError>> {
        Box::pin(async move {
            let db = match &url.engine {
                Engine::Sqlite(path) => sqlite::connect(path, access, url.durable).await?,
                Engine::Postgres(secret) => postgres::connect(secret, access).await?,
            };
            if let Err(error) = db.prepare(apps).await {
                db.close().await;
                return Err(error);
            }
            Ok(db)
        })
    }

    /// A handle to the same database, whose transactions use `tenant`'s ledger and outbox. On
    /// PostgreSQL they wait only for that tenant's writers, so two tenants must not write the same
    /// rows.
    pub fn for_tenant(&self, tenant: Tenant) -> Self {
        Self { tenant, needs_tenant: false, ..self.clone() }
    }

    /// A handle that begins no transaction until [`for_tenant`](Self::for_tenant) names one. An app
    /// that serves several tenants is given this, so that none of its queries can forget whose it
    /// is.
    pub fn without_tenant(&self) -> Self {
        Self { needs_tenant: true, ..self.clone() }
    }

    /// This handle, with `tenant` if it came from [`without_tenant`](Self::without_tenant).
    pub fn or_tenant(&self, tenant: &Tenant) -> Self {
        if self.needs_tenant { self.for_tenant(tenant.clone()) } else { self.clone() }
    }

    fn ensure_tenant(&self) -> Result<(), DbError> {
        if self.needs_tenant { Err(DbError::NoTenant) } else { Ok(()) }
    }

    /// A handle to the same database that knows the folder of the ledger's cold archive. Without
    /// the folder, archived entries cannot be read.
    pub fn with_archive(&self, archive: Option<ArchiveFolder>) -> Self {
        Self { archive, ..self.clone() }
    }

    /// The role in which this process has opened it.
    pub fn access(&self) -> Access {
        self.access
    }

    /// Whether this is SQLite, and not PostgreSQL.
    pub fn is_sqlite(&self) -> bool {
        matches!(self.writer.target, Target::Sqlite(_))
    }

    /// The same database, with every write passing `interceptor`.
    #[cfg(feature = "testing")]
    pub fn intercepted_by(&self, interceptor: Arc<dyn Interceptor>) -> Self {
        Self { intercept: Intercept(Some(interceptor)), ..self.clone() }
    }

    /// The tenant of its transactions: the default one, unless it came from
    /// [`for_tenant`](Self::for_tenant).
    pub fn tenant(&self) -> &Tenant {
        &self.tenant
    }

    fn new(readers: Arc<Pool>, writer: Arc<Pool>, access: Access) -> Self {
        Self {
            readers,
            writer,
            access,
            tenant: Tenant::default(),
            needs_tenant: false,
            archive: None,
            turns: Turns::default(),
            intercept: Intercept::default(),
            peers: None,
            owner_lock: Arc::default(),
        }
    }

    async fn prepare(&self, apps: &[Migrations]) -> Result<(), OpenError> {
        let access = self.access;
        // SQLite has one writer, and a guest that has nothing to write must not wait for it.
        let is_sqlite_guest = self.is_sqlite() && access != Access::Owner;
        if is_sqlite_guest && migrate::is_current_on_sqlite(&mut self.read().await?, apps).await? {
            return Ok(());
        }
        let mut tx = self.begin_write().await?;
        if !self.is_sqlite() {
            postgres::claim(&mut tx, access).await?;
        }
        migrate::apply(&mut tx, apps).await?;
        if access == Access::Owner {
            mark::admit(&mut tx).await?;
        }
        // We hold the owner lock, so every process that held a lease has ended.
        if self.owner_lock.lock().is_some() {
            tx::revoke_fences(&mut tx).await?;
        }
        Ok(tx.commit().await?)
    }

    /// Begins a read transaction. All its queries see the same snapshot.
    ///
    /// # Errors
    ///
    /// [`DbError::Engine`] if the database cannot be reached.
    pub async fn read(&self) -> Result<ReadTx, DbError> {
        self.ensure_tenant()?;
        let begin = if self.is_sqlite() { "BEGIN" } else { postgres::BEGIN_READ };
        Ok(ReadTx::new(self.readers.begin(begin).await?, self))
    }

    /// Begins a write transaction, after every earlier one of the same tenant has ended.
    ///
    /// # Errors
    ///
    /// [`DbError::Engine`] if the database cannot be reached or the wait takes over 10 s.
    /// [`DbError::Shut`] if the data has been moved to another store.
    pub fn write(&self) -> BoxFuture<'_, Result<WriteTx, DbError>> {
        Box::pin(async {
            self.ensure_tenant()?;
            let mut tx = self.begin_write().await?;
            if !self.is_sqlite() {
                postgres::lock_tip(&mut tx).await?;
                // `store switch` cannot see an instance that has lost its connections, so it may
                // have closed the database since this instance started.
                if self.access == Access::Owner {
                    mark::ensure_servable(&mut tx).await?;
                }
            }
            Ok(tx)
        })
    }

    /// Begins a write transaction for a worker that holds a lease.
    ///
    /// # Errors
    /// [`DbError::LeaseLost`] if the lease has passed to another holder since `fence` was issued.
    pub async fn write_fenced(&self, fence: &Fence) -> Result<WriteTx, DbError> {
        let mut tx = self.write().await?;
        fence.check(&mut tx).await?;
        Ok(tx)
    }

    /// Calls [`write_fenced`](Self::write_fenced) if there is a fence, and [`write`](Self::write)
    /// if not. Use it in code that both workers and requests run.
    pub async fn write_as(&self, worker: Option<&Fence>) -> Result<WriteTx, DbError> {
        match worker {
            Some(fence) => self.write_fenced(fence).await,
            None => self.write().await,
        }
    }

    /// Calls [`scrub`](Self::scrub) after an erasure, and only warns if that fails.
    pub async fn scrub_erased(&self) {
        if !self.scrub().await.unwrap_or(false) {
            tracing::warn!(
                "Erased data remains in SQLite's write-ahead log until its next checkpoint"
            );
        }
    }

    /// Empties SQLite's write-ahead log, which still holds the old pages after an erasure. Returns
    /// `false` if a long read prevented it. On PostgreSQL it does nothing, since the server's
    /// vacuum does this.
    pub async fn scrub(&self) -> Result<bool, DbError> {
        if !self.is_sqlite() {
            return Ok(true);
        }
        let checkpoint = Statement::plain("PRAGMA wal_checkpoint(TRUNCATE)");
        let outcome = self.writer.acquire().await?.fetch_optional(checkpoint).await?;
        outcome.map_or(Ok(false), |row| Ok(!row.get::<bool>("busy")?))
    }

    /// Waits for open transactions, closes every connection, and gives up the owner lock.
    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
        // If the file were only closed, a child process between fork and exec would keep the lock.
        if let Some(lock) = self.owner_lock.lock().take() {
            let _ = lock.unlock();
        }
    }

    /// Begins a write as the kernel's own tenant, so that on PostgreSQL the workers wait for no
    /// app's writers.
    pub(crate) async fn write_for_workers(&self) -> Result<WriteTx, DbError> {
        self.for_tenant(Tenant::of_app("kernel")).write().await
    }

    async fn begin_write(&self) -> Result<WriteTx, DbError> {
        let begin = if self.is_sqlite() { "BEGIN IMMEDIATE" } else { postgres::BEGIN_WRITE };
        let turn = self.turns.wait(&self.tenant).await?;
        let view = ReadTx::new(self.writer.begin(begin).await?, self);
        Ok(WriteTx { view, turn, peers: self.peers.clone(), intercept: self.intercept.clone() })
    }
}
