//! The `join_chain_transactions` table.

use std::collections::HashMap;

use gangway_core::db::{FromRow, ReadTx, Row, WriteTx};
use gangway_core::sql;
use gangway_graphene::{Asset, ChainTime};

use super::Result;
use crate::domain::{
    Attempt, ChainTx, ChainTxKey, Inclusion, Order, OrderState, Provisioning, Purpose, Reference,
};

impl FromRow for ChainTx {
    fn from_row(row: &Row) -> Result<Self> {
        let attempt = row.parse_optional("transaction_id")?.map(|id| -> Result<_> {
            Ok(Attempt {
                id,
                signed_json: row.get("signed")?,
                expiration: ChainTime::floor(row.get("expiration")?),
                is_accepted: row.get("accepted")?,
                was_refused: row.get("refused")?,
                send_at: row.get("send_at")?,
                last_failure: row.get("last_failure")?,
            })
        });
        let inclusion = row.parse_optional("included_id")?.map(|id| -> Result<_> {
            Ok(Inclusion {
                id,
                block: row.get("included_block")?,
                time: ChainTime::floor(row.get("included_time")?),
                amount: Asset::blurt(row.get("included_amount")?),
            })
        });
        Ok(Self {
            attempts: row.get("attempts")?,
            waiting_for_funds: row.get("waiting_for_funds")?,
            attempt: attempt.transpose()?,
            inclusion: inclusion.transpose()?,
            outcome: row.parse_optional("ending")?,
        })
    }
}

#[derive(FromRow)]
struct Keyed {
    subject: Reference,
    purpose: Purpose,
    #[row(flatten)]
    chain_tx: ChainTx,
}

/// Each order's provision and referral.
fn pairs(rows: Vec<Keyed>) -> HashMap<Reference, (ChainTx, ChainTx)> {
    let mut pairs: HashMap<_, (ChainTx, ChainTx)> = HashMap::new();
    for Keyed { subject, purpose, chain_tx } in rows {
        let pair = pairs.entry(subject).or_default();
        match purpose {
            Purpose::Provision => pair.0 = chain_tx,
            _ => pair.1 = chain_tx,
        }
    }
    pairs
}

/// Opens a row, or restarts one that failed. If the row is unfinished or confirmed, the transaction
/// fails, because a second row could pay twice.
pub(crate) async fn open(tx: &mut WriteTx, tx_key: &ChainTxKey) -> Result<()> {
    let forget = sql!(
        "DELETE FROM join_chain_transactions
         WHERE subject = $1 AND purpose = $2 AND ending <> 'confirmed'",
        &tx_key.subject,
        tx_key.purpose,
    );
    tx.execute(forget).await?;
    let insert = sql!(
        "INSERT INTO join_chain_transactions (subject, purpose, attempts, waiting_for_funds)
         VALUES ($1, $2, 0, 0)",
        &tx_key.subject,
        tx_key.purpose,
    );
    tx.execute(insert).await.map(drop)
}

pub(crate) async fn of_order(
    tx: &mut ReadTx,
    reference: Reference,
) -> Result<Option<(ChainTx, ChainTx)>> {
    let rows = tx.all(sql!("SELECT * FROM join_chain_transactions WHERE subject = $1", reference));
    Ok(pairs(rows.await?).remove(&reference))
}

/// The orders with a row that has not ended, in the order in which they were paid.
pub(crate) async fn unfinished(tx: &mut ReadTx) -> Result<Vec<Provisioning>> {
    let rows = tx.all(sql!(
        "SELECT * FROM join_chain_transactions
         WHERE subject IN (SELECT subject FROM join_chain_transactions WHERE ending IS NULL)
             AND purpose IN ('provision', 'referral')"
    ));
    let mut pairs = pairs(rows.await?);
    let orders = tx.all::<Order>(sql!(
        "SELECT * FROM join_orders
         WHERE reference IN (SELECT subject FROM join_chain_transactions WHERE ending IS NULL)
         ORDER BY decided_at, reference"
    ));
    let with_rows = |order: Order| {
        let OrderState::Settled(paid) = order.state else { return None };
        let (provision, referral) = pairs.remove(&order.reference)?;
        Some(Provisioning { order, paid, provision, referral })
    };
    Ok(orders.await?.into_iter().filter_map(with_rows).collect())
}

pub(crate) async fn save(tx: &mut WriteTx, tx_key: &ChainTxKey, row: &ChainTx) -> Result<()> {
    let (attempt, inclusion) = (row.attempt.as_ref(), row.inclusion);
    let update = sql!(
        "UPDATE join_chain_transactions SET attempts = $3, waiting_for_funds = $4,
             transaction_id = $5, signed = $6, expiration = $7, accepted = $8, send_at = $9,
             last_failure = $10, included_id = $11, included_block = $12, included_time = $13,
             included_amount = $14, ending = $15, refused = $16
         WHERE subject = $1 AND purpose = $2",
        &tx_key.subject,
        tx_key.purpose,
        row.attempts,
        row.waiting_for_funds,
        attempt.map(|it| it.id.to_string()),
        attempt.map(|it| &it.signed_json),
        attempt.map(|it| it.expiration.timestamp()),
        attempt.map(|it| it.is_accepted),
        attempt.map(|it| it.send_at),
        attempt.and_then(|it| it.last_failure.as_ref()),
        inclusion.map(|it| it.id.to_string()),
        inclusion.map(|it| it.block),
        inclusion.map(|it| it.time.timestamp()),
        inclusion.map(|it| it.amount.units),
        row.outcome,
        attempt.map(|it| it.was_refused),
    );
    tx.execute(update).await.map(drop)
}

/// Up to `limit` orders whose provision is signed and in no block.
pub(crate) async fn orders_in_flight(tx: &mut ReadTx, limit: u32) -> Result<Vec<Order>> {
    // For `transaction_id IS NOT NULL`, SQLite would read every attempt that was ever made.
    tx.all(sql!(
        "SELECT * FROM join_orders WHERE reference IN (
             SELECT subject FROM join_chain_transactions
             WHERE ending IS NULL AND purpose = 'provision'
                 AND transaction_id <> '' AND included_id IS NULL)
         ORDER BY decided_at, reference LIMIT $1",
        limit,
    ))
    .await
}

/// The last error for a creation or a refund that no node has either accepted or rejected as
/// invalid.
pub(crate) async fn broadcast_failure(tx: &mut ReadTx) -> Result<Option<String>> {
    tx.optional(sql!(
        "SELECT last_failure FROM join_chain_transactions
         WHERE ending IS NULL AND purpose <> 'referral' AND included_id IS NULL
             AND accepted = 0 AND refused = 0 AND last_failure IS NOT NULL
         LIMIT 1"
    ))
    .await
}

/// Whether a provision or a refund is signed, and no transaction of ours is in a reversible block.
pub(crate) async fn awaits_any_inclusion(tx: &mut ReadTx) -> Result<bool> {
    tx.one(sql!(
        "SELECT COUNT(transaction_id) FILTER (WHERE purpose <> 'referral') > 0
             AND COUNT(included_id) = 0
         FROM join_chain_transactions WHERE ending IS NULL"
    ))
    .await
}

pub(crate) async fn count_unfinished(tx: &mut ReadTx) -> Result<u32> {
    tx.one(sql!("SELECT COUNT(*) FROM join_chain_transactions WHERE ending IS NULL")).await
}

/// Whether any transaction of ours may yet change a balance, or be taken back.
pub(crate) async fn has_attempts(tx: &mut ReadTx) -> Result<bool> {
    tx.one(sql!(
        "SELECT COUNT(transaction_id) > 0 FROM join_chain_transactions WHERE ending IS NULL"
    ))
    .await
}
