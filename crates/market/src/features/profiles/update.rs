//! `morphit_profile_v1`: merges a name and some metadata into the signer's profile.

use sha2::{Digest, Sha256};

use super::reserved;
use crate::features::op::{Checked, Sent, require};
use crate::protocol::json::{self, Document};
use crate::protocol::payload::{Field, Object};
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
#[derive(Debug)]
pub(crate) struct Update(pub Profile);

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

    /// Stands for each avatar that is a string.
    pub(crate) fn avatar_hashes(&self) -> [Option<[u8; 32]>; 2] {
        [0, 1].map(|at| Some(Sha256::digest(self.0[at].as_ref().filter(|it| is_text(it))?).into()))
    }
}

fn is_text(json: &str) -> bool {
    json.starts_with('"') && json != EMPTY
}

pub(crate) fn read(payload: Object<'_>, sent: Sent<'_>) -> Checked<Update> {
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
    Ok(Update(profile))
}

pub(crate) fn display_name(field: Field<'_>) -> Checked<String> {
    let name = trim(&nfc(field.string()?)).to_owned();
    field.require(code_points(&name) <= 64, "too_long")?;
    field.require(!name.contains(is_forbidden), "forbidden_char")?;
    field.require(!name.starts_with(['@', '\u{ff20}']), "leading_at")?;
    Ok(name)
}

impl Update {
    /// `copied` says of each avatar sent whether another account has it. Such a one is not taken.
    pub(crate) fn decide(self, mut profile: Profile, copied: [bool; 2]) -> Checked<Profile> {
        let Profile { display_name, metadata } = self.0;
        if !display_name.is_empty() {
            profile.display_name = display_name;
        }
        for (at, (kept, sent)) in profile.metadata.0.iter_mut().zip(metadata.0).enumerate() {
            match sent {
                None => {}
                Some(_) if copied.get(at) == Some(&true) => {
                    *kept = kept.take().filter(|it| is_text(it))
                }
                Some(value) => *kept = Some(value).filter(|value| value != EMPTY),
            }
        }
        require(profile.metadata.to_json().len() <= MAX_METADATA_BYTES, "json_metadata_too_large")?;
        Ok(profile)
    }
}
