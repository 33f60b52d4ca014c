//! One request, with the tenant of its host. Handlers reach storage only through this.

use std::net::IpAddr;
use std::sync::Arc;

use gangway_core::Timestamp;
use gangway_core::ledger::Event;
use gangway_web::axum::extract::FromRequestParts;
use gangway_web::axum::http::request::Parts;
use gangway_web::{ClientAddress, Cookies, Error, Gate, Host, StatusCode, ViaTrustedProxy, masked};

use super::agent::Agent;
use super::hosts::TenantSite;
use super::state::AccountsState;
use crate::model::location::GeoLocation;
use crate::store::Records;

pub(crate) struct RequestContext {
    pub(crate) state: Arc<AccountsState>,
    pub(crate) site: TenantSite,
    pub(crate) records: Records,
    pub(crate) host: Host,
    pub(crate) client: IpAddr,
    pub(crate) agent: Agent,
    pub(crate) cookies: Cookies,
    /// The client's location, according to a trusted proxy.
    pub(crate) stated_place: Option<GeoLocation>,
}

impl RequestContext {
    /// The gate for a route whose handler extracts this.
    pub(crate) const GATE: Gate = Gate::MaybeSignedIn;

    pub(crate) fn now(&self) -> Timestamp {
        self.state.clock.now()
    }

    /// Adds where the request came from, as data that can be erased.
    pub(crate) fn describe(&self, event: Event) -> Event {
        let event = event.personal("network", masked(self.client)).personal("agent", self.agent);
        match self.stated_place.clone().or_else(|| self.state.places.look_up(self.client)) {
            Some(place) => event.personal("place", serde_json::json!(place)),
            None => event,
        }
    }
}

impl FromRequestParts<Arc<AccountsState>> for RequestContext {
    type Rejection = Error;

    async fn from_request_parts(
        parts: &mut Parts,
        state: &Arc<AccountsState>,
    ) -> Result<Self, Error> {
        let host = Host::from_request_parts(parts, state).await?;
        let site = state.hosts.site(host.name()).ok_or_else(|| {
            Error::new(StatusCode::NOT_FOUND, "unknown_tenant")
                .message("There are no accounts at this address.")
        })?;
        let proxy = parts.extensions.get::<ViaTrustedProxy>();
        Ok(Self {
            stated_place: proxy.and_then(|_| state.places.stated(&parts.headers)),
            records: state.records(site.tenant.clone()),
            state: state.clone(),
            site,
            host,
            client: ClientAddress::from_request_parts(parts, state).await?.0,
            agent: Agent::of(&parts.headers),
            cookies: Cookies::from_request_parts(parts, state).await?,
        })
    }
}
