//! Hosts for scripts that we do not trust with a session. Such a host shows only the routes that
//! name it, and the probes. See [`Route::isolated_hosts`](crate::Route::isolated_hosts).

use std::collections::BTreeSet;

use super::HttpConfig;
use super::router::VirtualHost;
use super::settings::MAIN_SITE;
use crate::{Declaration, Fatal, Gate, Service};

/// Every isolated host that `routes` name.
///
/// # Errors
/// If a browser could use a cookie of ours on one of them.
pub(super) fn hosts<'a>(
    routes: impl Iterator<Item = &'a Declaration> + Clone,
    config: &HttpConfig,
) -> Result<Vec<VirtualHost>, Fatal> {
    let naming = routes.clone().filter(|route| !route.isolated_hosts.is_empty());
    if let Some(route) = naming.clone().find(|it| !matches!(it.gate, Gate::Open | Gate::Anonymous))
    {
        let why = "is on an isolated host, so its gate must be Open or Anonymous";
        return Err(Fatal::startup(format!("the route {} {why}", route.path)));
    }
    let own: Vec<_> = [VirtualHost::at(&config.origin, config)]
        .into_iter()
        .chain(VirtualHost::others(config))
        .collect();
    let has_sessions = routes.clone().any(|route| route.gate.has_sessions());
    let host = |name: &String| {
        // The kernel's own routes are on every service, and use no cookie.
        let uses_cookies =
            |route: &&Declaration| route.service.is_some() && route.gate.checks_origin();
        let mut taken = own.iter().filter(|host| host.origin.host == *name);
        let clash =
            taken.find_map(|host| routes.clone().filter(uses_cookies).find(|it| host.shows(it)));
        let why = match (clash, shared_domain(name, config).filter(|_| has_sessions)) {
            (Some(route), _) => format!("it also serves {}", route.path),
            (_, Some(domain)) => format!("sessions are shared by all hosts under {domain}"),
            (None, None) => {
                let (origin, site) = (config.origin.on_host(name), MAIN_SITE.into());
                let (services, is_of_tenants) = (Vec::new(), false);
                return Ok(VirtualHost {
                    origin,
                    services,
                    site,
                    is_isolated: true,
                    is_of_tenants,
                });
            }
        };
        Err(Fatal::config(format!(
            "{name} must get none of our cookies, but {why}. Give the two different host names"
        )))
    };
    let names: BTreeSet<_> = naming.flat_map(|route| route.isolated_hosts.iter()).collect();
    names.into_iter().map(host).collect()
}

/// The domain above `name` under which several of our hosts share their session cookies, if any.
fn shared_domain<'a>(name: &str, config: &'a HttpConfig) -> Option<&'a str> {
    let services = Service::ALL.map(|service| config.origin_of(service).host.as_str());
    let bound = config.bindings.iter().map(|binding| binding.host.as_str());
    let own: BTreeSet<_> = services.into_iter().chain(bound).collect();
    let is_within =
        |host: &str, domain: &str| host == domain || host.ends_with(&format!(".{domain}"));
    let domains = config.pages.brand.domain.as_deref().into_iter().chain([&*config.origin.host]);
    domains
        .filter(|domain| domain.contains('.') && is_within(name, domain))
        .find(|domain| own.iter().filter(|host| is_within(host, domain)).count() > 1)
}
