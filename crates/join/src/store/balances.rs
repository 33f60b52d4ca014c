//! Compares the readings of the provisioning account's balance with what moved it: the
//! `join_balances`, `join_movements` and `join_adjustments` tables together.

use gangway_core::db::{FromRow, ReadTx, Row, WriteTx};
use gangway_core::sql;
use gangway_graphene::Asset;
use jiff::Timestamp;

use super::Result;
use crate::domain::{Adjustment, Difference};

/// The sum of all changes of the balance that meet `$condition` on their `block` and `time`.
macro_rules! net {
    ($condition:literal) => {
        concat!(
            "CAST((SELECT COALESCE(SUM(received - sent - creation_fee - network_fee), 0)
                   FROM join_movements WHERE ",
            $condition,
            ") + (SELECT COALESCE(SUM(amount), 0) FROM join_adjustments WHERE ",
            $condition,
            ") AS BIGINT)",
        )
    };
}

/// The provisioning account's balance on chain, in units.
#[derive(Clone, Copy, FromRow)]
pub(crate) struct Reading {
    pub block: u32,
    pub balance: i64,
}

/// The last reading up to `time`, or else the first of all.
pub(crate) async fn reading_before(tx: &mut ReadTx, time: Timestamp) -> Result<Option<Reading>> {
    tx.optional(sql!(
        "SELECT * FROM join_balances WHERE block = COALESCE(
             (SELECT MAX(block) FROM join_balances WHERE read_at <= $1),
             (SELECT MIN(block) FROM join_balances))",
        time,
    ))
    .await
}

/// The first reading that follows `time` and every movement before it, or else the last of all.
pub(crate) async fn reading_after(tx: &mut ReadTx, time: Timestamp) -> Result<Option<Reading>> {
    tx.optional(sql!(
        "SELECT * FROM join_balances WHERE block = COALESCE(
             (SELECT MIN(block) FROM join_balances WHERE read_at >= $1
                  AND block >= (SELECT COALESCE(MAX(block), 0) FROM join_movements WHERE time < $1)),
             (SELECT MAX(block) FROM join_balances))",
        time,
    ))
    .await
}

/// The balance of `reading`, plus what moved after it and before `forward_to`, less what moved
/// before it and from `back_to` on.
pub(crate) async fn carried(
    tx: &mut ReadTx,
    reading: Reading,
    forward_to: Timestamp,
    back_to: Timestamp,
) -> Result<Asset> {
    let change = sql!(
        concat!(
            "SELECT ",
            net!("block > $1 AND time < $2"),
            " - ",
            net!("block <= $1 AND time >= $3")
        ),
        reading.block,
        forward_to,
        back_to,
    );
    Ok(Asset::blurt(reading.balance.saturating_add(tx.one(change).await?)))
}

/// The last block before `time` in which the balance moved or was read. If there is none, it is the
/// block with which the books begin.
pub(crate) async fn block_before(tx: &mut ReadTx, time: Timestamp) -> Result<u32> {
    tx.one(sql!(
        "SELECT COALESCE(
             (SELECT MAX(block) FROM (
                  SELECT MAX(block) AS block FROM join_movements WHERE time < $1
                  UNION ALL SELECT MAX(block) FROM join_adjustments WHERE time < $1
                  UNION ALL SELECT MAX(block) FROM join_balances WHERE read_at < $1) AS earlier),
             (SELECT MIN(block) FROM (
                  SELECT MIN(block) - 1 AS block FROM join_movements
                  UNION ALL SELECT MIN(block) FROM join_balances) AS first_of_all),
             0)",
        time,
    ))
    .await
}

impl FromRow for Difference {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            after_block: row.get("after_block")?,
            through_block: row.get("through_block")?,
            found_at: row.get("read_at")?,
            amount: Asset::blurt(row.get("amount")?),
        })
    }
}

/// Where one reading does not follow from the one before it, from the block `first` through `last`.
pub(crate) async fn differences(tx: &mut ReadTx, first: u32, last: u32) -> Result<Vec<Difference>> {
    tx.all(sql!(
        concat!(
            "SELECT * FROM (SELECT after_block, through_block, read_at, growth - ",
            net!("block > after_block AND block <= through_block"),
            " AS amount FROM (
                 SELECT LAG(block) OVER (ORDER BY block) AS after_block, block AS through_block,
                     read_at, balance - LAG(balance) OVER (ORDER BY block) AS growth
                 FROM join_balances WHERE block >= $1 AND block <= $2) AS steps) AS compared
             WHERE amount <> 0 ORDER BY through_block"
        ),
        first,
        last,
    ))
    .await
}

/// The block and the time of the newest transaction within `difference` for which the books have
/// recorded only the fee.
pub(crate) async fn bare_fee_within(
    tx: &mut ReadTx,
    difference: &Difference,
) -> Result<Option<(u32, Timestamp)>> {
    tx.optional(sql!(
        "SELECT block, time FROM join_movements
         WHERE block > $1 AND block <= $2 AND received + sent + creation_fee = 0
         ORDER BY block DESC LIMIT 1",
        difference.after_block,
        difference.through_block,
    ))
    .await
}

impl FromRow for Adjustment {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            block: row.get("block")?,
            time: row.get("time")?,
            amount: Asset::blurt(row.get("amount")?),
            reason: row.get("reason")?,
        })
    }
}

pub(crate) async fn adjust(tx: &mut WriteTx, entry: u64, adjustment: &Adjustment) -> Result<()> {
    let Adjustment { block, time, amount, reason } = adjustment;
    let insert = sql!(
        "INSERT INTO join_adjustments (entry, block, time, amount, reason)
         VALUES ($1, $2, $3, $4, $5)",
        entry,
        block,
        time,
        amount.units,
        reason,
    );
    tx.execute(insert).await.map(drop)
}

pub(crate) async fn adjustments(
    tx: &mut ReadTx,
    from: Timestamp,
    to: Timestamp,
) -> Result<Vec<Adjustment>> {
    tx.all(sql!(
        "SELECT * FROM join_adjustments WHERE time >= $1 AND time < $2 ORDER BY block, entry",
        from,
        to,
    ))
    .await
}
