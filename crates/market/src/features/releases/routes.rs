//! The release that clients should run.

use gangway_core::db::{DbError, ReadTx};
use gangway_core::sql;
use gangway_web::utoipa::{self, ToSchema};
use serde::Serialize;

use crate::protocol::rows::record;
use crate::protocol::wire::{Raw, Time};

record! {
    #[derive(Serialize, ToSchema)]
    #[schema(as = market::Release)]
    pub(crate) struct Release {
        version: String,
        hash_manifest: Raw,
        endpoints: Raw,
        signer: String,
        source_trx_id: String,
        source_block_num: u32,
        created_at: Time,
        treasury: Option<Raw>,
        distribution: Option<Raw>,
    }
}

pub(crate) async fn newest_valid(tx: &mut ReadTx) -> Result<Option<Release>, DbError> {
    tx.optional(sql!(
        "SELECT *, trx_id AS source_trx_id, block AS source_block_num FROM market_releases
         WHERE is_valid = 1 ORDER BY block DESC, trx_in_block DESC LIMIT 1"
    ))
    .await
}
