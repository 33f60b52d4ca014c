//! Who is signed in. The kernel asks, and decides what follows; one app answers.

use std::net::IpAddr;

use axum::extract::{FromRequestParts, OptionalFromRequestParts};
use axum::http::HeaderMap;
use axum::http::request::Parts;
use gangway_core::{Id, Tenant, async_trait};

use super::extract::from_pipeline;
use crate::{Cookies, Error, Host, Role};

/// A signed-in person. A handler takes one behind [`Gate::SignedIn`](crate::Gate::SignedIn) or a
/// permission, and an `Option` of one behind [`Gate::MaybeSignedIn`](crate::Gate::MaybeSignedIn).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Principal {
    /// Who they are.
    pub id: Id,
    /// The tenant that they belong to.
    pub tenant: Tenant,
    /// Their role. Behind a permission it is current; elsewhere it may be some minutes old.
    pub role: Role,
    /// Stays the same from sign-in to sign-out. Their CSRF tokens are good for it alone.
    pub session: Id,
}

impl Principal {
    /// For an [`Authenticator`] that has verified all four.
    pub fn new(id: Id, tenant: Tenant, role: Role, session: Id) -> Self {
        Self { id, tenant, role, session }
    }
}

/// What a request offers an [`Authenticator`].
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Credentials<'a> {
    /// The host that it came to.
    pub host: &'a Host,
    /// Where it came from.
    pub client: IpAddr,
    /// Its headers.
    pub headers: &'a HeaderMap,
    /// Its cookies, which may be renewed.
    pub cookies: &'a Cookies,
}

/// Turns credentials into a [`Principal`]. An app hands one over with
/// [`Parts::authenticator`](crate::Parts::authenticator); a route that needs one cannot start
/// without it.
#[async_trait]
pub trait Authenticator: Send + Sync + 'static {
    /// Whoever the request proves itself to be from. Credentials that are missing or stale give
    /// `None`.
    async fn authenticate(&self, request: Credentials<'_>) -> Result<Option<Principal>, Error>;

    /// `principal` as they are at this moment, or `None` if their session has ended. It is asked
    /// before each permission is checked, so that a ban or a demotion holds at once.
    async fn confirm(&self, principal: Principal) -> Result<Option<Principal>, Error>;

    /// Whether `principal` has proven who they are in the last few minutes.
    async fn is_stepped_up(&self, _principal: &Principal) -> Result<bool, Error> {
        Ok(false)
    }

    /// Where a page sends someone who must prove that first, with `?next=` and its own path.
    fn step_up_url(&self) -> Option<&str> {
        None
    }

    /// What the console calls `principal`, such as their e-mail address.
    async fn name_of(&self, _principal: &Principal) -> Result<Option<String>, Error> {
        Ok(None)
    }

    /// Where a page sends someone who must sign in first, with `?next=` and its own path. Without
    /// one they get 401.
    fn sign_in_url(&self) -> Option<&str> {
        None
    }
}

impl<S: Sync> FromRequestParts<S> for Principal {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Error> {
        from_pipeline::<Option<Self>>(parts)?.ok_or_else(Error::unauthorized)
    }
}

impl<S: Sync> OptionalFromRequestParts<S> for Principal {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Option<Self>, Error> {
        from_pipeline(parts)
    }
}
