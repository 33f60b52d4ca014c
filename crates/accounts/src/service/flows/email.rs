//! Changing one's e-mail address.
//!
//! The user proves who they are, and a link goes to the new address. The link works only in a
//! session of that user, so a stranger who gets it through a typing error gains nothing. The old
//! address is told at both steps, and a password reset between the two voids the link.

use gangway_core::Id;
use gangway_web::Error;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::links::{MAILING, Token};
use super::{in_even_time, password};
use crate::context::emails::link;
use crate::context::refusal::{self, bad_token, retrying};
use crate::context::throttle::Throttle;
use crate::context::ticket::{Holder, Scope};
use crate::model::account::{Account, Handle};
use crate::model::user::{EmailAddress, Status, User};
use crate::service::session::{self, Caller};
use crate::store::ChangeSet;
use crate::theme::Letter;

pub(crate) const CONFIRM_PAGE: &str = "/account/email/confirm";
const ASKED: &str =
    "Someone who is signed in to your account has asked to change its e-mail address.";

#[derive(Deserialize, ToSchema)]
pub(crate) struct ChangeEmail {
    /// The new address.
    email: String,
    /// If the account has no password, a recent sign-in is required in place of this.
    current_password: Option<String>,
}

/// What the link holds: whose it is, the id of its request, and the new address.
#[derive(Serialize, Deserialize)]
struct Ticket(Holder, Id, EmailAddress);

/// The response is the same if the address is taken. Only the e-mail to it tells the difference.
pub(crate) async fn ask(caller: &Caller, request: &ChangeEmail) -> Result<(), Error> {
    caller.require_mail()?;
    let typed: EmailAddress = refusal::parse("email", &request.email)?;
    let email = typed.canonical();
    if email == caller.live().await?.account.user.email.canonical() {
        return Err(refusal::invalid("email", "That is your address already."));
    }
    password::prove(caller, request.current_password.as_deref()).await?;
    in_even_time(retrying(|| async {
        let (mut account, mut changes) = (caller.live().await?.account, ChangeSet::default());
        Throttle::new(caller, MAILING, account.user.id).count(&mut changes).await?;
        Throttle::new(caller, MAILING, &email).count(&mut changes).await?;
        let id = caller.state.new_id();
        account.secrets.email_request = Some(id);
        let holder = Account::find(&caller.records, Handle::Email(&typed)).await?;
        match holder.map(|holder| holder.user.value).filter(|it| it.status != Status::Pending) {
            None => {
                let ticket = Ticket(Holder::of(&account), id, email.clone());
                let token = Scope::NEW_EMAIL.issue(&caller.state, &caller.site.tenant, ticket);
                let link = link(&caller.site, &format!("{CONFIRM_PAGE}?token={token}"))?;
                let moved = User { email: email.clone(), ..account.user.value.clone() };
                caller.mail(&moved, Letter::NewEmail(link), &mut changes)?;
            }
            Some(holder) if holder.status == Status::Active => {
                caller.mail(&holder, Letter::EmailTaken, &mut changes)?;
            }
            Some(_) => {}
        }
        caller.commit_security_change(&account, "user.email_change_asked", ASKED, changes).await
    }))
    .await
}

/// The new address in a link that is still good. It spends nothing.
pub(crate) async fn inspect(caller: &Caller, token: &str) -> Result<EmailAddress, Error> {
    Ok(redeem(caller, token, &mut ChangeSet::default()).await?.1)
}

/// Changes the address, and starts a new session in this browser. All others end, and so do the
/// links and the code that were sent to the old address.
pub(crate) async fn confirm(caller: &Caller, request: &Token) -> Result<User, Error> {
    retrying(|| async {
        let mut changes = ChangeSet::default();
        let (mut account, email) = redeem(caller, &request.token, &mut changes).await?;
        make_free(caller, &email).await?;
        caller.mail(&account.user, Letter::EmailChanged, &mut changes)?;
        Throttle::new(caller, MAILING, &email).forgive(&mut changes);
        (account.user.email, account.user.email_verified) = (email, true);
        let secrets = &mut *account.secrets;
        (secrets.email_request, secrets.deletion_code, secrets.unconfirmed_hash) =
            (None, None, None);
        account.revoke_sessions(&mut changes);
        let event = account.event("user.email_changed");
        session::begin(caller, account, event, changes).await
    })
    .await
}

async fn redeem(
    caller: &Caller,
    token: &str,
    changes: &mut ChangeSet,
) -> Result<(Account, EmailAddress), Error> {
    let Ticket(holder, request, email) = Scope::NEW_EMAIL.redeem(caller, token, changes).await?;
    let account = caller.live().await?.account;
    if holder.account(caller).await?.user.id != account.user.id {
        let why = "That link is for another account. Sign out, and then open it again.";
        return Err(refusal::denied("other_account", why));
    }
    let is_latest = account.secrets.email_request == Some(request);
    is_latest.then_some((account, email)).ok_or_else(bad_token)
}

/// Closes a registration of `email` that was never confirmed. Anyone can make one, so it must not
/// keep the address from someone who has just shown that it is theirs.
async fn make_free(caller: &Caller, email: &EmailAddress) -> Result<(), Error> {
    let Some(mut holder) = Account::find(&caller.records, Handle::Email(email)).await? else {
        return Ok(());
    };
    if holder.user.status != Status::Pending {
        let why = "Another account has taken that address since you asked for it.";
        return Err(refusal::conflict("taken", why).with("field", "email"));
    }
    let mut changes = ChangeSet::default();
    holder.set_status(Status::Deleted, &mut changes)?;
    holder.save(holder.event("user.closed").with("actor", caller.principal.id), &mut changes);
    Ok(caller.records.commit(changes).await?)
}
