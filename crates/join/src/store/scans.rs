//! The `join_scans` table, whether a scan is wanted, and whether it must catch up after a restore.

use gangway_chain::Position;
use gangway_core::db::{FromRow, ReadTx, Row, WriteTx};
use gangway_core::sql;
use gangway_graphene::{ChainId, ChainTime, Network};
use jiff::Timestamp;

use super::Result;
use crate::domain::Rail;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Scan {
    pub chain_id: ChainId,
    pub cursor: Position,
    pub tip_block: u32,
    pub unfinal_inflow: i64,
}

impl FromRow for Scan {
    fn from_row(row: &Row) -> Result<Self> {
        let time = ChainTime::floor(row.get("cursor_time")?);
        Ok(Self {
            chain_id: row.parse("chain_id")?,
            cursor: Position { id: row.parse("cursor_id")?, time },
            tip_block: row.get("tip_block")?,
            unfinal_inflow: row.get("unfinal_inflow")?,
        })
    }
}

pub(crate) async fn get(tx: &mut ReadTx, network: Network) -> Result<Option<Scan>> {
    tx.optional(sql!("SELECT * FROM join_scans WHERE rail = $1", Rail::Chain(network))).await
}

pub(crate) async fn put(tx: &mut WriteTx, network: Network, scan: &Scan) -> Result<()> {
    let upsert = sql!(
        "INSERT INTO join_scans (rail, chain_id, cursor_id, cursor_time, tip_block, unfinal_inflow)
         VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT (rail) DO UPDATE
         SET cursor_id = $3, cursor_time = $4, tip_block = $5, unfinal_inflow = $6",
        Rail::Chain(network),
        scan.chain_id.to_string(),
        scan.cursor.id.to_string(),
        scan.cursor.time.timestamp(),
        scan.tip_block,
        scan.unfinal_inflow,
    );
    tx.execute(upsert).await.map(drop)
}

/// Whether any order, refund or restore depends on the blocks to come.
pub(crate) async fn is_wanted(tx: &mut ReadTx, network: Network) -> Result<bool> {
    let has_work = tx.one(sql!(
        "SELECT EXISTS (SELECT 1 FROM join_obligations WHERE closed_at IS NULL AND rail = $1)
             OR EXISTS (SELECT 1 FROM join_sightings WHERE rail = $1)
             OR $1 = $2 AND EXISTS (SELECT 1 FROM join_chain_transactions WHERE ending IS NULL)",
        Rail::Chain(network),
        Rail::BLURT,
    ));
    Ok(has_work.await? || network == Network::Blurt && is_catching_up(tx).await?)
}

const APP: &str = "join";

/// Whether the database is a restored backup whose scan has not caught up yet.
pub(crate) async fn is_catching_up(tx: &mut ReadTx) -> Result<bool> {
    gangway_core::restore::is_marked(tx, APP).await
}

/// When the database last caught up after a restore, if it ever did.
pub(crate) async fn caught_up_at(tx: &mut ReadTx) -> Result<Option<Timestamp>> {
    tx.one(sql!("SELECT MAX(caught_up_at) FROM join_restores")).await
}

pub(crate) async fn end_catching_up(tx: &mut WriteTx, now: Timestamp) -> Result<()> {
    tx.execute(sql!("INSERT INTO join_restores (caught_up_at) VALUES ($1)", now)).await?;
    gangway_core::restore::clear(tx, APP).await
}
