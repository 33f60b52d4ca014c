//! The tenant whose data a transaction works on.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

const MAX_LENGTH: usize = 100;

/// The owner of one ledger chain and one outbox. See
/// [`Database::for_tenant`](crate::db::Database::for_tenant).
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tenant(Arc<str>);

/// The text is not a [`Tenant`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a tenant's name is 1 to {MAX_LENGTH} lowercase letters, digits, `-`, `_` or `.`")]
#[non_exhaustive]
pub struct InvalidTenant;

impl Tenant {
    /// `app.<name>`, for an app whose writes must not queue behind those of others.
    pub fn of_app(name: &'static str) -> Self {
        Self(format!("app.{}", name.to_ascii_lowercase()).into())
    }

    /// Whether it is one that [`of_app`](Self::of_app) gives.
    pub fn is_of_app(&self) -> bool {
        self.0.starts_with("app.")
    }

    /// The tenant whose users it deals with. An app's own tenant serves those of the default one.
    #[must_use]
    pub fn of_users(&self) -> Self {
        if self.is_of_app() { Self::default() } else { self.clone() }
    }

    /// Its name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// `default`.
impl Default for Tenant {
    fn default() -> Self {
        Self("default".into())
    }
}

impl FromStr for Tenant {
    type Err = InvalidTenant;

    fn from_str(text: &str) -> Result<Self, InvalidTenant> {
        let is_plain = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' | b'.');
        let is_valid = (1..=MAX_LENGTH).contains(&text.len()) && text.bytes().all(is_plain);
        is_valid.then(|| Self(text.into())).ok_or(InvalidTenant)
    }
}

impl fmt::Display for Tenant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

crate::serde_as_text!(Tenant);
