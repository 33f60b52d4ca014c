//! The `join_order_clients` table, and what unpaid orders hold.

use std::collections::BTreeMap;

use gangway_core::db::{FromRow, ReadTx, WriteTx};
use gangway_core::sql;
use gangway_graphene::AccountName;
use jiff::Timestamp;

use super::Result;
use crate::domain::{
    Client, ClientQuota, Holder, PaidSoFar, QUOTA_PERIOD, Rail, Reference, Share, Unpaid,
};

/// An unpaid order, with one of its obligations if it has any.
#[derive(FromRow)]
struct QuoteRow {
    reference: Reference,
    #[row(parse)]
    username: AccountName,
    created_at: Timestamp,
    expires_at: Timestamp,
    rail: Option<Rail>,
    reserved: i64,
}

pub(crate) async fn insert(tx: &mut WriteTx, order: Reference, client: Client) -> Result<()> {
    let insert =
        sql!("INSERT INTO join_order_clients (reference, client) VALUES ($1, $2)", order, client.0);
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
        "SELECT o.reference, username, created_at, expires_at, b.rail,
             CASE WHEN closed_at IS NULL THEN COALESCE(reserved, 0) ELSE 0 END AS reserved
         FROM join_order_clients c
         JOIN join_orders o ON o.reference = c.reference
         LEFT JOIN join_obligations b ON b.reference = c.reference
         WHERE client = $1 AND paid IS NULL AND created_at > $2",
        client.0,
        since
    );
    let mut orders = BTreeMap::new();
    for QuoteRow { reference, username, created_at, expires_at, rail, reserved } in
        tx.all(query).await?
    {
        let unquoted = Unpaid { reference, username, created_at, expires_at, reserved: None };
        let order = orders.entry(reference).or_insert(unquoted);
        if let Some(rail) = rail {
            order.reserved.get_or_insert_default().include(rail, reserved);
        }
    }
    Ok(ClientQuota(orders.into_values().collect()))
}

/// An unsettled order that holds something, with one of its open obligations if it has any.
#[derive(FromRow)]
struct HolderRow {
    reference: Reference,
    client_orders: u32,
    client_orders_with_payments: u32,
    unpaid_since: Timestamp,
    is_live: bool,
    has_payment: bool,
    rail: Option<Rail>,
    reserved: i64,
    price: Option<i64>,
    /// What has been paid on `rail`, in final blocks and in the others.
    received: i64,
    sighted: i64,
}

impl HolderRow {
    fn paid(&self) -> PaidSoFar {
        match self.price {
            _ if !self.has_payment => PaidSoFar::Nothing,
            Some(price) => PaidSoFar::of(self.received.saturating_add(self.sighted), price),
            None => PaidSoFar::Trifle,
        }
    }
}

/// The orders that hold a reservation, or `with_places` also a place, and have no payment pending
/// at a provider. Dust does not count as a payment.
pub(crate) async fn holders(
    tx: &mut ReadTx,
    with_places: bool,
    now: Timestamp,
) -> Result<Vec<Holder>> {
    let query = sql!(
        "WITH holding AS (
             SELECT reference FROM join_obligations WHERE closed_at IS NULL AND reserved > 0
             UNION SELECT reference FROM join_orders WHERE decided_at IS NULL AND expires_at > $3)
         SELECT o.reference, COALESCE(busy.orders, 1) AS client_orders, b.rail,
             COALESCE(busy.with_payments, 1) AS client_orders_with_payments,
             COALESCE(b.issued_at, o.created_at) AS unpaid_since, o.expires_at > $1 AS is_live,
             COALESCE(b.reserved, 0) AS reserved, b.amount AS price,
             EXISTS (SELECT 1 FROM join_sightings WHERE reference = o.reference)
             OR EXISTS (SELECT 1 FROM join_payments WHERE reference = o.reference
                            AND dust = 0 AND disposition <> 'refunded') AS has_payment,
             (SELECT CAST(COALESCE(SUM(amount) FILTER (WHERE rail = b.rail), 0) AS BIGINT)
              FROM join_payments
              WHERE reference = o.reference AND dust = 0 AND disposition <> 'refunded') AS received,
             COALESCE((SELECT amount FROM join_sightings
                       WHERE reference = o.reference AND rail = b.rail), 0) AS sighted
         FROM join_orders o
         LEFT JOIN join_obligations b ON b.reference = o.reference AND b.closed_at IS NULL
         LEFT JOIN join_order_clients c ON c.reference = o.reference
         LEFT JOIN (SELECT client, COUNT(*) AS orders, COUNT(*) FILTER (WHERE
                        EXISTS (SELECT 1 FROM join_sightings WHERE reference = own.reference)
                        OR EXISTS (SELECT 1 FROM join_payments
                                   WHERE reference = own.reference AND dust = 0)) AS with_payments
                    FROM join_order_clients own JOIN join_orders USING (reference)
                    WHERE paid IS NULL AND created_at > $2 AND client IN (
                        SELECT client FROM join_order_clients
                        WHERE reference IN (SELECT reference FROM holding))
                    GROUP BY client
                   ) AS busy ON busy.client = c.client
         WHERE o.reference IN (SELECT reference FROM holding)
             AND NOT EXISTS (SELECT 1 FROM join_obligations WHERE reference = o.reference
                             AND closed_at IS NULL AND pending_at IS NOT NULL)",
        now,
        now - QUOTA_PERIOD,
        if with_places { now } else { Timestamp::MAX },
    );
    let mut holders = BTreeMap::new();
    for row in tx.all::<HolderRow>(query).await? {
        let holder = holders.entry(row.reference).or_insert(Holder {
            reference: row.reference,
            client_orders: row.client_orders,
            client_orders_with_payments: row.client_orders_with_payments,
            paid: PaidSoFar::Nothing,
            unpaid_since: row.unpaid_since,
            share: Share { places: row.is_live.into(), ..Share::default() },
        });
        holder.unpaid_since = holder.unpaid_since.min(row.unpaid_since);
        holder.paid = holder.paid.max(row.paid());
        if let Some(rail) = row.rail {
            holder.share.include(rail, row.reserved);
        }
    }
    Ok(holders.into_values().collect())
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
