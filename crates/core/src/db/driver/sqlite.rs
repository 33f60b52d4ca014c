//! A connection to SQLite that switches threads only for slow work.
//!
//! SQLite's calls block, but most statements take less time than a switch to another thread. So
//! work runs in one of two places:
//!
//! | Where | What |
//! | --- | --- |
//! | The caller's thread | A read or a [bounded write](Kind::BoundedWrite) that was [short](SHORT) when it last ran, `BEGIN` and `ROLLBACK` |
//! | The connection's [own thread](thread) | Every other statement, `COMMIT`, and any wait for a lock |
//!
//! If a read on the caller's thread meets a lock, or is not short this time, it is interrupted and
//! starts again on its own thread, in the same snapshot. A write cannot be tried in that way,
//! because SQLite answers an interrupted write by rolling back the whole transaction. So it must be
//! one that cannot take long.
//!
//! SQLite can stop only between its steps. So a short statement still waits in place for a page
//! that the operating system has not cached, and is then not counted as short the next time.

mod history;
mod thread;

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::ready;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryFutureExt, TryStreamExt};
use rusqlite::ErrorCode::{DatabaseBusy, OperationInterrupted};
use rusqlite::config::DbConfig;
use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{OpenFlags, ffi};
use tokio::runtime::Handle;
use tokio::sync::{Mutex, OwnedMutexGuard, mpsc};

use self::history::{History, Kind};
use self::thread::Thread;
use super::{Outcome, Statement};
use crate::db::{DbError, Float, Row, Value};

/// The longest that a statement may keep the caller's thread.
const SHORT: Duration = Duration::from_micros(500);
/// How long a connection's thread waits for another process's lock.
const LOCK_TIMEOUT: Duration = Duration::from_secs(5);
/// How many steps of its virtual machine SQLite takes before it asks whether to stop.
const STEPS_PER_CHECK: i32 = 500;
const CACHED_STATEMENTS: usize = 256;
/// How many rows of a stream pass between threads at once.
const ROWS_PER_BATCH: usize = 64;

/// Its thread holds the lock while it works, so work whose caller has gone ends before the next
/// begins.
#[derive(Debug)]
pub(in crate::db) struct Connection(Arc<Mutex<State>>);

#[derive(Debug)]
struct State {
    sqlite: rusqlite::Connection,
    history: History,
    thread: Thread,
    /// Whether the caller believes that it is in a transaction.
    has_begun: bool,
}

impl Connection {
    /// Opens a file that exists.
    pub(super) async fn open(path: PathBuf) -> Result<Self, DbError> {
        let thread = Thread::new();
        blocking(&thread.handle(), move || {
            let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            let sqlite = rusqlite::Connection::open_with_flags(path, flags)?;
            sqlite.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
            // Otherwise SQLite compiles a cached statement again at each use, if a parameter such
            // as a limit could change its plan. The price is that a partial index serves only a
            // query that spells out its condition.
            sqlite.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
            sqlite.execute_batch("PRAGMA foreign_keys = ON")?;
            let state = State { sqlite, history: History::default(), thread, has_begun: false };
            Ok(Self(Arc::new(Mutex::new(state))))
        })
        .await
    }

    pub(super) async fn begin(&self, statement: &'static str) -> Result<(), DbError> {
        let mut state = self.lock().await;
        state.has_begun = true;
        match state.control(statement, Duration::ZERO) {
            Err(error) if error.sqlite_error_code() == Some(DatabaseBusy) => {
                slowly(state, move |state| state.control(statement, LOCK_TIMEOUT)).await
            }
            outcome => Ok(outcome?),
        }
    }

    pub(super) async fn commit(&self) -> Result<(), DbError> {
        let mut state = self.lock().await;
        state.has_begun = false;
        slowly(state, |state| state.control("COMMIT", LOCK_TIMEOUT)).await
    }

    pub(super) async fn roll_back(&self) -> Result<(), DbError> {
        Ok(self.lock().await.roll_back()?)
    }

    /// Rolls back at once, unless its thread is still at work. Returns whether it did.
    pub(super) fn try_roll_back(&self) -> bool {
        self.0.try_lock().is_ok_and(|mut state| state.roll_back().is_ok())
    }

    pub(super) async fn script(&self, text: Cow<'static, str>) -> Result<(), DbError> {
        slowly(self.lock().await, move |state| {
            state.ensure_transaction()?;
            state.set_limits(LOCK_TIMEOUT, || false)?;
            state.sqlite.execute_batch(&text)
        })
        .await
    }

    /// If the future is dropped, the statement is interrupted.
    pub(super) async fn run(&self, statement: Statement, limit: usize) -> Result<Outcome, DbError> {
        let mut state = self.lock().await;
        if let Some(outcome) = state.try_short(&statement, limit)? {
            return Ok(outcome);
        }
        let caller = Arc::new(());
        let watched = Arc::downgrade(&caller);
        slowly(state, move |state| {
            state.set_limits(LOCK_TIMEOUT, move || watched.strong_count() == 0)?;
            state.collect(&statement, limit)
        })
        .await
    }

    /// If the stream is dropped, the statement is interrupted.
    pub(super) fn fetch(&self, statement: Statement) -> BoxStream<'_, Result<Row, DbError>> {
        let batches = async move {
            let mut state = self.lock().await;
            Ok::<_, DbError>(match state.try_short(&statement, usize::MAX)? {
                Some(outcome) => stream::once(ready(Ok(outcome.rows))).boxed(),
                None => in_batches(state, statement),
            })
        };
        let rows = |batch: Vec<Row>| stream::iter(batch).map(Ok);
        batches.try_flatten_stream().map_ok(rows).try_flatten().boxed()
    }

    /// The last connection to close copies the write-ahead log into the file, and syncs it.
    pub(super) async fn close(self) -> Result<(), DbError> {
        let state = self.lock().await;
        drop(self);
        slowly(state, |_| Ok(())).await
    }

    /// This also makes a task that only runs short statements give way to others now and then.
    async fn lock(&self) -> OwnedMutexGuard<State> {
        self.0.clone().lock_owned().await
    }
}

/// Starts `work` on the connection's own thread, which then releases the lock.
fn slowly<T: Send + 'static>(
    mut state: OwnedMutexGuard<State>,
    work: impl FnOnce(&mut State) -> rusqlite::Result<T> + Send + 'static,
) -> impl Future<Output = Result<T, DbError>> {
    blocking(&state.thread.handle(), move || work(&mut state))
}

/// Starts `work` on a blocking thread of `runtime`. It goes on even if the future is dropped.
pub(in crate::db) fn blocking<T: Send + 'static, W>(
    runtime: &Handle,
    work: W,
) -> impl Future<Output = Result<T, DbError>> + use<T, W>
where
    W: FnOnce() -> rusqlite::Result<T> + Send + 'static,
{
    let task = runtime.spawn_blocking(work);
    async { Ok(task.await.map_err(|why| DbError::Engine(why.to_string()))??) }
}

fn in_batches(
    state: OwnedMutexGuard<State>,
    statement: Statement,
) -> BoxStream<'static, Result<Vec<Row>, DbError>> {
    let (sender, mut receiver) = mpsc::channel(1);
    let last_batch = slowly(state, move |state| {
        // SQLite keeps the closure, and a strong handle there would keep the channel open.
        let watched = sender.downgrade();
        state
            .set_limits(LOCK_TIMEOUT, move || watched.upgrade().is_none_or(|it| it.is_closed()))?;
        let mut batch = Vec::new();
        state.step(&statement, usize::MAX, |row| {
            batch.push(row);
            if batch.len() == ROWS_PER_BATCH {
                let _ = sender.blocking_send(std::mem::take(&mut batch));
            }
        })?;
        Ok(batch)
    });
    // The stream ends with the thread's own result, so a failure cannot pass for the last row.
    let full_batches = stream::poll_fn(move |context| receiver.poll_recv(context));
    full_batches.map(Ok).chain(stream::once(last_batch)).boxed()
}

impl State {
    /// Sets how long the next call waits for a lock, and when it gives up.
    fn set_limits(
        &mut self,
        lock_timeout: Duration,
        should_stop: impl FnMut() -> bool + Send + 'static,
    ) -> rusqlite::Result<()> {
        self.sqlite.busy_timeout(lock_timeout)?;
        self.sqlite.progress_handler(STEPS_PER_CHECK, Some(should_stop))
    }

    /// Runs a statement that begins or ends a transaction. Nothing interrupts it.
    fn control(&mut self, text: &str, lock_timeout: Duration) -> rusqlite::Result<()> {
        self.set_limits(lock_timeout, || false)?;
        self.sqlite.prepare_cached(text)?.raw_execute().map(drop)
    }

    fn roll_back(&mut self) -> rusqlite::Result<()> {
        self.has_begun = false;
        if self.sqlite.is_autocommit() { Ok(()) } else { self.control("ROLLBACK", Duration::ZERO) }
    }

    /// After some errors SQLite rolls back by itself, and would commit each later statement at
    /// once.
    fn ensure_transaction(&self) -> rusqlite::Result<()> {
        if self.has_begun && self.sqlite.is_autocommit() {
            let (code, why) = (ffi::Error::new(ffi::SQLITE_ABORT), "the transaction has ended");
            return Err(rusqlite::Error::SqliteFailure(code, Some(why.to_owned())));
        }
        Ok(())
    }

    /// Runs `statement` if it can be expected to be short. `None` means that it has had no effect.
    fn try_short(
        &mut self,
        statement: &Statement,
        limit: usize,
    ) -> rusqlite::Result<Option<Outcome>> {
        match self.history.short_kind(&statement.text) {
            Some(Kind::Read) => {}
            // Outside a transaction, a write would also take the lock and sync the disk.
            Some(Kind::BoundedWrite) if self.has_begun => {
                self.set_limits(Duration::ZERO, || false)?;
                return self.collect(statement, limit).map(Some);
            }
            _ => return Ok(None),
        }
        let started = Instant::now();
        self.set_limits(Duration::ZERO, move || started.elapsed() > SHORT)?;
        let outcome = self.collect(statement, limit);
        match outcome.as_ref().err().and_then(rusqlite::Error::sqlite_error_code) {
            Some(DatabaseBusy | OperationInterrupted) => Ok(None),
            _ => outcome.map(Some),
        }
    }

    fn collect(&mut self, statement: &Statement, limit: usize) -> rusqlite::Result<Outcome> {
        let mut rows = Vec::new();
        let changed = self.step(statement, limit, |row| rows.push(row))?;
        Ok(Outcome { rows, changed })
    }

    /// Runs `statement`, hands its first `limit` rows to `visit`, and returns how many it changed.
    fn step(
        &mut self,
        Statement { text, values }: &Statement,
        limit: usize,
        mut visit: impl FnMut(Row),
    ) -> rusqlite::Result<u64> {
        self.ensure_transaction()?;
        let started = Instant::now();
        let mut prepared = self.sqlite.prepare_cached(text)?;
        let known = self.history.entry(&self.sqlite, text, &prepared)?;
        let is_read = known.kind == Kind::Read;
        bind(&mut prepared, values)?;

        let (mut rows, mut names, mut count) = (prepared.raw_query(), None, 0);
        while let Some(row) = rows.next()? {
            count += 1;
            if count <= limit {
                visit(read(row, names.get_or_insert_with(|| known.columns(row.as_ref())))?);
            }
            // A write must reach its end, where it may still fail.
            if is_read && count == limit {
                break;
            }
        }

        known.was_short = started.elapsed() <= SHORT;
        Ok(if is_read { 0 } else { self.sqlite.changes() })
    }
}

/// To SQLite, `$2` is only a name, and it numbers names in the order in which they first appear.
fn bind(prepared: &mut rusqlite::Statement<'_>, values: &[Value]) -> rusqlite::Result<()> {
    for place in 1..=prepared.parameter_count() {
        let name = prepared.parameter_name(place);
        let number = name.map_or(Some(place), |name| name.get(1..)?.parse().ok());
        let Some(value) = number.and_then(|number| values.get(number.checked_sub(1)?)) else {
            return Err(rusqlite::Error::InvalidParameterName(name.unwrap_or("?").to_owned()));
        };
        let value = match value {
            Value::Integer(Some(integer)) => ValueRef::Integer(*integer),
            Value::Text(Some(text)) => ValueRef::Text(text.as_bytes()),
            Value::Bytes(Some(bytes)) => ValueRef::Blob(bytes),
            Value::Float(Some(number)) => ValueRef::Real(number.get()),
            Value::Integer(None) | Value::Text(None) | Value::Bytes(None) | Value::Float(None) => {
                ValueRef::Null
            }
        };
        prepared.raw_bind_parameter(place, ToSqlOutput::Borrowed(value))?;
    }
    Ok(())
}

fn read(row: &rusqlite::Row<'_>, names: &Arc<[String]>) -> rusqlite::Result<Row> {
    let mut values = Vec::with_capacity(names.len());
    for place in 0..names.len() {
        values.push(match row.get_ref(place)? {
            ValueRef::Null => Value::Integer(None),
            ValueRef::Integer(integer) => Value::Integer(Some(integer)),
            ValueRef::Real(number) => Value::Float(Some(Float::new(number))),
            ValueRef::Text(_) => Value::Text(Some(row.get(place)?)),
            ValueRef::Blob(bytes) => Value::Bytes(Some(bytes.to_vec())),
        });
    }
    Ok(Row { names: names.clone(), values })
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use rusqlite::StatementStatus;

    use super::*;

    #[tokio::test]
    async fn a_short_read_and_a_bounded_write_need_no_other_thread() {
        let connection = Connection::open(":memory:".into()).await.unwrap();
        connection.script("CREATE TABLE notes (n BIGINT)".into()).await.unwrap();
        let run = |text| connection.run(Statement::new(text, Ok(Vec::new())).unwrap(), 1);
        let both = || async {
            run("INSERT INTO notes (n) VALUES (1)").await.unwrap();
            run("SELECT n FROM notes").await.unwrap();
        };
        connection.begin("BEGIN").await.unwrap();

        // On a busy machine, any one statement may be too slow to count as short.
        for _ in 0..1_000 {
            both().await;
            let (_release, released) = std::sync::mpsc::channel::<()>();
            connection.lock().await.thread.handle().spawn_blocking(move || released.recv());
            if both().now_or_never().is_some() {
                return;
            }
        }
        panic!("they waited for the connection's thread each time");
    }

    #[tokio::test]
    async fn a_statement_is_compiled_once_whatever_its_parameters() {
        const PAGE: &str = "SELECT name FROM sqlite_schema ORDER BY name LIMIT $1";
        let connection = Connection::open(":memory:".into()).await.unwrap();

        for limit in 1..=3 {
            let statement = Statement::new(PAGE, Ok(vec![Value::Integer(Some(limit))])).unwrap();
            connection.run(statement, usize::MAX).await.unwrap();
        }

        let state = connection.lock().await;
        let prepared = state.sqlite.prepare_cached(PAGE).unwrap();
        assert_eq!(prepared.get_status(StatementStatus::RePrepare), 0);
        assert_eq!(prepared.get_status(StatementStatus::Run), 3);
    }
}
