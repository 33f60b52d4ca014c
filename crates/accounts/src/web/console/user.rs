//! One user's page, and what its forms do.

use std::collections::BTreeMap;

use askama::Template;
use gangway_core::Id;
use gangway_web::console::{Badge, Frame, Pager, Screen, Time, Tone, counted};
use gangway_web::{Error, Form, Path, Query, Response, Role};
use serde::Deserialize;

use super::{USERS, report, wording};
use crate::model::policy::{ASSIGN_ROLES, BLOCK_USERS, ERASE_USERS, assignable_roles, may_act_on};
use crate::model::user::{EmailAddress, Status, User};
use crate::service::admin::actions;
use crate::service::admin::search::{self, UserDetails};
use crate::service::session::Caller;
use crate::web::api::admin::{HistoryCursor, NewRole};
use crate::web::api::id_in_path;

#[derive(Template)]
#[template(path = "console/user.html")]
struct Details<'a> {
    frame: &'a Frame,
    details: &'a UserDetails,
    /// The address of each actor in the history who still has one, by id.
    actors: BTreeMap<String, EmailAddress>,
    pager: Pager,
}

impl Details<'_> {
    fn is_in_reach(&self) -> bool {
        may_act_on(self.frame.viewer.role, self.details.user.role)
    }

    fn may_become(&self, status: Status) -> bool {
        self.frame.may(BLOCK_USERS) && self.details.user.status.may_become(status)
    }

    fn may_change_role(&self) -> bool {
        !other_roles(self.frame, &self.details.user).is_empty()
    }

    fn ways_in(&self) -> String {
        let UserDetails { has_password, has_authenticator_app, passkeys, .. } = *self.details;
        let ways = [
            has_password.then(|| "a password".to_owned()),
            (passkeys > 0).then(|| counted(passkeys, "passkey", "passkeys")),
            Some("a link".to_owned()),
        ];
        let ways = ways.into_iter().flatten().collect::<Vec<_>>().join(" or ");
        wording::sentence(&ways)
            + if has_authenticator_app { ", with an authenticator app" } else { "" }
    }
}

pub(super) async fn page(
    caller: Caller,
    Path(id): Path<String>,
    Query(cursor): Query<HistoryCursor>,
    frame: Frame,
) -> Result<Screen, Error> {
    let details = search::details(&caller, id_in_path(&id)?, cursor.after).await?;
    let mut actors = BTreeMap::new();
    for actor in details.history.iter().filter_map(|moment| moment.facts.get("actor")) {
        if !actors.contains_key(actor) {
            let found = caller.records.get::<User>(actor).await?;
            actors.extend(found.map(|user| (actor.clone(), user.value.email)));
        }
    }
    let content =
        Details { frame: &frame, details: &details, actors, pager: frame.pager(details.next) };
    let User { email, status, .. } = &details.user;
    Ok(frame.page(email, &content).badge(wording::status(status)).parent("Users", USERS))
}

#[derive(Deserialize)]
pub(super) struct Reason {
    reason: String,
}

fn back(
    frame: &Frame,
    id: Id,
    outcome: Result<User, Error>,
    done: &str,
) -> Result<Response, Error> {
    report(frame, &format!("{USERS}/{id}"), outcome.map(|_| done))
}

pub(super) async fn block(
    caller: Caller,
    Path(id): Path<String>,
    frame: Frame,
    Form(form): Form<Reason>,
) -> Result<Response, Error> {
    let id = id_in_path(&id)?;
    let outcome = actions::block(&caller, id, &form.reason).await;
    back(&frame, id, outcome, "They are blocked, and signed out.")
}

pub(super) async fn unblock(
    caller: Caller,
    Path(id): Path<String>,
    frame: Frame,
) -> Result<Response, Error> {
    let id = id_in_path(&id)?;
    back(&frame, id, actions::unblock(&caller, id).await, "They can sign in again.")
}

pub(super) async fn ban(
    caller: Caller,
    Path(id): Path<String>,
    frame: Frame,
    Form(form): Form<Reason>,
) -> Result<Response, Error> {
    let id = id_in_path(&id)?;
    let outcome = actions::ban(&caller, id, &form.reason).await;
    back(&frame, id, outcome, "They are banned, and signed out.")
}

/// The user that the path names, if the caller may act on them.
async fn target(caller: &Caller, id: &str) -> Result<User, Error> {
    let (account, _) = actions::target(caller, id_in_path(id)?).await?;
    Ok(account.user.value)
}

fn other_roles(frame: &Frame, user: &User) -> Vec<Role> {
    let is_open = frame.may(ASSIGN_ROLES) && actions::takes_roles(user.status);
    let roles = assignable_roles(frame.viewer.role).iter().copied();
    roles.filter(|&other| is_open && other != user.role).collect()
}

/// A separate page, so that the step-up is asked for before the form is filled in.
#[derive(Template)]
#[template(path = "console/role.html")]
struct RoleChoice<'a> {
    frame: &'a Frame,
    user: &'a User,
    roles: Vec<Role>,
}

pub(super) async fn offer_roles(
    caller: Caller,
    Path(id): Path<String>,
    frame: Frame,
) -> Result<Screen, Error> {
    let user = target(&caller, &id).await?;
    let choice = RoleChoice { frame: &frame, user: &user, roles: other_roles(&frame, &user) };
    Ok(frame.page("Change their role", &choice).parent(&user.email, format!("{USERS}/{}", user.id)))
}

pub(super) async fn assign_role(
    caller: Caller,
    Path(id): Path<String>,
    frame: Frame,
    Form(form): Form<NewRole>,
) -> Result<Response, Error> {
    let id = id_in_path(&id)?;
    back(&frame, id, actions::assign_role(&caller, id, form.role).await, "Their role has changed.")
}

#[derive(Template)]
#[template(path = "console/erase.html")]
struct Erasure<'a> {
    frame: &'a Frame,
    user: &'a User,
}

pub(super) async fn ask_to_erase(
    caller: Caller,
    Path(id): Path<String>,
    frame: Frame,
) -> Result<Screen, Error> {
    let user = target(&caller, &id).await?;
    let screen = frame.page("Erase this user?", &Erasure { frame: &frame, user: &user });
    Ok(screen.parent(&user.email, format!("{USERS}/{}", user.id)))
}

#[derive(Deserialize)]
pub(super) struct Confirmation {
    email: String,
}

pub(super) async fn erase(
    caller: Caller,
    Path(id): Path<String>,
    frame: Frame,
    Form(form): Form<Confirmation>,
) -> Result<Response, Error> {
    let user = target(&caller, &id).await?;
    if form.email.parse() != Ok(user.email) {
        let why = "That is not their address. Nothing was erased.";
        return Ok(frame.redirect(&format!("{USERS}/{}/erase", user.id), Tone::Bad, why));
    }
    report(&frame, USERS, actions::erase(&caller, user.id).await.map(|()| "The user is erased."))
}
