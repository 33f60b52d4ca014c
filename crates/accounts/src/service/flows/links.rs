//! The flows that mail a link to an address: registering, signing in, and resetting the password.

use gangway_core::mail::Link;
use gangway_web::Error;
use serde::Deserialize;
use utoipa::ToSchema;

use super::sign_in::{self, Entrance};
use super::{in_even_time, password};
use crate::context::hosts::TenantSite;
use crate::context::refusal::{self, retrying};
use crate::context::request::RequestContext;
use crate::context::state::AccountsState;
use crate::context::throttle::Throttle;
use crate::context::ticket::{Holder, Scope};
use crate::model::account::{Account, Handle};
use crate::model::user::{EmailAddress, Name, Status, User};
use crate::store::ChangeSet;
use crate::theme::Letter;

pub(super) const MAILING: &str = "mailing";

#[derive(Deserialize, ToSchema)]
pub(crate) struct Mailbox {
    pub(crate) email: String,
}

#[derive(Deserialize, ToSchema)]
pub(crate) struct Token {
    pub(crate) token: String,
}

#[derive(Deserialize, ToSchema)]
pub(crate) struct TokenAndPassword {
    pub(crate) token: String,
    pub(crate) password: String,
}

impl AccountsState {
    /// A link that signs `account` in, once.
    pub(crate) fn sign_in_link(&self, site: &TenantSite, account: &Account) -> Result<Link, Error> {
        self.link(site, "/sign-in/link", Scope::SIGN_IN_LINK, account)
    }
}

pub(crate) async fn mail_sign_in_link(context: &RequestContext, to: &Mailbox) -> Result<(), Error> {
    let link = |account: &_| context.state.sign_in_link(&context.site, account);
    mail(context, to, "user.link_mailed", link, Letter::SignInLink).await
}

pub(crate) async fn mail_reset_link(context: &RequestContext, to: &Mailbox) -> Result<(), Error> {
    let link = |account: &_| context.link("/reset-password", Scope::RESET_PASSWORD, account);
    mail(context, to, "user.reset_mailed", link, Letter::ResetPassword).await
}

/// The response is the same whether or not the account exists.
async fn mail(
    context: &RequestContext,
    to: &Mailbox,
    kind: &'static str,
    link: impl Fn(&Account) -> Result<Link, Error>,
    letter: fn(Link) -> Letter,
) -> Result<(), Error> {
    context.require_mail()?;
    let Ok(email) = to.email.parse::<EmailAddress>() else { return Ok(()) };
    in_even_time(retrying(|| async {
        let mut changes = ChangeSet::default();
        Throttle::new(context, MAILING, &email).count(&mut changes).await?;
        let found = Account::find(&context.records, Handle::Email(&email)).await?;
        if let Some(account) = found.filter(|account| account.user.status.takes_links()) {
            context.mail(&account.user, letter(link(&account)?), &mut changes)?;
            account.save(context.describe(account.event(kind)), &mut changes);
        }
        Ok(context.records.commit(changes).await?)
    }))
    .await
}

pub(crate) async fn sign_in(context: &RequestContext, request: &Token) -> Result<Entrance, Error> {
    retrying(|| async {
        let (mut account, mut changes) =
            redeem(context, Scope::SIGN_IN_LINK, &request.token).await?;
        // Whoever registered chose the password, and may not own the mailbox, so remove it.
        if account.user.status == Status::Pending {
            account.secrets.password_hash = None;
            account.revoke_sessions(&mut changes);
        }
        sign_in::admit(context, account, "link", changes).await
    })
    .await
}

pub(crate) async fn reset_password(
    context: &RequestContext,
    request: &TokenAndPassword,
) -> Result<Entrance, Error> {
    let redeem = || redeem(context, Scope::RESET_PASSWORD, &request.token);
    redeem().await?;
    let hash = password::hash(context, "password", &request.password).await?;
    retrying(|| async {
        let (mut account, mut changes) = redeem().await?;
        if account.secrets.totp.is_some() {
            return sign_in::ask_for_code(context, &account, "reset", Some(&hash), changes).await;
        }
        password::replace(context, &mut account, &hash, &mut changes)?;
        sign_in::admit(context, account, "reset", changes).await
    })
    .await
}

/// Uses up a mailed link, which proves that the address is the user's.
async fn redeem(
    context: &RequestContext,
    scope: Scope,
    token: &str,
) -> Result<(Account, ChangeSet), Error> {
    let mut changes = ChangeSet::default();
    let holder: Holder = scope.redeem(context, token, &mut changes).await?;
    let mut account = holder.account(context).await?;
    account.user.email_verified = true;
    // Otherwise the limit on mail would come one request sooner for an address that has an account,
    // which would reveal that it has one.
    Throttle::new(context, MAILING, &account.user.email).forgive(&mut changes);
    Ok((account, changes))
}

#[derive(Deserialize, ToSchema)]
pub(crate) struct Register {
    pub(crate) email: String,
    pub(crate) password: String,
    #[serde(default)]
    pub(crate) name: String,
}

pub(crate) fn require_registration(context: &RequestContext) -> Result<(), Error> {
    let closed = || refusal::denied("registration_closed", "This site takes no new registrations.");
    context.state.offers.registration.then_some(()).ok_or_else(closed)
}

/// The response is the same if the address is taken. Only the e-mail tells the difference.
pub(crate) async fn register(context: &RequestContext, request: &Register) -> Result<(), Error> {
    require_registration(context)?;
    let email: EmailAddress = refusal::parse("email", &request.email)?;
    let name: Option<Name> = refusal::parse_optional("name", &request.name)?;
    let hash = password::hash(context, "password", &request.password).await?;
    in_even_time(retrying(|| async {
        let mut changes = ChangeSet::default();
        Throttle::new(context, MAILING, &email).count(&mut changes).await?;
        let found = Account::find(&context.records, Handle::Email(&email)).await?;
        let new = || Account::new(User::new(context.state.new_id(), email.clone(), context.now()));
        let mut account = found.unwrap_or_else(new);
        match account.user.status {
            // The address was never confirmed, so the latest registration replaces the earlier one.
            Status::Pending => {
                account.user.name.clone_from(&name);
                account.secrets.password_hash = Some(hash.clone());
                account.revoke_sessions(&mut changes);
                let link = context.link("/verify-email", Scope::VERIFY_EMAIL, &account)?;
                context.mail(&account.user, Letter::VerifyEmail(link), &mut changes)?;
                account.save(context.describe(account.event("user.registered")), &mut changes);
            }
            Status::Active => {
                context.mail(&account.user, Letter::AlreadyRegistered, &mut changes)?
            }
            _ => {}
        }
        Ok(context.records.commit(changes).await?)
    }))
    .await
}

/// Also requires the password. Otherwise someone could register another person's address, and share
/// the account once that person had followed the link.
pub(crate) async fn verify_email(
    context: &RequestContext,
    request: &TokenAndPassword,
) -> Result<Entrance, Error> {
    let redeem = || redeem(context, Scope::VERIFY_EMAIL, &request.token);
    password::check(context, &redeem().await?.0, &request.password).await?;
    retrying(|| async {
        let (account, changes) = redeem().await?;
        sign_in::admit(context, account, "registration", changes).await
    })
    .await
}
