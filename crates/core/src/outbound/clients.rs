//! How connections are made: directly or through a proxy, and to which addresses.

use std::net::IpAddr;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, ClientBuilder, redirect, retry};
use url::{Host, Url};

use super::{OutboundError, Proxy, is_loopback, is_onion};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(10);
/// Tor needs several seconds to reach an onion service for the first time.
const PROXY_TIMEOUT: Duration = Duration::from_secs(30);

const FORBIDDEN: &str = "the host has no address that may be called";

#[derive(Debug)]
pub(super) struct Clients {
    pub route: Route,
    pub pooled: Client,
    /// Made on first use, since each client reads the system's certificates.
    unpooled: OnceLock<Result<Client, OutboundError>>,
}

#[derive(Debug, Default)]
pub(super) struct Route {
    pub proxy: Option<Proxy>,
    /// The addresses that may be called, if not all.
    pub is_allowed: Option<fn(IpAddr) -> bool>,
}

impl Clients {
    pub(super) fn new(route: Route) -> Result<Self, OutboundError> {
        let pooled = route.builder().build().map_err(OutboundError::classify)?;
        Ok(Self { route, pooled, unpooled: OnceLock::new() })
    }

    /// A client that opens a new connection for each request.
    pub(super) fn unpooled(&self) -> Result<&Client, OutboundError> {
        let build = || self.route.builder().pool_max_idle_per_host(0).build();
        let client = self.unpooled.get_or_init(|| build().map_err(OutboundError::classify));
        client.as_ref().map_err(Clone::clone)
    }
}

impl Route {
    /// Refuses a URL that this route must not dial.
    pub(super) fn admit(&self, url: &Url) -> Result<(), OutboundError> {
        let refuse = |why: &str| Err(OutboundError::NotSent(why.to_owned()));
        // Asking DNS for such a name would only reveal whom we call.
        if is_onion(url) && self.proxy.is_none() {
            return refuse("an .onion host needs SOCKS_PROXY");
        }
        // These hosts never meet the resolver's check, so they are judged here.
        let is_admitted = self.is_allowed.is_none_or(|is_allowed| match url.host() {
            Some(Host::Ipv4(address)) => is_allowed(address.into()),
            Some(Host::Ipv6(address)) => is_allowed(address.into()),
            _ => url.host_str() != self.proxy.as_ref().map(Proxy::host),
        });
        if is_admitted { Ok(()) } else { refuse(FORBIDDEN) }
    }

    fn builder(&self) -> ClientBuilder {
        let mut builder = Client::builder()
            .user_agent(concat!("Gangway/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(TIMEOUT)
            .redirect(redirect::Policy::none())
            .retry(retry::never())
            .no_proxy();
        if let Some(is_allowed) = self.is_allowed {
            let proxy_host = self.proxy.as_ref().map(|proxy| proxy.host().to_owned());
            builder = builder.dns_resolver(Resolver { is_allowed, proxy_host });
        }
        let Some(proxy) = self.proxy.clone() else { return builder };
        // To judge an address we must resolve its name ourselves. An onion name has no address.
        let is_restricted = self.is_allowed.is_some();
        let choose = move |url: &Url| {
            let scheme = if is_restricted && !is_onion(url) { "socks5" } else { "socks5h" };
            (!is_loopback(url)).then(|| proxy.url(scheme))
        };
        let builder = builder.connect_timeout(PROXY_TIMEOUT).timeout(PROXY_TIMEOUT);
        builder.proxy(reqwest::Proxy::custom(choose))
    }
}

/// Gives only the addresses that may be called. The connection uses its answer, so a name that
/// resolves one way when it is checked and another way when it is dialled gains nothing.
struct Resolver {
    is_allowed: fn(IpAddr) -> bool,
    /// The operator chose it, so it may be anywhere.
    proxy_host: Option<String>,
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let is_proxy = self.proxy_host.as_deref() == Some(name.as_str());
        let is_allowed = self.is_allowed;
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let allowed: Vec<_> = found.filter(|it| is_proxy || is_allowed(it.ip())).collect();
            if allowed.is_empty() {
                return Err(FORBIDDEN.into());
            }
            Ok(Box::new(allowed.into_iter()) as Addrs)
        })
    }
}
