//! The `join_obligations` table, and its running totals in `join_reservations`.

use gangway_core::db::{FromRow, ReadTx, Row, Sql, WriteTx};
use gangway_core::sql;
use gangway_graphene::Asset;
use jiff::Timestamp;

use super::Result;
use crate::domain::{Markup, Method, Obligation, Quote, Rail, Reference};

impl FromRow for Obligation {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            reference: row.get("reference")?,
            method: match row.get("rail")? {
                Rail::Chain(network) => Method::Transfer {
                    network,
                    collector: row.parse("collector")?,
                    closure_block: row.get("closure_block")?,
                },
                Rail::Provider(provider) => Method::Checkout {
                    provider,
                    url: row.get("checkout_url")?,
                    is_pending: row.get::<Option<Timestamp>>("pending_at")?.is_some(),
                },
            },
            quote: Quote {
                amount: super::payments::amount(row, "amount")?,
                markup: Markup::from_row(row)?,
                creation_fee: Asset::blurt(row.get("creation_fee")?),
                starting_balance: Asset::blurt(row.get("starting_balance")?),
            },
            reserved: Asset::blurt(row.get("reserved")?),
            deadline: row.get("deadline")?,
            is_open: row.get::<Option<Timestamp>>("closed_at")?.is_none(),
        })
    }
}

pub(crate) async fn insert(
    tx: &mut WriteTx,
    obligation: &Obligation,
    now: Timestamp,
) -> Result<()> {
    let Quote { amount, markup, creation_fee, starting_balance } = obligation.quote;
    let insert = sql!(
        "INSERT INTO join_obligations (reference, rail, collector, amount, symbol, creation_fee,
             starting_balance, issued_at, deadline, reserved, surcharge, margin)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
        obligation.reference,
        obligation.rail(),
        obligation.collector().map(|it| it.as_str()),
        amount.units,
        amount.unit.code(),
        creation_fee.units,
        starting_balance.units,
        now,
        obligation.deadline,
        obligation.reserved.units,
        markup.surcharge,
        markup.margin,
    );
    open_or_close(tx, obligation.reference, insert).await.map(drop)
}

/// Runs `change`, which alters what `order` has open, and moves the totals by the difference.
async fn open_or_close(tx: &mut WriteTx, order: Reference, change: Sql) -> Result<u64> {
    let most = || {
        sql!(
            "SELECT MAX(reserved) FROM join_obligations
             WHERE reference = $1 AND closed_at IS NULL AND reserved > 0",
            order
        )
    };
    let before: Option<i64> = tx.one(most()).await?;
    let changed = tx.execute(change).await?;
    let after: Option<i64> = tx.one(most()).await?;
    if after != before {
        tx.execute(sql!(
            "UPDATE join_reservations SET orders = orders + $1, worth = worth + $2",
            i64::from(after.is_some()) - i64::from(before.is_some()),
            after.unwrap_or(0) - before.unwrap_or(0),
        ))
        .await?;
    }
    Ok(changed)
}

pub(crate) async fn of_order(tx: &mut ReadTx, reference: Reference) -> Result<Vec<Obligation>> {
    tx.all(sql!(
        "SELECT * FROM join_obligations WHERE reference = $1 ORDER BY issued_at, rail",
        reference
    ))
    .await
}

/// The open obligations whose deadline is no later than `time`.
pub(crate) async fn due(tx: &mut ReadTx, rail: Rail, time: Timestamp) -> Result<Vec<Obligation>> {
    tx.all(sql!(
        "SELECT * FROM join_obligations WHERE closed_at IS NULL AND rail = $1 AND deadline <= $2
         ORDER BY deadline, reference",
        rail,
        time,
    ))
    .await
}

/// The accounts that open obligations name, which an operator may since have replaced.
pub(crate) async fn collectors(tx: &mut ReadTx, rail: Rail) -> Result<Vec<String>> {
    tx.all(sql!(
        "SELECT DISTINCT collector FROM join_obligations WHERE closed_at IS NULL AND rail = $1",
        rail,
    ))
    .await
}

pub(crate) async fn set_closure(
    tx: &mut WriteTx,
    obligation: &Obligation,
    block: Option<u32>,
) -> Result<()> {
    let update = sql!(
        "UPDATE join_obligations SET closure_block = $3 WHERE reference = $1 AND rail = $2",
        obligation.reference,
        obligation.rail(),
        block,
    );
    tx.execute(update).await.map(drop)
}

pub(crate) async fn set_checkout(
    tx: &mut WriteTx,
    reference: Reference,
    rail: Rail,
    url: &str,
) -> Result<()> {
    let update = sql!(
        "UPDATE join_obligations SET checkout_url = $3 WHERE reference = $1 AND rail = $2",
        reference,
        rail,
        url,
    );
    tx.execute(update).await.map(drop)
}

pub(crate) async fn set_pending(
    tx: &mut WriteTx,
    reference: Reference,
    rail: Rail,
    now: Timestamp,
) -> Result<()> {
    let update = sql!(
        "UPDATE join_obligations SET pending_at = $3 WHERE reference = $1 AND rail = $2",
        reference,
        rail,
        now,
    );
    tx.execute(update).await.map(drop)
}

/// Frees all that the order has reserved. Its obligations stay open.
pub(crate) async fn release(tx: &mut WriteTx, order: Reference) -> Result<()> {
    let update = sql!("UPDATE join_obligations SET reserved = 0 WHERE reference = $1", order);
    open_or_close(tx, order, update).await.map(drop)
}

/// Closes the obligation, and returns whether it was open.
pub(crate) async fn close(
    tx: &mut WriteTx,
    reference: Reference,
    rail: Rail,
    now: Timestamp,
) -> Result<bool> {
    let update = sql!(
        "UPDATE join_obligations SET closed_at = $3
         WHERE reference = $1 AND rail = $2 AND closed_at IS NULL",
        reference,
        rail,
        now,
    );
    Ok(open_or_close(tx, reference, update).await? == 1)
}
