//! A pool of connections to either engine.
//!
//! A connection comes back only once its transaction is known to have ended. If anything about that
//! fails, it is closed, which rolls back too. The connection that came back last is lent first, so
//! that its caches are warm, and those that a burst needed fall idle and are closed.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout};

use super::driver::{Call, Connection, Target, within};
use super::{ACQUIRE_TIMEOUT, DbError};

/// A spare connection that has been idle for this long is closed when the pool is next used.
const LONGEST_IDLE: Duration = Duration::from_mins(1);
/// The same for SQLite, whose connections are quick to open, and each hold half a megabyte of ours.
const LONGEST_IDLE_OF_A_FILE: Duration = Duration::from_secs(5);
/// Connections are renewed, so that they follow a server's name when it moves.
const LONGEST_LIFE: Duration = Duration::from_mins(30);
/// How long an idle connection to a server has to answer, before a new one takes its place.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct Pool {
    pub(super) target: Target,
    /// The statements that each new connection runs.
    setup: &'static str,
    size: u32,
    permits: Arc<Semaphore>,
    /// In the order in which they came back.
    idle: Mutex<Vec<Member>>,
    is_closed: AtomicBool,
}

struct Member {
    connection: Connection,
    opened_at: Instant,
    returned_at: Instant,
}

impl Pool {
    /// It opens connections only when they are needed.
    pub(super) fn new(target: Target, size: u32, setup: &'static str) -> Arc<Self> {
        let permits = Arc::new(Semaphore::new(size as usize));
        let (idle, is_closed) = Default::default();
        Arc::new(Self { target, setup, size, permits, idle, is_closed })
    }

    /// Lends a connection on which `statement` has begun a transaction.
    pub(super) fn begin(self: &Arc<Self>, statement: &'static str) -> Call<'_, Lent> {
        Box::pin(async move {
            let mut lent = self.acquire().await?;
            if lent.is_sqlite() {
                return lent.begin(statement).await.map(|()| lent);
            }
            // A server may close an idle connection, and a firewall may forget one without telling
            // either end. `BEGIN` finds that out, and is safe to repeat on a new connection.
            if within(ANSWER_TIMEOUT, lent.begin(statement)).await.is_err() {
                let Loan { permit, .. } = lent.take();
                lent = self.lend(self.open().await?, permit);
                within(ACQUIRE_TIMEOUT, lent.begin(statement)).await?;
            }
            Ok(lent)
        })
    }

    /// Lends a connection that is in no transaction.
    pub(super) async fn acquire(self: &Arc<Self>) -> Result<Lent, DbError> {
        self.ensure_open()?;
        let Ok(Ok(permit)) = timeout(ACQUIRE_TIMEOUT, self.permits.clone().acquire_owned()).await
        else {
            return Err(DbError::Engine("timed out waiting for a free connection".to_owned()));
        };
        self.ensure_open()?;
        let member = match self.take_idle().await {
            Some(member) => member,
            None => self.open().await?,
        };
        Ok(self.lend(member, permit))
    }

    /// Lends no more, waits for what is lent, and closes every connection.
    pub(super) async fn close(&self) {
        self.is_closed.store(true, Ordering::SeqCst);
        let _all = self.permits.acquire_many(self.size).await;
        let idle = std::mem::take(&mut *self.idle.lock());
        close_all(idle).await;
    }

    fn ensure_open(&self) -> Result<(), DbError> {
        let closed = || DbError::Engine("its connections have been closed".to_owned());
        if self.is_closed.load(Ordering::SeqCst) { Err(closed()) } else { Ok(()) }
    }

    async fn take_idle(&self) -> Option<Member> {
        let is_file = matches!(self.target, Target::Sqlite(_));
        let longest_idle = if is_file { LONGEST_IDLE_OF_A_FILE } else { LONGEST_IDLE };
        let now = Instant::now();
        let (newest, expired) = {
            let mut idle = self.idle.lock();
            let mut expired: Vec<_> =
                idle.extract_if(.., |it| now - it.opened_at > LONGEST_LIFE).collect();
            let newest = idle.pop();
            expired.extend(idle.extract_if(.., |it| now - it.returned_at > longest_idle));
            (newest, expired)
        };
        close_all(expired).await;
        newest
    }

    async fn open(&self) -> Result<Member, DbError> {
        let connection = within(ACQUIRE_TIMEOUT, async {
            let mut connection = self.target.connect().await?;
            connection.script(self.setup.into()).await.map(|()| connection)
        });
        let (connection, now) = (connection.await?, Instant::now());
        Ok(Member { connection, opened_at: now, returned_at: now })
    }

    fn lend(self: &Arc<Self>, member: Member, permit: OwnedSemaphorePermit) -> Lent {
        Lent(Some(Loan { member, pool: self.clone(), permit }))
    }
}

async fn close_all(members: Vec<Member>) {
    for member in members {
        // It holds no transaction, so nothing is lost if it is broken.
        let _ = member.connection.close().await;
    }
}

/// A connection that rolls back and returns to its pool when it is dropped.
pub(super) struct Lent(Option<Loan>);

struct Loan {
    member: Member,
    pool: Arc<Pool>,
    /// It is the last field, so the connection is back or closed before the next caller wakes.
    permit: OwnedSemaphorePermit,
}

const HELD: &str = "a loan is taken only from a value that is then dropped";

impl Lent {
    pub(super) async fn commit(mut self) -> Result<(), DbError> {
        Connection::commit(&mut self).await?;
        self.take().end();
        Ok(())
    }

    fn take(mut self) -> Loan {
        self.0.take().expect(HELD)
    }
}

impl Loan {
    /// Returns the connection, which must be in no transaction.
    fn end(self) {
        self.pool.idle.lock().push(Member { returned_at: Instant::now(), ..self.member });
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        let Some(mut loan) = self.0.take() else { return };
        if loan.member.connection.try_roll_back() {
            return loan.end();
        }
        let Ok(runtime) = Handle::try_current() else { return };
        runtime.spawn(async move {
            if loan.member.connection.roll_back().await.is_ok() {
                loan.end();
            }
        });
    }
}

impl Deref for Lent {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.0.as_ref().expect(HELD).member.connection
    }
}

impl DerefMut for Lent {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.0.as_mut().expect(HELD).member.connection
    }
}

impl fmt::Debug for Lent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Connection::fmt(self, f)
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool").field("size", &self.size).finish_non_exhaustive()
    }
}
