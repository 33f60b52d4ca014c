//! The paths of all documents. This is a stored format.
//!
//! ```text
//! gangway_meta/layout, gangway_meta/mark
//! gangway_tenants/t-<tenant>                    the tip of its ledger
//!     gangway_documents/<hash of kind and key>
//!     gangway_entries/<number>                  with its personal values
//! gangway_cursors/<hash of tenant and reader>
//! gangway_outbox/<id>
//! ```
//!
//! An id may not hold `/`, be `..` or look like `__this__`, so none is made of unchecked text.

use gangway_core::db::DbError;
use gangway_core::{Id, Tenant};
use sha2::{Digest, Sha256};

pub(crate) const VERSION: &str = "gangway_meta/layout";
pub(crate) const MARK: &str = "gangway_meta/mark";
pub(crate) const TENANTS: &str = "gangway_tenants";
pub(crate) const DOCUMENTS: &str = "gangway_documents";
pub(crate) const ENTRIES: &str = "gangway_entries";
pub(crate) const CURSORS: &str = "gangway_cursors";
pub(crate) const OUTBOX: &str = "gangway_outbox";

/// The longest key or subject. An index keeps 1,500 bytes of a value, and silently drops the rest.
pub(crate) const MAX_INDEXED_BYTES: usize = 1024;

pub(crate) fn tenant(tenant: &Tenant) -> String {
    format!("{TENANTS}/t-{tenant}")
}

/// The inverse of [`tenant`].
pub(crate) fn tenant_at(path: &str) -> Option<Tenant> {
    path.strip_prefix(TENANTS)?.strip_prefix("/t-")?.parse().ok()
}

pub(crate) fn document(owner: &Tenant, kind: &str, key: &str) -> String {
    format!("{}/{DOCUMENTS}/{}", tenant(owner), hash(kind, key))
}

pub(crate) fn entry(owner: &Tenant, seq: u64) -> String {
    format!("{}/{ENTRIES}/{seq:020}", tenant(owner))
}

pub(crate) fn cursor(tenant: &Tenant, reader: &str) -> String {
    format!("{CURSORS}/{}", hash(tenant.as_str(), reader))
}

pub(crate) fn message(id: Id) -> String {
    format!("{OUTBOX}/{id}")
}

/// Joins two texts into bytes that sort as the pair does. The first must hold no NUL.
pub(crate) fn pair(first: &str, second: &str) -> Vec<u8> {
    [first.as_bytes(), &[0], second.as_bytes()].concat()
}

pub(crate) fn check_indexed(what: &str, bytes: usize) -> Result<(), DbError> {
    let why = || format!("{what} is over Firestore's limit of {MAX_INDEXED_BYTES} bytes");
    if bytes <= MAX_INDEXED_BYTES { Ok(()) } else { Err(DbError::Value(why())) }
}

fn hash(first: &str, second: &str) -> String {
    const_hex::encode(Sha256::digest(pair(first, second)))
}
