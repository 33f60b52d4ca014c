//! One holder at a time for a named job, across instances.
//!
//! Safety rests on a lease's token, which grows with each change of hands and is checked inside the
//! holder's write transactions. A holder that was paused thus cannot commit once it has a
//! successor.
//!
//! Time decides only when a lease may change hands, and it is the database's time, so that one
//! instance's wrong clock neither takes a lease early nor keeps it for long. SQLite runs inside the
//! process, so its time is that of the [`Clock`].
//!
//! A holder that cannot do the job lets its lease expire, but keeps its token. It goes on trying
//! until another instance that can do the job takes over. If there is none, it keeps the lease.
//!
//! ```
//! use gangway_core::lease::{Lease, TTL};
//! use gangway_core::{ManualClock, Timestamp};
//!
//! # #[tokio::main]
//! # async fn main() -> anyhow::Result<()> {
//! # let store = gangway_core::testing::TestDatabase::sqlite();
//! # let db = store.open(&[]).await;
//! let time = ManualClock::new(Timestamp::UNIX_EPOCH);
//! let [mut one, mut other] = [(); 2].map(|()| Lease::new("restock", db.clone(), time.clock()));
//! let fence = one.hold().await?.expect("it was free");
//! assert!(other.hold().await?.is_none());
//!
//! time.advance(TTL * 2);
//! assert!(other.hold().await?.is_some());
//! assert!(db.write_fenced(&fence).await.is_err());
//! # Ok(())
//! # }
//! ```

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

pub use crate::db::tx::Fence;
use crate::db::tx::WITHHELD;
use crate::db::{Database, DbError, FromRow, ReadTx};
use crate::{Clock, sql};

/// How long a lease lasts unless it is renewed.
pub const TTL: Duration = Duration::from_secs(10);
/// How often a job that lacks its lease asks for it. A takeover thus takes at most [`TTL`] plus
/// this.
pub const LOOK_EVERY: Duration = Duration::from_secs(1);
pub(crate) const RENEW_EVERY: Duration = Duration::from_secs(3);

/// An instance whose clock differs from the database's by more than this counts as unable to work.
const MAX_CLOCK_ERROR: SignedDuration = SignedDuration::from_secs(30);

/// One contender for a named lease.
#[derive(Debug)]
pub struct Lease {
    name: &'static str,
    db: Database,
    clock: Clock,
    held: Option<Fence>,
}

#[derive(Clone, Copy, FromRow)]
struct Term {
    token: i64,
    expires_at: Timestamp,
}

impl Term {
    /// Whether the term ended at least `grace` ago. A term that ends too far in the future to come
    /// from this clock also counts as over, so that setting the clock back stops no job.
    fn is_over(self, now: Timestamp, grace: Duration) -> bool {
        self.expires_at <= now - grace
            || (self.expires_at > now + 2 * TTL && self.expires_at != WITHHELD)
    }
}

impl Lease {
    /// A contender that holds nothing yet. All contenders for `name` must be of one tenant.
    pub fn new(name: &'static str, db: Database, clock: Clock) -> Self {
        Self { name, db, clock, held: None }
    }

    /// Takes or renews the lease, for [`TTL`]. Returns `None` while another contender has it.
    ///
    /// # Errors
    ///
    /// If the database fails. An earlier fence may still be valid, and each write checks it.
    pub async fn hold(&mut self) -> Result<Option<Fence>, DbError> {
        self.contend(|_| true).await
    }

    /// As [`Self::hold`], if `can_work` and this host's clock is right. Otherwise it takes only an
    /// abandoned lease, and lets any other contender take a lease that it holds.
    pub(crate) async fn hold_if_fit(&mut self, can_work: bool) -> Result<Option<Fence>, DbError> {
        self.contend(|clock_error| can_work && clock_error.abs() <= MAX_CLOCK_ERROR).await
    }

    async fn contend(
        &mut self,
        is_fit: impl Fn(SignedDuration) -> bool,
    ) -> Result<Option<Fence>, DbError> {
        let name = self.name;
        // A contender that is only waiting takes no lock, so it cannot block writers even if it is
        // paused.
        if self.held.is_none() && self.claim(&mut self.db.read().await?, &is_fit).await?.is_none() {
            return Ok(None);
        }
        let mut tx = self.db.write().await?;
        let Some(Term { token, expires_at }) = self.claim(&mut tx, &is_fit).await? else {
            self.held = None;
            return Ok(None);
        };
        tx.execute(sql!(
            "INSERT INTO core_leases (name, token, expires_at) VALUES ($1, $2, $3)
             ON CONFLICT (name) DO UPDATE SET token = $2, expires_at = $3",
            name,
            token,
            expires_at,
        ))
        .await?;
        tx.commit().await?;
        self.held = Some(Fence { name, token });
        Ok(self.held)
    }

    /// The term that this contender may begin now.
    async fn claim(
        &self,
        tx: &mut ReadTx,
        is_fit: impl Fn(SignedDuration) -> bool,
    ) -> Result<Option<Term>, DbError> {
        let (current, now) = self.read(tx).await?;
        let is_fit = is_fit(self.clock.now().duration_since(now));
        let token = match current {
            None => Some(1),
            Some(Term { token, .. }) if self.held.is_some_and(|it| it.token == token) => {
                Some(token)
            }
            Some(term) => {
                let grace = if is_fit { Duration::ZERO } else { TTL };
                term.is_over(now, grace).then_some(term.token + 1)
            }
        };
        Ok(token.map(|token| Term { token, expires_at: if is_fit { now + TTL } else { now } }))
    }

    /// Whether some contender, on any instance, holds the lease and is able to do the job.
    pub async fn has_fit_holder(&self) -> Result<bool, DbError> {
        let (current, now) = self.read(&mut self.db.read().await?).await?;
        Ok(current.is_some_and(|term| !term.is_over(now, Duration::ZERO)))
    }

    /// The stored term, and the database's time.
    async fn read(&self, tx: &mut ReadTx) -> Result<(Option<Term>, Timestamp), DbError> {
        let stored = sql!("SELECT token, expires_at FROM core_leases WHERE name = $1", self.name);
        let term = tx.optional(stored).await?;
        if tx.is_sqlite() {
            return Ok((term, self.clock.now()));
        }
        let now = sql!("SELECT CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)");
        Ok((term, tx.one(now).await?))
    }

    /// Releases the lease, so that another contender can take it at once. This contender's fence
    /// becomes invalid.
    pub async fn release(&mut self) -> Result<(), DbError> {
        let Some(Fence { name, token }) = self.held.take() else { return Ok(()) };
        let mut tx = self.db.write().await?;
        tx.execute(sql!(
            "UPDATE core_leases SET token = token + 1, expires_at = 0
             WHERE name = $1 AND token = $2",
            name,
            token,
        ))
        .await?;
        tx.commit().await
    }
}
