//! One interface over sqlx's SQLite and PostgreSQL drivers.
//!
//! sqlx's own `Any` driver takes its options from a URL alone. A URL cannot turn off the start-up
//! parameter `extra_float_digits`, and PgBouncer refuses a client that sends it.

use std::ops::DerefMut;

use futures_util::future::{BoxFuture, ready};
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};
use sqlx::any::AnyRow;
use sqlx::pool::PoolOptions;
use sqlx::query::Query;
use sqlx::{ConnectOptions, Connection as _, Encode, Executor, SqlSafeStr, SqlStr, Type};
use sqlx::{PgConnection, PgPool, Postgres, Sqlite, SqliteConnection, SqlitePool};

use super::{ACQUIRE_TIMEOUT, DbError, Float, Row, Value};

/// A value of either the SQLite driver or the PostgreSQL driver.
#[derive(Clone, Debug)]
pub(super) enum Driver<S, P> {
    Sqlite(S),
    Postgres(P),
}

pub(super) type Pool = Driver<SqlitePool, PgPool>;
/// A connection that belongs to no pool.
pub(super) type Connection = Driver<Box<SqliteConnection>, Box<PgConnection>>;
pub(super) type Transaction =
    Driver<sqlx::Transaction<'static, Sqlite>, sqlx::Transaction<'static, Postgres>>;

/// Runs the same code on whichever driver is in use.
macro_rules! on_either {
    ($driver:expr, |$inner:ident| $body:expr) => {
        match $driver {
            Driver::Sqlite($inner) => $body,
            Driver::Postgres($inner) => $body,
        }
    };
}

/// SQL text with parameters that both engines accept.
pub(super) struct Statement {
    text: SqlStr,
    values: Vec<Value>,
}

impl Statement {
    pub(super) fn plain(text: impl SqlSafeStr) -> Self {
        Self { text: text.into_sql_str(), values: Vec::new() }
    }

    pub(super) fn new(
        text: impl SqlSafeStr,
        values: anyhow::Result<Vec<Value>>,
    ) -> Result<Self, DbError> {
        let values = values.map_err(|why| DbError::Value(format!("parameter: {why:#}")))?;
        // PostgreSQL refuses NUL in text and SQLite does not. Both must behave alike.
        if values.iter().any(|it| matches!(it, Value::Text(Some(text)) if text.contains('\0'))) {
            return Err(DbError::Value("parameter: text cannot hold NUL".to_owned()));
        }
        Ok(Self { values, ..Self::plain(text) })
    }

    fn into_query<DB: sqlx::Database>(self) -> Query<'static, DB, DB::Arguments>
    where
        Option<i64>: Encode<'static, DB> + Type<DB>,
        Option<f64>: Encode<'static, DB> + Type<DB>,
        Option<String>: Encode<'static, DB> + Type<DB>,
        Option<Vec<u8>>: Encode<'static, DB> + Type<DB>,
    {
        self.values.into_iter().fold(sqlx::query(self.text), |query, value| match value {
            Value::Integer(integer) => query.bind(integer),
            Value::Text(text) => query.bind(text),
            Value::Bytes(bytes) => query.bind(bytes),
            Value::Float(number) => query.bind(number.map(Float::get)),
        })
    }
}

/// A list such as follows `VALUES`, of `rows` rows with `width` parameters each.
pub(super) fn placeholders(rows: usize, width: usize, is_sqlite: bool) -> String {
    let mut list = String::from("(");
    for index in 0..rows * width {
        list.push_str(match index {
            0 => "",
            _ if index % width == 0 => "),(",
            _ => ",",
        });
        // SQLite finds a numbered parameter by searching through all of them.
        if is_sqlite { list.push('?') } else { list.push_str(&format!("${}", index + 1)) }
    }
    list + ")"
}

/// The options of a pool that runs `setup` on each new connection. It tests no idle connection.
pub(super) fn pool_options<DB: sqlx::Database>(size: u32, setup: &'static str) -> PoolOptions<DB>
where
    for<'c> &'c mut DB::Connection: Executor<'c, Database = DB>,
{
    PoolOptions::new()
        .max_connections(size)
        .acquire_timeout(ACQUIRE_TIMEOUT)
        .test_before_acquire(false)
        .after_connect(move |connection: &mut DB::Connection, _| {
            connection.execute(setup).map_ok(drop).boxed()
        })
}

impl Pool {
    /// The drivers' futures take many kilobytes. Unboxed, they would be part of every future that
    /// reads or writes.
    pub(super) async fn begin(&self, statement: &'static str) -> sqlx::Result<Transaction> {
        Ok(match self {
            Self::Sqlite(pool) => Driver::Sqlite(Box::pin(pool.begin_with(statement)).await?),
            Self::Postgres(pool) => Driver::Postgres(Box::pin(pool.begin_with(statement)).await?),
        })
    }

    /// Opens a connection outside the pool, without the pool's setup and limits.
    pub(super) async fn connect(&self) -> sqlx::Result<Connection> {
        Ok(match self {
            Self::Sqlite(pool) => Driver::Sqlite(pool.connect_options().connect().await?.into()),
            Self::Postgres(pool) => {
                Driver::Postgres(pool.connect_options().connect().await?.into())
            }
        })
    }

    pub(super) async fn close(&self) {
        on_either!(self, |pool| pool.close().await);
    }
}

impl Connection {
    pub(super) async fn close(self) -> sqlx::Result<()> {
        on_either!(self, |connection| (*connection).close().await)
    }
}

impl Transaction {
    pub(super) async fn commit(self) -> sqlx::Result<()> {
        on_either!(self, |transaction| transaction.commit().await)
    }
}

/// What both a [`Connection`] and a [`Transaction`] can do.
impl<S, P> Driver<S, P>
where
    S: DerefMut<Target = SqliteConnection>,
    P: DerefMut<Target = PgConnection>,
{
    pub(super) fn is_sqlite(&self) -> bool {
        matches!(self, Self::Sqlite(_))
    }

    /// Runs any number of statements that have no parameters.
    pub(super) fn script(&mut self, text: impl SqlSafeStr) -> BoxFuture<'_, sqlx::Result<()>> {
        on_either!(self, |it| it.deref_mut().execute(text.into_sql_str()).map_ok(drop).boxed())
    }

    /// Returns how many rows it changed.
    pub(super) fn execute(&mut self, statement: Statement) -> BoxFuture<'_, sqlx::Result<u64>> {
        on_either!(self, |it| {
            let done = it.deref_mut().execute(statement.into_query());
            done.map_ok(|done| done.rows_affected()).boxed()
        })
    }

    pub(super) fn fetch(&mut self, statement: Statement) -> BoxStream<'_, sqlx::Result<Row>> {
        on_either!(self, |it| {
            let rows = it.deref_mut().fetch(statement.into_query());
            rows.and_then(|row| ready(AnyRow::try_from(&row).map(Row))).boxed()
        })
    }

    pub(super) fn fetch_all(
        &mut self,
        statement: Statement,
    ) -> BoxFuture<'_, sqlx::Result<Vec<Row>>> {
        self.fetch(statement).try_collect().boxed()
    }

    pub(super) fn fetch_optional(
        &mut self,
        statement: Statement,
    ) -> BoxFuture<'_, sqlx::Result<Option<Row>>> {
        on_either!(self, |it| {
            let row = it.deref_mut().fetch_optional(statement.into_query());
            row.map(|row| row?.map(|row| AnyRow::try_from(&row).map(Row)).transpose()).boxed()
        })
    }
}
