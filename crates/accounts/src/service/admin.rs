//! What staff can do. The admin API, the console and the commands are thin layers over these.
//!
//! A route's gate checks the permission. The functions that change another user's account check
//! that the caller may use it on this user.

pub(crate) mod export;
pub(crate) mod ip_blocks;
pub(crate) mod search;
pub(crate) mod tenants;

use gangway_core::Id;
use gangway_core::ledger::{Event, USER_ERASED};
use gangway_core::outbox::Selection;
use gangway_core::store::Journal;
use gangway_web::{Error, Role};

use super::session::Caller;
use crate::context::refusal::{self, conflict, denied, retrying};
use crate::context::state::AccountsState;
use crate::model::account::{Account, Claim, Handle, InvalidTransition, Secrets, handles_of};
use crate::model::identity::IdentityClaim;
use crate::model::policy::{assignable_roles, may_act_on};
use crate::model::user::{EmailAddress, Name, NewPassword, Status, User, Username};
use crate::projections;
use crate::store::{ChangeSet, Records};
use crate::theme::Letter;

const MAX_REASON_CHARS: usize = 500;

/// Who made a change.
#[derive(Clone, Copy)]
pub(crate) enum Actor {
    User(Id),
    /// Whoever can run the binary with the service's settings.
    CommandLine,
}

impl Actor {
    pub(crate) fn sign(self, event: Event) -> Event {
        match self {
            Self::User(id) => event.with("actor", id),
            Self::CommandLine => event.with("actor", "command_line"),
        }
    }
}

/// Checks the reason that an admin gives for a block or a ban.
fn reason(typed: &str) -> Result<&str, Error> {
    let text = typed.trim();
    let is_sound =
        (1..=MAX_REASON_CHARS).contains(&text.chars().count()) && !text.contains(char::is_control);
    let why = || format!("Give a reason, on one line of up to {MAX_REASON_CHARS} characters.");
    is_sound.then_some(text).ok_or_else(|| refusal::invalid("reason", why()))
}

/// Reads the account `id` and the caller's current role. Fails unless that role outranks the
/// account's.
pub(crate) async fn target(caller: &Caller, id: Id) -> Result<(Account, Role), Error> {
    if id == caller.principal.id {
        return Err(denied("own_account", "You cannot do this to your own account."));
    }
    let role = caller.live().await?.account.user.role;
    let account = Account::load(&caller.records, id).await?.ok_or_else(Error::not_found)?;
    if !may_act_on(role, account.user.role) {
        return Err(denied(
            "outranked",
            "You can do this only to someone whose role is below yours.",
        ));
    }
    Ok((account, role))
}

pub(crate) async fn block(caller: &Caller, id: Id, why: &str) -> Result<User, Error> {
    set_status(caller, id, Status::Blocked, "user.blocked", Some(reason(why)?)).await
}

pub(crate) async fn ban(caller: &Caller, id: Id, why: &str) -> Result<User, Error> {
    set_status(caller, id, Status::Banned, "user.banned", Some(reason(why)?)).await
}

pub(crate) async fn unblock(caller: &Caller, id: Id) -> Result<User, Error> {
    set_status(caller, id, Status::Active, "user.unblocked", None).await
}

async fn set_status(
    caller: &Caller,
    id: Id,
    status: Status,
    kind: &'static str,
    reason: Option<&str>,
) -> Result<User, Error> {
    retrying(|| async {
        let ((mut account, _), mut changes) = (target(caller, id).await?, ChangeSet::default());
        let is_pending = account.user.status == Status::Pending;
        // A pending account becomes active only when its address is confirmed.
        if is_pending && status == Status::Active {
            return Err(InvalidTransition { from: Status::Pending, to: status }.into());
        }
        account.set_status(status, &mut changes)?;
        // A pending account's address is unconfirmed, and may belong to someone else.
        if !is_pending {
            caller.mail(&account.user, Letter::StatusChanged(status), &mut changes)?;
        }
        let mut event = Actor::User(caller.principal.id).sign(account.event(kind));
        if let Some(reason) = reason {
            event = event.personal("reason", reason);
        }
        account.save(event, &mut changes);
        caller.records.commit(changes).await?;
        Ok(account.user.value)
    })
    .await
}

pub(crate) async fn assign_role(caller: &Caller, id: Id, role: Role) -> Result<User, Error> {
    retrying(|| async {
        let ((mut account, own), mut changes) = (target(caller, id).await?, ChangeSet::default());
        if !assignable_roles(own).contains(&role) {
            return Err(denied("role_not_assignable", "Your role cannot give that one."));
        }
        if account.user.role != role {
            set_role(&mut account, role, Actor::User(caller.principal.id), &mut changes)?;
            caller.mail(&account.user, Letter::RoleChanged(role), &mut changes)?;
            caller.records.commit(changes).await?;
        }
        Ok(account.user.value)
    })
    .await
}

/// Whether the role can be changed. A pending account's cannot, since its address is unconfirmed.
pub(crate) fn takes_roles(status: Status) -> bool {
    matches!(status, Status::Active | Status::Blocked)
}

pub(crate) fn set_role(
    account: &mut Account,
    role: Role,
    actor: Actor,
    changes: &mut ChangeSet,
) -> Result<(), Error> {
    let status = account.user.status;
    if !takes_roles(status) {
        return Err(conflict(
            "role_is_fixed",
            format!("An account that is {status} keeps its role."),
        ));
    }
    account.user.role = role;
    account.save(actor.sign(account.event("user.role_changed")), changes);
    Ok(())
}

/// Erases a user and their personal data. No e-mail is sent, since the outbox would keep the
/// address. The apps' erasers follow the ledger entry.
pub(crate) async fn erase(caller: &Caller, id: Id) -> Result<(), Error> {
    retrying(|| async {
        let ((mut account, _), mut changes) = (target(caller, id).await?, ChangeSet::default());
        // Fails the commit if they have gained a session or a handle since they were read.
        changes.put(&account.user);
        account.revoke_sessions(&mut changes);
        changes.remove::<User>(id.to_string());
        changes.remove::<Secrets>(id.to_string());
        for handle in handles_of(&account.user) {
            changes.remove::<Claim>(handle);
        }
        for key in account.secrets.identity_keys() {
            changes.remove::<IdentityClaim>(key);
        }
        caller.forget_attempts(&account.user, &mut changes);
        projections::forget(&caller.records, id, &mut changes).await?;
        cancel_messages(caller, &account.user).await?;
        changes.erasures.push(id.to_string());
        changes.events.push(Actor::User(caller.principal.id).sign(account.event(USER_ERASED)));
        Ok(caller.records.commit(changes).await?)
    })
    .await
}

/// Deletes what any app still has to send to `user`, or about them. This comes before the erasure
/// commits, since their address is not known afterwards.
async fn cancel_messages(caller: &Caller, user: &User) -> Result<(), Error> {
    let mut recipients = vec![user.id.to_string()];
    let phone = user.phone.as_ref().filter(|_| user.phone_verified);
    let handles = [(Handle::Email(&user.email), user.email.address().folded())];
    let phone = phone.map(|phone| (Handle::Phone(phone), phone.to_string()));
    for (handle, recipient) in handles.into_iter().chain(phone) {
        // The address of a closed account may be someone else's by now.
        let holder = Account::find(&caller.records, handle).await?;
        recipients.extend(holder.is_none_or(|it| it.user.id == user.id).then_some(recipient));
    }
    let mut selections = vec![Selection::About(&recipients[0])];
    selections.extend(recipients.iter().map(|recipient| Selection::To(recipient)));
    for db in &caller.state.databases {
        let mut tenants = db.queues().await?;
        tenants.retain(|tenant| tenant.of_users() == caller.principal.tenant);
        for tenant in &tenants {
            for selection in &selections {
                db.cancel(tenant, *selection, None).await?;
            }
        }
    }
    Ok(())
}

pub(crate) struct NewUser {
    pub(crate) email: EmailAddress,
    pub(crate) role: Role,
    pub(crate) name: Option<Name>,
    pub(crate) username: Option<Username>,
    pub(crate) password: Option<NewPassword>,
}

/// Makes all of the accounts, or none. They are active at once, and no mail is sent. An account
/// that exists is never changed.
pub(crate) async fn enrol(
    state: &AccountsState,
    records: &Records,
    new_users: Vec<NewUser>,
    method: &'static str,
) -> Result<Vec<Account>, Error> {
    let (mut accounts, mut handles) = (Vec::new(), Vec::new());
    for NewUser { email, role, name, username, password } in new_users {
        let new = User::new(state.new_id(), &email, state.clock.now());
        let user =
            User { role, name, username, status: Status::Active, email_verified: true, ..new };
        handles.extend(handles_of(&user));
        let mut account = Account::new(user);
        if let Some(NewPassword(password)) = password {
            let hash = state.passwords.hash(&password, &state.random).await;
            account.secrets.password_hash = Some(hash.map_err(Error::internal)?);
        }
        accounts.push(account);
    }
    retrying(|| async {
        for (index, handle) in handles.iter().enumerate() {
            let (what, value) = handle.split_once(':').unwrap_or_default();
            if handles[..index].contains(handle) {
                return Err(conflict("taken", format!("The {what} {value} comes twice.")));
            }
            let is_taken = match value.parse::<EmailAddress>() {
                Ok(email) => Handle::Email(&email).holder(records).await?.is_some(),
                Err(_) => records.get::<Claim>(handle).await?.is_some(),
            };
            if is_taken {
                return Err(conflict(
                    "taken",
                    format!("The {what} {value} has an account already."),
                ));
            }
        }
        let mut changes = ChangeSet::default();
        for account in &accounts {
            let event = account.event("user.created").with("method", method);
            account.save(Actor::CommandLine.sign(event), &mut changes);
        }
        Ok(records.commit(changes).await?)
    })
    .await?;
    Ok(accounts)
}
