//! The `join_sightings` table.

use std::collections::BTreeMap;

use gangway_core::db::{FromRow, ReadTx, Row, WriteTx};
use gangway_core::sql;

use super::Result;
use crate::domain::details::TransferLocation;
use crate::domain::rail::Rail;
use crate::domain::reference::Reference;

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

pub(crate) async fn all(
    tx: &mut ReadTx,
    rail: Rail,
) -> Result<BTreeMap<Reference, TransferLocation>> {
    struct Sighting(Reference, TransferLocation);

    impl FromRow for Sighting {
        fn from_row(row: &Row) -> Result<Self> {
            Ok(Self(row.get("reference")?, TransferLocation::from_row(row)?))
        }
    }

    let rows = tx.all(sql!("SELECT * FROM join_sightings WHERE rail = $1", rail)).await?;
    Ok(rows.into_iter().map(|Sighting(reference, found)| (reference, found)).collect())
}

/// Whether there is such an order.
pub(crate) async fn put(
    tx: &mut WriteTx,
    reference: Reference,
    found: TransferLocation,
) -> Result<bool> {
    let upsert = sql!(
        "INSERT INTO join_sightings (reference, rail, block, transaction_id)
         SELECT reference, $2, $3, $4 FROM join_orders WHERE reference = $1
         ON CONFLICT (reference, rail) DO UPDATE SET block = $3, transaction_id = $4",
        reference,
        found.rail,
        found.block,
        found.transaction_id.map(|id| id.to_string()),
    );
    Ok(tx.execute(upsert).await? == 1)
}

pub(crate) async fn remove(tx: &mut WriteTx, rail: Rail, reference: Reference) -> Result<()> {
    let delete =
        sql!("DELETE FROM join_sightings WHERE reference = $1 AND rail = $2", reference, rail);
    tx.execute(delete).await.map(drop)
}
