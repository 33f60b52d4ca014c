//! Changing another user's account. The route's gate checks the permission. These functions check
//! that the caller may use it on this user.

use gangway_core::Id;
use gangway_web::{Error, Role};

use super::{Actor, reason};
use crate::context::refusal::{conflict, denied, retrying};
use crate::model::account::{Account, Claim, InvalidTransition, handles_of};
use crate::model::policy::{assignable_roles, may_act_on};
use crate::model::secrets::Secrets;
use crate::model::user::{Status, User};
use crate::projections::{self, ERASED};
use crate::service::session::Caller;
use crate::store::ChangeSet;
use crate::theme::Letter;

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
/// address.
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
        caller.forget_attempts(&account.user, &mut changes);
        projections::forget(&caller.records, id, &mut changes).await?;
        changes.erasures.push(id.to_string());
        changes.events.push(Actor::User(caller.principal.id).sign(account.event(ERASED)));
        Ok(caller.records.commit(changes).await?)
    })
    .await
}
