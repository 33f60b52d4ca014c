//! The two links that anyone can have mailed to an account: one signs in, one resets the password.

use gangway_core::mail::Link;
use gangway_web::Error;
use serde::Deserialize;
use utoipa::ToSchema;

use super::sign_in::{self, Entrance};
use super::{in_even_time, password};
use crate::context::hosts::TenantSite;
use crate::context::refusal::retrying;
use crate::context::request::RequestContext;
use crate::context::state::AccountsState;
use crate::context::throttle::Throttle;
use crate::context::ticket::{Holder, Scope};
use crate::model::account::{Account, Handle};
use crate::model::user::{EmailAddress, Status};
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
    let letter =
        |account: &_| context.state.sign_in_link(&context.site, account).map(Letter::SignInLink);
    mail(context, to, "user.link_mailed", letter).await
}

pub(crate) async fn mail_reset_link(context: &RequestContext, to: &Mailbox) -> Result<(), Error> {
    let letter = |account: &_| {
        let link =
            context.state.link(&context.site, "/reset-password", Scope::RESET_PASSWORD, account);
        link.map(Letter::ResetPassword)
    };
    mail(context, to, "user.reset_mailed", letter).await
}

/// The response is the same whether or not the account exists.
async fn mail(
    context: &RequestContext,
    to: &Mailbox,
    kind: &'static str,
    letter: impl Fn(&Account) -> Result<Letter, Error>,
) -> Result<(), Error> {
    context.require_mail()?;
    let Ok(email) = to.email.parse::<EmailAddress>() else { return Ok(()) };
    in_even_time(retrying(|| async {
        let mut changes = ChangeSet::default();
        Throttle::new(context, MAILING, &email).count(&mut changes).await?;
        let found = Account::find(&context.records, Handle::Email(&email)).await?;
        if let Some(account) = found.filter(|account| account.user.status.takes_links()) {
            context.mail(&account.user, letter(&account)?, &mut changes)?;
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

async fn redeem(
    context: &RequestContext,
    scope: Scope,
    token: &str,
) -> Result<(Account, ChangeSet), Error> {
    let mut changes = ChangeSet::default();
    let holder: Holder = scope.redeem(context, token, &mut changes).await?;
    let mut account = holder.account(context).await?;
    account.user.email_verified = true;
    Throttle::new(context, MAILING, &account.user.email).forgive(&mut changes);
    Ok((account, changes))
}
