//! Signed ledger tips. Keep them out of reach of anyone who can write to the database.
//!
//! The signature is Ed25519 over the text `gangway-anchor-1 <tenant> <seq> <hash> <at>`, with the
//! hash in hex and the time in milliseconds. An anchor that names its store has `<store>/<tenant>`.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, ensure};
use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Deserializer, Value};
use sha2::{Digest, Sha256};

use super::Tip;
use crate::Tenant;
use crate::config::{Secret, text_file};

/// This is enough for years of hourly anchors.
const MAX_FILE_BYTES: u64 = 32 * 1024 * 1024;

/// A statement that a tenant's chain had a certain tip. It is written as one line of JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchor {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    store: Option<String>,
    tenant: Tenant,
    #[serde(flatten)]
    tip: Tip,
    at: Timestamp,
    #[serde(with = "in_hex")]
    public_key: [u8; 32],
    #[serde(with = "in_hex")]
    signature: [u8; 64],
}

/// Signs anchors.
#[derive(Debug)]
pub struct AnchorKey(Ed25519KeyPair);

/// The public half of an [`AnchorKey`], written as 64 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AnchorPublicKey([u8; 32]);

impl Anchor {
    /// Reads a file of up to 32 MiB that holds anchors, or lists of anchors, one after another.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, is malformed, or holds no anchor.
    pub fn read_file(path: &Path) -> anyhow::Result<Vec<Self>> {
        let (text, mut anchors) = (text_file::read_up_to(path, MAX_FILE_BYTES)?, Vec::new());
        // Each `>>` in PowerShell may add a byte order mark.
        for value in Deserializer::from_str(&text.replace('\u{feff}', "")).into_iter() {
            let items = match value? {
                Value::Array(items) => items,
                item => vec![item],
            };
            for item in items {
                let number = anchors.len() + 1;
                anchors.push(Self::deserialize(item).with_context(|| format!("anchor {number}"))?);
            }
        }
        ensure!(!anchors.is_empty(), "it holds no anchor");
        Ok(anchors)
    }

    /// The store that its chain is in, if that is not one of the service's databases.
    pub fn store(&self) -> Option<&str> {
        self.store.as_deref()
    }

    /// Verifies the signature with `key`, and returns the tenant and its tip. The public key inside
    /// the anchor is never trusted.
    pub fn open(&self, key: &AnchorPublicKey) -> Option<(Tenant, Tip)> {
        let statement = statement(self.store(), &self.tenant, self.tip, self.at);
        let key = UnparsedPublicKey::new(&ED25519, key.0);
        key.verify(statement.as_bytes(), &self.signature).ok()?;
        Some((self.tenant.clone(), self.tip))
    }
}

impl AnchorKey {
    /// The key whose seed is the SHA-256 of `secret`.
    pub fn new(secret: &Secret) -> Self {
        let seed = Sha256::digest(secret.expose());
        Self(Ed25519KeyPair::from_seed_unchecked(&seed).expect("any 32 bytes are a seed"))
    }

    /// What an auditor needs to check its anchors.
    pub fn public_key(&self) -> AnchorPublicKey {
        AnchorPublicKey(self.0.public_key().as_ref().try_into().expect("the key has 32 bytes"))
    }

    /// Signs `tip`, without verifying the chain that leads to it.
    pub fn sign(&self, tenant: Tenant, tip: Tip, at: Timestamp) -> Anchor {
        self.sign_in(None, tenant, tip, at)
    }

    /// As [`sign`](Self::sign), and also names the chain's `store`. Use it when a tenant has chains
    /// in several stores.
    pub fn sign_in(&self, store: Option<&str>, tenant: Tenant, tip: Tip, at: Timestamp) -> Anchor {
        let signature = self.0.sign(statement(store, &tenant, tip, at).as_bytes());
        let signature = signature.as_ref().try_into().expect("the signature has 64 bytes");
        let (store, public_key) = (store.map(str::to_owned), self.public_key().0);
        Anchor { store, tenant, tip, at, public_key, signature }
    }
}

fn statement(store: Option<&str>, tenant: &Tenant, tip: Tip, at: Timestamp) -> String {
    let chain = store.map_or_else(|| tenant.to_string(), |store| format!("{store}/{tenant}"));
    let Tip { seq, hash } = tip;
    format!("gangway-anchor-1 {chain} {seq} {} {}", const_hex::encode(hash), at.as_millisecond())
}

impl FromStr for AnchorPublicKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        in_hex::decode(text.trim()).map(Self).ok_or("must be 64 hex digits")
    }
}

impl fmt::Display for AnchorPublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&const_hex::encode(self.0))
    }
}

pub(super) mod in_hex {
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub(super) fn decode<const N: usize>(text: &str) -> Option<[u8; N]> {
        const_hex::decode_to_array(text).ok().filter(|_| text.len() == 2 * N)
    }

    pub(crate) fn serialize<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&const_hex::encode(bytes))
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>, const N: usize>(
        from: D,
    ) -> Result<[u8; N], D::Error> {
        let refuse = || de::Error::custom(format_args!("expected {} hex digits", N * 2));
        decode(&String::deserialize(from)?).ok_or_else(refuse)
    }
}
