//! What an entry holds, and how it is hashed.
//!
//! Format 1 is SHA-256 over the previous hash, format, tenant, number, time in milliseconds, kind,
//! subject, details and seals. Each is preceded by its length in bytes; lengths and numbers are
//! 8 bytes, big-endian. Details and seals are hashed as the JSON text that is stored, so verifying
//! never depends on how a later release would write them.

use std::collections::BTreeMap;
use std::fmt::Display;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::db::{FromRow, Sql};
use crate::{Tenant, sql};

pub(super) const GENESIS: [u8; 32] = [0; 32];
pub(super) const FORMAT: u64 = 1;

/// Something that happened, ready to be appended.
#[derive(Clone)]
#[must_use]
pub struct Event {
    kind: &'static str,
    pub(super) subject: String,
    details: BTreeMap<&'static str, Value>,
    pub(super) personal: BTreeMap<&'static str, String>,
}

/// A fact in an entry: text, an integer or a flag.
#[derive(Clone, Debug)]
pub struct Detail(Value);

macro_rules! detail_from {
    ($($type:ty),+) => {$(
        impl From<$type> for Detail {
            fn from(value: $type) -> Self {
                Self(json!(value))
            }
        }
    )+};
}

detail_from!(&str, String, bool, i32, i64, u32, u64, crate::Id, Timestamp);

impl Event {
    /// `kind` is a dotted name such as `shop.order.paid`; `subject` is the opaque id concerned.
    pub fn new(kind: &'static str, subject: impl Display) -> Self {
        let subject = subject.to_string();
        Self { kind, subject, details: BTreeMap::new(), personal: BTreeMap::new() }
    }

    /// Adds a fact that can never be erased.
    pub fn with(mut self, name: &'static str, value: impl Into<Detail>) -> Self {
        self.details.insert(name, value.into().0);
        self
    }

    /// Adds personal data, which [`Ledger::erase`](super::Ledger::erase) can remove.
    pub fn personal(mut self, name: &'static str, value: impl Display) -> Self {
        self.personal.insert(name, value.to_string());
        self
    }

    pub(super) fn into_entry(
        self,
        tenant: &Tenant,
        seq: u64,
        at: Timestamp,
        seals: &BTreeMap<&str, String>,
        previous: &[u8; 32],
    ) -> Entry {
        let entry = Entry {
            seq,
            at,
            kind: self.kind.to_owned(),
            subject: self.subject,
            details: json!(self.details).to_string(),
            hash: GENESIS,
            format: FORMAT,
            seals: json!(seals).to_string(),
        };
        Entry { hash: entry.digest(tenant, seq, previous), ..entry }
    }
}

/// A link of the chain. Its JSON is a line of an archive file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, FromRow)]
pub struct Entry {
    /// Its number, from 1.
    pub seq: u64,
    /// When it was appended.
    pub at: Timestamp,
    /// What happened.
    pub kind: String,
    /// The id of the thing that it happened to.
    pub subject: String,
    /// Its facts, as the text of a JSON object.
    pub details: String,
    /// Covers this entry and, through the hash before it, every earlier one.
    #[serde(with = "super::anchor::in_hex")]
    pub hash: [u8; 32],
    /// The version of the way it was hashed.
    pub format: u64,
    /// The salted hash of each personal value, as the text of a JSON object.
    pub seals: String,
}

impl Entry {
    /// The hash that this entry would have as number `seq`, after `previous`.
    pub(super) fn digest(&self, tenant: &Tenant, seq: u64, previous: &[u8; 32]) -> [u8; 32] {
        hash_fields(&[
            previous,
            &self.format.to_be_bytes(),
            tenant.as_str().as_bytes(),
            &seq.to_be_bytes(),
            &self.at.as_millisecond().to_be_bytes(),
            self.kind.as_bytes(),
            self.subject.as_bytes(),
            self.details.as_bytes(),
            self.seals.as_bytes(),
        ])
    }

    pub(super) fn insert(&self, tenant: &Tenant) -> Sql {
        sql!(
            "INSERT INTO core_ledger (tenant, seq, format, at, kind, subject, details, seals, hash)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
            tenant,
            self.seq,
            self.format,
            self.at,
            self.kind,
            self.subject,
            self.details,
            self.seals,
            self.hash,
        )
    }
}

pub(super) fn seal(salt: &[u8; 16], value: &[u8]) -> String {
    const_hex::encode(hash_fields(&[salt, value]))
}

fn hash_fields(fields: &[&[u8]]) -> [u8; 32] {
    let mut hasher = Sha256::new();
    for field in fields {
        hasher.update((field.len() as u64).to_be_bytes());
        hasher.update(field);
    }
    hasher.finalize().into()
}
