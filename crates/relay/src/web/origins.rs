//! Which sites' scripts may sign people up. The site's own always may.

use gangway_core::urls;
use gangway_web::axum::http::HeaderMap;
use gangway_web::axum::http::header::{HOST, ORIGIN};

use crate::domain::refusal::Refusal;
use crate::service::RelayState;

/// These networks encrypt by themselves, so their sites use `http`.
const HIDDEN_SUFFIXES: [&str; 3] = [".onion", ".i2p", ".loki"];

#[derive(Debug)]
pub(super) struct Origins {
    listed: Vec<String>,
    /// The scheme of `PUBLIC_ORIGIN`.
    scheme: String,
}

impl Origins {
    pub(super) fn of(relay: &RelayState, client_hosts: &[String]) -> Self {
        let own = &relay.settings.public_origin;
        let (scheme, port) =
            (own.scheme(), own.port().map(|it| format!(":{it}")).unwrap_or_default());
        let of_client = client_hosts.iter().map(|host| {
            match HIDDEN_SUFFIXES.iter().any(|suffix| host.ends_with(suffix)) {
                true => format!("http://{host}"),
                false => format!("{scheme}://{host}{port}"),
            }
        });
        let of_market = relay.market.iter().flat_map(|market| market.origins());
        let others = relay.settings.allowed_origins.iter().cloned();
        let listed =
            [urls::origin(own)].into_iter().chain(of_client).chain(of_market).chain(others);
        Self { listed: listed.collect(), scheme: scheme.to_owned() }
    }

    /// An origin also passes if it is the very host that was asked, which the kernel has checked.
    pub(super) fn check(&self, request: &HeaderMap) -> Result<(), Refusal> {
        let origin = request.get(ORIGIN).ok_or(Refusal::OriginRequired)?;
        let host = request.get(HOST).and_then(|host| host.to_str().ok());
        let asked = host.map(|host| format!("{}://{host}", self.scheme));
        let is_allowed = self.listed.iter().chain(&asked).any(|allowed| allowed == origin);
        is_allowed.then_some(()).ok_or(Refusal::OriginNotAllowed)
    }
}
