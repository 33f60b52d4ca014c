//! One kind of connection for both engines: rusqlite's for SQLite, and sqlx's for PostgreSQL.
//!
//! Its futures are boxed, here and in the pool. The body of an `async fn` is compiled again in
//! every crate that awaits it, and its state becomes part of every caller's. For the drivers, that
//! would be much of a build's time and of the binary's size.

mod postgres;
mod sqlite;

use std::borrow::Cow;
use std::fmt::Write as _;
use std::path::PathBuf;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, TryFutureExt};
use sqlx::postgres::PgConnectOptions;
use tokio::time::timeout;

pub(super) use self::sqlite::blocking;
use super::{DbError, Row, Value};

/// SQL text with parameters that both engines accept. Text that is not a constant must be made only
/// of constants and quoted names.
pub(super) struct Statement {
    text: Cow<'static, str>,
    values: Vec<Value>,
}

impl Statement {
    pub(super) fn plain(text: impl Into<Cow<'static, str>>) -> Self {
        Self { text: text.into(), values: Vec::new() }
    }

    pub(super) fn new(
        text: impl Into<Cow<'static, str>>,
        values: anyhow::Result<Vec<Value>>,
    ) -> Result<Self, DbError> {
        let values = values.map_err(|why| DbError::Value(format!("parameter: {why:#}")))?;
        // PostgreSQL refuses NUL in text and SQLite does not. Both must behave alike.
        if values.iter().any(|it| matches!(it, Value::Text(Some(text)) if text.contains('\0'))) {
            return Err(DbError::Value("parameter: text cannot hold NUL".to_owned()));
        }
        Ok(Self { text: text.into(), values })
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
        let _ = if is_sqlite { write!(list, "?") } else { write!(list, "${}", index + 1) };
    }
    list + ")"
}

/// A call to the database, whose code only this crate compiles.
pub(super) type Call<'a, T> = BoxFuture<'a, Result<T, DbError>>;

/// What a statement did.
#[derive(Default)]
struct Outcome {
    rows: Vec<Row>,
    /// How many rows it changed.
    changed: u64,
}

/// Where connections lead. It has no `Debug`, which would print the password.
pub(super) enum Target {
    Sqlite(PathBuf),
    Postgres(Box<PgConnectOptions>),
}

impl Target {
    pub(super) fn connect(&self) -> Call<'_, Connection> {
        match self {
            Self::Sqlite(path) => {
                sqlite::Connection::open(path.clone()).map_ok(Connection::Sqlite).boxed()
            }
            Self::Postgres(options) => {
                postgres::Connection::open(options).map_ok(Connection::Postgres).boxed()
            }
        }
    }
}

/// A call that is dropped half way may still take effect. The next call waits for it.
#[derive(Debug)]
pub(super) enum Connection {
    Sqlite(sqlite::Connection),
    Postgres(postgres::Connection),
}

/// Runs the same code on whichever engine is in use.
macro_rules! on_either {
    ($connection:expr, |$inner:ident| $body:expr) => {
        match $connection {
            Connection::Sqlite($inner) => $body,
            Connection::Postgres($inner) => $body,
        }
    };
}

impl Connection {
    pub(super) fn is_sqlite(&self) -> bool {
        matches!(self, Self::Sqlite(_))
    }

    /// Starts a transaction with `statement`, which is some form of `BEGIN`.
    pub(super) fn begin(&mut self, statement: &'static str) -> Call<'_, ()> {
        on_either!(self, |it| it.begin(statement).boxed())
    }

    /// Runs any number of statements that have no parameters.
    pub(super) fn script(&mut self, text: Cow<'static, str>) -> Call<'_, ()> {
        on_either!(self, |it| it.script(text).boxed())
    }

    /// Returns how many rows it changed.
    pub(super) async fn execute(&mut self, statement: Statement) -> Result<u64, DbError> {
        Ok(self.run(statement, 0).await?.changed)
    }

    pub(super) async fn fetch_all(&mut self, statement: Statement) -> Result<Vec<Row>, DbError> {
        Ok(self.run(statement, usize::MAX).await?.rows)
    }

    pub(super) async fn fetch_optional(
        &mut self,
        statement: Statement,
    ) -> Result<Option<Row>, DbError> {
        Ok(self.run(statement, 1).await?.rows.pop())
    }

    /// The rows as they arrive, in memory that does not grow with their number.
    pub(super) fn fetch(&mut self, statement: Statement) -> BoxStream<'_, Result<Row, DbError>> {
        on_either!(self, |it| it.fetch(statement))
    }

    pub(super) fn commit(&mut self) -> Call<'_, ()> {
        on_either!(self, |it| it.commit().boxed())
    }

    /// Ends the open transaction, if there is one, without its changes.
    pub(super) fn roll_back(&mut self) -> Call<'_, ()> {
        on_either!(self, |it| it.roll_back().boxed())
    }

    /// Rolls back if that takes no wait, and returns whether it did.
    pub(super) fn try_roll_back(&mut self) -> bool {
        matches!(self, Self::Sqlite(it) if it.try_roll_back())
    }

    pub(super) fn close(self) -> Call<'static, ()> {
        on_either!(self, |it| it.close().boxed())
    }

    /// Runs `statement`, and keeps at most its first `limit` rows.
    fn run(&mut self, statement: Statement, limit: usize) -> Call<'_, Outcome> {
        on_either!(self, |it| it.run(statement, limit).boxed())
    }
}

/// Fails if the database takes longer than `limit` to answer.
pub(super) async fn within<T>(
    limit: Duration,
    call: impl Future<Output = Result<T, DbError>>,
) -> Result<T, DbError> {
    let silent = |_| DbError::Engine("the server does not answer".to_owned());
    timeout(limit, call).await.map_err(silent)?
}
