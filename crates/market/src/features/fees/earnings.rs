//! What this instance's operator has earned from the orders that carry its tag.
//!
//! This is only a record. The fees themselves have already gone to the fee recipient.

use gangway_core::db::{DbError, ReadTx, Values, WriteTx};
use gangway_core::{sql, values};
use gangway_web::utoipa::{self, ToSchema};
use serde::Serialize;

use crate::log::EntryLocation;

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
#[schema(as = market::Earnings)]
pub(crate) struct Earnings {
    cumulative_blurt_earned: f64,
    total_orders_attributed: u64,
}

/// The account that registered this instance's tag, and its earnings. `None` until it has some.
pub(crate) async fn of_operator(tx: &mut ReadTx) -> Result<Option<(String, Earnings)>, DbError> {
    let totals = sql!(
        "SELECT account, CAST(SUM(units) AS BIGINT), COUNT(*) FROM market_earnings GROUP BY account"
    );
    let totals: Option<(String, i64, u64)> = tx.optional(totals).await?;
    Ok(totals.map(|(account, units, orders)| {
        let cumulative_blurt_earned = units as f64 / 1_000.0;
        (account, Earnings { cumulative_blurt_earned, total_orders_attributed: orders })
    }))
}

/// The earnings of a batch's orders that are not written yet.
#[derive(Default)]
pub(crate) struct NewEarnings {
    /// The block and the transaction of the last order that earned.
    last: Option<(u32, u32)>,
    unwritten: Vec<Values<4>>,
}

impl NewEarnings {
    /// Notes a fee of `paid` thousandths of BLURT. Only the first order of a transaction earns.
    pub(crate) fn add(
        &mut self,
        tag: &str,
        paid: i64,
        EntryLocation { block, trx, .. }: EntryLocation,
    ) {
        if self.last.replace((block, trx)) != Some((block, trx)) {
            let treasury_share = paid.saturating_add(5) / 10;
            self.unwritten.push(values![block, trx, paid - treasury_share, tag]);
        }
    }

    /// Call it before any other kind of op runs. An order earns only if its tag was registered
    /// before it.
    pub(crate) async fn flush(&mut self, tx: &mut WriteTx) -> Result<(), DbError> {
        let insert = "INSERT INTO market_earnings (block, trx_in_block, account, units)
                      SELECT fee.column1, fee.column2, account, fee.column3
                      FROM (VALUES {rows}) AS fee JOIN market_operators ON tag = fee.column4";
        tx.execute_for(insert, std::mem::take(&mut self.unwritten)).await
    }
}
