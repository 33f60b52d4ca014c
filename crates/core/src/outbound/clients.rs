//! How connections are made: directly or through a proxy, and to which addresses.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, ClientBuilder, redirect, retry};
use url::{Host, Url};

use super::{Outbound, OutboundError, Request};
use crate::urls::{is_loopback, is_onion};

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
        // A DNS query for such a name cannot succeed, and would reveal whom we call.
        if is_onion(url) && self.proxy.is_none() {
            return refuse("an .onion host needs SOCKS_PROXY");
        }
        // These hosts do not go through the resolver's check, so they are checked here.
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

/// Returns only the addresses that may be called. The connection uses this very answer, so a name
/// cannot resolve to one address for the check and to another for the call.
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

/// A SOCKS5 proxy. It prints without its user name and password.
#[derive(Clone, PartialEq, Eq)]
pub struct Proxy(Url);

impl Proxy {
    pub(super) fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    /// With `socks5h` the proxy resolves names, and with `socks5` the client does.
    pub(super) fn url(&self, scheme: &str) -> String {
        format!("{scheme}{}", &self.0[url::Position::AfterScheme..])
    }
}

impl FromStr for Proxy {
    type Err = &'static str;

    /// Takes `socks5://host:port`, `socks5h://host:port` or `host:port`, all with one meaning.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let scheme = if text.contains("://") { "" } else { "socks5://" };
        let is_proxy = |url: &Url| {
            matches!(url.scheme(), "socks5" | "socks5h")
                && url.port().is_some()
                && matches!(url.path(), "" | "/")
        };
        let url = Url::parse(&format!("{scheme}{text}")).ok().filter(is_proxy);
        url.map(Self).ok_or("must be a SOCKS5 proxy with its port, such as socks5://127.0.0.1:9050")
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0[url::Position::BeforeHost..url::Position::AfterPort])
    }
}

/// A client for untrusted URLs. It connects only to allowed addresses, whatever a host name
/// resolves to.
#[derive(Clone, Debug)]
pub struct Restricted(Outbound);

impl Restricted {
    /// A client that connects only to addresses that pass `is_allowed`, through `proxy` if there is
    /// one. Names are resolved on this host, so that their addresses can be judged. Only `.onion`
    /// names are left to the proxy.
    pub fn through(
        proxy: Option<&Proxy>,
        is_allowed: fn(IpAddr) -> bool,
    ) -> Result<Self, OutboundError> {
        Outbound::on(Route { proxy: proxy.cloned(), is_allowed: Some(is_allowed) }).map(Self)
    }

    /// Starts a GET.
    ///
    /// # Errors
    ///
    /// [`OutboundError::NotSent`] if `url` is malformed, or spells out an address that is not allowed.
    pub fn get(&self, url: &str) -> Result<Request, OutboundError> {
        let url = Url::parse(url).map_err(|why| OutboundError::NotSent(why.to_string()))?;
        self.0.clients.route.admit(&url)?;
        Ok(self.0.get(url.as_str()))
    }
}
