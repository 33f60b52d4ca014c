//! A user's credentials. None of them ever appears in a response, the log or the ledger.

use std::time::Duration;

use gangway_core::{Id, Timestamp};
use serde::{Deserialize, Serialize};

use crate::store::Record;

pub(crate) const CODE_LIFETIME: Duration = Duration::from_mins(10);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Secrets {
    pub(crate) user: Id,
    /// A counter that each session and link records. Raising it voids them all.
    pub(crate) anchor: u64,
    pub(crate) password_hash: Option<String>,
    pub(crate) totp: Option<Totp>,
    /// The digests of the unused recovery codes.
    pub(crate) recovery_codes: Vec<String>,
    pub(crate) passkeys: Vec<Passkey>,
    /// The devices on which the user has signed in, oldest first.
    pub(crate) devices: Vec<KnownDevice>,
    pub(crate) phone_code: Option<SentCode>,
    pub(crate) deletion_code: Option<SentCode>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Totp {
    pub(crate) sealed_secret: String,
    /// The time step of the last accepted code. Codes of this step or earlier are refused.
    pub(crate) used_step: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Passkey {
    pub(crate) id: Id,
    pub(crate) label: String,
    pub(crate) created_at: Timestamp,
    pub(crate) used_at: Option<Timestamp>,
    pub(crate) credential: webauthn_rs::prelude::Passkey,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct KnownDevice {
    pub(crate) id: Id,
    /// Its latest session, which may have ended.
    pub(crate) session: Id,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SentCode {
    pub(crate) digest: String,
    pub(crate) expires_at: Timestamp,
}

impl Secrets {
    pub(crate) fn new(user: Id) -> Self {
        Self {
            user,
            anchor: 0,
            password_hash: None,
            totp: None,
            recovery_codes: Vec::new(),
            passkeys: Vec::new(),
            devices: Vec::new(),
            phone_code: None,
            deletion_code: None,
        }
    }

    /// Also removes the recovery codes, which only replace the authenticator app.
    pub(crate) fn remove_totp(&mut self) {
        self.totp = None;
        self.recovery_codes.clear();
    }
}

impl Record for Secrets {
    const KIND: &'static str = "secrets";

    fn key(&self) -> String {
        self.user.to_string()
    }
}
