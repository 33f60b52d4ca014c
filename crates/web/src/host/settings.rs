//! The HTTP server's settings.

use std::net::IpAddr;
use std::time::Duration;

use gangway_core::brand::SiteBinding;
use gangway_core::config::{Config, Setting, parse_list};
use gangway_core::settings;
use gangway_core::urls::is_local_host;

use super::limits::{Limits, RateLimits};
use super::observe::Verbosity;
use super::origins::{HostPattern, Origin, is_host_name};
use super::policy::Policy;
use super::proxy::{Proxies, Ranges, forwarded_headers};
use crate::page::Pages;
use crate::{BlockList, CookieKey, Service};

settings! {
    pub const HTTP_KEYS;
    /// The address that browsers see, such as https://example.com. Its host must also be in
    /// ALLOWED_HOSTS.
    pub(super) PUBLIC_ORIGIN: Origin [required];
    /// The address to listen on.
    HOST: String = "127.0.0.1", with listen_host;
    /// The port to listen on.
    PORT: u16 = 4000, in 1..=65_535;
    /// The host names to answer to, comma-separated, with that of PUBLIC_ORIGIN among them.
    /// *.example.com covers subdomains.
    ALLOWED_HOSTS: Vec<HostPattern> = "localhost,127.0.0.1";
    /// Set this to true behind a reverse proxy.
    TRUST_PROXY_HEADERS: Vec<String> = "false", with forwarded_headers;
    /// Who counts as that proxy: addresses, CIDR ranges, loopback, linklocal or uniquelocal.
    TRUSTED_PROXIES: Vec<Ranges> = "loopback";
    /// The services that this process serves.
    SERVICES: Vec<Service> = "website,webapp,admin,api";
    /// Moves the signed-in pages to a host of their own.
    WEBAPP_ORIGIN: Origin;
    /// Moves the operator's pages to a host of their own.
    ADMIN_ORIGIN: Origin;
    /// Moves the API to a host of its own.
    API_ORIGIN: Origin;
    /// off, or changes such as pages=6000/60s,telemetry=off.
    pub(super) RATE_LIMITS: RateLimits = "on";
    /// Addresses and CIDR ranges that get 403.
    BLOCKED_ADDRESSES: Vec<Ranges>;
    /// The most streams on one route, or uploads, that one client may have open.
    STREAMS_PER_CLIENT: usize, in 1..=1_000_000;
    /// More requests than this get 503 at once.
    MAX_REQUESTS_IN_FLIGHT: usize = 2048, in 1..=1_000_000;
    /// The most uploads at once.
    MAX_UPLOADS: usize = 32, in 1..=10_000;
    /// More connections than this wait to be accepted. Streams never take them all.
    MAX_CONNECTIONS: usize = 20000, in 1..=1_000_000;
    /// A client that reads nothing of its response for this long is disconnected.
    SEND_TIMEOUT_SECS: u64 = 30, in 1..=3_600;
    /// all, errors, off, or N for errors and one success in N.
    ACCESS_LOG: Verbosity = "all";
}

pub(super) const MAIN_SITE: &str = "main";

const OWN_ORIGINS: [(Setting<Origin>, Service); 3] =
    [(WEBAPP_ORIGIN, Service::Webapp), (ADMIN_ORIGIN, Service::Admin), (API_ORIGIN, Service::Api)];

fn listen_host(text: &str) -> Result<String, &'static str> {
    let is_valid = text.parse::<IpAddr>().is_ok() || is_host_name(text);
    let why = "must be a bare IP address or host name, with no brackets, scheme or port";
    is_valid.then(|| text.to_owned()).ok_or(why)
}

/// The checked HTTP settings.
#[derive(Clone, Debug)]
pub struct HttpConfig {
    host: String,
    port: u16,
    /// `PUBLIC_ORIGIN`, or this machine's own address where no route needs one.
    pub(super) origin: Origin,
    is_origin_set: bool,
    own_origins: Vec<(Service, Origin)>,
    services: Vec<Service>,
    pub(super) bindings: Vec<SiteBinding>,
    pub(super) allowed_hosts: Vec<HostPattern>,
    pub(super) proxies: Proxies,
    pub(super) pages: Pages,
    pub(super) limits: Limits,
    pub(super) policy: Policy,
    pub(super) access_log: Verbosity,
    pub(super) cookie_key: Option<CookieKey>,
}

impl HttpConfig {
    /// Reads [`HTTP_KEYS`] and the cookie key, and records each fault in `config`.
    pub fn read(config: &mut Config) -> Option<Self> {
        let port = PORT.read(config);
        // These two are required only if a route needs them, which `checks` finds out later.
        let origin = PUBLIC_ORIGIN.is_set(config).then(|| PUBLIC_ORIGIN.read(config)).flatten();
        let has_cookie_key = config.is_set(CookieKey::SETTING.name);
        let own_origin =
            |(setting, service): (Setting<_>, _)| Some((service, setting.read(config)?));
        let own_origins = OWN_ORIGINS.into_iter().filter_map(own_origin).collect();
        let blocked = BlockList::new();
        blocked.replace(BLOCKED_ADDRESSES.read(config).into_iter().flatten().flat_map(|it| it.0));
        let http = Self {
            host: HOST.read(config),
            port,
            is_origin_set: origin.is_some(),
            origin: origin.unwrap_or_else(|| Origin::local(port)),
            own_origins,
            services: SERVICES.read(config),
            bindings: Vec::new(),
            allowed_hosts: ALLOWED_HOSTS.read(config),
            proxies: Proxies::new(&TRUST_PROXY_HEADERS.read(config), TRUSTED_PROXIES.read(config)),
            pages: Pages::read(config),
            limits: Limits {
                connections: MAX_CONNECTIONS.read(config),
                open_files: usize::MAX,
                in_flight: MAX_REQUESTS_IN_FLIGHT.read(config),
                uploads: MAX_UPLOADS.read(config),
                send_timeout: Duration::from_secs(SEND_TIMEOUT_SECS.read(config)),
                blocked,
                streams_per_client: STREAMS_PER_CLIENT.read(config),
                rates: RATE_LIMITS.read(config),
            },
            policy: Policy::read(config),
            access_log: ACCESS_LOG.read(config),
            cookie_key: has_cookie_key.then(|| CookieKey::read(config)).flatten(),
        };
        http.check_public_origin(config);
        http.check_own_origins(config);
        Some(http)
    }

    fn check_public_origin(&self, config: &mut Config) {
        let Self { origin, port, is_origin_set: true, .. } = self else { return };
        // An invalid ALLOWED_HOSTS or PORT has been replaced by its default, so is not compared.
        let hosts = config.env().get(ALLOWED_HOSTS.key.name);
        let are_hosts_known = hosts.is_none_or(|text| parse_list::<HostPattern>(text).is_ok());
        if are_hosts_known && !self.allowed_hosts.iter().any(|it| it.matches(&origin.host)) {
            let why = format!("must include {}, the host of PUBLIC_ORIGIN", origin.host);
            ALLOWED_HOSTS.fault(config, why);
        }
        let is_direct = is_local_host(&origin.host) && !origin.is_https && !self.proxies.in_front;
        let is_served = self.services.iter().any(|&it| self.origin_of(it).text == origin.text);
        let is_port_known =
            config.env().get(PORT.key.name).is_none_or(|text| text.parse() == Ok(*port));
        if is_direct && is_served && is_port_known && origin.port != *port {
            let why = format!(
                "has port {} but PORT is {port}, so browsers would be refused. Make them equal, \
                 or set TRUST_PROXY_HEADERS if a proxy is in front",
                origin.port
            );
            PUBLIC_ORIGIN.fault(config, why);
        }
    }

    /// Services are told apart by host, so two origins must not differ only by port or scheme.
    fn check_own_origins(&self, config: &mut Config) {
        for (setting, service) in OWN_ORIGINS.into_iter().filter(|(_, it)| self.own(*it).is_some())
        {
            let own = self.origin_of(service);
            let mut others = Service::ALL.into_iter().map(|other| self.origin_of(other));
            if let Some(other) = others.find(|it| it.host == own.host && it.text != own.text) {
                setting
                    .fault(config, format!("needs a host of its own; {} has the same", other.text));
            }
        }
    }

    /// Adds the hosts that `customer.json` binds to a service or site. A host for a service's
    /// main site is that service's origin, unless it has one or is the website.
    pub fn with_sites(mut self, bindings: &[SiteBinding]) -> Self {
        for SiteBinding { host, service, site, .. } in bindings {
            let is_main = site.as_deref().is_none_or(|site| site == MAIN_SITE);
            if is_main && *service != Service::Website && self.own(*service).is_none() {
                self.own_origins.push((*service, self.origin.on_host(host)));
            }
        }
        Self { bindings: bindings.to_vec(), ..self }
    }

    /// Keeps connections and streams within what a process with this limit can open.
    pub fn within_open_files(mut self, limit: usize) -> Self {
        self.limits.open_files = limit;
        self
    }

    /// `HOST` and `PORT`.
    pub fn listen_on(&self) -> (&str, u16) {
        (&self.host, self.port)
    }

    /// `SERVICES`: those that this process serves.
    pub fn services(&self) -> &[Service] {
        &self.services
    }

    /// `PUBLIC_ORIGIN`, or `http://localhost:PORT` if it is not set.
    pub fn public_origin(&self) -> &str {
        &self.origin.text
    }

    pub(super) fn origin_of(&self, service: Service) -> &Origin {
        self.own(service).unwrap_or(&self.origin)
    }

    pub(super) fn has_origin(&self, service: Option<Service>) -> bool {
        let has = |service: &Service| self.is_origin_set || self.own(*service).is_some();
        service.map_or_else(|| self.services.iter().all(has), |service| has(&service))
    }

    fn own(&self, service: Service) -> Option<&Origin> {
        self.own_origins.iter().find(|(it, _)| *it == service).map(|(_, origin)| origin)
    }
}
