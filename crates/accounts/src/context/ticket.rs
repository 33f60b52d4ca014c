//! A ticket carries state from one step of a flow to the next, as the token in a link does. It is
//! encrypted, valid for one scope in one tenant, short-lived, and usable once.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use gangway_core::{Id, Tenant, Timestamp};
use gangway_web::Error;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::refusal::bad_token;
use super::request::RequestContext;
use super::state::AccountsState;
use crate::model::account::Account;
use crate::store::{ChangeSet, Record, Stored};

/// A used ticket is remembered this long after it expires, in case an instance's clock is behind.
const SKEW: Duration = Duration::from_mins(10);

#[derive(Clone, Copy)]
pub(crate) struct Scope {
    name: &'static str,
    pub(crate) lifetime: Duration,
}

impl Scope {
    pub(crate) const VERIFY_EMAIL: Self = Self::new("verify-email", 24 * 60);
    pub(crate) const SIGN_IN_LINK: Self = Self::new("sign-in-link", 15);
    pub(crate) const RESET_PASSWORD: Self = Self::new("reset-password", 60);
    pub(crate) const NEW_EMAIL: Self = Self::new("new-email", 60);
    pub(crate) const SECOND_FACTOR: Self = Self::new("second-factor", 5);
    pub(crate) const NEW_TOTP: Self = Self::new("new-totp", 10);
    pub(crate) const NEW_PASSKEY: Self = Self::new("new-passkey", 5);
    pub(crate) const PASSKEY_SIGN_IN: Self = Self::new("passkey-sign-in", 5);
    #[cfg(feature = "oidc")]
    pub(crate) const OIDC: Self = Self::new("oidc", 30);

    const fn new(name: &'static str, minutes: u64) -> Self {
        Self { name, lifetime: Duration::from_mins(minutes) }
    }

    fn purpose(self, tenant: &Tenant) -> String {
        format!("{} {tenant}", self.name)
    }

    pub(crate) fn issue(
        self,
        state: &AccountsState,
        tenant: &Tenant,
        content: impl Serialize,
    ) -> String {
        let stub = Stub { id: state.new_id(), expires_at: state.clock.after(self.lifetime) };
        let plain = serde_json::to_vec(&(stub, content)).expect("a ticket is plain data");
        BASE64.encode(state.sealer.seal(&self.purpose(tenant), &plain))
    }

    /// Returns the content of a valid ticket. The ticket is used up if `changes` commits.
    pub(crate) async fn redeem<T: DeserializeOwned>(
        self,
        context: &RequestContext,
        token: &str,
        changes: &mut ChangeSet,
    ) -> Result<T, Error> {
        let sealed = BASE64.decode(token.trim()).unwrap_or_default();
        let plain = context.state.sealer.open(&self.purpose(&context.site.tenant), &sealed);
        let opened = plain.and_then(|plain| serde_json::from_slice::<(Stub, T)>(&plain).ok());
        let (stub, content) = opened.ok_or_else(bad_token)?;
        if context.now() >= stub.expires_at
            || context.records.get::<Stub>(&stub.key()).await?.is_some()
        {
            return Err(bad_token());
        }
        changes.put(&Stored::new(stub));
        Ok(content)
    }
}

/// The record that marks a ticket as used.
#[derive(Serialize, Deserialize)]
struct Stub {
    id: Id,
    expires_at: Timestamp,
}

impl Record for Stub {
    const KIND: &'static str = "spent_ticket";

    fn key(&self) -> String {
        self.id.to_string()
    }

    fn expires_at(&self) -> Option<Timestamp> {
        Some(self.expires_at + SKEW)
    }
}

/// What a mailed link holds: the fields of a [`Holder`], and then the page to go on to.
#[derive(Serialize, Deserialize)]
pub(crate) struct Mailed(Id, u64, #[serde(default)] pub(crate) Option<String>);

impl Mailed {
    /// A link has room for this much of `next`.
    pub(super) const MAX_NEXT_BYTES: usize = 500;

    pub(crate) fn new(Holder(user, anchor): Holder, next: Option<&str>) -> Self {
        Self(user, anchor, next.filter(|it| it.len() <= Self::MAX_NEXT_BYTES).map(str::to_owned))
    }

    pub(crate) fn holder(&self) -> Holder {
        Holder(self.0, self.1)
    }
}

/// A user's id and anchor. Revoking the user's sessions changes the anchor, and voids the ticket.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Holder(Id, u64);

impl Holder {
    pub(crate) fn of(account: &Account) -> Self {
        Self(account.user.id, account.secrets.anchor)
    }

    pub(crate) async fn account(self, context: &RequestContext) -> Result<Account, Error> {
        let account = Account::load(&context.records, self.0).await?;
        let is_good = |it: &Account| Self::of(it) == self && it.user.status.takes_links();
        account.filter(is_good).ok_or_else(bad_token)
    }
}
