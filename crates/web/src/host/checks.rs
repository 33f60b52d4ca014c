//! Start-up checks on the declared routes.

use std::collections::BTreeMap;

use super::settings::{PUBLIC_ORIGIN, RATE_LIMITS};
use super::{Guards, HttpConfig};
use crate::{Cache, CookieKey, Declaration, Fatal, Gate, Kind, RateLimit, Route, Service};

/// Checks every route, even if its service is off, so that starting any part of a deployment finds
/// the fault.
pub(super) fn declarations(routes: &[Route], config: &HttpConfig) -> Result<(), Fatal> {
    let mut classes = BTreeMap::from([RateLimit::API, RateLimit::PAGES].map(|it| (it.name, it)));
    for route in routes.iter().map(Route::declaration) {
        let mut fault = fault_in(route);
        if let Some(class) = route.rate_limit
            && *classes.entry(class.name).or_insert(class) != class
        {
            fault = Some(format!("redefines the rate limit {} with other values", class.name));
        }
        if let Some(why) = fault {
            return Err(Fatal::startup(format!("the route {} {why}", route.path)));
        }
    }
    let Some(unknown) = config.limits.changed_classes().find(|it| !classes.contains_key(it)) else {
        return Ok(());
    };
    let known = classes.into_keys().collect::<Vec<_>>().join(", ");
    Err(Fatal::config(format!("{RATE_LIMITS}: there is no class {unknown}; there are {known}")))
}

fn fault_in(route: &Declaration) -> Option<String> {
    let Declaration { method, path, gate, .. } = route;
    let is_console = path == "/admin" || path.starts_with("/admin/");
    let why = match gate {
        _ if !path.starts_with('/') => "must start with /",
        _ if route.schemas.has_conflict => {
            "has two different reply schemas; remove `.reply`, since the handler's type names one"
        }
        Gate::Open if !method.is_safe() => {
            return Some(format!("takes {method} from any origin; give it a gate other than Open"));
        }
        _ if is_console && route.service != Some(Service::Admin) => {
            "must belong to the admin service"
        }
        Gate::Bearer(secret) if secret.expose().is_empty() => "has an empty bearer secret",
        Gate::Signed(_) if route.is_upload => "cannot check the signature of an upload",
        _ if route.is_upload && route.database.is_some() => {
            "cannot hold a transaction while it waits for an upload"
        }
        _ if route.is_upload && matches!(route.kind, Kind::Stream { .. }) => {
            "cannot be both a stream and an upload"
        }
        Gate::Open | Gate::Anonymous => return None,
        _ if route.cache != Cache::Never => "has a gate, so shared caches must not keep its reply",
        _ => return None,
    };
    Some(why.to_owned())
}

/// Checks that each live route's gate has the settings and the authenticator that it needs.
pub(super) fn needs(routes: &[Route], config: &HttpConfig, guards: &Guards) -> Result<(), Fatal> {
    if guards.authenticators.len() > 1 {
        return Err(Fatal::startup("two apps provide an authenticator, and only one may"));
    }
    for Declaration { path, gate, service, .. } in routes.iter().map(Route::declaration) {
        let missing = |key| Err(Fatal::config(format!("{key}: is required by the route {path}")));
        if gate.checks_origin() && !config.has_origin(*service) {
            return missing(PUBLIC_ORIGIN.key.name);
        }
        if gate.has_tokens() && config.cookie_key.is_none() {
            return missing(CookieKey::SETTING.name);
        }
        if gate.has_sessions() && guards.authenticators.is_empty() {
            let why = "needs an authenticator, and no app in APPS has one";
            return Err(Fatal::startup(format!("the route {path} {why}")));
        }
    }
    Ok(())
}
