//! The `join_rests` table.

use gangway_core::db::{FromRow, ReadTx, WriteTx};
use gangway_core::sql;
use gangway_graphene::Network;
use jiff::Timestamp;

use super::Result;
use crate::domain::Rail;

/// The last idle check of a chain whose blocks are not being read.
#[derive(Clone, Debug, PartialEq, Eq, FromRow)]
pub(crate) struct IdleCheckpoint {
    pub balances: String,
    /// Everything that concerns our accounts is recorded up to this block.
    pub clean_through: u32,
    pub read_at: Timestamp,
    /// Whether a buyer is waiting for the next check.
    pub is_requested: bool,
}

pub(crate) async fn get(tx: &mut ReadTx, network: Network) -> Result<Option<IdleCheckpoint>> {
    tx.optional(sql!("SELECT * FROM join_rests WHERE rail = $1", Rail::Chain(network))).await
}

pub(crate) async fn put(
    tx: &mut WriteTx,
    network: Network,
    checkpoint: &IdleCheckpoint,
) -> Result<()> {
    let upsert = sql!(
        "INSERT INTO join_rests (rail, balances, clean_through, read_at, is_requested)
         VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (rail) DO UPDATE
         SET balances = $2, clean_through = $3, read_at = $4, is_requested = $5",
        Rail::Chain(network),
        &checkpoint.balances,
        checkpoint.clean_through,
        checkpoint.read_at,
        checkpoint.is_requested,
    );
    tx.execute(upsert).await.map(drop)
}

pub(crate) async fn request_check(tx: &mut WriteTx, network: Network) -> Result<()> {
    let update =
        sql!("UPDATE join_rests SET is_requested = 1 WHERE rail = $1", Rail::Chain(network));
    tx.execute(update).await.map(drop)
}

pub(crate) async fn remove(tx: &mut WriteTx, network: Network) -> Result<()> {
    tx.execute(sql!("DELETE FROM join_rests WHERE rail = $1", Rail::Chain(network))).await.map(drop)
}
