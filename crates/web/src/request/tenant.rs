//! The tenant of a request. It follows from the host, and never from anything else that is sent.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use gangway_core::Tenant;
use gangway_core::brand::Brand;

use super::extract::from_pipeline;
use crate::{Error, Host};

/// The tenant whose host a request came to. An app that [serves
/// several](crate::App::SERVES_TENANTS) opens its transactions with `db.for_tenant(tenant.id)`, and
/// names `tx.tenant()` in each query.
///
/// # Errors
/// 404 `unknown_tenant` if the host has no tenant, or a suspended one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HostTenant {
    /// Whose rows the request may touch.
    pub id: Tenant,
    /// What its pages wear: `customer.json` for the default tenant, and its own name for another.
    pub brand: Arc<Brand>,
}

impl HostTenant {
    /// For an [`Authenticator`](crate::Authenticator) that knows of tenants.
    pub fn new(id: Tenant, brand: Arc<Brand>) -> Self {
        Self { id, brand }
    }
}

/// Whose a host is, as [`Authenticator::owner_of`](crate::Authenticator::owner_of) tells it.
#[derive(Clone, Debug)]
pub enum HostOwner {
    /// The default tenant's. Every app answers there.
    Deployment,
    /// Another tenant's.
    Tenant(HostTenant),
    /// No tenant's, or a suspended one's.
    Nobody,
}

impl Host {
    pub(crate) fn tenant(&self) -> Result<&HostTenant, Error> {
        self.tenant.as_ref().ok_or_else(|| {
            let error = Error::new(StatusCode::NOT_FOUND, "unknown_tenant");
            error.message("There is no site at this address.")
        })
    }
}

impl<S: Sync> FromRequestParts<S> for HostTenant {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Error> {
        from_pipeline::<Host>(parts)?.tenant().cloned()
    }
}
