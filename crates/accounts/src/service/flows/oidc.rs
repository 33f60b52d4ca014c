//! Signing in with an OpenID Connect provider, and linking an identity there to one's account.
//!
//! A visitor leaves for the provider with a ticket as OAuth's `state`, so nothing is stored until
//! they return, and any instance can receive them. The ticket is good only in the browser that
//! left, which a cookie identifies. That cookie is `SameSite=Lax`, so the provider must send the
//! visitor back with a GET.
//!
//! An identity opens only the account that it is linked to. An address never finds an account here:
//! whoever can make a provider vouch for it would otherwise own that account.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use gangway_core::Id;
use gangway_web::{Error, StatusCode};
use serde::{Deserialize, Serialize};
use url::Url;

use super::sign_in::{self, Entrance};
use super::{identities, links};
use crate::context::oidc::{self, Challenge, Person, Provider};
use crate::context::refusal::{self, bad_token, retrying};
use crate::context::request::RequestContext;
use crate::context::ticket::Scope;
use crate::model::account::{Account, Handle};
use crate::model::audit;
use crate::model::identity::{Identity, IdentityClaim};
use crate::model::user::{Status, User};
use crate::service::session::Caller;
use crate::store::ChangeSet;

const METHOD: &str = "oidc";
const MAX_IDENTITIES: usize = 10;
/// The provider's URL has room for this much of `next`.
const MAX_NEXT_BYTES: usize = 1_000;

/// What the ticket holds.
#[derive(Serialize, Deserialize)]
pub(crate) struct Attempt {
    /// A digest of the browser's cookie.
    browser: String,
    challenge: Challenge,
    /// The session that asked to link an identity, or `None` for a sign-in.
    pub(crate) linking: Option<Id>,
    pub(crate) next: Option<String>,
}

/// What the provider sends the visitor back with.
#[derive(Deserialize)]
pub(crate) struct Callback {
    #[serde(default)]
    state: String,
    code: Option<String>,
    error: Option<String>,
    /// Some providers name themselves here (RFC 9207).
    iss: Option<String>,
}

/// Returns the provider's page. A visitor who `is_signed_in` wants to prove who they are, or to be
/// someone else, so the provider should ask them again.
pub(crate) async fn begin_sign_in(
    context: &RequestContext,
    is_signed_in: bool,
) -> Result<Url, Error> {
    begin(context, None, is_signed_in).await
}

/// Returns the provider's page. `token` is from [`identities::link_token`].
pub(crate) async fn begin_linking(caller: &Caller, token: &str) -> Result<Url, Error> {
    identities::check_link_token(caller, token)?;
    require_room(&caller.stepped_up().await?)?;
    begin(caller, Some(caller.principal.session), true).await
}

async fn begin(
    context: &RequestContext,
    linking: Option<Id>,
    ask_again: bool,
) -> Result<Url, Error> {
    let (provider, state) = (provider(context)?, &context.state);
    // The cookie keeps its value, so that attempts in several tabs are all good.
    let new = BASE64.encode(state.random.bytes::<32>());
    let is_ours = |value: &&str| value.len() == new.len() && BASE64.decode(value).is_ok();
    let browser = context.cookies.get(cookie_name(context)).filter(is_ours).unwrap_or(&new);
    context.cookies.set(cookie_name(context), browser, state.clock.after(Scope::OIDC.lifetime))?;

    let attempt = Attempt {
        browser: state.signer.digest(METHOD, browser),
        challenge: Challenge::new(&state.random),
        linking,
        next: context.next.clone().filter(|next| next.len() <= MAX_NEXT_BYTES),
    };
    let (ticket, uri) =
        (Scope::OIDC.issue(state, &context.site.tenant, &attempt), redirect_uri(context));
    provider.authorization_url(&uri, &ticket, &attempt.challenge, ask_again).await.map_err(failed)
}

impl Callback {
    /// The attempt that this browser is returning from. It spends nothing.
    pub(crate) async fn attempt(&self, context: &RequestContext) -> Result<Attempt, Error> {
        provider(context)?;
        let attempt = self.redeem(context, &mut ChangeSet::default()).await?;
        let browser = context.cookies.get(cookie_name(context)).ok_or_else(bad_token)?;
        let is_same = context.state.signer.is_digest(&attempt.browser, METHOD, browser);
        is_same.then_some(attempt).ok_or_else(bad_token)
    }

    async fn redeem(
        &self,
        context: &RequestContext,
        changes: &mut ChangeSet,
    ) -> Result<Attempt, Error> {
        Scope::OIDC.redeem(context, &self.state, changes).await
    }

    /// Asks the provider who has signed in. Also returns their identity, as it would be linked now.
    async fn identify(
        &self,
        context: &RequestContext,
        attempt: &Attempt,
    ) -> Result<(Person, Identity), Error> {
        let code = match (self.error.as_deref(), &self.code) {
            (None, Some(code)) => code,
            (Some("access_denied"), _) => {
                let why = "The sign-in was cancelled, or the provider did not allow it.";
                return Err(refusal::denied("provider_denied", why));
            }
            (error, _) => {
                let error = error.unwrap_or("no code");
                return Err(failed(anyhow::anyhow!("the visitor came back with {error:.60}")));
            }
        };
        let (provider, uri) = (provider(context)?, redirect_uri(context));
        if self
            .iss
            .as_ref()
            .is_some_and(|it| it.parse().as_ref() != Ok(&provider.settings().issuer))
        {
            return Err(failed(anyhow::anyhow!("the visitor came back from another issuer")));
        }
        let person = provider.identify(&uri, code, &attempt.challenge).await.map_err(failed)?;
        let identity = Identity {
            id: context.state.new_id(),
            issuer: provider.settings().issuer.to_string(),
            subject: person.subject.clone(),
            provider: provider.settings().name.clone(),
            email: person.email.clone(),
            created_at: context.now(),
            used_at: None,
        };
        Ok((person, identity))
    }
}

/// Signs in the user whose identity it is, or registers a new one. A second factor still counts.
pub(crate) async fn sign_in(
    context: &RequestContext,
    callback: &Callback,
    attempt: &Attempt,
) -> Result<Entrance, Error> {
    let (person, identity) = callback.identify(context, attempt).await?;
    retrying(|| async {
        let mut changes = ChangeSet::default();
        callback.redeem(context, &mut changes).await?;
        let mut account = match holder(context, &identity).await? {
            Some(account) if account.user.status == Status::Active => account,
            Some(_) => return Err(refusal::denied("account_closed", "That account is not open.")),
            None => register(context, &person, identity.clone(), &mut changes).await?,
        };
        for used in account.secrets.identities.iter_mut().filter(|it| it.key() == identity.key()) {
            used.used_at = Some(context.now());
        }
        sign_in::admit(context, account, METHOD, changes).await
    })
    .await
}

/// Returns a pending account, which its first session makes active.
async fn register(
    context: &RequestContext,
    person: &Person,
    identity: Identity,
    changes: &mut ChangeSet,
) -> Result<Account, Error> {
    let email = person.email.as_ref().filter(|_| person.owns_email);
    // Only the owner of an address is told that it has an account.
    if let Some(email) = email
        && Handle::Email(email).holder(&context.records).await?.is_some()
    {
        let why = "Your address already has an account here. Sign in another way, and then link \
                   this provider on your account page.";
        return Err(refusal::conflict("address_taken", why));
    }
    links::require_registration(context)?;
    let email = email.ok_or_else(|| {
        let why = "The provider cannot confirm your e-mail address. Create an account or sign in \
                   another way, and then link this provider on your account page.";
        refusal::denied("address_unverified", why)
    })?;
    let user = User::new(context.state.new_id(), email, context.now());
    let mut account =
        Account::new(User { name: person.name.clone(), email_verified: true, ..user });
    account.secrets.identities.push(identity);
    let event = account.event("user.registered").with("method", METHOD);
    changes.events.push(audit::with_changes(context.describe(event), None, &account.user));
    Ok(account)
}

/// Links the identity to the account of the session that asked for it. Its address does not matter.
pub(crate) async fn link(
    caller: &Caller,
    callback: &Callback,
    attempt: &Attempt,
) -> Result<(), Error> {
    if attempt.linking != Some(caller.principal.session) {
        return Err(bad_token());
    }
    let (_, identity) = callback.identify(caller, attempt).await?;
    retrying(|| async {
        let (mut account, mut changes) = (caller.live().await?.account, ChangeSet::default());
        callback.redeem(caller, &mut changes).await?;
        match holder(caller, &identity).await? {
            Some(holder) if holder.user.id == account.user.id => return Ok(()),
            Some(_) => {
                let why = "That account at the provider is linked to another user here.";
                return Err(refusal::conflict("identity_taken", why));
            }
            None => require_room(&account)?,
        }
        account.secrets.identities.push(identity.clone());
        let what = "An account at another provider was linked to yours, and can now sign in to it.";
        caller.commit_security_change(&account, "user.identity_linked", what, changes).await
    })
    .await
}

/// The account that `identity` is linked to, in any status.
async fn holder(context: &RequestContext, identity: &Identity) -> Result<Option<Account>, Error> {
    let (records, key) = (&context.records, identity.key());
    let Some(claim) = records.get::<IdentityClaim>(&key).await? else { return Ok(None) };
    let account = Account::load(records, claim.user).await?;
    let account = account.filter(|it| it.secrets.identities.iter().any(|it| it.key() == key));
    if account.is_none() {
        // `user rebuild` has restored the user without their secrets, so the claim is free.
        let mut changes = ChangeSet::default();
        changes.put(&claim);
        changes.remove::<IdentityClaim>(key);
        records.commit(changes).await?;
    }
    Ok(account)
}

fn require_room(account: &Account) -> Result<(), Error> {
    let why = "You have 10 linked accounts. Unlink one first.";
    let has_room = account.secrets.identities.len() < MAX_IDENTITIES;
    has_room.then_some(()).ok_or_else(|| refusal::denied("too_many_identities", why))
}

fn provider(context: &RequestContext) -> Result<&Provider, Error> {
    context.state.provider.as_ref().ok_or_else(Error::not_found)
}

/// The visitor returns to the host that they left from, since only that host has the cookie.
fn redirect_uri(context: &RequestContext) -> String {
    oidc::redirect_uri(&context.state.hosts.origins, context.host.name())
}

/// With the prefix, no other host of the domain can set the cookie.
fn cookie_name(context: &RequestContext) -> &'static str {
    if context.cookies.are_secure() { "__Host-oidc" } else { "oidc" }
}

/// It is no 5xx, so that the visitor sees the sign-in page, with its other ways in.
fn failed(why: anyhow::Error) -> Error {
    tracing::warn!(error = format!("{why:#}"), "A sign-in with OpenID Connect failed");
    Error::new(StatusCode::FAILED_DEPENDENCY, "provider_failed")
        .message("The provider could not sign you in. Please try again, or use another way.")
}
