//! The release that clients should run.

use std::sync::Arc;

use gangway_core::db::{DbError, FromRow, ReadTx};
use gangway_core::sql;
use gangway_web::utoipa::{self, ToSchema};
use gangway_web::{Error, State, TypedJson};
use serde::Serialize;

use crate::features::MarketState;
use crate::protocol::wire::{Raw, Time};

#[derive(FromRow, Serialize, ToSchema)]
#[schema(as = market::Release)]
pub(crate) struct Release {
    pub version: String,
    pub hash_manifest: Raw,
    pub endpoints: Raw,
    pub signer: String,
    pub source_trx_id: String,
    pub source_block_num: u32,
    pub created_at: Time,
    pub treasury: Option<Raw>,
    pub distribution: Option<Raw>,
}

pub(crate) async fn newest_valid(tx: &mut ReadTx) -> Result<Option<Release>, DbError> {
    tx.optional(sql!(
        "SELECT *, trx_id AS source_trx_id, block AS source_block_num FROM market_releases
         WHERE is_valid = 1 ORDER BY block DESC, trx_in_block DESC LIMIT 1"
    ))
    .await
}

pub(super) async fn show(
    State(market): State<Arc<MarketState>>,
) -> Result<TypedJson<Release>, Error> {
    let release = newest_valid(&mut market.read().await?).await?;
    release
        .map(TypedJson)
        .ok_or_else(|| Error::not_found().message("No valid release is on the chain."))
}
