//! `/v1/users`: one account, for its owner or an admin. The id `me` is the caller's.

use std::sync::Arc;

use gangway_core::Id;
use gangway_web::Gate::SignedIn;
use gangway_web::{Error, Json, Method, Path, Route, TypedJson};

use super::{Done, Reply, done, id_in_path};
use crate::context::refusal;
use crate::context::state::AccountsState;
use crate::model::user::User;
use crate::service::flows::profile::{self, Closing, ProfileChange};
use crate::service::session::Caller;

pub(super) fn routes() -> [Route<Arc<AccountsState>>; 4] {
    [
        Route::get("/v1/users/{id}", SignedIn, read).summary("Read a profile"),
        Route::new(Method::PUT, "/v1/users/{id}", SignedIn, change)
            .summary("Change a profile")
            .body::<ProfileChange>(),
        Route::post("/v1/users/{id}/delete-code", SignedIn, mail_code)
            .summary("Mail yourself the code that closes your account"),
        Route::post("/v1/users/{id}/delete", SignedIn, close)
            .summary("Close an account")
            .body::<Closing>(),
    ]
}

fn target(caller: &Caller, id: &str) -> Result<Id, Error> {
    if id == "me" { Ok(caller.principal.id) } else { id_in_path(id) }
}

async fn read(caller: Caller, Path(id): Path<String>) -> Reply<User> {
    profile::read(&caller, target(&caller, &id)?).await.map(TypedJson)
}

async fn change(
    caller: Caller,
    Path(id): Path<String>,
    Json(body): Json<ProfileChange>,
) -> Reply<User> {
    profile::change(&caller, target(&caller, &id)?, &body).await.map(TypedJson)
}

async fn mail_code(caller: Caller, Path(id): Path<String>) -> Reply<Done> {
    if target(&caller, &id)? != caller.principal.id {
        return Err(refusal::forbidden());
    }
    profile::mail_closing_code(&caller).await.map(done)
}

async fn close(caller: Caller, Path(id): Path<String>, Json(body): Json<Closing>) -> Reply<Done> {
    profile::close(&caller, target(&caller, &id)?, &body).await.map(done)
}
