//! Where the server listens, and what it answers to.

use std::net::IpAddr;

use gangway_core::brand::SiteBinding;
use gangway_core::config::Config;

use super::access_log::Detail;
use super::faces::MAIN_SITE;
use super::headers::Sources;
use super::limits::Limits;
use super::origin::{HostPattern, Origin, is_host_name, is_loopback};
use super::proxy::Proxies;
use crate::page::site::Pages;
use crate::{CookieKey, Service};

const OWN_ORIGINS: [(&str, Service); 3] = [
    ("WEBAPP_ORIGIN", Service::Webapp),
    ("ADMIN_ORIGIN", Service::Admin),
    ("API_ORIGIN", Service::Api),
];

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
    pub(super) sources: Sources,
    pub(super) access_log: Detail,
    pub(super) cookie_key: Option<CookieKey>,
}

impl HttpConfig {
    /// Reads every setting in `docs/look-up/configuration.md`.
    pub fn read(config: &mut Config) -> Option<Self> {
        let host = config.optional_with("HOST", |text| {
            let is_valid = text.parse::<IpAddr>().is_ok() || is_host_name(text);
            let why = "must be a bare IP address or host name, with no brackets, scheme or port";
            is_valid.then(|| text.to_owned()).ok_or(why)
        });
        let port = config.within("PORT", 1..=u16::MAX, 4000);
        let allowed_hosts = config.list("ALLOWED_HOSTS", "localhost,127.0.0.1");
        let proxies = Proxies::read(config);
        let origin: Option<Origin> = config.optional("PUBLIC_ORIGIN");
        let own_origin = |(key, service)| Some((service, config.optional(key)?));
        let own_origins = OWN_ORIGINS.into_iter().filter_map(own_origin).collect();
        let has_cookie_key = config.is_set("COOKIE_INTEGRITY_KEY");
        let http = Self {
            host: host.unwrap_or_else(|| "127.0.0.1".to_owned()),
            port,
            is_origin_set: origin.is_some(),
            origin: origin.unwrap_or_else(|| Origin::local(port)),
            own_origins,
            services: config.list("SERVICES", "website,webapp,admin,api"),
            bindings: Vec::new(),
            allowed_hosts,
            proxies,
            pages: Pages::read(config),
            limits: Limits::read(config),
            sources: Sources::read(config),
            access_log: Detail::read(config),
            cookie_key: has_cookie_key.then(|| CookieKey::read(config)).flatten(),
        };
        http.check_public_origin(config);
        http.check_own_origins(config);
        Some(http)
    }

    fn check_public_origin(&self, config: &mut Config) {
        let Self { origin, port, is_origin_set: true, .. } = self else { return };
        if !self.allowed_hosts.iter().any(|pattern| pattern.matches(&origin.host)) {
            let why = format!("must include {}, the host of PUBLIC_ORIGIN", origin.host);
            config.fault("ALLOWED_HOSTS", why);
        }
        let is_direct = is_loopback(&origin.host) && !origin.is_https && !self.proxies.in_front;
        let is_served = self.services.iter().any(|&it| self.origin_of(it).text == origin.text);
        // A PORT that is at fault has left only the default to compare with.
        let is_port_known = config.env().get("PORT").is_none_or(|text| text.parse() == Ok(*port));
        if is_direct && is_served && is_port_known && origin.port != *port {
            let why = format!(
                "has port {} but PORT is {port}, so browsers would be refused. Make them equal, \
                 or set TRUST_PROXY_HEADERS if a proxy is in front",
                origin.port
            );
            config.fault("PUBLIC_ORIGIN", why);
        }
    }

    /// Services are told apart by host. One that differed by port alone would show on the other's.
    fn check_own_origins(&self, config: &mut Config) {
        for (key, service) in OWN_ORIGINS.into_iter().filter(|(_, it)| self.own(*it).is_some()) {
            let own = self.origin_of(service);
            let mut others = Service::ALL.into_iter().map(|other| self.origin_of(other));
            if let Some(other) = others.find(|it| it.host == own.host && it.text != own.text) {
                config.fault(key, format!("needs a host of its own; {} has the same", other.text));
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
