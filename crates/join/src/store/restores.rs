//! The mark that `gangway store restore` leaves on a database.

use gangway_core::db::{ReadTx, WriteTx};

use super::Result;

const APP: &str = "join";

/// Whether the database is a restored backup whose scan has not caught up yet.
pub(crate) async fn is_catching_up(tx: &mut ReadTx) -> Result<bool> {
    gangway_core::restore::is_marked(tx, APP).await
}

pub(crate) async fn end_catching_up(tx: &mut WriteTx) -> Result<()> {
    gangway_core::restore::clear(tx, APP).await
}
