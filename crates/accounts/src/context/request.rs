//! One request, with the tenant of its host. Handlers reach storage only through this.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use gangway_core::Timestamp;
use gangway_core::ledger::Event;
use gangway_web::axum::extract::FromRequestParts;
use gangway_web::axum::http::HeaderMap;
use gangway_web::axum::http::header::USER_AGENT;
use gangway_web::axum::http::request::Parts;
use gangway_web::languages::choose;
use gangway_web::{ClientAddress, Cookies, Error, Gate, Host, StatusCode, ViaTrustedProxy, masked};

use super::hosts::TenantSite;
use super::state::AccountsState;
use crate::model::location::GeoLocation;
use crate::store::Records;
use crate::theme::Words;

const LANGUAGE_COOKIE: &str = "language";

/// The first match wins, since a browser's header also names the browsers that it is based on.
const BROWSERS: [(&str, &str); 8] = [
    ("Edg", "Edge"),
    ("OPR/", "Opera"),
    ("SamsungBrowser/", "Samsung Internet"),
    ("Firefox/", "Firefox"),
    ("FxiOS/", "Firefox"),
    ("Chrome/", "Chrome"),
    ("CriOS/", "Chrome"),
    ("Safari/", "Safari"),
];
const SYSTEMS: [(&str, &str); 7] = [
    ("Android", "Android"),
    ("iPhone", "iOS"),
    ("iPad", "iOS"),
    ("CrOS", "ChromeOS"),
    ("Windows", "Windows"),
    ("Macintosh", "macOS"),
    ("Linux", "Linux"),
];

const DEVICE_TYPES: [(&str, &str); 8] = [
    ("iPad", "tablet"),
    ("Tablet", "tablet"),
    ("Mobile", "phone"),
    ("Android", "tablet"),
    ("CrOS", "desktop"),
    ("Windows", "desktop"),
    ("Macintosh", "desktop"),
    ("Linux", "desktop"),
];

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
    /// The page of this site that the visitor is on their way to. Mailed links carry it.
    pub(crate) next: Option<String>,
    /// In the visitor's language.
    pub(crate) words: Words,
}

impl RequestContext {
    /// The gate for a route whose handler extracts this.
    pub(crate) const GATE: Gate = Gate::MaybeSignedIn;

    pub(crate) fn now(&self) -> Timestamp {
        self.state.clock.now()
    }

    /// `?next=…`, or nothing.
    pub(crate) fn next_query(&self) -> String {
        let encoded =
            |next: &String| url::form_urlencoded::byte_serialize(next.as_bytes()).collect();
        let next: Option<String> = self.next.as_ref().map(encoded);
        next.map(|next| format!("?next={next}")).unwrap_or_default()
    }

    /// Adds where the request came from, as data that can be erased.
    pub(crate) fn describe(&self, event: Event) -> Event {
        let event = event.personal("network", masked(self.client)).personal("agent", self.agent);
        let event = event.personal("device_type", self.agent.device_type);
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
        let offered: Vec<_> = state.languages.iter().map(|words| words.tag().clone()).collect();
        let language = choose(parts, &offered, LANGUAGE_COOKIE, &state.clock)?;
        Ok(Self {
            words: state.languages[language].clone(),
            stated_place: proxy.and_then(|_| state.places.stated(&parts.headers)),
            next: None,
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

/// The browser and operating system in a `User-Agent` header. Versions are left out, so that an
/// updated browser is still the same device. No text from the header is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Agent {
    pub(crate) browser: &'static str,
    pub(crate) system: &'static str,
    device_type: &'static str,
}

impl Agent {
    pub(crate) fn of(headers: &HeaderMap) -> Self {
        let text = headers.get(USER_AGENT).and_then(|it| it.to_str().ok()).unwrap_or_default();
        let find = |marks: &[(&str, &'static str)]| {
            marks.iter().find(|(mark, _)| text.contains(mark)).map(|&(_, name)| name)
        };
        Self {
            browser: find(&BROWSERS).unwrap_or("An unknown program"),
            system: find(&SYSTEMS).unwrap_or("an unknown system"),
            device_type: find(&DEVICE_TYPES).unwrap_or("unknown"),
        }
    }
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.browser, self.system)
    }
}
