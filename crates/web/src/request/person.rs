//! A user's name and address, for an app that greets them or writes to them.

use std::fmt;
use std::sync::{Arc, OnceLock};

use axum::extract::{FromRequestParts, OptionalFromRequestParts};
use axum::http::request::Parts;
use gangway_core::mail::Address;
use gangway_core::{Id, Tenant};

use super::extract::from_pipeline;
use crate::{Authenticator, Error, Principal};

/// A user, as they are stored now. A handler takes one as it would a [`Principal`], at the cost of
/// one read from the accounts' store. It displays as the name, or else the address.
///
/// Users can change both, so store only the `id`, and ask [`People`] when you need the rest.
///
/// # Errors
/// 401 if no one is signed in.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Person {
    /// Who they are. It is their [`Principal`]'s id.
    pub id: Id,
    /// What to call them, if they have said.
    pub name: Option<String>,
    /// Their e-mail address.
    pub email: Address,
}

impl Person {
    /// For an [`Authenticator`].
    pub fn new(id: Id, name: Option<String>, email: Address) -> Self {
        Self { id, name, email }
    }
}

impl fmt::Display for Person {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => name.fmt(f),
            None => self.email.fmt(f),
        }
    }
}

impl<S: Sync> FromRequestParts<S> for Person {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Error> {
        let person = <Self as OptionalFromRequestParts<S>>::from_request_parts(parts, state);
        person.await?.ok_or_else(Error::unauthorized)
    }
}

impl<S: Sync> OptionalFromRequestParts<S> for Person {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Option<Self>, Error> {
        let Some(who) = from_pipeline::<Option<Principal>>(parts)? else { return Ok(None) };
        from_pipeline::<Arc<dyn Authenticator>>(parts)?.person(&who.tenant, who.id).await
    }
}

/// Finds users by their ids, for a worker or a page that is about someone other than its caller.
///
/// It finds no one if no app signs people in, and none does before every app has started, or while
/// a [`Command`](crate::Command) runs.
#[derive(Clone, Default)]
pub struct People(Arc<OnceLock<Arc<dyn Authenticator>>>);

impl People {
    pub(crate) fn ask(&self, authenticator: Arc<dyn Authenticator>) {
        self.0.get_or_init(|| authenticator);
    }

    /// The default tenant's user `id`. `None` if their account is closed or erased, since the
    /// address may be someone else's by now.
    ///
    /// # Errors
    /// If the accounts' store fails.
    pub async fn find(&self, id: Id) -> Result<Option<Person>, Error> {
        self.find_in(&Tenant::default(), id).await
    }

    /// As [`find`](Self::find), in any tenant.
    ///
    /// # Errors
    /// If the accounts' store fails.
    pub async fn find_in(&self, tenant: &Tenant, id: Id) -> Result<Option<Person>, Error> {
        let Some(authenticator) = self.0.get() else { return Ok(None) };
        authenticator.person(tenant, id).await
    }

    /// The user of `tenant` whose address is `address`.
    ///
    /// # Errors
    /// If the accounts' store fails.
    pub async fn find_by_address(
        &self,
        tenant: &Tenant,
        address: &Address,
    ) -> Result<Option<Person>, Error> {
        let Some(authenticator) = self.0.get() else { return Ok(None) };
        let Some(id) = authenticator.user_at(tenant, address).await? else { return Ok(None) };
        authenticator.person(tenant, id).await
    }

    /// Whether it can find anyone, since an app that signs people in has started.
    pub fn are_known(&self) -> bool {
        self.0.get().is_some()
    }
}

impl fmt::Debug for People {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("People").finish_non_exhaustive()
    }
}
