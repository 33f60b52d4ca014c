//! The two links that anyone can have mailed to an account: one signs in, one resets the password.

use gangway_core::mail::Link;
use gangway_web::Error;
use serde::Deserialize;
use utoipa::ToSchema;

use super::sign_in::{self, Entrance};
use super::{in_even_time, password};
use crate::account::{Account, Handle};
use crate::hosts::Site;
use crate::letters::Letter;
use crate::realm::Realm;
use crate::store::{ChangeSet, retrying};
use crate::throttle::Throttle;
use crate::ticket::{Holder, Scope};
use crate::user::{EmailAddress, Status};
use crate::visit::Visit;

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

impl Realm {
    /// Signs `account` in, once.
    pub(crate) fn sign_in_link(&self, site: &Site, account: &Account) -> Result<Link, Error> {
        self.link(site, "/sign-in/link", Scope::SIGN_IN_LINK, account)
    }
}

pub(crate) async fn mail_sign_in_link(visit: &Visit, to: &Mailbox) -> Result<(), Error> {
    let letter =
        |account: &_| visit.realm.sign_in_link(&visit.site, account).map(Letter::SignInLink);
    mail(visit, to, "user.link_mailed", letter).await
}

pub(crate) async fn mail_reset_link(visit: &Visit, to: &Mailbox) -> Result<(), Error> {
    let letter = |account: &_| {
        let link = visit.realm.link(&visit.site, "/reset-password", Scope::RESET_PASSWORD, account);
        link.map(Letter::ResetPassword)
    };
    mail(visit, to, "user.reset_mailed", letter).await
}

/// Ends the same way whether or not there is such an account.
async fn mail(
    visit: &Visit,
    to: &Mailbox,
    kind: &'static str,
    letter: impl Fn(&Account) -> Result<Letter, Error>,
) -> Result<(), Error> {
    visit.require_mail()?;
    let Ok(email) = to.email.parse::<EmailAddress>() else { return Ok(()) };
    in_even_time(retrying(|| async {
        let mut changes = ChangeSet::default();
        Throttle::new(visit, MAILING, &email).count(&mut changes).await?;
        let found = Account::find(&visit.records, Handle::Email(&email)).await?;
        if let Some(account) = found.filter(|account| account.user.status.takes_links()) {
            visit.mail(&account.user, letter(&account)?, &mut changes)?;
            account.save(visit.describe(account.event(kind)), &mut changes);
        }
        visit.records.commit(changes).await
    }))
    .await
}

pub(crate) async fn sign_in(visit: &Visit, request: &Token) -> Result<Entrance, Error> {
    retrying(|| async {
        let (mut account, mut changes) = redeem(visit, Scope::SIGN_IN_LINK, &request.token).await?;
        // Its password was chosen by whoever registered, who may not own the mailbox.
        if account.user.status == Status::Pending {
            account.secrets.password_hash = None;
            account.move_anchor(&mut changes);
        }
        sign_in::admit(visit, account, "link", changes).await
    })
    .await
}

pub(crate) async fn reset_password(
    visit: &Visit,
    request: &TokenAndPassword,
) -> Result<Entrance, Error> {
    let redeem = || redeem(visit, Scope::RESET_PASSWORD, &request.token);
    redeem().await?;
    let hash = password::hash(visit, "password", &request.password).await?;
    retrying(|| async {
        let (mut account, mut changes) = redeem().await?;
        if account.secrets.totp.is_some() {
            return sign_in::ask_for_code(visit, &account, "reset", Some(&hash), changes).await;
        }
        password::replace(visit, &mut account, &hash, &mut changes)?;
        sign_in::admit(visit, account, "reset", changes).await
    })
    .await
}

async fn redeem(visit: &Visit, scope: Scope, token: &str) -> Result<(Account, ChangeSet), Error> {
    let mut changes = ChangeSet::default();
    let holder: Holder = scope.redeem(visit, token, &mut changes).await?;
    let mut account = holder.account(visit).await?;
    account.user.email_verified = true;
    Throttle::new(visit, MAILING, &account.user.email).forgive(&mut changes);
    Ok((account, changes))
}
