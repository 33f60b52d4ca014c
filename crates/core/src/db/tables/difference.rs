//! Describes how two stores differ. The text holds no stored value, so it is safe to print or
//! share.

use std::fmt;

use sha2::{Digest, Sha256};

use crate::Id;

/// One row, document, entry or table that is not the same on both sides.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// Its table or kind, and its key.
    pub what: String,
    /// How it differs.
    pub how: Mismatch,
}

/// How something differs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mismatch {
    /// Only the source has it.
    Missing,
    /// Only the destination has it.
    Extra,
    /// Both have it, and these of its fields differ.
    Changed(Vec<String>),
}

impl Mismatch {
    /// How the two differ, if they do. `fields` names each field, and tells whether it is the same.
    pub fn between<'a, T, F: IntoIterator<Item = (&'a str, bool)>>(
        sides: &[Option<T>; 2],
        fields: impl FnOnce(&T, &T) -> F,
    ) -> Option<Self> {
        match sides {
            [None, None] => None,
            [Some(_), None] => Some(Self::Missing),
            [None, Some(_)] => Some(Self::Extra),
            [Some(from), Some(to)] => {
                let changed = fields(from, to).into_iter().filter(|(_, is_same)| !is_same);
                let changed: Vec<_> = changed.map(|(name, _)| name.to_owned()).collect();
                (!changed.is_empty()).then_some(Self::Changed(changed))
            }
        }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.how {
            Mismatch::Missing => write!(f, "{}: only in --from", self.what),
            Mismatch::Extra => write!(f, "{}: only in --to", self.what),
            Mismatch::Changed(fields) => {
                write!(f, "{}: differs in {}", self.what, fields.join(", "))
            }
        }
    }
}

/// How a text key is shown. A key may be someone's address, or a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyNaming {
    /// By `#` and the start of its SHA-256, unless it is an [`Id`].
    Hashed,
    /// As it is.
    Plain,
}

impl KeyNaming {
    /// The name of `key`.
    pub fn name(self, key: &[u8]) -> String {
        match (self, str::from_utf8(key)) {
            (_, Ok(text)) if text.parse::<Id>().is_ok() => text.to_owned(),
            (Self::Hashed, _) => format!("#{}", const_hex::encode(&Sha256::digest(key)[..4])),
            (Self::Plain, Ok(text)) => text.escape_debug().to_string(),
            (Self::Plain, Err(_)) => const_hex::encode(key),
        }
    }
}

/// Receives the progress of a copy or a comparison.
pub trait Progress: Send + Sync {
    /// Work on a table or a tenant begins. It has `total` rows, if that is known.
    fn begin(&self, what: &str, total: Option<u64>);

    /// This many more rows are done.
    fn advance(&self, rows: u64);

    /// The table or tenant is done, after this many writes and deletions.
    fn end(&self, changes: u64);
}
