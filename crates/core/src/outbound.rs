//! The one HTTP client. Each request has a deadline and a cap on its reply. It follows no redirect,
//! and takes no proxy from the environment. Errors never quote the URL, which may hold a key.
//!
//! A server may close a connection at any time without saying so, and a request that is sent into
//! that connection is lost. The client cannot tell this from a server that acted and then died. So:
//!
//! - A request that is [safe to repeat](Request::idempotent) reuses connections. If its connection
//!   closes before the reply, it is sent once more on a new one.
//! - Any other request is sent once, on a new connection.

pub mod breaker;
mod transport;

use std::error::Error;
use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{CONTENT_TYPE, HeaderMap, LOCATION, RETRY_AFTER};
use reqwest::{Client, ClientBuilder, RequestBuilder, Response, redirect, retry};
use url::{Host, Url};

pub use self::transport::{Message, Transport};
use crate::Random;
use crate::base::backoff;
use crate::breaker::Breaker;
use crate::config::Secret;
use crate::urls::{is_loopback, is_onion};

const DEFAULT_MAX_REPLY_BYTES: usize = 1024 * 1024;
const FIRST_RETRY: Duration = Duration::from_millis(200);
const SLOWEST_RETRY: Duration = Duration::from_secs(2);

/// Makes requests. Its clones share one connection pool.
#[derive(Clone, Debug)]
pub struct Outbound {
    clients: Arc<Clients>,
    breaker: Option<Breaker>,
    transport: Option<Arc<dyn Transport>>,
}

/// Why a request has no response. A response with an error status is still a [`Reply`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum OutboundError {
    /// No byte of the request left this host.
    #[error("not sent: {0}")]
    NotSent(String),
    /// The server may have acted on the request.
    #[error("no reply: {0}")]
    NoReply(String),
    /// The server replied with more than this many bytes.
    #[error("the reply is over the limit of {0} bytes")]
    TooLarge(usize),
}

impl OutboundError {
    /// False only when the server provably never saw the request.
    pub fn may_have_been_sent(&self) -> bool {
        !matches!(self, Self::NotSent(_))
    }

    fn classify(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn Error), |&cause| cause.source());
        let root_cause = causes.last().map(ToString::to_string).unwrap_or_default();
        if error.is_builder() || error.is_connect() {
            Self::NotSent(root_cause)
        } else {
            Self::NoReply(root_cause)
        }
    }
}

impl Outbound {
    /// A client that calls itself `Gangway/<version>`, and trusts the system's root certificates.
    pub fn new() -> Result<Self, OutboundError> {
        Self::on(Route::default())
    }

    fn on(route: Route) -> Result<Self, OutboundError> {
        Ok(Self { clients: Arc::new(Clients::new(route)?), breaker: None, transport: None })
    }

    /// A client whose requests go through `proxy`, or this one if there is none. The proxy resolves
    /// host names, so `.onion` hosts work. Loopback addresses are still called directly.
    pub fn through(&self, proxy: Option<&Proxy>) -> Result<Self, OutboundError> {
        match proxy.filter(|_| self.transport.is_none()) {
            Some(proxy) => Self::on(Route { proxy: Some(proxy.clone()), is_allowed: None }),
            None => Ok(self.clone()),
        }
    }

    /// A handle to the same client, for one provider. While `breaker` is open, requests are [not
    /// sent](OutboundError::NotSent). A missing or [transient](Reply::is_transient) response counts
    /// as a failure.
    pub fn guarded_by(&self, breaker: Breaker) -> Self {
        Self { breaker: Some(breaker), ..self.clone() }
    }

    /// A handle that gives each request to `transport`, and opens no socket.
    pub fn carried_by(&self, transport: Arc<dyn Transport>) -> Self {
        Self { transport: Some(transport), ..self.clone() }
    }

    /// Starts a GET, which counts as [idempotent](Request::idempotent).
    pub fn get(&self, url: &str) -> Request {
        self.start(self.clients.pooled.get(url)).idempotent()
    }

    /// Starts a POST.
    pub fn post(&self, url: &str, content_type: &str, body: impl Into<Vec<u8>>) -> Request {
        let post = self.clients.pooled.post(url);
        self.start(post.header(CONTENT_TYPE, content_type).body(body.into()))
    }

    /// Starts a PUT, which counts as [idempotent](Request::idempotent).
    pub fn put(&self, url: &str, content_type: &str, body: impl Into<Vec<u8>>) -> Request {
        let put = self.clients.pooled.put(url);
        self.start(put.header(CONTENT_TYPE, content_type).body(body.into())).idempotent()
    }

    /// Starts a DELETE, which counts as [idempotent](Request::idempotent).
    pub fn delete(&self, url: &str) -> Request {
        self.start(self.clients.pooled.delete(url)).idempotent()
    }

    fn start(&self, builder: RequestBuilder) -> Request {
        Request {
            builder,
            outbound: self.clone(),
            delivery: Delivery::OnceOnNewConnection,
            max_reply_bytes: DEFAULT_MAX_REPLY_BYTES,
            retries: 0,
        }
    }
}

/// A request that has not been sent yet.
#[must_use]
pub struct Request {
    builder: RequestBuilder,
    outbound: Outbound,
    delivery: Delivery,
    max_reply_bytes: usize,
    retries: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Delivery {
    OnceOnNewConnection,
    OnceOnAnyConnection,
    Repeatable,
}

impl Request {
    /// Adds a header. `user-agent` replaces the default one.
    pub fn header(self, name: &str, value: &str) -> Self {
        Self { builder: self.builder.header(name, value), ..self }
    }

    /// Passes the current trace on. Only for a service of your own: it lets the receiver link
    /// requests to each other.
    pub fn traced(self) -> Self {
        let Some(trace) = crate::trace::Trace::current() else { return self };
        let request = self.header("traceparent", &trace.to_string());
        trace.state.iter().fold(request, |request, state| request.header("tracestate", state))
    }

    /// Adds `Authorization: Bearer`.
    pub fn bearer(self, token: &Secret) -> Self {
        Self { builder: self.builder.bearer_auth(token.expose()), ..self }
    }

    /// Adds `Authorization: Basic`.
    pub fn basic_auth(self, user: &str, password: &Secret) -> Self {
        Self { builder: self.builder.basic_auth(user, Some(password.expose())), ..self }
    }

    /// Says that the server may safely get this request twice.
    pub fn idempotent(self) -> Self {
        Self { delivery: Delivery::Repeatable, ..self }
    }

    /// Lets a request that must not be repeated reuse a connection. Only for a server that is known
    /// to announce when it closes one, as HTTP/2 servers do.
    pub fn reusing_connections(self) -> Self {
        Self { delivery: Delivery::OnceOnAnyConnection, ..self }
    }

    /// Tries again up to `retries` times after no reply or a transient one, waiting 0.2 s and
    /// doubling to 2 s. Only for a request that is safe to repeat.
    pub fn retries(self, retries: u32) -> Self {
        Self { retries, ..self.idempotent() }
    }

    /// Bounds each attempt, the reply's last byte included. The default is 10 s, or 30 s through a
    /// proxy.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { builder: self.builder.timeout(timeout), ..self }
    }

    /// Bounds the reply's body. The default is 1 MiB.
    pub fn max_reply_bytes(self, max_reply_bytes: usize) -> Self {
        Self { max_reply_bytes, ..self }
    }

    /// Sends the request, and reads the whole response.
    ///
    /// # Errors
    ///
    /// An [`OutboundError`], which says whether the server may have acted on the request. An error
    /// status is not an error here.
    pub async fn send(self) -> Result<Reply, OutboundError> {
        let mut may_have_been_sent = false;
        for failures in 1..=self.retries {
            match self.attempt().await {
                Ok(reply) if !reply.is_transient() => return Ok(reply),
                Err(error @ OutboundError::TooLarge(_)) => return Err(error),
                Err(OutboundError::NotSent(_)) => {}
                _ => may_have_been_sent = true,
            }
            let delay = backoff::jittered(FIRST_RETRY, SLOWEST_RETRY, failures, &Random::system());
            tokio::time::sleep(delay).await;
        }
        self.attempt().await.map_err(|error| match error {
            OutboundError::NotSent(why) if may_have_been_sent => OutboundError::NoReply(why),
            error => error,
        })
    }

    async fn attempt(&self) -> Result<Reply, OutboundError> {
        let permit = self.outbound.breaker.as_ref().map(Breaker::allow).transpose();
        let permit = permit.map_err(|open| OutboundError::NotSent(open.to_string()))?;
        let reply = self.exchange().await;
        if let Some(permit) = permit {
            permit.record(reply.as_ref().is_ok_and(|reply| !reply.is_transient()));
        }
        reply
    }

    async fn exchange(&self) -> Result<Reply, OutboundError> {
        if let Some(transport) = &self.outbound.transport {
            let reply = transport.exchange(Message::of(self.build()?)).await?;
            let fits = reply.body.len() <= self.max_reply_bytes;
            return fits.then_some(reply).ok_or(OutboundError::TooLarge(self.max_reply_bytes));
        }
        let mut response = self.deliver().await?;
        let announced = response.content_length().and_then(|length| length.try_into().ok());
        let mut body = Vec::with_capacity(announced.unwrap_or(0).min(self.max_reply_bytes));
        while let Some(chunk) = response.chunk().await.map_err(OutboundError::classify)? {
            if body.len() + chunk.len() > self.max_reply_bytes {
                return Err(OutboundError::TooLarge(self.max_reply_bytes));
            }
            body.extend_from_slice(&chunk);
        }
        let headers = std::mem::take(response.headers_mut());
        Ok(Reply { status: response.status().as_u16(), body, headers })
    }

    /// Sends the request, and waits for the head of the reply.
    async fn deliver(&self) -> Result<Response, OutboundError> {
        let clients = &*self.outbound.clients;
        let client = match self.delivery {
            Delivery::OnceOnNewConnection => clients.unpooled()?,
            Delivery::OnceOnAnyConnection | Delivery::Repeatable => &clients.pooled,
        };
        let error = match client.execute(self.build()?).await {
            Ok(response) => return Ok(response),
            Err(error) => error,
        };
        let was_cut_off = error.is_request() && !error.is_connect() && !error.is_timeout();
        let error = OutboundError::classify(error);
        if !was_cut_off || self.delivery != Delivery::Repeatable {
            return Err(error);
        }
        // The first error is returned, because it says that the request may have arrived.
        clients.unpooled()?.execute(self.build()?).await.map_err(|_| error)
    }

    fn build(&self) -> Result<reqwest::Request, OutboundError> {
        // The body is in memory, so only a request that could not be built has no copy.
        let malformed = || OutboundError::NotSent("the URL or a header is malformed".to_owned());
        let request =
            self.builder.try_clone().and_then(|it| it.build().ok()).ok_or_else(malformed)?;
        self.outbound.clients.route.admit(request.url())?;
        Ok(request)
    }
}

/// What a server answered.
#[derive(Debug)]
pub struct Reply {
    /// The HTTP status.
    pub status: u16,
    /// The body as sent, which need not be UTF-8.
    pub body: Vec<u8>,
    headers: HeaderMap,
}

impl Reply {
    /// A reply with no headers, for a [`Transport`] to give.
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, body: body.into(), headers: HeaderMap::new() }
    }

    /// Whether the status is 2xx.
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Whether the status means that a retry may succeed: 408, 429 or 5xx.
    pub fn is_transient(&self) -> bool {
        matches!(self.status, 408 | 429 | 500..)
    }

    /// Where a redirect points, as the server wrote it. The client never follows one by itself.
    pub fn redirect(&self) -> Option<&str> {
        self.headers.get(LOCATION).filter(|_| (300..400).contains(&self.status))?.to_str().ok()
    }

    /// How long after `now` the server asks us to wait. The server chooses this number, so the
    /// caller must cap it.
    pub fn retry_after(&self, now: Timestamp) -> Option<Duration> {
        let text = self.headers.get(RETRY_AFTER)?.to_str().ok()?;
        text.parse().map(Duration::from_secs).ok().or_else(|| {
            let date = DateTimeParser::new().parse_timestamp(text).ok()?;
            Some(date.duration_since(now).try_into().unwrap_or_default())
        })
    }
}

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(10);
/// Tor needs several seconds to reach an onion service for the first time.
const PROXY_TIMEOUT: Duration = Duration::from_secs(30);

const FORBIDDEN: &str = "the host has no address that may be called";

#[derive(Debug)]
struct Clients {
    pub route: Route,
    pub pooled: Client,
    /// Made on first use, since each client reads the system's certificates.
    unpooled: OnceLock<Result<Client, OutboundError>>,
}

#[derive(Debug, Default)]
struct Route {
    pub proxy: Option<Proxy>,
    /// The addresses that may be called, if not all.
    pub is_allowed: Option<fn(IpAddr) -> bool>,
}

impl Clients {
    fn new(route: Route) -> Result<Self, OutboundError> {
        let pooled = route.builder().build().map_err(OutboundError::classify)?;
        Ok(Self { route, pooled, unpooled: OnceLock::new() })
    }

    /// A client that opens a new connection for each request.
    fn unpooled(&self) -> Result<&Client, OutboundError> {
        let build = || self.route.builder().pool_max_idle_per_host(0).build();
        let client = self.unpooled.get_or_init(|| build().map_err(OutboundError::classify));
        client.as_ref().map_err(Clone::clone)
    }
}

impl Route {
    /// Refuses a URL that this route must not dial.
    fn admit(&self, url: &Url) -> Result<(), OutboundError> {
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
    fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    /// With `socks5h` the proxy resolves names, and with `socks5` the client does.
    fn url(&self, scheme: &str) -> String {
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
    /// [`OutboundError::NotSent`] if `url` is malformed, or spells out an address that is not
    /// allowed.
    pub fn get(&self, url: &str) -> Result<Request, OutboundError> {
        Ok(self.0.get(self.admitted(url)?.as_str()))
    }

    /// Starts a POST.
    ///
    /// # Errors
    ///
    /// As for [`get`](Self::get).
    pub fn post(
        &self,
        url: &str,
        content_type: &str,
        body: impl Into<Vec<u8>>,
    ) -> Result<Request, OutboundError> {
        Ok(self.0.post(self.admitted(url)?.as_str(), content_type, body))
    }

    fn admitted(&self, url: &str) -> Result<Url, OutboundError> {
        let url = Url::parse(url).map_err(|why| OutboundError::NotSent(why.to_string()))?;
        self.0.clients.route.admit(&url).map(|()| url)
    }
}
