//! The list of users with their counts, one user's page, and what its forms do.

use std::collections::BTreeMap;
use std::sync::Arc;

use askama::Template;
use gangway_core::Id;
use gangway_web::axum::extract::FromRequestParts;
use gangway_web::axum::http::request::Parts;
use gangway_web::console::{
    Badge, Bars, Figure, Frame, Icon, Pager, Screen, Summary, Time, Tone, counted, grouped,
};
use gangway_web::{Error, Form, Path, Query, Response, Role};
use serde::Deserialize;

use super::{USERS, report};
use crate::context::state::AccountsState;
use crate::model::policy::{
    ASSIGN_ROLES, BLOCK_USERS, ERASE_USERS, EXPORT, assignable_roles, may_act_on,
};
use crate::model::user::{EmailAddress, Status, User};
use crate::projections::Tally;
use crate::service::admin;
use crate::service::admin::search::{self, Found, UserDetails};
use crate::service::session::Caller;
use crate::web::api::admin::{EXPORT_PATH, HistoryCursor, NewRole, Reason, Search};
use crate::web::api::id_in_path;

const PAGE: u32 = 50;
const MAX_BARS: usize = 6;

#[derive(Template)]
#[template(path = "console/users.html")]
struct Users<'a> {
    frame: &'a Frame,
    query: &'a str,
    users: Vec<User>,
    pager: Pager,
    charts: Vec<(&'static str, Bars)>,
}

pub(super) async fn list(
    caller: Caller,
    Query(search): Query<Search>,
    frame: Frame,
) -> Result<Screen, Error> {
    let (query, after) = (search.q.as_deref().unwrap_or_default().trim(), search.after.as_deref());
    let Found { users, next } = search::find(&caller.records, query, after, PAGE).await?;
    let stats = Tally::load(&caller.records).await?.value.stats;
    let charts = [
        ("Last seen in", &stats.by_country),
        ("Last signed in on", &stats.by_agent),
        ("Regions", &stats.by_region),
        ("Cities", &stats.by_city),
        ("Device types", &stats.by_device_type),
    ];
    let charts = charts.into_iter().filter(|(_, counts)| query.is_empty() && !counts.is_empty());
    let charts = charts.map(|(title, counts)| (title, largest(counts))).collect();
    let content = Users { frame: &frame, query, users, pager: frame.pager(next), charts };
    let about = format!(
        "{} of this site. Blurt accounts are not among them.",
        counted(stats.users, "user", "users")
    );
    let screen = frame.page("Users", &content).about(about);
    Ok(if frame.may(EXPORT) {
        screen.action("Export", Icon::Download, EXPORT_PATH)
    } else {
        screen
    })
}

fn largest(counts: &BTreeMap<String, u64>) -> Bars {
    let mut counts: Vec<_> = counts.iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    counts
        .into_iter()
        .take(MAX_BARS)
        .fold(Bars::new(), |bars, (name, &count)| bars.bar(name, count, ""))
}

pub(super) async fn summary(state: Arc<AccountsState>, frame: Frame) -> anyhow::Result<Summary> {
    let stats = Tally::load(&state.records(frame.viewer.tenant)).await?.value.stats;
    let active = grouped(stats.by_status.get("active").unwrap_or(&0));
    let users = Figure::new("Users", grouped(stats.users)).note(format!("{active} active"));
    let sign_ins = Figure::new("Sign-ins", grouped(stats.sign_ins)).note("Since the start");
    Ok(Summary::new().figure(users.link(USERS)).figure(sign_ins))
}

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
        let UserDetails { has_password, has_authenticator_app, passkeys, identities, .. } =
            *self.details;
        let ways = [
            has_password.then(|| "a password".to_owned()),
            (passkeys > 0).then(|| counted(passkeys, "passkey", "passkeys")),
            (identities > 0).then(|| counted(identities, "linked account", "linked accounts")),
            Some("a link".to_owned()),
        ];
        let ways = ways.into_iter().flatten().collect::<Vec<_>>().join(" or ");
        sentence(&ways) + if has_authenticator_app { ", with an authenticator app" } else { "" }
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
    Ok(frame.page(email, &content).badge(status_badge(status)).parent("Users", USERS))
}

/// A request about the user whom the path names.
pub(super) struct UserRequest {
    caller: Caller,
    id: String,
    frame: Frame,
}

impl FromRequestParts<Arc<AccountsState>> for UserRequest {
    type Rejection = Response;

    async fn from_request_parts(
        parts: &mut Parts,
        state: &Arc<AccountsState>,
    ) -> Result<Self, Response> {
        let (caller, Path(id), frame) =
            <(Caller, Path<String>, Frame)>::from_request_parts(parts, state).await?;
        Ok(Self { caller, id, frame })
    }
}

impl UserRequest {
    fn id(&self) -> Result<Id, Error> {
        id_in_path(&self.id)
    }

    /// The user, if the caller may act on them.
    async fn target(&self) -> Result<User, Error> {
        let (account, _) = admin::target(&self.caller, self.id()?).await?;
        Ok(account.user.value)
    }

    /// Returns to the user's page, with `done` or the reason for a refusal.
    fn back(&self, outcome: Result<User, Error>, done: &str) -> Result<Response, Error> {
        report(&self.frame, &format!("{USERS}/{}", self.id()?), outcome.map(|_| done))
    }
}

pub(super) async fn block(request: UserRequest, form: Form<Reason>) -> Result<Response, Error> {
    let outcome = admin::block(&request.caller, request.id()?, &form.0.reason).await;
    request.back(outcome, "They are blocked, and signed out.")
}

pub(super) async fn unblock(request: UserRequest) -> Result<Response, Error> {
    request.back(admin::unblock(&request.caller, request.id()?).await, "They can sign in again.")
}

pub(super) async fn ban(request: UserRequest, form: Form<Reason>) -> Result<Response, Error> {
    let outcome = admin::ban(&request.caller, request.id()?, &form.0.reason).await;
    request.back(outcome, "They are banned, and signed out.")
}

fn other_roles(frame: &Frame, user: &User) -> Vec<Role> {
    let is_open = frame.may(ASSIGN_ROLES) && admin::takes_roles(user.status);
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

pub(super) async fn offer_roles(request: UserRequest) -> Result<Screen, Error> {
    let (user, frame) = (request.target().await?, request.frame);
    let choice = RoleChoice { frame: &frame, user: &user, roles: other_roles(&frame, &user) };
    Ok(frame.page("Change their role", &choice).parent(&user.email, format!("{USERS}/{}", user.id)))
}

pub(super) async fn assign_role(
    request: UserRequest,
    Form(form): Form<NewRole>,
) -> Result<Response, Error> {
    let outcome = admin::assign_role(&request.caller, request.id()?, form.role).await;
    request.back(outcome, "Their role has changed.")
}

#[derive(Template)]
#[template(path = "console/erase.html")]
struct Erasure<'a> {
    frame: &'a Frame,
    user: &'a User,
}

pub(super) async fn ask_to_erase(request: UserRequest) -> Result<Screen, Error> {
    let (user, frame) = (request.target().await?, request.frame);
    let screen = frame.page("Erase this user?", &Erasure { frame: &frame, user: &user });
    Ok(screen.parent(&user.email, format!("{USERS}/{}", user.id)))
}

#[derive(Deserialize)]
pub(super) struct Confirmation {
    email: String,
}

pub(super) async fn erase(
    request: UserRequest,
    Form(form): Form<Confirmation>,
) -> Result<Response, Error> {
    let (user, UserRequest { caller, frame, .. }) = (request.target().await?, request);
    if form.email.parse().map(|it: EmailAddress| it.canonical()) != Ok(user.email.canonical()) {
        let why = "That is not their address. Nothing was erased.";
        return Ok(frame.redirect(&format!("{USERS}/{}/erase", user.id), Tone::Bad, why));
    }
    report(&frame, USERS, admin::erase(&caller, user.id).await.map(|()| "The user is erased."))
}

fn role_name(role: &Role) -> String {
    sentence(role.as_str())
}

fn status_badge(status: &Status) -> Badge {
    match status {
        Status::Pending => Badge::new(Tone::Busy, "Unconfirmed"),
        Status::Active => Badge::new(Tone::Good, "Active"),
        Status::Blocked => Badge::new(Tone::Warning, "Blocked"),
        Status::Banned => Badge::new(Tone::Bad, "Banned"),
        Status::Deleted => Badge::new(Tone::Neutral, "Closed"),
    }
}

/// `user.signed_in` gives "Signed in".
fn sentence(name: &str) -> String {
    let words =
        name.trim_start_matches("user.").replace("totp", "authenticator app").replace('_', " ");
    words.chars().take(1).flat_map(char::to_uppercase).chain(words.chars().skip(1)).collect()
}

fn tone(kind: &str) -> Tone {
    match kind {
        "user.created" | "user.registered" | "user.unblocked" => Tone::Good,
        "user.blocked" | "user.role_changed" | "user.closed" => Tone::Warning,
        "user.banned" | "user.session_revoked" | "user.passkey_cloned" => Tone::Bad,
        _ => Tone::Neutral,
    }
}
