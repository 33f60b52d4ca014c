//! The deployment's public addresses, for an app that builds links or scopes cookies.

use gangway_core::brand::Brand;
use gangway_core::config::Config;

use super::HttpConfig;
use super::origin::HostPattern;
use crate::Service;

/// The origins of the services, and the hosts that are served.
#[derive(Clone, Debug)]
pub struct Origins(HttpConfig);

impl Origins {
    /// Reads `PUBLIC_ORIGIN`, the services' own origins and `ALLOWED_HOSTS`.
    pub fn read(config: &mut Config) -> Option<Self> {
        HttpConfig::read(config).map(Self)
    }

    /// Adds the hosts that `customer.json` binds.
    #[must_use]
    pub fn with_sites_of(self, brand: &Brand) -> Self {
        Self(self.0.with_sites(&brand.sites))
    }

    /// The origin of `service`, such as `https://admin.example.com`.
    pub fn of(&self, service: Service) -> &str {
        &self.0.origin_of(service).text
    }

    /// The host of `service`.
    pub fn host_of(&self, service: Service) -> &str {
        &self.0.origin_of(service).host
    }

    /// The origin of any host that is served.
    pub fn on_host(&self, host: &str) -> String {
        let mut own = Service::ALL.into_iter().map(|service| self.0.origin_of(service));
        own.find(|it| it.host == host).unwrap_or(&self.0.origin).on_host(host).text
    }

    /// The hosts of the services and of the bound sites. A host may be repeated.
    pub fn own_hosts(&self) -> impl Iterator<Item = &str> {
        let services = Service::ALL.into_iter().map(|service| self.host_of(service));
        services.chain(self.0.bindings.iter().map(|binding| binding.host.as_str()))
    }

    /// Whether `host` is a service's or a bound site's.
    pub fn is_own(&self, host: &str) -> bool {
        self.own_hosts().any(|own| own == host)
    }

    /// Whether this process shows the main site of `service` at `host`.
    pub fn shows(&self, service: Service, host: &str) -> bool {
        let host = if self.is_own(host) { host } else { &self.0.origin.host };
        self.0.services().contains(&service) && self.host_of(service) == host
    }

    /// Whether `host` is served only because a `*.` in `ALLOWED_HOSTS` covers it.
    pub fn is_wildcard(&self, host: &str) -> bool {
        let mut patterns = self.0.allowed_hosts.iter();
        self.allows(host)
            && !self.is_own(host)
            && !patterns.any(|it| matches!(it, HostPattern::Exact(name) if name == host))
    }

    /// Whether `ALLOWED_HOSTS` covers `host`.
    pub fn allows(&self, host: &str) -> bool {
        self.0.allowed_hosts.iter().any(|pattern| pattern.matches(host))
    }
}
