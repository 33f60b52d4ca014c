//! The `join_rests` table.

use gangway_core::db::{FromRow, ReadTx, Row, WriteTx};
use gangway_core::sql;
use jiff::Timestamp;

use super::Result;
use crate::domain::rail::Rail;

/// How a chain stood when its balances were last read, while no block is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct IdleCheckpoint {
    pub balances: String,
    /// Nothing that touches our accounts is unrecorded up to this block.
    pub clean_through: u32,
    pub read_at: Timestamp,
}

impl IdleCheckpoint {
    /// With balances that match no reading, so that the blocks after `clean_through` are read.
    pub(crate) fn distrusted(self) -> Self {
        Self { balances: String::new(), ..self }
    }
}

impl FromRow for IdleCheckpoint {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            balances: row.get("balances")?,
            clean_through: row.get("clean_through")?,
            read_at: row.get("read_at")?,
        })
    }
}

pub(crate) async fn get(tx: &mut ReadTx, rail: Rail) -> Result<Option<IdleCheckpoint>> {
    tx.optional(sql!("SELECT * FROM join_rests WHERE rail = $1", rail)).await
}

pub(crate) async fn put(tx: &mut WriteTx, rail: Rail, rest: &IdleCheckpoint) -> Result<()> {
    let upsert = sql!(
        "INSERT INTO join_rests (rail, balances, clean_through, read_at) VALUES ($1, $2, $3, $4)
         ON CONFLICT (rail) DO UPDATE SET balances = $2, clean_through = $3, read_at = $4",
        rail,
        &rest.balances,
        rest.clean_through,
        rest.read_at,
    );
    tx.execute(upsert).await.map(drop)
}

pub(crate) async fn remove(tx: &mut WriteTx, rail: Rail) -> Result<()> {
    tx.execute(sql!("DELETE FROM join_rests WHERE rail = $1", rail)).await.map(drop)
}
