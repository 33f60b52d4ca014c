//! The `join_delegations` table. An account with no row has not been checked yet. Most accounts are
//! created with the delegation, so it is presumed to have it; see [`count`] for the relay's.

use gangway_core::db::{FromRow, ReadTx, Row, WriteTx};
use gangway_core::sql;
use gangway_graphene::AccountName;
use jiff::Timestamp;

use super::Result;

/// Whether an order for `username` has a transaction that is not final yet.
pub(crate) async fn is_needed(tx: &mut ReadTx, username: &AccountName) -> Result<bool> {
    tx.one(sql!(
        "SELECT EXISTS (SELECT 1 FROM join_orders JOIN join_chain_transactions ON subject = reference
                        WHERE username = $1 AND ending IS NULL)",
        username.as_str(),
    ))
    .await
}

/// What is recorded of an account, or `None` if Join did not create it.
pub(crate) async fn is_delegated(tx: &mut ReadTx, username: &AccountName) -> Result<Option<bool>> {
    tx.optional(sql!(
        "SELECT COALESCE(is_delegated = 1, sponsor NOT LIKE 'relay:%', TRUE)
         FROM join_orders JOIN join_chain_transactions ON subject = reference
             LEFT JOIN join_delegations USING (username)
         WHERE username = $1 AND purpose = 'provision' AND ending = 'confirmed' LIMIT 1",
        username.as_str(),
    ))
    .await
}

pub(crate) async fn put(
    tx: &mut WriteTx,
    username: &AccountName,
    is_delegated: bool,
    checked_at: Timestamp,
) -> Result<()> {
    let put = sql!(
        "INSERT INTO join_delegations (username, is_delegated, checked_at) VALUES ($1, $2, $3)
         ON CONFLICT (username) DO UPDATE SET is_delegated = $2, checked_at = $3",
        username.as_str(),
        is_delegated,
        checked_at,
    );
    tx.execute(put).await.map(drop)
}

pub(crate) struct Due {
    pub username: AccountName,
    pub checked_at: Option<Timestamp>,
}

impl FromRow for Due {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self { username: row.parse("username")?, checked_at: row.get("checked_at")? })
    }
}

/// The accounts that were never checked, and then those that were checked longest ago.
pub(crate) async fn due(tx: &mut ReadTx, limit: u32) -> Result<Vec<Due>> {
    tx.all(sql!(
        "SELECT username, checked_at
         FROM join_orders JOIN join_chain_transactions ON subject = reference
             LEFT JOIN join_delegations USING (username)
         WHERE purpose = 'provision' AND ending = 'confirmed'
         ORDER BY COALESCE(checked_at, -1), username LIMIT $1",
        limit,
    ))
    .await
}

#[derive(FromRow)]
pub(crate) struct Count {
    /// The accounts that Join has created.
    pub accounts: u64,
    pub delegated: u64,
}

/// The relay's accounts are created without the delegation, so they count only if a check finds it.
pub(crate) async fn count(tx: &mut ReadTx) -> Result<Count> {
    tx.one(sql!(
        "SELECT COUNT(*) AS accounts,
             COUNT(*) FILTER (WHERE COALESCE(is_delegated = 1, sponsor NOT LIKE 'relay:%', TRUE))
                 AS delegated
         FROM join_orders JOIN join_chain_transactions ON subject = reference
             LEFT JOIN join_delegations USING (username)
         WHERE purpose = 'provision' AND ending = 'confirmed'"
    ))
    .await
}
