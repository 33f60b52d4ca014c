//! Join's queries, one named function each. None decides anything.

pub(crate) mod funds;
pub(crate) mod listing;
pub(crate) mod obligations;
pub(crate) mod orders;
pub(crate) mod outbox;
pub(crate) mod payments;
pub(crate) mod reports;
pub(crate) mod scans;
pub(crate) mod sightings;

use gangway_core::db::{DbError, FromRow, Migrations, ReadTx, Row};

use crate::dossier::{Dossier, Found};
use crate::order::{Order, OrderState};

/// Join's tables.
pub const MIGRATIONS: Migrations = Migrations::new(
    "join",
    &[include_str!("../migrations/001_orders.sql"), include_str!("../migrations/002_console.sql")],
);

pub(crate) type Result<T> = std::result::Result<T, DbError>;

pub(crate) async fn dossier(tx: &mut ReadTx, order: Order) -> Result<Dossier> {
    let reference = order.reference;
    Ok(Dossier {
        obligation: obligations::of_order(tx, reference).await?,
        receipts: payments::receipts(tx, reference).await?,
        sighting: sightings::of_order(tx, reference).await?,
        outbox: match order.state {
            OrderState::Settled(_) => outbox::of_order(tx, reference).await?,
            _ => None,
        },
        order,
    })
}

impl FromRow for Found {
    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self { block: row.get("block")?, transaction_id: row.parse_optional("transaction_id")? })
    }
}
