//! Origins and host patterns, and the deployment's own, for an app that builds links or scopes
//! cookies.

use std::str::FromStr;

use gangway_core::brand::Brand;
use gangway_core::config::Config;
use gangway_core::urls;
use url::Host;

use super::HttpConfig;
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

/// `PUBLIC_ORIGIN`, in the form that a browser sends as `Origin`.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub(super) text: String,
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) is_https: bool,
}

impl Origin {
    pub(crate) fn local(port: u16) -> Self {
        let text = format!("http://localhost:{port}");
        Self { text, host: "localhost".to_owned(), port, is_https: false }
    }

    /// This origin's scheme and port, with another host.
    pub(super) fn on_host(&self, host: &str) -> Self {
        let text = self.text.replacen(&format!("//{}", self.host), &format!("//{host}"), 1);
        Self { text, host: host.to_owned(), ..*self }
    }

    pub(super) fn socket(&self) -> String {
        self.text.replacen("http", "ws", 1)
    }
}

impl FromStr for Origin {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = urls::parse_origin(text)?;
        let (host, is_https) = (url.host_str().unwrap_or_default(), url.scheme() == "https");
        if !is_https && !urls::is_local_host(host) && !urls::is_onion(&url) {
            return Err("must be https, unless its host is localhost or an onion address");
        }
        let port = url.port_or_known_default().unwrap_or_default();
        Ok(Self { text: urls::origin(&url), host: host.to_owned(), port, is_https })
    }
}

/// An item of `ALLOWED_HOSTS`: a host, or `*.` and a domain for all its subdomains.
#[derive(Clone, Debug)]
pub(super) enum HostPattern {
    Exact(String),
    Suffix(String),
}

impl HostPattern {
    pub(super) fn matches(&self, host: &str) -> bool {
        match self {
            Self::Exact(name) => host == name,
            Self::Suffix(suffix) => host.strip_suffix(suffix).is_some_and(|rest| !rest.is_empty()),
        }
    }
}

impl FromStr for HostPattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let domain = text.strip_prefix("*.");
        match (Host::parse(domain.unwrap_or(text)), domain) {
            (Ok(Host::Domain(name)), Some(_)) if is_host_name(&name) => {
                Ok(Self::Suffix(format!(".{name}")))
            }
            (Ok(host), None) if !text.contains('*') => Ok(Self::Exact(host.to_string())),
            _ => Err("must be a host or *.domain, with no scheme or port"),
        }
    }
}

pub(super) fn is_host_name(text: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty() && label.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
    };
    text.split('.').all(is_label)
}
