//! Releases of Morphit's client, and the fees that they set.

pub(crate) mod release;
pub(crate) mod treasury;

use std::sync::Arc;

use gangway_core::db::{DbError, FromRow, ReadTx};
use gangway_core::{async_trait, sql};
use gangway_web::utoipa::{self, ToSchema};
use gangway_web::{Error, Fatal, State, TypedJson};
use serde::Serialize;

use super::op::Handler;
use super::wiring::Wiring;
use super::{Batch, Feature, Hooks, MarketState};
use crate::log::entry::Entry;
use crate::log::table::table;
use crate::protocol::http;
use crate::protocol::wire::{Raw, Time};

pub(super) const FEATURE: Feature = Feature {
    tables: &[table!(derived "market_releases")],
    ops: &[Handler::of::<release::Release>()],
    hooks: Some(&ReleaseHooks),
    serve,
};

fn serve(wiring: &mut Wiring<'_>) -> Result<(), Fatal> {
    wiring.routes([http::lookup("/v1/release", newest).summary("The newest release")]);
    Ok(())
}

struct ReleaseHooks;

#[async_trait]
impl Hooks for ReleaseHooks {
    async fn before_block(&self, batch: &mut Batch<'_>, _: &[Entry]) -> Result<(), DbError> {
        batch.treasury.in_force = batch.treasury.next;
        Ok(())
    }
}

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

async fn newest_valid(tx: &mut ReadTx) -> Result<Option<Release>, DbError> {
    tx.optional(sql!(
        "SELECT *, trx_id AS source_trx_id, block AS source_block_num FROM market_releases
         WHERE is_valid = 1 ORDER BY block DESC, trx_in_block DESC LIMIT 1"
    ))
    .await
}

async fn newest(State(market): State<Arc<MarketState>>) -> Result<TypedJson<Release>, Error> {
    let release = newest_valid(&mut market.read().await?).await?;
    release
        .map(TypedJson)
        .ok_or_else(|| Error::not_found().message("No valid release is on the chain."))
}
