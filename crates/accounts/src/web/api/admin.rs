//! `/v1/admin`, in the admin service and the kernel's envelope.

use std::sync::Arc;

use gangway_web::{
    Cors, Error, Gate, Json, Method, Path, Query, Response, Role, Route, Service, TypedJson,
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Done, Reply, done, id_in_path};
use crate::context::refusal;
use crate::context::state::AccountsState;
use crate::model::policy::{
    self, ASSIGN_ROLES, BLOCK_ADDRESSES, BLOCK_USERS, ERASE_USERS, EXPORT, LOCATE_USERS, VIEW_USERS,
};
use crate::model::user::User;
use crate::projections::{Signal, Stats, Tally};
use crate::service::admin::export::{self, Export, Segment};
use crate::service::admin::ip_blocks::{self, IpBlock, NewIpBlock};
use crate::service::admin::search::{self, Found, UserDetails};
use crate::service::admin::{self, Actor};
use crate::service::session::Caller;
use crate::store::Range;

pub(crate) const EXPORT_PATH: &str = "/v1/admin/export";
const EXPORTS_AT_ONCE: usize = 8;

pub(crate) fn routes() -> impl Iterator<Item = Route<Arc<AccountsState>>> {
    use Gate::Permission as May;

    let enveloped = [
        Route::get("/v1/admin/users", May(VIEW_USERS), list)
            .summary("List or search users")
            .query::<Search>(),
        Route::get("/v1/admin/users/{id}", May(VIEW_USERS), details)
            .summary("Read a user, with their devices and history")
            .query::<HistoryCursor>(),
        Route::post("/v1/admin/users/{id}/block", May(BLOCK_USERS), block)
            .summary("Block a user until they are unblocked")
            .body::<Reason>(),
        Route::post("/v1/admin/users/{id}/unblock", May(BLOCK_USERS), unblock)
            .summary("Unblock a user"),
        Route::post("/v1/admin/users/{id}/ban", May(BLOCK_USERS), ban)
            .summary("Ban a user permanently")
            .body::<Reason>(),
        Route::post("/v1/admin/users/{id}/role", May(ASSIGN_ROLES), assign_role)
            .summary("Give a user a role")
            .body::<NewRole>(),
        Route::new(Method::DELETE, "/v1/admin/users/{id}", May(ERASE_USERS), erase)
            .summary("Erase a user and all their personal data"),
        Route::get("/v1/admin/stats", May(VIEW_USERS), stats).summary("Count users"),
        Route::get("/v1/admin/geo", May(LOCATE_USERS), geo)
            .summary("List where users were last seen")
            .query::<Limit>(),
        Route::get("/v1/admin/ip-blocks", May(BLOCK_ADDRESSES), list_blocks)
            .summary("List blocked addresses"),
        Route::post("/v1/admin/ip-blocks", May(BLOCK_ADDRESSES), add_block)
            .summary("Block an address or a range")
            .body::<NewIpBlock>(),
        Route::new(Method::DELETE, "/v1/admin/ip-blocks/{id}", May(BLOCK_ADDRESSES), lift_block)
            .summary("Lift a block"),
    ];
    let export = Route::get(EXPORT_PATH, May(EXPORT), download)
        .summary("Download the counts, the users and the ledger")
        .query::<Part>()
        .reply::<Export>()
        .media_type("application/json")
        .stream(EXPORTS_AT_ONCE);
    let enveloped = enveloped.into_iter().map(|route| route.envelope().cors(Cors::Services));
    enveloped.chain([export]).map(|route| route.service(Service::Admin))
}

#[derive(Deserialize, IntoParams)]
pub(crate) struct Search {
    /// The start of an address or a username, or a whole id.
    pub(crate) q: Option<String>,
    /// The `next` of the page before.
    pub(crate) after: Option<String>,
    #[param(minimum = 1, maximum = 100, default = 50)]
    limit: Option<u32>,
}

#[derive(Deserialize, IntoParams)]
pub(crate) struct HistoryCursor {
    /// The `next` of the page before.
    pub(crate) after: Option<i64>,
}

#[derive(Deserialize, IntoParams)]
struct Limit {
    #[param(minimum = 1, maximum = 100, default = 50)]
    limit: Option<u32>,
}

#[derive(Deserialize, IntoParams)]
struct Part {
    #[param(inline)]
    segment: Option<Segment>,
}

#[derive(Deserialize, ToSchema)]
pub(crate) struct Reason {
    /// One line of up to 500 characters. The user is not told it.
    pub(crate) reason: String,
}

#[derive(Deserialize, ToSchema)]
pub(crate) struct NewRole {
    pub(crate) role: Role,
}

#[derive(Serialize, ToSchema)]
struct UserList {
    users: Vec<User>,
    /// The `after` of the next page, if there is one.
    next: Option<String>,
    /// Those of `users.block`, `users.role` and `users.erase` that the caller holds.
    permissions: Vec<String>,
    assignable_roles: Vec<Role>,
}

#[derive(Serialize, ToSchema)]
struct GeoSignals {
    /// `proxy`, `file` or `off`.
    source: String,
    /// The latest first.
    signals: Vec<Signal>,
}

#[derive(Serialize, ToSchema)]
struct IpBlocks {
    blocks: Vec<IpBlock>,
}

fn page_size(limit: Option<u32>) -> Result<u32, Error> {
    let limit = Some(limit.unwrap_or(50)).filter(|limit| (1..=100).contains(limit));
    limit.ok_or_else(|| refusal::invalid("limit", "The limit is from 1 to 100."))
}

async fn list(caller: Caller, Query(Search { q, after, limit }): Query<Search>) -> Reply<UserList> {
    let (query, limit) = (q.unwrap_or_default(), page_size(limit)?);
    let Found { users, next } =
        search::find(&caller.records, &query, after.as_deref(), limit).await?;
    let held = [BLOCK_USERS, ASSIGN_ROLES, ERASE_USERS]
        .into_iter()
        .filter(|it| it.is_held_by(&caller.principal));
    let permissions = held.map(|permission| permission.name().to_owned()).collect();
    let assignable_roles = policy::assignable_roles(caller.principal.role).to_vec();
    Ok(TypedJson(UserList { users, next, permissions, assignable_roles }))
}

async fn details(
    caller: Caller,
    Path(id): Path<String>,
    Query(cursor): Query<HistoryCursor>,
) -> Reply<UserDetails> {
    search::details(&caller, id_in_path(&id)?, cursor.after).await.map(TypedJson)
}

async fn block(caller: Caller, Path(id): Path<String>, Json(body): Json<Reason>) -> Reply<User> {
    admin::block(&caller, id_in_path(&id)?, &body.reason).await.map(TypedJson)
}

async fn unblock(caller: Caller, Path(id): Path<String>) -> Reply<User> {
    admin::unblock(&caller, id_in_path(&id)?).await.map(TypedJson)
}

async fn ban(caller: Caller, Path(id): Path<String>, Json(body): Json<Reason>) -> Reply<User> {
    admin::ban(&caller, id_in_path(&id)?, &body.reason).await.map(TypedJson)
}

async fn assign_role(
    caller: Caller,
    Path(id): Path<String>,
    Json(body): Json<NewRole>,
) -> Reply<User> {
    admin::assign_role(&caller, id_in_path(&id)?, body.role).await.map(TypedJson)
}

async fn erase(caller: Caller, Path(id): Path<String>) -> Reply<Done> {
    admin::erase(&caller, id_in_path(&id)?).await.map(done)
}

async fn stats(caller: Caller) -> Reply<Stats> {
    Ok(TypedJson(Tally::load(&caller.records).await?.value.stats))
}

async fn geo(caller: Caller, Query(Limit { limit }): Query<Limit>) -> Reply<GeoSignals> {
    let latest = Range { is_descending: true, ..Range::first(page_size(limit)?) };
    let signals = caller.records.list::<Signal>(latest).await?.into_iter().map(|it| it.value);
    Ok(TypedJson(GeoSignals {
        source: caller.state.places.source().to_owned(),
        signals: signals.collect(),
    }))
}

async fn list_blocks(caller: Caller) -> Reply<IpBlocks> {
    Ok(TypedJson(IpBlocks { blocks: ip_blocks::list(&caller.state).await? }))
}

async fn add_block(caller: Caller, Json(body): Json<NewIpBlock>) -> Reply<IpBlock> {
    ip_blocks::add(&caller, &body).await.map(TypedJson)
}

async fn lift_block(caller: Caller, Path(id): Path<String>) -> Reply<Done> {
    let (id, actor) = (id_in_path(&id)?, Actor::User(caller.principal.id));
    ip_blocks::lift(&caller.state, actor, |block| block.id == id).await.map(drop).map(done)
}

async fn download(caller: Caller, Query(Part { segment }): Query<Part>) -> Result<Response, Error> {
    export::download(&caller, segment.unwrap_or_default()).await
}
