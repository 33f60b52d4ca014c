//! The last block in the log, the chain that it is from, and what the tables were derived with.

use anyhow::{Result, ensure};
use gangway_chain::Position;
use gangway_core::db::{Database, DbError, FromRow, ReadTx, Row, WriteTx};
use gangway_core::{Timestamp, sql};
use gangway_graphene::{ChainId, ChainTime};

use crate::settings::{MARKET_START_BLOCK, Settings};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Cursor {
    /// The last block that was applied.
    pub position: Option<Position>,
    pub is_caught_up: bool,
    pub generation: u64,
    origin: Option<(ChainId, u32)>,
    /// Identifies the handlers and the settings that the tables were derived with.
    pub derived_with: String,
}

impl FromRow for Cursor {
    fn from_row(row: &Row) -> Result<Self, DbError> {
        let time = row.get::<Option<Timestamp>>("block_time")?.map(ChainTime::floor);
        let id = row.parse_optional("block_id")?;
        Ok(Self {
            position: id.zip(time).map(|(id, time)| Position { id, time }),
            is_caught_up: row.get("caught_up")?,
            generation: row.get("generation")?,
            origin: row.parse_optional("chain_id")?.zip(row.get("first_block")?),
            derived_with: row.get("derived_with")?,
        })
    }
}

impl Cursor {
    pub(crate) async fn load(tx: &mut ReadTx) -> Result<Self, DbError> {
        tx.one(sql!("SELECT * FROM market_cursor")).await
    }

    /// Loads it, and [checks its origin](Self::check_origin).
    pub(crate) async fn load_checked(db: &Database, settings: &Settings) -> Result<Self> {
        let cursor = Self::load(&mut db.read().await?).await?;
        cursor.check_origin(settings).map(|()| cursor)
    }

    pub(crate) async fn save(&self, tx: &mut WriteTx) -> Result<(), DbError> {
        let update = sql!(
            "UPDATE market_cursor SET block = $1, block_id = $2, block_time = $3, chain_id = $4,
                 first_block = $5, caught_up = $6, generation = $7, derived_with = $8",
            self.block(),
            self.position.map(|at| at.id.to_string()),
            self.position.map(|at| at.time.timestamp()),
            self.origin.map(|(chain, _)| chain.to_string()),
            self.origin.map(|(_, first)| first),
            self.is_caught_up,
            self.generation,
            self.derived_with,
        );
        tx.execute(update).await.map(drop)
    }

    /// The number of the last block that was applied, or 0.
    pub(crate) fn block(&self) -> u32 {
        self.position.map_or(0, |position| position.number())
    }

    /// Records that the tables were derived again.
    pub(crate) fn rederive(&mut self, settings: &Settings, derived_with: String) {
        self.origin = Some((settings.pool.chain_id(), settings.start_block));
        self.derived_with = derived_with;
        self.generation += 1;
    }

    /// Fails if the log's chain or start block differs from `settings`. A rebuild cannot fix that.
    pub(crate) fn check_origin(&self, settings: &Settings) -> Result<()> {
        match self.origin.filter(|_| self.position.is_some()) {
            Some((chain, first)) => check_origin("the database's log", chain, first, settings),
            None => Ok(()),
        }
    }
}

pub(crate) fn check_origin(
    log: &str,
    chain: ChainId,
    first: u32,
    settings: &Settings,
) -> Result<()> {
    let (our_chain, our_first) = (settings.pool.chain_id(), settings.start_block);
    ensure!(
        chain == our_chain,
        "BLURT_CHAIN_ID is {our_chain}, but {log} is from the chain {chain}"
    );
    ensure!(
        first == our_first,
        "{MARKET_START_BLOCK} is {our_first}, but {log} starts at block {first}"
    );
    Ok(())
}

/// The part of the cursor that tells a reader whether the tables have changed.
#[derive(FromRow, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct TablesVersion {
    pub block: u32,
    pub generation: u64,
    pub caught_up: bool,
}

impl TablesVersion {
    pub(crate) async fn load(tx: &mut ReadTx) -> Result<Self, DbError> {
        tx.one(sql!("SELECT block, generation, caught_up FROM market_cursor")).await
    }
}
