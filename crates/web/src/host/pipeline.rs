//! The stages that every request passes. Each stage calls the next, in the order of [`STAGES`].
//!
//! The route is looked up first, and the lookup never fails. The route tells each stage which
//! limits apply, and which format its errors have.

use std::borrow::Cow;
use std::net::IpAddr;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;

use axum::extract::Request;
use axum::http::header::{CONNECTION, COOKIE, HOST, SET_COOKIE};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use gangway_core::alert::{Alerts, Severity};
use gangway_core::trace::Trace;
use gangway_core::urls::is_local_host;
use gangway_core::{Clock, Random};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::endpoint::Endpoint;
use super::form::Forms;
use super::gates::GateCheck;
use super::limits::{Budget, Permit};
use super::observe::{AccessLog, Entry, masked};
use super::queue::Queue;
use super::refusals::Refusals;
use super::router::{Router, Table};
use super::{HttpConfig, cors, normalize, observe, rate, response};
use crate::{
    Authenticator, BlockList, ClientAddress, Cookies, Error, Host, HostOwner, HostTenant, Kind,
    ViaTrustedProxy,
};

/// The stages, outermost first.
pub const STAGES: [&str; 11] = [
    "trace",
    "metrics",
    "panic containment",
    "security headers",
    "block list",
    "rate limit",
    "admission",
    "normalization",
    "access log",
    "gate",
    "handler",
];

/// What all routes of one server share.
pub(super) struct ServerState {
    pub(super) config: HttpConfig,
    pub(super) clock: Clock,
    /// For request ids. It is separate from the apps' source, so that traffic cannot change a
    /// seeded run.
    pub(super) random: Random,
    pub(super) alerts: Alerts,
    pub(super) authenticator: Option<Arc<dyn Authenticator>>,
    pub(super) block_lists: Vec<BlockList>,
    /// Limits concurrent requests, in total and for each tenant.
    pub(super) in_flight: Arc<Budget<Arc<str>>>,
    pub(super) access_log: AccessLog,
    pub(super) code_prefix: String,
    pub(super) refusals: Refusals,
    pub(super) default_tenant: HostTenant,
    /// Limits the streams of all routes together, so that other requests find a connection.
    pub(super) all_streams: Arc<Budget<()>>,
    pub(super) stop: CancellationToken,
    /// The streams and the forms that a shutdown waits for.
    pub(super) streams: TaskTracker,
    pub(super) forms: std::sync::OnceLock<Forms>,
    pub(super) costly: Queue,
    pub(super) observer: std::sync::OnceLock<Arc<dyn observe::Observer>>,
}

impl ServerState {
    /// Counts a refused request, and returns the code to log it under. Returns `None` if `reason`
    /// was logged in the last second, so that a flood cannot fill the disk.
    pub(super) fn log_code(&self, kind: &str, reason: &'static str) -> Option<String> {
        let is_due = self.refusals.count(kind, reason, self.clock.now(), &self.alerts);
        is_due.then(|| format!("{}-{kind}", self.code_prefix))
    }
}

/// What the stages know about one request.
struct RequestState<'a> {
    server: &'a ServerState,
    table: &'a Table,
    endpoint: &'a Endpoint,
    client: IpAddr,
    cookies: Cookies,
    /// An error here is held until the normalization stage, which refuses the request with it.
    host: Result<Host, &'static str>,
    canonical: Result<Option<Uri>, &'static str>,
}

pub(super) async fn handle(
    server: &ServerState,
    router: &Router,
    peer: IpAddr,
    mut request: Request,
) -> Response {
    if server.config.proxies.trusts(peer) {
        request.extensions_mut().insert(ViaTrustedProxy);
    }
    let (headers, config) = (request.headers(), &server.config);
    let client = config.proxies.client(peer, headers);
    let name = single(headers, HOST).and_then(|host| normalize::host(host.as_bytes()));
    let listed = name.as_deref().and_then(|name| router.table_for(name));
    let asked = name.as_deref().filter(|_| listed.is_some()).zip(server.authenticator.as_ref());
    let (table, tenant) = match asked.map(|(name, authenticator)| authenticator.owner_of(name)) {
        Some(HostOwner::Tenant(tenant)) => (&router.of_tenants, Some(tenant)),
        Some(HostOwner::Nobody) => (&router.of_tenants, None),
        _ => (listed.unwrap_or(&router.main), Some(server.default_tenant.clone())),
    };
    let (endpoint, canonical) = table.find(&request);

    let route = &endpoint.declaration;
    let host = match name {
        Some(name) if listed.is_some() => Ok(table.host(&name, tenant)),
        // An operator checks the API with curl on the internal port.
        Some(name) if route.kind != Kind::Page && client.is_loopback() && is_local_host(&name) => {
            Ok(table.host(&name, tenant))
        }
        name if route.is_probe => Ok(table.host(&name.unwrap_or(Cow::Borrowed("")), tenant)),
        Some(_) => Err("host_not_allowed"),
        None => Err("bad_host"),
    };
    if !route.gate.allows_cookies() || table.virtual_host.is_isolated {
        request.headers_mut().remove(COOKIE);
    }
    let cookies =
        Cookies::new(request.headers(), table.virtual_host.origin.is_https, server.clock.clone());
    let state = RequestState { server, table, endpoint, client, cookies, host, canonical };
    observe::around(server, route, request, |request| state.respond(request)).await
}

impl RequestState<'_> {
    async fn respond(&self, request: Request) -> Response {
        let Self { server, cookies, .. } = self;
        let (route, headers) = (&self.endpoint.declaration, request.headers().clone());
        let (method, mut admitted_at) = (request.method().clone(), None);
        // Pinned where it is made, so that its kilobytes are not copied into each wrapper.
        let outcome =
            AssertUnwindSafe(pin!(self.admit(request, &mut admitted_at))).catch_unwind().await;
        let outcome = outcome.unwrap_or_else(|_| {
            let subject = format!("{} {}", route.method, route.path);
            let trace_id = Trace::current().map(|trace| trace.id()).unwrap_or_default();
            let message = format!("A request panicked, and got a 500. Its trace_id is {trace_id}");
            server.alerts.raise_as(Severity::Critical, "REQUEST-PANIC", subject, message);
            Err(Error::internal("the handler panicked"))
        });
        let tenant = self.host.as_ref().ok().and_then(|host| host.tenant.as_ref());
        let brand = &tenant.unwrap_or(&server.default_tenant).brand;
        let mut response =
            response::finish(server, brand, route, &headers, cookies, outcome.into_response())
                .await;

        // The access log is written here, where the status is final, for requests that passed
        // normalization.
        if let (Some(since), Ok(host)) = (admitted_at, &self.host)
            && !(route.is_probe && response.status().is_success())
            && server.access_log.wants(&response)
        {
            let (route, host, took) = (&route.path, host.name(), since.elapsed());
            Entry { method: &method, route, host, client: self.client, took }.write(&response);
        }
        // A refused stream must not keep its connection, since connections are what ran short.
        if matches!(route.kind, Kind::Stream { .. }) && response.status().is_server_error() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        self.table.security.apply(route, response.headers_mut());
        cors::add_headers(route, &server.config, &headers, response.headers_mut());
        if !route.gate.allows_cookies() || self.table.virtual_host.is_isolated {
            response.headers_mut().remove(SET_COOKIE);
        }
        response
    }

    async fn admit(&self, request: Request, at: &mut Option<Instant>) -> Result<Response, Error> {
        let route = &self.endpoint.declaration;
        let mut permit = None;
        if !route.is_probe {
            self.check_block_lists()?;
            self.check_rate()?;
            permit = Some(self.take_permit()?);
        }
        // An upload can be slow and has its own budget, so it does not count as a request in
        // flight.
        let _permit = permit.filter(|_| !route.is_upload);

        let (mut head, body) = request.into_parts();
        let (host, canonical) = match (&self.host, &self.canonical) {
            (Ok(host), Ok(canonical)) => (host, canonical),
            (&Err(code), _) | (_, &Err(code)) => return Ok(self.reject(code)),
        };
        if let Some(canonical) = canonical {
            head.uri = canonical.clone();
        }
        *at = Some(Instant::now());

        head.extensions.insert(ClientAddress(self.client));
        head.extensions.insert(host.clone());
        if route.gate.allows_cookies() {
            head.extensions.insert(self.cookies.clone());
        }
        let Self { server, cookies, .. } = self;
        let gate =
            GateCheck { server, route, origin: &self.table.virtual_host.origin, host, cookies };
        self.endpoint.serve(&gate, rate::client_key(self.client), head, body).await
    }

    fn check_block_lists(&self) -> Result<(), Error> {
        if !self.server.block_lists.iter().any(|list| list.contains(self.client)) {
            return Ok(());
        }
        if let Some(code) = self.server.log_code("BLOCKED", "blocked") {
            tracing::warn!(code, client = %masked(self.client), "Refused a blocked address");
        }
        Err(Error::new(StatusCode::FORBIDDEN, "blocked"))
    }

    fn check_rate(&self) -> Result<(), Error> {
        let Some((class, limiter)) = &self.endpoint.limiter else { return Ok(()) };
        limiter.admit(rate::client_key(self.client), self.server.clock.now()).map_err(|wait| {
            if let Some(code) = self.server.log_code("RATE", class.name) {
                let (class, client) = (class.name, masked(self.client));
                tracing::warn!(code, class, %client, "A client is over its limit in RATE_LIMITS");
            }
            Error::new(StatusCode::TOO_MANY_REQUESTS, class.code).retry_after(wait)
        })
    }

    fn take_permit(&self) -> Result<Permit<Arc<str>>, Error> {
        let tenant = self.host.as_ref().map_or(&self.table.virtual_host.site, |host| &host.name);
        self.server.in_flight.take(tenant).map_err(|_| {
            if let Some(code) = self.server.log_code("OVERLOAD", "overloaded") {
                tracing::warn!(code, %tenant, "Refusing requests over MAX_REQUESTS_IN_FLIGHT");
            }
            Error::busy("overloaded")
        })
    }

    fn reject(&self, reason: &'static str) -> Response {
        if let Some(code) = self.server.log_code("ADDRESS", reason) {
            let client = masked(self.client);
            tracing::warn!(code, reason, %client, "Refused a request's host, path or query");
        }
        let message = match reason {
            "host_not_allowed" | "bad_host" => "This site is not served at this address.",
            _ => "This address is malformed or too long.",
        };
        ([("x-reject-reason", reason)], Error::bad_request(reason).message(message)).into_response()
    }
}

/// A header that was sent twice counts as absent, since two readers might pick differently.
pub(super) fn single(headers: &HeaderMap, name: HeaderName) -> Option<&HeaderValue> {
    let mut values = headers.get_all(name).into_iter();
    values.next().filter(|_| values.next().is_none())
}
