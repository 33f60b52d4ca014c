//! A connection to PostgreSQL, through sqlx's driver, which prepares each statement once.

use std::borrow::Cow;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use sqlx::postgres::{PgArguments, PgConnectOptions, PgRow};
use sqlx::query::Query;
use sqlx::{AssertSqlSafe, Column, ConnectOptions, Connection as _, Either, Executor};
use sqlx::{PgConnection, Postgres, Row as _, TypeInfo, ValueRef};
use tokio::time::sleep;

use super::{Outcome, Statement, within};
use crate::db::{ACQUIRE_TIMEOUT, DbError, Float, Row, Value};

const RECONNECT_EVERY: Duration = Duration::from_millis(200);
const TOO_MANY_CONNECTIONS: &str = "53300";
const CANNOT_CONNECT_NOW: &str = "57P03";

#[derive(Debug)]
pub(in crate::db) struct Connection(Box<PgConnection>);

impl Connection {
    /// Waits for a server that is restarting or full, for up to 10 s.
    pub(super) async fn open(options: &PgConnectOptions) -> Result<Self, DbError> {
        let connect = async {
            loop {
                match options.connect().await {
                    Err(error) if may_pass(&error) => sleep(RECONNECT_EVERY).await,
                    outcome => return Ok(Self(Box::new(outcome?))),
                }
            }
        };
        within(ACQUIRE_TIMEOUT, connect).await
    }

    pub(super) async fn begin(&mut self, statement: &'static str) -> Result<(), DbError> {
        self.script(statement.into()).await
    }

    pub(super) async fn commit(&mut self) -> Result<(), DbError> {
        self.script("COMMIT".into()).await
    }

    pub(super) async fn script(&mut self, text: Cow<'static, str>) -> Result<(), DbError> {
        self.0.execute(AssertSqlSafe(text)).await?;
        Ok(())
    }

    pub(super) async fn run(
        &mut self,
        statement: Statement,
        limit: usize,
    ) -> Result<Outcome, DbError> {
        let (mut outcome, mut names) = (Outcome::default(), None);
        let mut replies = self.0.fetch_many(query(statement));
        while let Some(reply) = replies.try_next().await? {
            match reply {
                Either::Left(done) => outcome.changed += done.rows_affected(),
                Either::Right(_) if outcome.rows.len() == limit => {}
                Either::Right(row) => outcome.rows.push(read(&row, &mut names)?),
            }
        }
        Ok(outcome)
    }

    pub(super) fn fetch(&mut self, statement: Statement) -> BoxStream<'_, Result<Row, DbError>> {
        let mut names = None;
        self.0.fetch(query(statement)).map(move |row| read(&row?, &mut names)).boxed()
    }

    /// It first reads what is left of the replies to a call that was dropped.
    pub(super) async fn roll_back(&mut self) -> Result<(), DbError> {
        within(ACQUIRE_TIMEOUT, self.script("ROLLBACK".into())).await
    }

    pub(super) async fn close(self) -> Result<(), DbError> {
        Ok(self.0.close().await?)
    }
}

fn may_pass(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Io(cause) => cause.kind() == io::ErrorKind::ConnectionRefused,
        sqlx::Error::Database(cause) => {
            matches!(cause.code().as_deref(), Some(TOO_MANY_CONNECTIONS | CANNOT_CONNECT_NOW))
        }
        _ => false,
    }
}

fn query(Statement { text, values }: Statement) -> Query<'static, Postgres, PgArguments> {
    values.into_iter().fold(sqlx::query(AssertSqlSafe(text)), |query, value| match value {
        Value::Integer(integer) => query.bind(integer),
        Value::Text(text) => query.bind(text),
        Value::Bytes(bytes) => query.bind(bytes),
        Value::Float(number) => query.bind(number.map(Float::get)),
    })
}

/// The rows of one result share their `names`.
fn read(row: &PgRow, names: &mut Option<Arc<[String]>>) -> Result<Row, DbError> {
    let columns = row.columns();
    let names = names.get_or_insert_with(|| columns.iter().map(|it| it.name().into()).collect());
    let float = |number| Value::Float(Some(Float::new(number)));
    let mut values = Vec::with_capacity(columns.len());
    for (place, column) in columns.iter().enumerate() {
        values.push(match column.type_info().name() {
            _ if row.try_get_raw(place)?.is_null() => Value::Integer(None),
            "INT8" | "INT4" | "INT2" => Value::Integer(Some(row.try_get_unchecked(place)?)),
            "TEXT" | "VARCHAR" | "citext" => Value::Text(Some(row.try_get_unchecked(place)?)),
            "BYTEA" => Value::Bytes(Some(row.try_get_unchecked(place)?)),
            "BOOL" => Value::Integer(Some(row.try_get_unchecked::<bool, _>(place)?.into())),
            "FLOAT8" => float(row.try_get_unchecked(place)?),
            "FLOAT4" => float(row.try_get_unchecked::<f32, _>(place)?.into()),
            "VOID" => Value::Integer(None),
            other => {
                return Err(DbError::Engine(format!(
                    "the column `{}` is of the type {other}, which SQLite lacks. Cast it to \
                     BIGINT, DOUBLE PRECISION or TEXT",
                    column.name()
                )));
            }
        });
    }
    Ok(Row { names: names.clone(), values })
}
