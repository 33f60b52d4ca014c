//! Display names, avatars and links.

pub(super) mod reserved;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use gangway_core::db::{DbError, FromRow, ReadTx};
use gangway_core::{sql, values};
use gangway_web::axum::http::Uri;
use gangway_web::utoipa::{self, IntoParams, ToSchema};
use gangway_web::{Error, Fatal, Path, State, TypedJson};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::op::{Handler, Op, OpContext, Outcome, Sent};
use super::{Batch, Feature, MarketState, Wiring};
use crate::log::table;
use crate::protocol::http::{self, Header, NO_STORE, cache_control};
use crate::protocol::json::{self, Document};
use crate::protocol::payload::{Checked, Field, Object, require};
use crate::protocol::query::{self, Params, invalid};
use crate::protocol::text::{code_points, is_forbidden, nfc, trim};
use crate::protocol::wire::{Raw, Time};

pub(super) const FEATURE: Feature = Feature {
    tables: &[table!(derived "market_profiles")],
    ops: &[Handler::of::<Update>()],
    hooks: None,
    serve,
};

fn serve(wiring: &mut Wiring<'_>) -> Result<(), Fatal> {
    wiring.routes([
        http::lookup("/v1/profiles/{account}", one).summary("A profile"),
        http::lookup("/v1/profiles", many).query::<Names>().summary("Up to 100 profiles"),
    ]);
    Ok(())
}

const MAX_METADATA_BYTES: usize = 8192;
const EMPTY: &str = r#""""#;

/// The keys that are kept. The first two are the avatars.
const KEYS: [&str; 6] =
    ["avatar_svg", "avatar_data_uri", "short_bio", "nostr_url", "streaming_url", "website_url"];

/// The JSON value of each of [`KEYS`].
#[derive(Debug, Default)]
pub(crate) struct Metadata([Option<String>; 6]);

#[derive(Debug, Default)]
pub(crate) struct ProfileContent {
    pub display_name: String,
    pub metadata: Metadata,
}

/// `morphit_profile_v1`: merges a name and some metadata into the signer's profile.
///
/// What was sent. An empty name and an absent key change nothing; an empty value deletes its key.
pub(crate) struct Update(pub ProfileContent);

impl Op for Update {
    const ID: &str = "morphit_profile_v1";

    fn read(payload: Object<'_>, sent: Sent<'_>) -> Checked<Self> {
        let mut profile = ProfileContent::default();
        let (name, metadata) = (payload.field("display_name"), payload.field("json_metadata"));
        if name.value.is_some() {
            profile.display_name = display_name(name)?;
            let is_allowed = reserved::allows_profile_name(&profile.display_name, sent.signer);
            name.require(is_allowed, "impersonates_reserved")?;
        }
        if metadata.value.is_some() {
            metadata.compact_object(MAX_METADATA_BYTES)?;
            profile.metadata = Metadata::of(metadata.object()?);
        }
        Ok(Self(profile))
    }

    async fn apply(&self, batch: &mut Batch<'_>, context: OpContext<'_>) -> Outcome {
        let [svg, data_uri] = self.0.metadata.avatar_hashes();
        let facts = sql!(
            "SELECT
                 (SELECT display_name FROM market_profiles WHERE account = $1),
                 (SELECT json_metadata FROM market_profiles WHERE account = $1),
                 EXISTS (SELECT 1 FROM market_profiles WHERE svg_hash = $2 AND account <> $1),
                 EXISTS (SELECT 1 FROM market_profiles WHERE data_uri_hash = $3 AND account <> $1)",
            context.signer,
            svg,
            data_uri,
        );
        let (name, metadata, is_svg_copied, is_data_uri_copied) =
            batch.tx.one::<(Option<String>, Option<String>, _, _)>(facts).await?;
        let stored = ProfileContent {
            display_name: name.unwrap_or_default(),
            metadata: metadata.as_deref().and_then(Metadata::from_json).unwrap_or_default(),
        };
        let merged = self.decide(stored, [is_svg_copied, is_data_uri_copied])?;

        let [svg, data_uri] = merged.metadata.avatar_hashes();
        let upsert = sql!(
            "INSERT INTO market_profiles
                 (account, display_name, json_metadata, svg_hash, data_uri_hash, updated_at,
                  changed_block)
             VALUES ($1, $2, $3, $4, $5, $6, $7)
             ON CONFLICT (account) DO UPDATE SET display_name = $2, json_metadata = $3,
                 svg_hash = $4, data_uri_hash = $5, updated_at = $6, changed_block = $7",
            context.signer,
            merged.display_name,
            merged.metadata.to_json(),
            svg,
            data_uri,
            context.time,
            context.location.block,
        );
        batch.tx.execute(upsert).await?;
        Ok(())
    }
}

impl Metadata {
    pub(crate) fn from_json(stored: &str) -> Option<Self> {
        Object::new(Document::parse(stored)?.root()).map(Self::of)
    }

    fn of(object: Object<'_>) -> Self {
        Self(KEYS.map(|key| object.field(key).value.map(|value| value.compact())))
    }

    pub(crate) fn to_json(&self) -> String {
        json::object(KEYS.iter().zip(&self.0).filter_map(|(key, it)| Some((*key, it.clone()?))))
    }

    /// The hash of each avatar that is a string, for finding copies.
    pub(crate) fn avatar_hashes(&self) -> [Option<[u8; 32]>; 2] {
        [0, 1].map(|at| Some(Sha256::digest(self.0[at].as_ref().filter(|it| is_text(it))?).into()))
    }
}

fn is_text(json: &str) -> bool {
    json.starts_with('"') && json != EMPTY
}

pub(crate) fn display_name(field: Field<'_>) -> Checked<String> {
    let name = trim(&nfc(field.string()?)).to_owned();
    field.require(code_points(&name) <= 64, "too_long")?;
    field.require(!name.contains(is_forbidden), "forbidden_char")?;
    field.require(!name.starts_with(['@', '\u{ff20}']), "leading_at")?;
    Ok(name)
}

impl Update {
    /// Merges the update into `profile`. An avatar is ignored if `copied` says that another account
    /// has it.
    pub(crate) fn decide(
        &self,
        mut profile: ProfileContent,
        copied: [bool; 2],
    ) -> Checked<ProfileContent> {
        let ProfileContent { display_name, metadata } = &self.0;
        if !display_name.is_empty() {
            profile.display_name.clone_from(display_name);
        }
        for (at, (kept, sent)) in profile.metadata.0.iter_mut().zip(&metadata.0).enumerate() {
            match sent {
                None => {}
                Some(_) if copied.get(at) == Some(&true) => {
                    *kept = kept.take().filter(|it| is_text(it))
                }
                Some(value) => *kept = (value != EMPTY).then(|| value.clone()),
            }
        }
        require(profile.metadata.to_json().len() <= MAX_METADATA_BYTES, "json_metadata_too_large")?;
        Ok(profile)
    }
}

const MAX_BATCH: usize = 100;
const COMPLETE_BATCH: Header = cache_control("public, max-age=90, stale-while-revalidate=60");

/// The inner error is a 404 that no one may cache, since the profile can appear at any time.
async fn one(
    State(market): State<Arc<MarketState>>,
    Path(account): Path<String>,
) -> Result<Result<TypedJson<Profile>, (Header, Error)>, Error> {
    let account = query::account(&account)?;
    let profile = published(&mut market.read().await?, account).await?;
    let not_found = || (NO_STORE, Error::not_found().message("That account has no profile."));
    Ok(profile.map(TypedJson).ok_or_else(not_found))
}

#[derive(Deserialize, IntoParams)]
struct Names {
    /// From 1 to 100 account names, joined by commas.
    #[param(required = true)]
    accounts: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Profiles)]
struct ProfilesByName {
    profiles: BTreeMap<String, Profile>,
}

async fn many(
    State(market): State<Arc<MarketState>>,
    uri: Uri,
) -> Result<(Header, TypedJson<ProfilesByName>), Error> {
    let list = Params::of(&uri).reversed().read::<Names>()?.accounts.unwrap_or_default();
    let names = list.split(',').map(trim).filter(|name| !name.is_empty());
    let names: BTreeSet<_> = names.map(query::account).collect::<Result<_, _>>()?;
    if !(1..=MAX_BATCH).contains(&names.len()) {
        return Err(invalid("accounts", "1 to 100 names joined by commas"));
    }
    let found = on_record(&mut market.read().await?, &names).await?;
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
                updated_at, COALESCE(posting_pubkey, fetched_key) AS posting_pubkey
         FROM market_profiles LEFT JOIN market_accounts ON name = account
         LEFT JOIN market_fetched_keys ON fetched_for = name WHERE account = $1",
        account
    );
    tx.optional(profile).await
}

/// It leaves out an account that has no record, even if it has published a profile.
async fn on_record(
    tx: &mut ReadTx,
    accounts: &BTreeSet<&str>,
) -> Result<BTreeMap<String, Profile>, DbError> {
    let select =
        "SELECT name AS account, display_name, json_metadata, changed_block AS source_block_num,
                updated_at, COALESCE(posting_pubkey, fetched_key) AS posting_pubkey
         FROM (VALUES {rows}) AS wanted CROSS JOIN market_accounts
         LEFT JOIN market_profiles p ON p.account = name
         LEFT JOIN market_fetched_keys ON fetched_for = name WHERE name = wanted.column1";
    let found = tx.all_for(select, accounts.iter().map(|&name| values![name]).collect()).await?;
    Ok(found.into_iter().map(|it: Profile| (it.account.clone(), it)).collect())
}
