//! A user and their secrets, which are read and written as one. Saving is the only way to change
//! either, and always adds a ledger entry.

use std::time::Duration;

use gangway_core::ledger::Event;
use gangway_core::mail::Phone;
use gangway_core::{Id, Timestamp};
use serde::{Deserialize, Serialize};

use super::audit;
use super::family::Family;
use super::identity::{Identity, IdentityClaim};
use super::user::{EmailAddress, Status, User, Username};
use crate::store::{ChangeSet, Document, Range, Record, Records, StoreError, Stored, decode};

pub(crate) const CODE_LIFETIME: Duration = Duration::from_mins(10);
/// How many addresses that start with an invisible mark are searched.
const MAX_MARKED: u32 = 50;

pub(crate) struct Account {
    pub(crate) user: Stored<User>,
    pub(crate) secrets: Stored<Secrets>,
    as_read: Option<User>,
    /// The keys of the identities that it was read with.
    identities_as_read: Vec<String>,
}

/// An account cannot go from the one status to the other.
pub(crate) struct InvalidTransition {
    pub(crate) from: Status,
    pub(crate) to: Status,
}

/// A value that only one user of a tenant can have.
#[derive(Clone, Copy)]
pub(crate) enum Handle<'a> {
    Email(&'a EmailAddress),
    Username(&'a Username),
    Phone(&'a Phone),
}

/// Reserves a [`Handle`]. Its key must be unused, so only one of two competing commits succeeds.
#[derive(Serialize, Deserialize)]
pub(crate) struct Claim {
    pub(crate) handle: String,
    pub(crate) user: Id,
}

impl Record for Claim {
    const KIND: &'static str = "claim";

    fn key(&self) -> String {
        self.handle.clone()
    }
}

impl Handle<'_> {
    fn key(self) -> String {
        match self {
            Self::Email(email) => format!("email:{email}"),
            Self::Username(username) => format!("username:{username}"),
            Self::Phone(phone) => format!("phone:{phone}"),
        }
    }

    pub(crate) async fn holder(self, records: &Records) -> Result<Option<Id>, StoreError> {
        let Self::Email(email) = self else { return self.exact_holder(records).await };
        for spelling in email.spellings() {
            if let Some(user) = Handle::Email(&spelling).exact_holder(records).await? {
                return Ok(Some(user));
            }
        }
        // 0.1.0 kept an invisible mark that was pasted before an address. Such marks start at
        // U+200B, so those addresses sort together.
        let range =
            Range { prefix: "email:", after: Some("email:\u{200b}"), ..Range::first(MAX_MARKED) };
        let canonical = email.canonical();
        let is_same = |claim: &Stored<Claim>| {
            let stored = claim.handle.trim_start_matches(range.prefix).parse::<EmailAddress>();
            stored.is_ok_and(|stored| stored.canonical() == canonical)
        };
        Ok(records.list(range).await?.into_iter().find(is_same).map(|claim| claim.user))
    }

    async fn exact_holder(self, records: &Records) -> Result<Option<Id>, StoreError> {
        Ok(records.get::<Claim>(&self.key()).await?.map(|claim| claim.user))
    }
}

/// The keys of a user's claims. A phone number counts only once it is verified, so that no one can
/// reserve someone else's. A closed account reserves nothing, and its one claim only lets staff
/// find it by its address.
pub(crate) fn handles_of(user: &User) -> Vec<String> {
    if user.status == Status::Deleted {
        return vec![format!("closed:{} {}", user.email, user.id)];
    }
    let handles = [
        Some(Handle::Email(&user.email)),
        user.username.as_ref().map(Handle::Username),
        user.phone.as_ref().filter(|_| user.phone_verified).map(Handle::Phone),
    ];
    handles.into_iter().flatten().map(Handle::key).collect()
}

impl Account {
    pub(crate) fn new(user: User) -> Self {
        let secrets = Stored::new(Secrets::new(user.id));
        Self { user: Stored::new(user), secrets, as_read: None, identities_as_read: Vec::new() }
    }

    pub(crate) async fn load(records: &Records, id: Id) -> Result<Option<Self>, StoreError> {
        let key = id.to_string();
        let [user, secrets] = records.get_each([(User::KIND, &key), (Secrets::KIND, &key)]).await?;
        Self::decode(user, secrets)
    }

    pub(crate) fn decode(
        user: Option<Document>,
        secrets: Option<Document>,
    ) -> Result<Option<Self>, StoreError> {
        let Some(user) = decode::<User>(user)? else { return Ok(None) };
        // `user rebuild` can restore a user from the ledger, but not their secrets.
        let secrets =
            decode::<Secrets>(secrets)?.unwrap_or_else(|| Stored::new(Secrets::new(user.id)));
        let identities_as_read = secrets.identity_keys();
        Ok(Some(Self { as_read: Some(user.value.clone()), user, secrets, identities_as_read }))
    }

    pub(crate) async fn find(
        records: &Records,
        handle: Handle<'_>,
    ) -> Result<Option<Self>, StoreError> {
        let Some(id) = handle.holder(records).await? else { return Ok(None) };
        Self::load(records, id).await
    }

    pub(crate) fn event(&self, kind: &'static str) -> Event {
        Event::new(kind, self.user.id)
    }

    pub(crate) fn set_status(
        &mut self,
        next: Status,
        changes: &mut ChangeSet,
    ) -> Result<(), InvalidTransition> {
        if !self.user.status.may_become(next) {
            return Err(InvalidTransition { from: self.user.status, to: next });
        }
        self.user.status = next;
        if next != Status::Active {
            self.revoke_sessions(changes);
        }
        // Like its address, a closed account's identities are free to register again.
        if next == Status::Deleted {
            self.secrets.identities.clear();
        }
        Ok(())
    }

    /// Ends every session, and voids every link that has been sent.
    pub(crate) fn revoke_sessions(&mut self, changes: &mut ChangeSet) {
        self.secrets.anchor += 1;
        for device in &self.secrets.devices {
            changes.remove::<Family>(device.session.to_string());
        }
    }

    /// Adds the account and `event` to `changes`. The event also records each field that changed.
    pub(crate) fn save(&self, event: Event, changes: &mut ChangeSet) {
        let held = self.as_read.as_ref().map(handles_of).unwrap_or_default();
        let (user, identities) = (self.user.id, self.secrets.identity_keys());
        reserve(&held, handles_of(&self.user), |handle| Claim { handle, user }, changes);
        reserve(&self.identities_as_read, identities, |key| IdentityClaim { key, user }, changes);
        changes.put(&self.user);
        changes.put(&self.secrets);
        changes.events.push(audit::with_changes(event, self.as_read.as_ref(), &self.user));
    }
}

/// Takes a `claim` on each key that is newly wanted, and frees each that no longer is.
fn reserve<T: Record>(
    held: &[String],
    wanted: Vec<String>,
    claim: impl Fn(String) -> T,
    changes: &mut ChangeSet,
) {
    for key in held.iter().filter(|key| !wanted.contains(key)) {
        changes.remove::<T>(key.clone());
    }
    for key in wanted.into_iter().filter(|key| !held.contains(key)) {
        changes.put(&Stored::new(claim(key)));
    }
}

/// A user's credentials. None of them ever appears in a response, the log or the ledger.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Secrets {
    pub(crate) user: Id,
    /// A counter that each session and link records. Raising it voids them all.
    pub(crate) anchor: u64,
    pub(crate) password_hash: Option<String>,
    /// The password of a later attempt to register the same address. It opens nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) unconfirmed_hash: Option<String>,
    pub(crate) totp: Option<Totp>,
    /// The digests of the unused recovery codes.
    pub(crate) recovery_codes: Vec<String>,
    pub(crate) passkeys: Vec<Passkey>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) identities: Vec<Identity>,
    /// The devices on which the user has signed in, oldest first.
    pub(crate) devices: Vec<KnownDevice>,
    pub(crate) phone_code: Option<SentCode>,
    pub(crate) deletion_code: Option<SentCode>,
    /// The id of the latest request to change the address. The links of earlier ones are void.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) email_request: Option<Id>,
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
            unconfirmed_hash: None,
            totp: None,
            recovery_codes: Vec::new(),
            passkeys: Vec::new(),
            identities: Vec::new(),
            devices: Vec::new(),
            phone_code: None,
            deletion_code: None,
            email_request: None,
        }
    }

    pub(crate) fn identity_keys(&self) -> Vec<String> {
        self.identities.iter().map(Identity::key).collect()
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
