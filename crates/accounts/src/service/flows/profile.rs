//! Reading, changing and closing an account: one's own, or, for an admin, someone else's. Also
//! verifying one's phone number.

use gangway_core::Id;
use gangway_core::mail::{Phone, Sms};
use gangway_core::outbox::Intent;
use gangway_web::{Error, Principal, Role};
use serde::Deserialize;
use utoipa::ToSchema;

use super::links::MAILING;
use super::password;
use crate::context::refusal::{self, forbidden, retrying};
use crate::context::request::RequestContext;
use crate::context::throttle::Throttle;
use crate::model::account::{Account, CODE_LIFETIME, Handle};
use crate::model::policy::{MANAGE_USERS, may_act_on};
use crate::model::user::{Name, Status, User, Username};
use crate::service::session::Caller;
use crate::store::ChangeSet;
use crate::theme::Letter;

const DELETION: &str = "deletion";
pub(super) const TEXTING: &str = "texting";

/// A field that is left out stays as it is, and an empty one is cleared.
#[derive(Deserialize, ToSchema)]
pub(crate) struct ProfileChange {
    name: Option<String>,
    username: Option<String>,
    phone: Option<String>,
    /// Needed to change one's own username or number.
    current_password: Option<String>,
}

/// An admin who closes another user's account needs neither field.
#[derive(Deserialize, ToSchema)]
pub(crate) struct Closing {
    current_password: Option<String>,
    /// The one that was mailed.
    #[serde(default)]
    code: String,
}

enum Access {
    Read,
    Change,
}

/// Reads the account `id`, if it is the caller's own or their role allows this `access`.
async fn reach(caller: &Caller, id: Id, access: Access) -> Result<Account, Error> {
    let own = caller.live().await?.account;
    if id == own.user.id {
        return Ok(own);
    }
    let Principal { tenant, session, .. } = caller.principal.clone();
    if !MANAGE_USERS.is_held_by(&Principal::new(own.user.id, tenant, own.user.role, session)) {
        return Err(forbidden());
    }
    let other = Account::load(&caller.records, id).await?.ok_or_else(Error::not_found)?;
    let is_allowed = matches!(access, Access::Read) || may_act_on(own.user.role, other.user.role);
    is_allowed.then_some(other).ok_or_else(forbidden)
}

pub(crate) async fn read(caller: &Caller, id: Id) -> Result<User, Error> {
    Ok(reach(caller, id, Access::Read).await?.user.value)
}

impl ProfileChange {
    fn applied_to(&self, user: &User) -> Result<User, Error> {
        let mut user = user.clone();
        if let Some(name) = &self.name {
            user.name = refusal::parse_optional::<Name>("name", name)?;
        }
        if let Some(username) = &self.username {
            user.username = refusal::parse_optional::<Username>("username", username)?;
        }
        if let Some(phone) = &self.phone {
            let phone = refusal::parse_optional::<Phone>("phone", phone).map_err(|error| {
                error.message("Enter the number with its country code, such as +15005550006.")
            })?;
            user.phone_verified &= phone == user.phone;
            user.phone = phone;
        }
        Ok(user)
    }

    /// Whether it would change the caller's own username or number.
    async fn changes_a_handle(&self, caller: &Caller) -> Result<bool, Error> {
        if self.username.is_none() && self.phone.is_none() {
            return Ok(false);
        }
        let before = caller.live().await?.account.user.value;
        let after = self.applied_to(&before)?;
        Ok((after.username, after.phone) != (before.username, before.phone))
    }
}

pub(crate) async fn change(
    caller: &Caller,
    id: Id,
    request: &ProfileChange,
) -> Result<User, Error> {
    if id == caller.principal.id && request.changes_a_handle(caller).await? {
        password::prove(caller, request.current_password.as_deref()).await?;
    }
    let _turn = caller.state.profile_turns.wait(&id).await?;
    retrying(|| async {
        let mut account = reach(caller, id, Access::Change).await?;
        let after = request.applied_to(&account.user)?;
        if after == *account.user {
            return Ok(after);
        }
        if let Some(new) =
            after.username.as_ref().filter(|_| after.username != account.user.username)
        {
            require_free(caller, Handle::Username(new), "username").await?;
        }
        if let Some(new) = after.phone.as_ref().filter(|_| after.phone != account.user.phone) {
            require_free(caller, Handle::Phone(new), "phone").await?;
        }
        let mut changes = ChangeSet::default();
        account.user.value = after;
        account
            .save(account.event("user.changed").with("actor", caller.principal.id), &mut changes);
        caller.records.commit(changes).await?;
        Ok(account.user.value)
    })
    .await
}

async fn require_free(
    context: &RequestContext,
    handle: Handle<'_>,
    field: &str,
) -> Result<(), Error> {
    match handle.holder(&context.records).await? {
        None => Ok(()),
        Some(_) => {
            Err(refusal::conflict("taken", format!("That {field} is in use.")).with("field", field))
        }
    }
}

/// Refuses a super admin, since the tenant might be left without one.
fn require_closable(own: &User) -> Result<(), Error> {
    let why =
        "A super admin cannot close their account. Have `gangway user role` demote you first.";
    (own.role != Role::SuperAdmin)
        .then_some(())
        .ok_or_else(|| refusal::conflict("super_admin", why))
}

pub(crate) async fn mail_closing_code(caller: &Caller) -> Result<(), Error> {
    caller.require_mail()?;
    retrying(|| async {
        let (mut account, mut changes) = (caller.live().await?.account, ChangeSet::default());
        require_closable(&account.user)?;
        Throttle::new(caller, MAILING, account.user.id).count(&mut changes).await?;
        let (code, sent) = caller.new_code(DELETION);
        account.secrets.deletion_code = Some(sent);
        caller.mail(&account.user, Letter::DeletionCode(code), &mut changes)?;
        account.save(account.event("user.deletion_code_mailed"), &mut changes);
        Ok(caller.records.commit(changes).await?)
    })
    .await
}

/// Closes an account. Its record is kept until an admin erases the user.
pub(crate) async fn close(caller: &Caller, id: Id, request: &Closing) -> Result<(), Error> {
    let is_own = id == caller.principal.id;
    if is_own {
        require_closable(&caller.live().await?.account.user)?;
        password::prove(caller, request.current_password.as_deref()).await?;
        Throttle::new(caller, "deletion-guess", id).count_now().await?;
    }
    retrying(|| async {
        let (mut account, mut changes) =
            (reach(caller, id, Access::Change).await?, ChangeSet::default());
        if is_own {
            caller.check_code(account.secrets.deletion_code.take(), DELETION, &request.code)?;
        }
        account.set_status(Status::Deleted, &mut changes)?;
        caller.mail(&account.user, Letter::StatusChanged(Status::Deleted), &mut changes)?;
        account.save(account.event("user.closed").with("actor", caller.principal.id), &mut changes);
        Ok(caller.records.commit(changes).await?)
    })
    .await?;
    if is_own {
        caller.forget();
    }
    Ok(())
}

#[derive(Deserialize, ToSchema)]
pub(crate) struct Code {
    pub(crate) code: String,
}

pub(crate) async fn send_phone_code(caller: &Caller) -> Result<(), Error> {
    if !caller.state.offers.sms {
        return Err(refusal::conflict("sms_off", "This site sends no text messages."));
    }
    retrying(|| async {
        let (mut account, mut changes) = (caller.live().await?.account, ChangeSet::default());
        let phone = unverified_number(&account)?;
        // Each message costs money, and one number could be entered in many accounts.
        Throttle::new(caller, TEXTING, account.user.id).count(&mut changes).await?;
        Throttle::new(caller, TEXTING, &phone).count(&mut changes).await?;
        let (code, sent) = caller.new_code(&phone);
        account.secrets.phone_code = Some(sent);
        let intent = Intent::sms(&Sms::code(phone, code)).map_err(Error::internal)?;
        changes
            .intents
            .push(intent.about(account.user.id).kind("Phone code").expires_in(CODE_LIFETIME));
        account.save(account.event("user.phone_code_sent"), &mut changes);
        Ok(caller.records.commit(changes).await?)
    })
    .await
}

/// Proves that the number is the user's, with the code that was sent to it.
pub(crate) async fn verify_phone(caller: &Caller, request: &Code) -> Result<User, Error> {
    let throttle = Throttle::new(caller, "phone-guess", caller.principal.id);
    throttle.count_now().await?;
    retrying(|| async {
        let (mut account, mut changes) = (caller.live().await?.account, ChangeSet::default());
        let phone = unverified_number(&account)?;
        caller.check_code(account.secrets.phone_code.take(), &phone, &request.code)?;
        require_free(caller, Handle::Phone(&phone), "phone").await?;
        account.user.phone_verified = true;
        throttle.forgive(&mut changes);
        account.save(account.event("user.phone_verified"), &mut changes);
        caller.records.commit(changes).await?;
        Ok(account.user.value)
    })
    .await
}

fn unverified_number(account: &Account) -> Result<Phone, Error> {
    let number = account.user.phone.clone().filter(|_| !account.user.phone_verified);
    number.ok_or_else(|| refusal::conflict("nothing_to_verify", "There is no number to verify."))
}
