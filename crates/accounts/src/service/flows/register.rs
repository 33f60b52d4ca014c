//! Registering, and confirming the address.

use gangway_web::Error;
use serde::Deserialize;
use utoipa::ToSchema;

use super::links::{MAILING, TokenAndPassword};
use super::sign_in::{self, Entrance};
use super::{in_even_time, password};
use crate::context::refusal::{self, retrying};
use crate::context::request::RequestContext;
use crate::context::throttle::Throttle;
use crate::context::ticket::{Holder, Scope};
use crate::model::account::{Account, Handle};
use crate::model::user::{EmailAddress, Name, Status, User};
use crate::store::ChangeSet;
use crate::theme::Letter;

#[derive(Deserialize, ToSchema)]
pub(crate) struct Register {
    pub(crate) email: String,
    pub(crate) password: String,
    #[serde(default)]
    pub(crate) name: String,
}

pub(crate) fn require_open(context: &RequestContext) -> Result<(), Error> {
    let closed = || refusal::denied("registration_closed", "This site takes no new registrations.");
    context.state.offers.registration.then_some(()).ok_or_else(closed)
}

/// The response is the same if the address is taken. Only the e-mail tells the difference.
pub(crate) async fn register(context: &RequestContext, request: &Register) -> Result<(), Error> {
    require_open(context)?;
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
                let link = context.state.link(
                    &context.site,
                    "/verify-email",
                    Scope::VERIFY_EMAIL,
                    &account,
                )?;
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
    let redeem = || async {
        let mut changes = ChangeSet::default();
        let holder: Holder =
            Scope::VERIFY_EMAIL.redeem(context, &request.token, &mut changes).await?;
        Ok::<_, Error>((holder.account(context).await?, changes))
    };
    password::check(context, &redeem().await?.0, &request.password).await?;
    retrying(|| async {
        let (mut account, mut changes) = redeem().await?;
        account.user.email_verified = true;
        // Otherwise the limit on mail would come one request sooner for an address that has an
        // account, which would reveal that it has one.
        Throttle::new(context, MAILING, &account.user.email).forgive(&mut changes);
        sign_in::admit(context, account, "registration", changes).await
    })
    .await
}
