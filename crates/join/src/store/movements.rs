//! The `join_movements` and `join_balances` tables.

use gangway_core::db::{FromRow, ReadTx, Row, WriteTx};
use gangway_core::sql;
use gangway_graphene::{Asset, ChainTime};
use jiff::Timestamp;

use super::Result;
use crate::domain::{Movement, Purpose, Reference};

impl FromRow for Movement {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            block: row.get("block")?,
            place: row.get("place")?,
            time: ChainTime::floor(row.get("time")?),
            transaction_id: row.parse("transaction_id")?,
            tx_key: match row.parse_optional("purpose")? {
                Some(purpose) => Some((purpose, row.get("subject")?, row.get("recipient")?)),
                None => None,
            },
            received: row.get("received")?,
            sent: row.get("sent")?,
            creation_fee: row.get("creation_fee")?,
            network_fee: row.get("network_fee")?,
        })
    }
}

/// Stores the movement unless it is already stored, and returns whether it was new.
pub(crate) async fn insert(tx: &mut WriteTx, movement: &Movement) -> Result<bool> {
    let tx_key = movement.tx_key.as_ref();
    let insert = sql!(
        "INSERT INTO join_movements (block, place, time, transaction_id, purpose, subject, recipient,
             received, sent, creation_fee, network_fee)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) ON CONFLICT DO NOTHING",
        movement.block,
        movement.place,
        movement.time.timestamp(),
        movement.transaction_id.to_string(),
        tx_key.map(|it| it.0),
        tx_key.map(|it| &it.1),
        tx_key.map(|it| &it.2),
        movement.received,
        movement.sent,
        movement.creation_fee,
        movement.network_fee,
    );
    Ok(tx.execute(insert).await? == 1)
}

/// The first transaction on chain with this purpose and subject.
pub(crate) async fn of_chain_tx(
    tx: &mut ReadTx,
    purpose: Purpose,
    subject: &str,
) -> Result<Option<Movement>> {
    tx.optional(sql!(
        "SELECT * FROM join_movements WHERE subject = $1 AND purpose = $2
         ORDER BY block, place LIMIT 1",
        subject,
        purpose,
    ))
    .await
}

/// The fundings on chain that meet `$condition`, and that their order's outbox does not show, or
/// whose payments are not all consumed.
macro_rules! unclaimed {
    ($column:literal, $condition:literal) => {
        concat!(
            "SELECT ",
            $column,
            " FROM join_movements m WHERE purpose = 'provision' AND ",
            $condition,
            " AND (NOT EXISTS (SELECT 1 FROM join_chain_transactions WHERE subject = m.subject
                     AND purpose = 'provision' AND COALESCE(ending, 'confirmed') = 'confirmed')
                 OR EXISTS (SELECT 1 FROM join_payments WHERE reference = m.subject
                     AND counted = 1 AND disposition <> 'consumed'))
             ORDER BY block, place LIMIT 1",
        )
    };
}

/// The cost of an account that the chain shows for the order or its gift, if nothing in this
/// database has paid for it.
pub(crate) async fn unclaimed_funding(tx: &mut ReadTx, order: Reference) -> Result<Option<Asset>> {
    let cost = tx.optional(sql!(unclaimed!("sent + creation_fee", "subject = $1"), order)).await?;
    match cost {
        Some(cost) => Ok(Some(Asset::blurt(cost))),
        None => super::sponsored::unclaimed_gift(tx, order).await,
    }
}

/// The first order that has an [`unclaimed_funding`].
pub(crate) async fn first_unclaimed_order(tx: &mut ReadTx) -> Result<Option<Reference>> {
    tx.optional(sql!(unclaimed!(
        "subject",
        "EXISTS (SELECT 1 FROM join_orders WHERE reference = m.subject)"
    )))
    .await
}

/// Whether the chain shows a refund of a payment that the order was settled with.
pub(crate) async fn has_refund_for(tx: &mut ReadTx, order: Reference) -> Result<bool> {
    tx.one(sql!(
        "SELECT EXISTS (SELECT 1 FROM join_payments JOIN join_movements ON subject = id
                        WHERE reference = $1 AND counted = 1)",
        order,
    ))
    .await
}

/// Stores a reading of the balance, unless a later block has one.
pub(crate) async fn note_balance(
    tx: &mut WriteTx,
    block: u32,
    balance: i64,
    now: Timestamp,
) -> Result<()> {
    let insert = sql!(
        "INSERT INTO join_balances (block, read_at, balance)
         SELECT $1, $2, $3 WHERE NOT EXISTS (SELECT 1 FROM join_balances WHERE block >= $1)",
        block,
        now,
        balance,
    );
    tx.execute(insert).await.map(drop)
}

pub(crate) async fn balance_noted_at(tx: &mut ReadTx) -> Result<Option<Timestamp>> {
    tx.optional(sql!("SELECT read_at FROM join_balances ORDER BY block DESC LIMIT 1")).await
}

/// The block of the newest recorded transaction that changed the provisioning account's balance.
pub(crate) async fn newest_block(tx: &mut ReadTx) -> Result<Option<u32>> {
    tx.one(sql!("SELECT MAX(block) FROM join_movements")).await
}
