//! The `join_sightings` table.

use std::collections::BTreeMap;

use gangway_core::db::{FromRow, ReadTx, WriteTx};
use gangway_core::sql;

use super::Result;
use crate::domain::{Rail, Reference, TransferLocation};

/// An order's transfers on one rail, in blocks that are not final.
#[derive(Clone, Copy, PartialEq, Eq, FromRow)]
pub(crate) struct Sighting {
    #[row(flatten)]
    pub latest: TransferLocation,
    /// Their units, added up whatever their assets.
    pub amount: i64,
}

pub(crate) async fn of_order(
    tx: &mut ReadTx,
    reference: Reference,
) -> Result<Option<TransferLocation>> {
    tx.optional(sql!(
        "SELECT * FROM join_sightings WHERE reference = $1 ORDER BY rail LIMIT 1",
        reference
    ))
    .await
}

pub(crate) async fn all(tx: &mut ReadTx, rail: Rail) -> Result<BTreeMap<Reference, Sighting>> {
    #[derive(FromRow)]
    struct OfOrder {
        reference: Reference,
        #[row(flatten)]
        sighting: Sighting,
    }

    let rows: Vec<OfOrder> =
        tx.all(sql!("SELECT * FROM join_sightings WHERE rail = $1", rail)).await?;
    Ok(rows.into_iter().map(|it| (it.reference, it.sighting)).collect())
}

/// Stores the sighting if its order exists, and returns whether it does.
pub(crate) async fn put(
    tx: &mut WriteTx,
    reference: Reference,
    Sighting { latest, amount }: Sighting,
) -> Result<bool> {
    let upsert = sql!(
        "INSERT INTO join_sightings (reference, rail, block, transaction_id, amount)
         SELECT reference, $2, $3, $4, $5 FROM join_orders WHERE reference = $1
         ON CONFLICT (reference, rail) DO UPDATE SET block = $3, transaction_id = $4, amount = $5",
        reference,
        latest.rail,
        latest.block,
        latest.transaction_id.map(|id| id.to_string()),
        amount,
    );
    Ok(tx.execute(upsert).await? == 1)
}

pub(crate) async fn remove(tx: &mut WriteTx, rail: Rail, reference: Reference) -> Result<()> {
    let delete =
        sql!("DELETE FROM join_sightings WHERE reference = $1 AND rail = $2", reference, rail);
    tx.execute(delete).await.map(drop)
}
