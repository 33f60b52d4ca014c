//! Where the server listens, and what it answers to.

use std::net::IpAddr;

use gangway_core::config::Config;

use super::origin::{HostPattern, Origin, is_host_name, is_loopback};
use super::proxy::Proxies;
use crate::Service;

/// The checked HTTP settings.
#[derive(Clone, Debug)]
pub struct HttpConfig {
    host: String,
    port: u16,
    pub(super) origin: Origin,
    pub(super) allowed_hosts: Vec<HostPattern>,
    pub(super) proxies: Proxies,
    pub(super) services: Vec<Service>,
}

impl HttpConfig {
    /// Reads `HOST`, `PORT`, `PUBLIC_ORIGIN`, `ALLOWED_HOSTS` and the proxy settings.
    pub fn read(config: &mut Config) -> Option<Self> {
        let host = config.optional_with("HOST", |text| {
            let is_valid = text.parse::<IpAddr>().is_ok() || is_host_name(text);
            let why = "must be a bare IP address or host name, with no brackets, scheme or port";
            is_valid.then(|| text.to_owned()).ok_or(why)
        });
        let port = config.within("PORT", 1..=u16::MAX, 4000);
        let allowed_hosts: Vec<HostPattern> = config.list("ALLOWED_HOSTS", "localhost,127.0.0.1");
        let proxies = Proxies::read(config);
        let services = config.list("SERVICES", "website,webapp,admin,api");
        let origin: Origin = config.required("PUBLIC_ORIGIN")?;

        if !allowed_hosts.iter().any(|pattern| pattern.matches(&origin.host)) {
            let why = format!("must include {}, the host of PUBLIC_ORIGIN", origin.host);
            config.fault("ALLOWED_HOSTS", why);
        }
        let is_direct = is_loopback(&origin.host) && !origin.is_https && !proxies.in_front;
        if is_direct && origin.port != port {
            let why = format!(
                "has port {} but PORT is {port}, so browsers would be refused. Make them equal, \
                 or set TRUST_PROXY_HEADERS if a proxy is in front",
                origin.port
            );
            config.fault("PUBLIC_ORIGIN", why);
        }
        let host = host.unwrap_or_else(|| "127.0.0.1".to_owned());
        Some(Self { host, port, origin, allowed_hosts, proxies, services })
    }

    /// `HOST` and `PORT`.
    pub fn listen_on(&self) -> (&str, u16) {
        (&self.host, self.port)
    }

    /// `SERVICES`: those that this process serves.
    pub fn services(&self) -> &[Service] {
        &self.services
    }

    /// `PUBLIC_ORIGIN`.
    pub fn public_origin(&self) -> &str {
        &self.origin.text
    }
}
