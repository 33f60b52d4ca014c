//! The flows that mail a link to an address: registering, signing in, and resetting the password.

use gangway_core::Id;
use gangway_core::mail::Link;
use gangway_web::{Error, StatusCode};
use serde::Deserialize;
use utoipa::ToSchema;

use super::password::Recovery;
use super::sign_in::{self, Entrance};
use super::{in_even_time, password};
use crate::context::refusal::{self, retrying};
use crate::context::request::RequestContext;
use crate::context::throttle::Throttle;
use crate::context::ticket::{Mailed, Scope};
use crate::model::account::{Account, Handle};
use crate::model::user::{EmailAddress, Name, Status, User};
use crate::store::ChangeSet;
use crate::theme::{IdentityView, Letter, PasskeyView};

pub(crate) const SIGN_IN_PAGE: &str = "/sign-in/link";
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

#[derive(Deserialize, ToSchema)]
pub(crate) struct Reset {
    pub(crate) token: String,
    pub(crate) password: String,
    /// The ids of the passkeys to keep. All others are removed, since an intruder may have added
    /// one.
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    pub(crate) keep_passkeys: Vec<Id>,
    /// The same for the accounts that are linked at an OpenID Connect provider.
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    pub(crate) keep_identities: Vec<Id>,
}

pub(crate) async fn mail_sign_in_link(context: &RequestContext, to: &Mailbox) -> Result<(), Error> {
    let link = |account: &_| context.link(SIGN_IN_PAGE, Scope::SIGN_IN_LINK, account);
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
        Throttle::new(context, MAILING, email.canonical()).count(&mut changes).await?;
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
        let mut password_removed = false;
        if account.user.status == Status::Pending {
            password_removed = account.secrets.password_hash.take().is_some();
            account.revoke_sessions(&mut changes);
        }
        Ok(match sign_in::admit(context, account, "link", changes).await? {
            Entrance::SignedIn { user, .. } => Entrance::SignedIn { user, password_removed },
            second_factor => second_factor,
        })
    })
    .await
}

pub(crate) async fn passkeys_to_keep(
    context: &RequestContext,
    request: &Token,
) -> Result<Vec<PasskeyView>, Error> {
    let (account, _) = inspect(context, Scope::RESET_PASSWORD, &request.token).await?;
    Ok(account.secrets.passkeys.iter().map(Into::into).collect())
}

pub(crate) async fn identities_to_keep(
    context: &RequestContext,
    request: &Token,
) -> Result<Vec<IdentityView>, Error> {
    let (account, _) = inspect(context, Scope::RESET_PASSWORD, &request.token).await?;
    Ok(account.secrets.identities.iter().map(Into::into).collect())
}

pub(crate) async fn reset_password(
    context: &RequestContext,
    request: &Reset,
) -> Result<Entrance, Error> {
    let redeem = || redeem(context, Scope::RESET_PASSWORD, &request.token);
    redeem().await?;
    let hash = password::hash(context, "password", &request.password).await?;
    let keep = [&request.keep_passkeys[..], &request.keep_identities].concat();
    let recovery = Recovery { hash, keep };
    retrying(|| async {
        let (mut account, mut changes) = redeem().await?;
        if account.secrets.totp.is_some() {
            return sign_in::ask_for_code(context, &account, "reset", Some(&recovery), changes)
                .await;
        }
        recovery.apply(context, &mut account, &mut changes)?;
        sign_in::admit(context, account, "reset", changes).await
    })
    .await
}

/// The account of a link that is still good, and the page that it leads on to. It spends nothing.
pub(crate) async fn inspect(
    context: &RequestContext,
    scope: Scope,
    token: &str,
) -> Result<(Account, Option<String>), Error> {
    let mailed: Mailed = scope.redeem(context, token, &mut ChangeSet::default()).await?;
    Ok((mailed.holder().account(context).await?, mailed.2))
}

/// Uses up a mailed link, which proves that the address is the user's.
async fn redeem(
    context: &RequestContext,
    scope: Scope,
    token: &str,
) -> Result<(Account, ChangeSet), Error> {
    let mut changes = ChangeSet::default();
    let mailed: Mailed = scope.redeem(context, token, &mut changes).await?;
    let mut account = mailed.holder().account(context).await?;
    account.user.email_verified = true;
    // Otherwise the limit on mail would come one request sooner for an address that has an account,
    // which would reveal that it has one.
    Throttle::new(context, MAILING, account.user.email.canonical()).forgive(&mut changes);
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
        Throttle::new(context, MAILING, email.canonical()).count(&mut changes).await?;
        let found = Account::find(&context.records, Handle::Email(&email)).await?;
        let new = || Account::new(User::new(context.state.new_id(), &email, context.now()));
        let mut account = found.unwrap_or_else(new);
        let kind = if account.user.status == Status::Pending {
            // The address was never confirmed, so the latest registration replaces the earlier one.
            account.user.name.clone_from(&name);
            account.secrets.password_hash = Some(hash.clone());
            account.revoke_sessions(&mut changes);
            "user.registered"
        } else {
            account.secrets.unconfirmed_hash = Some(hash.clone());
            "user.registration_refused"
        };
        answer_registration(context, &account, &mut changes)?;
        account.save(context.describe(account.event(kind)), &mut changes);
        Ok(context.records.commit(changes).await?)
    }))
    .await
}

/// Mails the answer to a registration again, unless too many have been sent.
pub(super) async fn remind(context: &RequestContext, account: &Account) -> Result<(), Error> {
    in_even_time(retrying(|| async {
        let (email, mut changes) = (account.user.email.canonical(), ChangeSet::default());
        match Throttle::new(context, MAILING, email).count(&mut changes).await {
            Err(error) if error.status() == StatusCode::TOO_MANY_REQUESTS => return Ok(()),
            counted => counted?,
        }
        answer_registration(context, account, &mut changes)?;
        Ok(context.records.commit(changes).await?)
    }))
    .await
}

fn answer_registration(
    context: &RequestContext,
    account: &Account,
    changes: &mut ChangeSet,
) -> Result<(), Error> {
    let letter = match account.user.status {
        Status::Pending => {
            Letter::VerifyEmail(context.link("/verify-email", Scope::VERIFY_EMAIL, account)?)
        }
        Status::Active => Letter::AlreadyRegistered,
        _ => return Ok(()),
    };
    context.mail(&account.user, letter, changes)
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
