//! The app's pages in the operator's console.

mod ip_blocks;
mod tenants;
mod users;

use std::fmt::Display;
use std::sync::Arc;

use gangway_web::console::{self, Frame, Icon, Section, Tone};
use gangway_web::{Error, Response, StatusCode};

use crate::context::state::AccountsState;
use crate::model::policy::{
    ASSIGN_ROLES, BLOCK_ADDRESSES, BLOCK_USERS, ERASE_USERS, MANAGE_TENANTS, VIEW_USERS,
};

const USERS: &str = "/admin/users";
const TENANTS: &str = "/admin/tenants";
const IP_BLOCKS: &str = "/admin/ip-blocks";

pub(crate) fn section(state: Arc<AccountsState>) -> Section {
    let routes = [
        console::get(USERS, VIEW_USERS, users::list),
        console::get("/admin/users/{id}", VIEW_USERS, users::page),
        console::post("/admin/users/{id}/block", BLOCK_USERS, users::block),
        console::post("/admin/users/{id}/unblock", BLOCK_USERS, users::unblock),
        console::post("/admin/users/{id}/ban", BLOCK_USERS, users::ban),
        console::get("/admin/users/{id}/role", ASSIGN_ROLES, users::offer_roles),
        console::post("/admin/users/{id}/role", ASSIGN_ROLES, users::assign_role),
        console::get("/admin/users/{id}/erase", ERASE_USERS, users::ask_to_erase),
        console::post("/admin/users/{id}/erase", ERASE_USERS, users::erase),
        console::get(TENANTS, MANAGE_TENANTS, tenants::list),
        console::post(TENANTS, MANAGE_TENANTS, tenants::create),
        console::get("/admin/tenants/{slug}", MANAGE_TENANTS, tenants::edit),
        console::post("/admin/tenants/{slug}", MANAGE_TENANTS, tenants::correct),
        console::post("/admin/tenants/{slug}/suspend", MANAGE_TENANTS, tenants::suspend),
        console::post("/admin/tenants/{slug}/resume", MANAGE_TENANTS, tenants::resume),
        console::get(IP_BLOCKS, BLOCK_ADDRESSES, ip_blocks::list),
        console::post(IP_BLOCKS, BLOCK_ADDRESSES, ip_blocks::add),
        console::post("/admin/ip-blocks/{id}/lift", BLOCK_ADDRESSES, ip_blocks::lift),
    ];
    Section::new("People")
        .link("Users", Icon::People, USERS, VIEW_USERS)
        .link("Tenants", Icon::Building, TENANTS, MANAGE_TENANTS)
        .link("IP blocks", Icon::Ban, IP_BLOCKS, BLOCK_ADDRESSES)
        .routes(state.clone(), routes)
        .overview(VIEW_USERS, move |frame| users::summary(state.clone(), frame))
}

/// Whether the viewer can fix the error by changing what they entered.
fn is_correctable(error: &Error) -> bool {
    matches!(error.status(), StatusCode::BAD_REQUEST | StatusCode::CONFLICT)
}

/// Redirects to `path`, with a message that says whether the form succeeded.
fn report(
    frame: &Frame,
    path: &str,
    outcome: Result<impl Display, Error>,
) -> Result<Response, Error> {
    match outcome {
        Ok(message) => Ok(frame.redirect(path, Tone::Good, message)),
        Err(error) if is_correctable(&error) => Ok(frame.redirect(path, Tone::Bad, error.text())),
        Err(error) => Err(error),
    }
}
