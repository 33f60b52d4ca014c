//! `morphit_profile_v1`: merges a name and some metadata into the signer's profile.

use gangway_core::sql;
use sha2::{Digest, Sha256};

use super::reserved;
use crate::features::Batch;
use crate::features::op::{Op, OpContext, Outcome, Sent};
use crate::protocol::json::{self, Document};
use crate::protocol::payload::{Checked, Field, Object, require};
use crate::protocol::text::{code_points, is_forbidden, nfc, trim};

const MAX_METADATA_BYTES: usize = 8192;
const EMPTY: &str = r#""""#;

/// The keys that are kept. The first two are the avatars.
const KEYS: [&str; 6] =
    ["avatar_svg", "avatar_data_uri", "short_bio", "nostr_url", "streaming_url", "website_url"];

/// The JSON value of each of [`KEYS`].
#[derive(Debug, Default)]
pub(crate) struct Metadata([Option<String>; 6]);

#[derive(Debug, Default)]
pub(crate) struct Profile {
    pub display_name: String,
    pub metadata: Metadata,
}

/// What was sent. An empty name and an absent key change nothing; an empty value deletes its key.
pub(crate) struct Update(pub Profile);

impl Op for Update {
    const ID: &str = "morphit_profile_v1";

    fn read(payload: Object<'_>, sent: Sent<'_>) -> Checked<Self> {
        let mut profile = Profile::default();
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
        let stored = Profile {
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
    pub(crate) fn decide(&self, mut profile: Profile, copied: [bool; 2]) -> Checked<Profile> {
        let Profile { display_name, metadata } = &self.0;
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
