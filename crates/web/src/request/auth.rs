//! Who is signed in. One app identifies the caller, and the kernel enforces each route's gate.

use std::net::IpAddr;

use axum::extract::{FromRequestParts, OptionalFromRequestParts};
use axum::http::HeaderMap;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use gangway_core::mail::Address;
use gangway_core::{Id, Tenant, async_trait};

use super::extract::from_pipeline;
use crate::{Cookies, Error, Host, HostOwner, Person, Role};

pub(crate) const STEP_UP_REQUIRED: &str = "step_up_required";

/// A signed-in person. A handler takes one behind [`Gate::SignedIn`](crate::Gate::SignedIn) or a
/// permission, and an `Option` of one behind [`Gate::MaybeSignedIn`](crate::Gate::MaybeSignedIn).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Principal {
    /// Who they are.
    pub id: Id,
    /// The tenant that they belong to.
    pub tenant: Tenant,
    /// Their role. Behind a permission it is current; elsewhere it may be two seconds old.
    pub role: Role,
    /// The id of their session, from sign-in to sign-out. Their CSRF tokens are valid only for it.
    pub session: Id,
}

impl Principal {
    /// For an [`Authenticator`], which must have verified every argument.
    pub fn new(id: Id, tenant: Tenant, role: Role, session: Id) -> Self {
        Self { id, tenant, role, session }
    }
}

/// The parts of a request that an [`Authenticator`] may read.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Credentials<'a> {
    /// The host that it came to.
    pub host: &'a Host,
    /// The client's address.
    pub client: IpAddr,
    /// Its headers.
    pub headers: &'a HeaderMap,
    /// Its cookies. Changes made here are sent even if the handler later fails.
    pub cookies: &'a Cookies,
}

/// Turns credentials into a [`Principal`]. An app registers one with
/// [`Parts::authenticator`](crate::Parts::authenticator). The start fails if a route needs one and
/// there is none.
#[async_trait]
pub trait Authenticator: Send + Sync + 'static {
    /// Identifies the caller. Returns `None` if the credentials are missing, invalid or expired.
    ///
    /// # Errors
    /// If the check itself fails, such as when the store is down. The error becomes the response.
    /// The other methods' errors do too.
    async fn authenticate(&self, request: Credentials<'_>) -> Result<Option<Principal>, Error>;

    /// Reloads `principal`, or returns `None` if their session has ended. It is called before each
    /// permission check, so that a ban or a demotion takes effect at once.
    async fn confirm(&self, principal: Principal) -> Result<Option<Principal>, Error>;

    /// As [`confirm`](Self::confirm), but it may be over a second late. It is asked twice a second
    /// for each open stream, so it should answer from memory.
    async fn recheck(&self, principal: Principal) -> Result<Option<Principal>, Error> {
        self.confirm(principal).await
    }

    /// Whose `host` is. It is asked for each request, so it must answer from memory.
    fn owner_of(&self, _host: &str) -> HostOwner {
        HostOwner::Deployment
    }

    /// Whether `principal` has authenticated again in the last few minutes.
    async fn is_stepped_up(&self, _principal: &Principal) -> Result<bool, Error> {
        Ok(false)
    }

    /// Where a page redirects someone who must authenticate again, with `?next=` and its own path.
    fn step_up_url(&self) -> Option<&str> {
        None
    }

    /// What the console calls `principal`, such as their e-mail address.
    async fn name_of(&self, _principal: &Principal) -> Result<Option<String>, Error> {
        Ok(None)
    }

    /// The name and address of the user `id`, unless their account is closed or does not exist.
    async fn person(&self, _tenant: &Tenant, _id: Id) -> Result<Option<Person>, Error> {
        Ok(None)
    }

    /// The id of the user whose e-mail address is `address`.
    async fn user_at(&self, _tenant: &Tenant, _address: &Address) -> Result<Option<Id>, Error> {
        Ok(None)
    }

    /// Where a page sends someone who must sign in first, with `?next=` and its own path. Without
    /// one they get 401.
    fn sign_in_url(&self) -> Option<&str> {
        None
    }
}

/// Sends a person to the page where they can give the proof that `error` asks for, and from there
/// to `next`. `None` if there is no such page.
pub(crate) fn detour(
    authenticator: &dyn Authenticator,
    error: &Error,
    next: &str,
) -> Option<Response> {
    let url = match error.code() {
        "unauthorized" => authenticator.sign_in_url()?,
        STEP_UP_REQUIRED => authenticator.step_up_url()?,
        _ => return None,
    };
    let next: String = url::form_urlencoded::byte_serialize(next.as_bytes()).collect();
    Some(Redirect::to(&format!("{url}?next={next}")).into_response())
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
