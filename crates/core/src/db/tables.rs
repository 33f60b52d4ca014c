//! All of a service's tables, found from the schema, to copy or compare whatever app made them.
//!
//! Both sides are read in the order of their keys' bytes and merged, so memory does not grow with
//! the data. A copy writes only what differs: running it again resumes it, or brings it up to date.
//! A [`Difference`] holds no stored value, so it is safe to print or share.

mod schema;
mod writer;

use std::cmp::Ordering;
use std::fmt;
use std::fs::File;
use std::mem::discriminant;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use futures_util::stream::{BoxStream, Fuse};
use futures_util::{StreamExt, TryStreamExt};
use sha2::{Digest, Sha256};

use self::schema::{Record, Table};
use self::writer::Writer;
use super::driver::{Connection, Statement, placeholders};
use super::{Database, DbError, OpenError, ReadTx, Row, Value, WriteTx, sqlite};
use crate::{Id, Tenant};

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
            connection.script("SET idle_in_transaction_session_timeout = 0".into()).await?;
        }
        for (place, (tenant, db)) in self.own.iter().enumerate() {
            let file = db.file().await?.display().to_string().replace('\'', "''");
            connection.script(format!("ATTACH '{file}' AS own{place}").into()).await?;
            files.push((format!("own{place}"), tenant.clone()));
        }
        let tables = schema::read(&mut connection, files).await?;
        Ok(Session { connection, tables })
    }

    async fn snapshot(&self) -> Result<Session> {
        let mut session = self.session().await?;
        let begin = if self.shared.is_sqlite() { "BEGIN" } else { super::postgres::BEGIN_READ };
        session.connection.begin(begin).await?;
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
            if let [row] = &rows(&mut session, lock.clone()).await?[..]
                && row.get("pg_try_advisory_lock")?
            {
                return Ok(Some(Exclusive { _file: None, _session: Some(session) }));
            }
        }
        Ok(None)
    }

    async fn connect(&self) -> Result<Connection, DbError> {
        self.readers.target.connect().await
    }

    async fn file(&self) -> Result<PathBuf, DbError> {
        let query = crate::sql!("SELECT file FROM pragma_database_list WHERE name = 'main'");
        self.read().await?.one::<String>(query).await.map(PathBuf::from)
    }
}

impl WriteTx {
    /// Inserts every row of the table `name` in an SQLite file into its own table of that name.
    ///
    /// # Errors
    ///
    /// If `from` is not SQLite, if the two tables differ in their columns, or if a row is refused.
    pub async fn copy_table(&mut self, name: &str, from: &mut ReadTx) -> Result<()> {
        const ROWS_PER_STATEMENT: usize = 128;
        let table = Table::in_sqlite(from, name).await?;
        let (path, columns) = (&table.parts[0].path, table.list(0..table.columns.len()));
        let mut after = i64::MIN;
        loop {
            let select = format!(
                "SELECT {columns}, rowid AS position_in_file FROM {path}
                 WHERE rowid > $1 ORDER BY rowid LIMIT {ROWS_PER_STATEMENT}"
            );
            let select = Statement::new(select, Ok(vec![Value::Integer(Some(after))]))?;
            let rows = from.run(|connection| connection.fetch_all(select)).await?;
            let Some(last) = rows.last() else { return Ok(()) };
            after = last.get("position_in_file")?;

            let mut values = Vec::new();
            for row in &rows {
                values.extend(typed(&table, row.values()?)?.into_iter().take(table.columns.len()));
            }
            let list = placeholders(rows.len(), table.columns.len(), self.is_sqlite());
            let insert = format!("INSERT INTO {path} ({columns}) VALUES {list}");
            let insert = Statement::new(insert, Ok(values))?;
            self.run(|connection| connection.execute(insert)).await?;
        }
    }
}

async fn rows(connection: &mut Connection, query: String) -> Result<Vec<Row>, DbError> {
    connection.fetch_all(Statement::plain(query)).await
}

/// A table, and the connection to read it on.
type Side<'a> = (&'a Table, &'a mut Connection);

struct Merge<'a> {
    readers: [Reader<'a>; 2],
    identity: Vec<usize>,
}

struct Reader<'a> {
    table: &'a Table,
    rows: Fuse<BoxStream<'a, Result<Row, DbError>>>,
    head: Option<Record>,
}

impl<'a> Merge<'a> {
    fn new(from: Side<'a>, to: Side<'a>) -> Self {
        Self { identity: from.0.identity(), readers: [from, to].map(Reader::new) }
    }

    /// The next row by key, as each side has it.
    async fn next(&mut self) -> Result<Option<[Option<Record>; 2]>> {
        let [from, to] = &mut self.readers;
        let order = match (from.peek().await?, to.peek().await?) {
            (None, None) => return Ok(None),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
            (Some(from), Some(to)) => {
                let identity = self.identity.iter();
                identity.clone().map(|&at| &from[at]).cmp(identity.map(|&at| &to[at]))
            }
        };
        Ok(Some([from.head.take_if(|_| order.is_le()), to.head.take_if(|_| order.is_ge())]))
    }
}

impl<'a> Reader<'a> {
    fn new((table, connection): Side<'a>) -> Self {
        let rows = connection.fetch(Statement::plain(table.select_in_order()));
        Self { table, rows: rows.fuse(), head: None }
    }

    async fn peek(&mut self) -> Result<Option<&Record>> {
        if self.head.is_none() {
            let row = self.rows.try_next().await;
            let record = row
                .map_err(Into::into)
                .and_then(|row| row.map(|row| typed(self.table, row.values()?)).transpose());
            self.head = record.with_context(|| format!("cannot read `{}`", self.table.name))?;
        }
        Ok(self.head.as_ref())
    }
}

/// Checks each value against its column's type, and gives that type to a NULL. SQLite does neither.
fn typed(table: &Table, mut record: Record) -> Result<Record> {
    for (value, column) in record.iter_mut().zip(&table.columns) {
        if value.is_null() {
            *value = column.null.clone();
        }
        let fits = discriminant(value) == discriminant(&column.null);
        ensure!(fits, "the column `{}` holds a value of another type than its own", column.name);
    }
    Ok(record)
}

/// One row, document, entry or table that is not the same on both sides.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// Its table or kind, and its key.
    pub what: String,
    /// How it differs.
    pub how: Mismatch,
}

/// How something differs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mismatch {
    /// Only the source has it.
    Missing,
    /// Only the destination has it.
    Extra,
    /// Both have it, and these of its fields differ.
    Changed(Vec<String>),
}

impl Mismatch {
    /// How the two differ, if they do. `fields` names each field, and tells whether it is the same.
    pub fn between<'a, T, F: IntoIterator<Item = (&'a str, bool)>>(
        sides: &[Option<T>; 2],
        fields: impl FnOnce(&T, &T) -> F,
    ) -> Option<Self> {
        match sides {
            [None, None] => None,
            [Some(_), None] => Some(Self::Missing),
            [None, Some(_)] => Some(Self::Extra),
            [Some(from), Some(to)] => {
                let changed = fields(from, to).into_iter().filter(|(_, is_same)| !is_same);
                let changed: Vec<_> = changed.map(|(name, _)| name.to_owned()).collect();
                (!changed.is_empty()).then_some(Self::Changed(changed))
            }
        }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.how {
            Mismatch::Missing => write!(f, "{}: only in --from", self.what),
            Mismatch::Extra => write!(f, "{}: only in --to", self.what),
            Mismatch::Changed(fields) => {
                write!(f, "{}: differs in {}", self.what, fields.join(", "))
            }
        }
    }
}

/// How a text key is shown. A key may be someone's address, or a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyNaming {
    /// By `#` and the start of its SHA-256, unless it is an [`Id`].
    Hashed,
    /// As it is.
    Plain,
}

impl KeyNaming {
    /// The name of `key`.
    pub fn name(self, key: &[u8]) -> String {
        match (self, str::from_utf8(key)) {
            (_, Ok(text)) if text.parse::<Id>().is_ok() => text.to_owned(),
            (Self::Hashed, _) => format!("#{}", const_hex::encode(&Sha256::digest(key)[..4])),
            (Self::Plain, Ok(text)) => text.escape_debug().to_string(),
            (Self::Plain, Err(_)) => const_hex::encode(key),
        }
    }
}

/// Receives the progress of a copy or a comparison.
pub trait Progress: Send + Sync {
    /// Work on a table or a tenant begins. It has `total` rows, if that is known.
    fn begin(&self, what: &str, total: Option<u64>);

    /// This many more rows are done.
    fn advance(&self, rows: u64);

    /// The table or tenant is done, after this many writes and deletions.
    fn end(&self, changes: u64);
}
