//! `/v1/profiles`: serves profiles, with the posting key from each account's record.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use gangway_core::db::{DbError, FromRow, ReadTx};
use gangway_core::sql;
use gangway_web::axum::http::Uri;
use gangway_web::utoipa::{self, IntoParams, ToSchema};
use gangway_web::{Error, Path, State, TypedJson};
use serde::{Deserialize, Serialize};

use crate::features::MarketState;
use crate::protocol::http::{Header, NO_STORE, cache_control};
use crate::protocol::query::{self, Params, invalid};
use crate::protocol::text::trim;
use crate::protocol::wire::{Raw, Time};

const MAX_BATCH: usize = 100;
const COMPLETE_BATCH: Header = cache_control("public, max-age=90, stale-while-revalidate=60");

/// The inner error is a 404 that no one may cache, since the profile can appear at any time.
pub(super) async fn one(
    State(market): State<Arc<MarketState>>,
    Path(account): Path<String>,
) -> Result<Result<TypedJson<Profile>, (Header, Error)>, Error> {
    let account = query::account(&account)?;
    let profile = published(&mut market.read().await?, account).await?;
    let not_found = || (NO_STORE, Error::not_found().message("That account has no profile."));
    Ok(profile.map(TypedJson).ok_or_else(not_found))
}

#[derive(Deserialize, IntoParams)]
pub(super) struct Names {
    /// From 1 to 100 account names, joined by commas.
    #[param(required = true)]
    accounts: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Profiles)]
pub(super) struct ProfilesByName {
    profiles: BTreeMap<String, Profile>,
}

pub(super) async fn many(
    State(market): State<Arc<MarketState>>,
    uri: Uri,
) -> Result<(Header, TypedJson<ProfilesByName>), Error> {
    let list = Params::of(&uri).reversed().read::<Names>()?.accounts.unwrap_or_default();
    let names = list.split(',').map(trim).filter(|name| !name.is_empty());
    let names: BTreeSet<_> = names.map(query::account).collect::<Result<_, _>>()?;
    if !(1..=MAX_BATCH).contains(&names.len()) {
        return Err(invalid("accounts", "1 to 100 names joined by commas"));
    }
    let (mut tx, mut found) = (market.read().await?, BTreeMap::new());
    for &name in &names {
        found.extend(on_record(&mut tx, name).await?.map(|profile| (name.to_owned(), profile)));
    }
    // Do not cache a missing profile, or a new one would stay invisible for minutes.
    let published = found.values().filter(|profile| profile.updated_at.is_some()).count();
    let caching = if published == names.len() { COMPLETE_BATCH } else { NO_STORE };
    Ok((caching, TypedJson(ProfilesByName { profiles: found })))
}

/// All but the name and the key are null for an account that never published one.
#[derive(FromRow, Serialize, ToSchema)]
#[schema(as = market::Profile)]
pub(crate) struct Profile {
    pub account: String,
    pub display_name: Option<String>,
    pub json_metadata: Option<Raw>,
    pub source_block_num: Option<u32>,
    pub updated_at: Option<Time>,
    pub posting_pubkey: Option<String>,
}

pub(crate) async fn published(tx: &mut ReadTx, account: &str) -> Result<Option<Profile>, DbError> {
    let profile = sql!(
        "SELECT account, display_name, json_metadata, changed_block AS source_block_num,
                updated_at, posting_pubkey
         FROM market_profiles LEFT JOIN market_accounts ON name = account WHERE account = $1",
        account
    );
    tx.optional(profile).await
}

/// `None` for an account that has no record, even if it has published a profile.
async fn on_record(tx: &mut ReadTx, account: &str) -> Result<Option<Profile>, DbError> {
    let profile = sql!(
        "SELECT name AS account, display_name, json_metadata, changed_block AS source_block_num,
                updated_at, posting_pubkey
         FROM market_accounts LEFT JOIN market_profiles p ON p.account = name WHERE name = $1",
        account
    );
    tx.optional(profile).await
}
