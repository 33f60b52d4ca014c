//! An identity: a person's account at an OpenID Connect provider, which is linked to one user.
//!
//! The issuer and the subject name it, since a provider never gives that pair to anyone else. An
//! address can change hands, so it is only a label.
//!
//! This file is not behind the feature `oidc`. A build without that feature must still remove
//! identities when their user resets the password, closes the account or is erased.

use gangway_core::{Id, Timestamp};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::user::EmailAddress;
use crate::store::Record;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub(crate) id: Id,
    pub(crate) issuer: String,
    pub(crate) subject: String,
    /// What the site called the provider at the time of linking.
    pub(crate) provider: String,
    /// The address that the provider had verified at the time of linking.
    pub(crate) email: Option<EmailAddress>,
    pub(crate) created_at: Timestamp,
    pub(crate) used_at: Option<Timestamp>,
}

impl Identity {
    /// The key of its claim. It is a hash, since a subject can hold any text, and can be personal.
    pub(crate) fn key(&self) -> String {
        const_hex::encode(Sha256::digest(format!("{}\n{}", self.issuer, self.subject)))
    }
}

/// Reserves an identity for one user of a tenant, and finds that user.
#[derive(Serialize, Deserialize)]
pub(crate) struct IdentityClaim {
    pub(crate) key: String,
    pub(crate) user: Id,
}

impl Record for IdentityClaim {
    const KIND: &'static str = "identity";

    fn key(&self) -> String {
        self.key.clone()
    }
}
