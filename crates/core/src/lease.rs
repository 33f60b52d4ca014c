//! One holder at a time for a named job, across instances.
//!
//! The clock decides only when a lease may change hands. Safety rests on its token, which grows
//! with each change and is checked inside the holder's write transactions. A holder that was
//! paused, or whose clock is wrong, thus cannot commit once it has a successor.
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

use jiff::Timestamp;

use crate::db::{Database, DbError, ReadTx, WriteTx};
use crate::{Clock, sql};

/// How long a lease lasts unless it is renewed.
pub const TTL: Duration = Duration::from_secs(10);
/// How often a job that lacks its lease asks for it. A takeover thus waits [`TTL`] and this at most.
pub const LOOK_EVERY: Duration = Duration::from_secs(1);
pub(crate) const RENEW_EVERY: Duration = Duration::from_secs(3);

/// One contender for a named lease.
#[derive(Debug)]
pub struct Lease {
    name: &'static str,
    db: Database,
    clock: Clock,
    held: Option<Fence>,
}

/// Proof of having held a lease, for [`Database::write_fenced`]. Two fences are equal only if the
/// lease did not change hands between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fence {
    name: &'static str,
    token: i64,
}

impl Lease {
    /// A contender that holds nothing yet. All contenders for `name` must be of one tenant.
    pub fn new(name: &'static str, db: Database, clock: Clock) -> Self {
        Self { name, db, clock, held: None }
    }

    /// Takes the lease or renews it, for [`TTL`]. `None` while another contender has it.
    pub async fn hold(&mut self) -> Result<Option<Fence>, DbError> {
        let name = self.name;
        // One that only waits takes no lock, so it holds up no writer even if it is paused.
        if self.held.is_none() && self.token_to_take(&mut self.db.read().await?).await?.is_none() {
            return Ok(None);
        }
        let mut tx = self.db.write().await?;
        let Some(token) = self.token_to_take(&mut tx).await? else {
            self.held = None;
            return Ok(None);
        };
        tx.execute(sql!(
            "INSERT INTO core_leases (name, token, expires_at) VALUES ($1, $2, $3)
             ON CONFLICT (name) DO UPDATE SET token = $2, expires_at = $3",
            name,
            token,
            self.clock.after(TTL),
        ))
        .await?;
        tx.commit().await?;
        self.held = Some(Fence { name, token });
        Ok(self.held)
    }

    async fn token_to_take(&self, tx: &mut ReadTx) -> Result<Option<i64>, DbError> {
        let name = self.name;
        let current: Option<(i64, Timestamp)> = tx
            .optional(sql!("SELECT token, expires_at FROM core_leases WHERE name = $1", name))
            .await?;
        Ok(match current {
            None => Some(1),
            Some((token, _)) if self.held == Some(Fence { name, token }) => Some(token),
            Some((token, expires_at)) => (expires_at <= self.clock.now()).then_some(token + 1),
        })
    }

    /// Lets the next contender in at once, and voids this one's fence.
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

impl Fence {
    pub(crate) async fn check(&self, tx: &mut ReadTx, is_postgres: bool) -> Result<(), DbError> {
        // The write may be for another tenant than the lease, and a successor must wait for it.
        let token = tx.optional(match is_postgres {
            true => sql!("SELECT token FROM core_leases WHERE name = $1 FOR SHARE", self.name),
            false => sql!("SELECT token FROM core_leases WHERE name = $1", self.name),
        });
        if token.await? == Some(self.token) { Ok(()) } else { Err(DbError::LeaseLost(self.name)) }
    }
}

pub(crate) async fn revoke_all(tx: &mut WriteTx) -> Result<(), DbError> {
    tx.execute(sql!("UPDATE core_leases SET token = token + 1, expires_at = 0")).await.map(drop)
}

/// As [`revoke_all`], and no one can take one until that is called.
pub(crate) async fn withhold_all(tx: &mut WriteTx) -> Result<(), DbError> {
    const YEAR_9999: Timestamp = Timestamp::constant(253_370_764_800, 0);
    let withhold = sql!("UPDATE core_leases SET token = token + 1, expires_at = $1", YEAR_9999);
    tx.execute(withhold).await.map(drop)
}
