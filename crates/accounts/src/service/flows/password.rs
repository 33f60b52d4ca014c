//! Checking and changing a password, and step-up: confirming a user's identity within a session.

use gangway_core::Id;
use gangway_web::Error;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{second_factor, sign_in};
use crate::context::refusal::{self, retrying, wrong_password};
use crate::context::request::RequestContext;
use crate::context::throttle::Throttle;
use crate::model::account::{Account, Secrets};
use crate::model::user::{NewPassword, User, typed_password};
use crate::service::session::{self, Caller, Live};
use crate::store::ChangeSet;
use crate::theme::Letter;

pub(super) const GUESS: &str = "password-guess";
const CHANGED: &str = "Your password was changed.";
/// Checked when the account has no hash, so that every refusal takes the same time. No password
/// matches it.
const DECOY: &str = "$argon2id$v=19$m=19456,t=2,p=1$AAAAAAAAAAAAAAAAAAAAAA\
                     $AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA";

#[derive(Deserialize, ToSchema)]
pub(crate) struct ChangePassword {
    /// If the account has no password yet, a recent sign-in is required in place of this.
    pub(crate) current_password: Option<String>,
    pub(crate) new_password: String,
}

/// Send a password or a code.
#[derive(Deserialize, ToSchema)]
pub(crate) struct StepUp {
    pub(crate) password: Option<String>,
    /// From the authenticator app, or a recovery code.
    pub(crate) code: Option<String>,
}

pub(super) async fn hash(
    context: &RequestContext,
    field: &str,
    typed: &str,
) -> Result<String, Error> {
    let NewPassword(password) = refusal::parse(field, typed)?;
    context.state.passwords.hash(&password, &context.state.random).await.map_err(Error::internal)
}

pub(super) async fn matches(
    context: &RequestContext,
    typed: &str,
    hash: Option<&str>,
) -> Result<bool, Error> {
    let Some(password) = typed_password(typed) else { return Ok(false) };
    let is_match = context.state.passwords.verify(&password, hash.unwrap_or(DECOY)).await;
    Ok(is_match.map_err(Error::internal)? && hash.is_some())
}

/// Checks the password of an account for which the visitor has a session or a ticket. A change of
/// password voids both, so a caller that reads the account again need not check again.
pub(super) async fn check(
    context: &RequestContext,
    account: &Account,
    typed: &str,
) -> Result<(), Error> {
    let throttle = Throttle::new(context, GUESS, account.user.id);
    throttle.count_now().await?;
    if !matches(context, typed, account.secrets.password_hash.as_deref()).await? {
        return Err(wrong_password());
    }
    let mut changes = ChangeSet::default();
    throttle.forgive(&mut changes);
    Ok(context.records.commit(changes).await?)
}

/// Authorizes a sensitive change, by the password or, if there is none, by a recent step-up.
pub(super) async fn prove(caller: &Caller, typed: Option<&str>) -> Result<(), Error> {
    let account = caller.live().await?.account;
    match (&account.secrets.password_hash, typed.filter(|typed| !typed.is_empty())) {
        (Some(_), Some(typed)) => check(caller, &account, typed).await,
        (Some(_), None) => Err(refusal::denied("password_required", "Enter your password too.")),
        (None, _) => caller.stepped_up().await.map(drop),
    }
}

/// What a reset does, once every factor has been given.
#[derive(Serialize, Deserialize)]
pub(super) struct Recovery {
    pub(super) hash: String,
    /// The ids of the passkeys and identities that stay.
    pub(super) keep: Vec<Id>,
}

impl Recovery {
    pub(super) fn apply(
        &self,
        context: &RequestContext,
        account: &mut Account,
        changes: &mut ChangeSet,
    ) -> Result<(), Error> {
        let Secrets { passkeys, identities, .. } = &mut *account.secrets;
        let passkeys = passkeys.extract_if(.., |it| !self.keep.contains(&it.id)).count();
        let identities = identities.extract_if(.., |it| !self.keep.contains(&it.id)).count();
        let removals = [(passkeys, "user.passkey_revoked"), (identities, "user.identity_unlinked")];
        for (_, kind) in removals.into_iter().filter(|&(count, _)| count > 0) {
            changes.events.push(account.event(kind).with("method", "reset"));
        }
        let what = match (passkeys, identities) {
            (0, 0) => CHANGED,
            (_, 0) => {
                "Your password was changed, and the passkeys that you did not keep were removed."
            }
            _ => {
                "Your password was changed, and the ways of signing in that you did not keep were removed."
            }
        };
        replace(context, account, &self.hash, what, changes)
    }
}

/// Sets a password, which ends every session and voids every link. The user is told `what` changed.
fn replace(
    context: &RequestContext,
    account: &mut Account,
    hash: &str,
    what: &'static str,
    changes: &mut ChangeSet,
) -> Result<(), Error> {
    account.secrets.password_hash = Some(hash.to_owned());
    account.secrets.unconfirmed_hash = None;
    account.revoke_sessions(changes);
    let User { id, email, username, .. } = &*account.user;
    let logins = [id.to_string(), email.canonical().to_string()].into_iter();
    for login in logins.chain(username.iter().map(ToString::to_string)) {
        Throttle::new(context, GUESS, login).forgive(changes);
    }
    changes.events.push(context.describe(account.event("user.password_changed")));
    context.mail(&account.user, Letter::SecurityChange(what), changes)
}

/// Changes the caller's password, and starts a new session in this browser.
pub(crate) async fn change(caller: &Caller, request: &ChangePassword) -> Result<User, Error> {
    refusal::parse::<NewPassword>("new_password", &request.new_password)?;
    prove(caller, request.current_password.as_deref()).await?;
    let hash = hash(caller, "new_password", &request.new_password).await?;
    retrying(|| async {
        let (mut account, mut changes) = (caller.live().await?.account, ChangeSet::default());
        replace(caller, &mut account, &hash, CHANGED, &mut changes)?;
        let event = sign_in::signed_in(&account, "password_change");
        session::begin(caller, account, event, changes).await
    })
    .await
}

pub(crate) async fn step_up(caller: &Caller, request: &StepUp) -> Result<(), Error> {
    let account = caller.live().await?.account;
    let code = request.code.as_deref().filter(|code| !code.is_empty());
    match (code, &request.password) {
        (Some(_), _) => second_factor::guesses(caller, &account).count_now().await?,
        (None, Some(password)) => check(caller, &account, password).await?,
        (None, None) => return Err(refusal::invalid("password", "Enter a password or a code.")),
    }
    retrying(|| async {
        let (Live { mut account, mut family }, mut changes) =
            (caller.live().await?, ChangeSet::default());
        let method = match code {
            Some(code) => second_factor::use_code(caller, &mut account, code, &mut changes)?,
            None => "password",
        };
        family.proven_at = caller.now();
        changes.put(&family);
        account.save(account.event("user.stepped_up").with("method", method), &mut changes);
        Ok(caller.records.commit(changes).await?)
    })
    .await
}
