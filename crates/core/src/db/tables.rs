//! All of a service's tables, found from the schema, to copy or compare whatever app made them.
//!
//! Both sides are read in the order of their keys' bytes and merged, so memory does not grow with
//! the data. A copy writes only what differs: running it again resumes it, or brings it up to date.

pub(crate) mod difference;
mod merge;
mod schema;
mod writer;

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result};
use sqlx::AssertSqlSafe;

use self::difference::{Difference, KeyNaming, Mismatch, Progress};
use self::merge::Merge;
use self::schema::Table;
use self::writer::Writer;
use super::driver::{Connection, Statement};
use super::{Database, DbError, OpenError, Row, sqlite};
use crate::Tenant;

/// The server needs a moment to notice that a lock's holder has gone.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

/// A PostgreSQL schema, or an SQLite file together with the apps' own SQLite files.
#[derive(Debug)]
pub struct Tables {
    shared: Database,
    own: Vec<(Tenant, Database)>,
}

/// Keeps `serve`, and other copies, away from a database until it is dropped.
#[derive(Debug)]
#[must_use]
pub struct Exclusive {
    _file: Option<File>,
    _session: Option<Connection>,
}

/// A connection that reaches all the tables, outside the pools and their time limits.
struct Session {
    connection: Connection,
    tables: Vec<Table>,
}

impl Tables {
    /// `own` has each app's own SQLite file, with the tenant whose ledger and outbox are in it.
    pub fn new(shared: Database, own: Vec<(Tenant, Database)>) -> Self {
        Self { shared, own }
    }

    /// The database that apps share.
    pub fn shared(&self) -> &Database {
        &self.shared
    }

    /// Every database, the shared one first.
    pub fn databases(&self) -> Vec<&Database> {
        [&self.shared].into_iter().chain(self.own.iter().map(|(_, db)| db)).collect()
    }

    /// The database that holds the chain of `tenant`.
    pub fn home_of(&self, tenant: &Tenant) -> &Database {
        self.own.iter().find(|(own, _)| own == tenant).map_or(&self.shared, |(_, db)| db)
    }

    /// Calls `differs` with each difference between these tables and `other`. Each side is read as
    /// one snapshot.
    ///
    /// # Errors
    ///
    /// If either side cannot be read, or has a column of a type that the engines do not share.
    pub async fn compare(
        &self,
        other: &Self,
        keys: KeyNaming,
        progress: &dyn Progress,
        differs: &mut dyn FnMut(Difference),
    ) -> Result<()> {
        let (mut from, mut to) = (self.snapshot().await?, other.snapshot().await?);
        let whole = |table: &Table, how| Difference { what: format!("table {}", table.name), how };
        for table in to.tables.iter().filter(|table| table.among(&from.tables).is_none()) {
            differs(whole(table, Mismatch::Extra));
        }
        for table in &from.tables {
            let twin = match table.among(&to.tables) {
                Some(twin) if twin.has_shape_of(table) => twin,
                found => {
                    let changed = |_| Mismatch::Changed(vec!["its columns".to_owned()]);
                    differs(whole(table, found.map_or(Mismatch::Missing, changed)));
                    continue;
                }
            };
            progress.begin(&table.name, None);
            let mut rows = Merge::new((table, &mut from.connection), (twin, &mut to.connection));
            while let Some(sides) = rows.next().await? {
                progress.advance(1);
                if let Some(difference) = table.difference(&sides, keys) {
                    differs(difference);
                }
            }
        }
        Ok(())
    }

    /// Makes `other` equal to these tables as they are now, whatever it held before.
    ///
    /// # Errors
    ///
    /// If a read or a write fails, or if the schemas differ. `other` must not be used until a later
    /// copy succeeds.
    pub async fn copy_to(&self, other: &Self, progress: &dyn Progress) -> Result<()> {
        let (mut from, mut to) = (self.snapshot().await?, other.session().await?);
        let mut writer = Writer::open(other).await?;
        for table in &from.tables {
            let name = &table.name;
            let twin = table.among(&to.tables).filter(|twin| twin.has_shape_of(table));
            let twin = twin.with_context(|| {
                format!("the table `{name}` does not match this program's migrations")
            })?;
            progress.begin(name, Some(table.count(&mut from.connection).await?));
            let sides = ((table, &mut from.connection), (twin, &mut to.connection));
            let changes = writer.equalize(sides.0, sides.1, progress).await;
            progress.end(changes.with_context(|| format!("cannot copy the table `{name}`"))?);
        }
        writer.finish().await?;
        for db in other.databases().into_iter().filter(|db| db.is_sqlite()) {
            db.check_integrity().await.context("the copy is damaged")?;
            db.scrub().await?;
        }
        Ok(())
    }

    async fn session(&self) -> Result<Session> {
        let (mut connection, mut files) = (self.shared.connect().await?, Vec::new());
        if !self.shared.is_sqlite() {
            run(&mut connection, "SET idle_in_transaction_session_timeout = 0").await?;
        }
        for (place, (tenant, db)) in self.own.iter().enumerate() {
            let file = db.file().await?.display().to_string().replace('\'', "''");
            run(&mut connection, format!("ATTACH '{file}' AS own{place}")).await?;
            files.push((format!("own{place}"), tenant.clone()));
        }
        let tables = schema::read(&mut connection, files).await?;
        Ok(Session { connection, tables })
    }

    async fn snapshot(&self) -> Result<Session> {
        let mut session = self.session().await?;
        let begin = if self.shared.is_sqlite() { "BEGIN" } else { super::postgres::BEGIN_READ };
        run(&mut session.connection, begin).await?;
        Ok(session)
    }
}

impl Database {
    /// Takes the exclusive lock. Returns `None` if `serve` or a copy is using the database.
    pub async fn exclusive(&self) -> Result<Option<Exclusive>, OpenError> {
        if self.is_sqlite() {
            return match sqlite::lock(&self.file().await?) {
                Err(OpenError::InUse(_)) => Ok(None),
                file => Ok(Some(Exclusive { _file: Some(file?), _session: None })),
            };
        }
        let mut session = self.connect().await?;
        let lock = format!("SELECT pg_try_advisory_lock({})", super::postgres::SERVING);
        for wait in [Duration::ZERO, LOCK_PATIENCE] {
            tokio::time::sleep(wait).await;
            if let [row] = &rows(&mut session, &*lock).await?[..]
                && row.get("pg_try_advisory_lock")?
            {
                return Ok(Some(Exclusive { _file: None, _session: Some(session) }));
            }
        }
        Ok(None)
    }

    async fn connect(&self) -> Result<Connection, DbError> {
        Ok(self.readers.connect().await?)
    }

    async fn file(&self) -> Result<PathBuf, DbError> {
        let query = crate::sql!("SELECT file FROM pragma_database_list WHERE name = 'main'");
        self.read().await?.one::<String>(query).await.map(PathBuf::from)
    }
}

/// The text of these statements is made of names from the schema, which are quoted.
async fn run(connection: &mut Connection, script: impl Into<String>) -> Result<(), DbError> {
    Ok(connection.script(AssertSqlSafe(script.into())).await?)
}

async fn rows(connection: &mut Connection, query: impl Into<String>) -> Result<Vec<Row>, DbError> {
    Ok(connection.fetch_all(Statement::plain(AssertSqlSafe(query.into()))).await?)
}
