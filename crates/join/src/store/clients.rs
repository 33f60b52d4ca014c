//! The `join_order_clients` table.

use gangway_core::db::{FromRow, ReadTx, Row, WriteTx};
use gangway_core::sql;
use jiff::Timestamp;

use super::Result;
use crate::domain::quota::{Client, ClientQuota, Reserved, Unpaid};
use crate::domain::reference::Reference;

impl FromRow for Unpaid {
    fn from_row(row: &Row) -> Result<Self> {
        let of_daily_cap = row.get::<Option<i64>>("of_daily_cap")?.unwrap_or(0);
        let funds = row.get::<Option<i64>>("funds")?.unwrap_or(0);
        Ok(Self {
            reference: row.get("reference")?,
            username: row.parse("username")?,
            created_at: row.get("created_at")?,
            expires_at: row.get("expires_at")?,
            reserved: (row.get::<i64>("quotes")? > 0).then_some(Reserved { funds, of_daily_cap }),
        })
    }
}

pub(crate) async fn insert(tx: &mut WriteTx, order: Reference, client: Client) -> Result<()> {
    let insert = sql!("INSERT INTO join_order_clients VALUES ($1, $2)", order, client.0);
    tx.execute(insert).await.map(drop)
}

pub(crate) async fn of_order(tx: &mut ReadTx, order: Reference) -> Result<Option<Client>> {
    let query = sql!("SELECT client FROM join_order_clients WHERE reference = $1", order);
    Ok(tx.optional(query).await?.map(Client))
}

/// What `client` has opened since `since`, and not paid.
pub(crate) async fn quota(
    tx: &mut ReadTx,
    client: Client,
    since: Timestamp,
) -> Result<ClientQuota> {
    let query = sql!(
        "SELECT o.reference, username, created_at, expires_at, COUNT(b.rail) AS quotes,
             MAX(reserved) FILTER (WHERE closed_at IS NULL) AS funds,
             MAX(reserved) FILTER (WHERE closed_at IS NULL AND b.rail IN ('CARD', 'PAYPAL'))
                 AS of_daily_cap
         FROM join_order_clients c
         JOIN join_orders o ON o.reference = c.reference
         LEFT JOIN join_obligations b ON b.reference = c.reference
         WHERE client = $1 AND paid IS NULL AND created_at > $2
         GROUP BY o.reference",
        client.0,
        since,
    );
    tx.all(query).await.map(ClientQuota)
}

/// Whether [`forget`] has anything to do.
pub(crate) async fn has_stale(tx: &mut ReadTx, until: Timestamp) -> Result<bool> {
    let query = sql!(
        "SELECT COUNT(*) FROM join_order_clients c WHERE EXISTS (SELECT 1 FROM join_orders o
             WHERE o.reference = c.reference AND (paid IS NOT NULL OR created_at <= $1))",
        until,
    );
    Ok(tx.one::<i64>(query).await? > 0)
}

/// Forgets who opened the orders that are paid, and all up to `until`.
pub(crate) async fn forget(tx: &mut WriteTx, until: Timestamp) -> Result<()> {
    let delete = sql!(
        "DELETE FROM join_order_clients AS c WHERE EXISTS (SELECT 1 FROM join_orders o
             WHERE o.reference = c.reference AND (paid IS NOT NULL OR created_at <= $1))",
        until,
    );
    tx.execute(delete).await.map(drop)
}
