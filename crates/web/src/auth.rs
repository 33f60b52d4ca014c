//! Who is signed in. The kernel asks, and decides what follows; one app answers.

use axum::extract::{FromRequestParts, OptionalFromRequestParts};
use axum::http::HeaderMap;
use axum::http::request::Parts;
use gangway_core::{Id, async_trait};

use crate::extract::from_pipeline;
use crate::{Cookies, Error, Host};

/// A signed-in person. A handler takes one behind [`Gate::SignedIn`](crate::Gate::SignedIn) or a
/// permission, and an `Option` of one behind [`Gate::MaybeSignedIn`](crate::Gate::MaybeSignedIn).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Principal {
    /// Who they are.
    pub id: Id,
    /// The tenant that they belong to.
    pub tenant: String,
    /// Their role when the session was last checked.
    pub role: String,
    /// Stays the same from sign-in to sign-out. Their CSRF tokens are good for it alone.
    pub session: Id,
}

impl Principal {
    /// For an [`Authenticator`] that has verified all four.
    pub fn new(id: Id, tenant: impl Into<String>, role: impl Into<String>, session: Id) -> Self {
        Self { id, tenant: tenant.into(), role: role.into(), session }
    }
}

/// Turns credentials into a [`Principal`]. An app hands one over with
/// [`Parts::authenticator`](crate::Parts::authenticator); a route that needs one cannot start
/// without it.
#[async_trait]
pub trait Authenticator: Send + Sync + 'static {
    /// Whoever the request proves itself to be from. Credentials that are missing, stale, or for
    /// another tenant than that of `host` give `None`. It may renew `cookies`.
    async fn authenticate(
        &self,
        host: &Host,
        headers: &HeaderMap,
        cookies: &Cookies,
    ) -> Result<Option<Principal>, Error>;

    /// Whether `principal` has `permission` now. It is asked on every request, so that a ban or a
    /// demotion need not wait for a session to end.
    async fn permits(&self, principal: &Principal, permission: &str) -> Result<bool, Error>;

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
