//! Fencing tokens. A write transaction checks one, so that a worker that has lost its lease cannot
//! commit.

use jiff::Timestamp;

use super::{DbError, ReadTx, WriteTx};
use crate::sql;

/// The expiry time of a lease that no one may take.
pub(crate) const WITHHELD: Timestamp = Timestamp::constant(253_370_764_800, 0);

/// Proof of having held a lease, for [`write_fenced`](super::Database::write_fenced). Two fences are equal only if the
/// lease did not change hands between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fence {
    pub(crate) name: &'static str,
    pub(crate) token: i64,
}

impl Fence {
    pub(super) async fn check(&self, tx: &mut ReadTx) -> Result<(), DbError> {
        // The write may be for another tenant than the lease, and a successor must wait for it.
        let token = tx.optional(match tx.is_sqlite() {
            false => sql!("SELECT token FROM core_leases WHERE name = $1 FOR SHARE", self.name),
            true => sql!("SELECT token FROM core_leases WHERE name = $1", self.name),
        });
        if token.await? == Some(self.token) { Ok(()) } else { Err(DbError::LeaseLost(self.name)) }
    }
}

pub(super) async fn revoke_all(tx: &mut WriteTx) -> Result<(), DbError> {
    tx.execute(sql!("UPDATE core_leases SET token = token + 1, expires_at = 0")).await.map(drop)
}

/// Invalidates every fence, and lets no one take a lease until [`revoke_all`] is called.
pub(super) async fn withhold_all(tx: &mut WriteTx) -> Result<(), DbError> {
    let withhold = sql!("UPDATE core_leases SET token = token + 1, expires_at = $1", WITHHELD);
    tx.execute(withhold).await.map(drop)
}
