//! The JSON API: `/v1/auth` and `/v1/users`, in the kernel's envelope.

pub(crate) mod admin;
mod auth;
mod users;

use std::sync::Arc;
use std::time::Duration;

use gangway_core::Id;
use gangway_web::{Cors, Error, RateLimit, Route, Service, TypedJson};
use serde::Serialize;
use utoipa::ToSchema;

use crate::context::state::AccountsState;

/// The limit on anonymous requests that hash a password or send a message.
pub(crate) const SIGN_IN_RATE: RateLimit = RateLimit::new("sign-in", 30, Duration::from_mins(1));

type Reply<T> = Result<TypedJson<T>, Error>;

/// The reply where there is nothing more to say.
#[derive(Serialize, ToSchema)]
pub(crate) struct Done {
    ok: bool,
}

impl From<()> for Done {
    fn from((): ()) -> Self {
        Self { ok: true }
    }
}

pub(crate) fn done((): ()) -> TypedJson<Done> {
    TypedJson(().into())
}

/// Parses an id in a path. An invalid id is a 404.
pub(crate) fn id_in_path(text: &str) -> Result<Id, Error> {
    text.parse().map_err(|_| Error::not_found())
}

/// Every host has `/v1/auth`, since a passkey must be answered where it was asked for.
pub(crate) fn routes() -> impl Iterator<Item = Route<Arc<AccountsState>>> {
    let auth = auth::routes().map(Route::every_service);
    let users = users::routes().into_iter().map(|route| route.service(Service::Api));
    auth.chain(users).map(|route| route.envelope().cors(Cors::Services))
}
