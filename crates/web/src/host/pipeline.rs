//! The way in, in its fixed order: client address, host, gate, stream budget, body, handler. The
//! cheap refusals come first, and a handler never sees a request that failed one.

use std::net::IpAddr;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::{FutureExt, StreamExt};
use gangway_core::{Clock, Random};
use parking_lot::Mutex;
use subtle::ConstantTimeEq;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::origin::is_loopback;
use super::{HttpConfig, observe, reply};
use crate::route::Kind;
use crate::socket::Slot;
use crate::{ClientAddress, Cookies, Error, Gate, Route};

/// What all routes of one server share.
pub(super) struct Site {
    pub(super) config: HttpConfig,
    pub(super) security_headers: HeaderMap,
    pub(super) clock: Clock,
    /// For request ids. Drawing them from the apps' stream would let traffic change a seeded run.
    pub(super) random: Random,
    pub(super) origin_code: String,
    pub(super) origin_logged_at: Mutex<Option<gangway_core::Timestamp>>,
    pub(super) stop: CancellationToken,
    pub(super) streams: TaskTracker,
}

/// The address at the other end of the connection.
#[derive(Clone, Copy)]
pub(super) struct Peer(pub(super) IpAddr);

pub(super) struct Pipeline {
    site: Arc<Site>,
    route: Route,
    stream_budget: Option<Arc<Semaphore>>,
}

impl Pipeline {
    pub(super) fn new(site: &Arc<Site>, route: Route) -> Arc<Self> {
        let stream_budget = match route.declaration.kind {
            Kind::Stream { connections } => {
                Some(Arc::new(Semaphore::new(connections.min(Semaphore::MAX_PERMITS))))
            }
            _ => None,
        };
        Arc::new(Self { site: site.clone(), route, stream_budget })
    }

    pub(super) async fn handle(self: Arc<Self>, request: Request) -> Response {
        let rest = |request| self.respond(request);
        observe::around(&self.site, &self.route.declaration, request, rest).await
    }

    async fn respond(&self, mut request: Request) -> Response {
        let site = &self.site;
        let headers = request.headers().clone();
        let cookies = Cookies::new(&headers, site.config.origin.is_https, site.clock.clone());
        request.extensions_mut().insert(cookies.clone());
        let response = self.admit_and_run(request).await.into_response();
        reply::finish(site, &self.route.declaration, &headers, &cookies, response).await
    }

    async fn admit_and_run(&self, mut request: Request) -> Result<Response, Error> {
        let peer = request.extensions().get().copied();
        let Peer(peer) = peer.ok_or_else(|| Error::internal("the request has no peer"))?;
        let client = self.site.config.proxies.client(peer, request.headers());
        request.extensions_mut().insert(ClientAddress(client));
        self.check_host(client, request.headers())?;
        self.check_gate(request.headers())?;
        let Some(slot) = self.take_stream_slot()? else { return self.run(request).await };
        request.extensions_mut().insert(slot.clone());
        Ok(reply::hold_stream(self.run(request).await?, slot))
    }

    fn check_host(&self, client: IpAddr, headers: &HeaderMap) -> Result<(), Error> {
        let authority = single(headers, HOST).and_then(|v| Authority::try_from(v.as_bytes()).ok());
        let host = authority.as_ref().map_or("", Authority::host).to_ascii_lowercase();
        let is_listed = self.site.config.allowed_hosts.iter().any(|pattern| pattern.matches(&host));
        // An operator checks the API with curl on the internal port.
        let is_local_check =
            self.route.declaration.kind != Kind::Page && client.is_loopback() && is_loopback(&host);
        if is_listed || is_local_check || self.route.declaration.is_probe {
            return Ok(());
        }
        Err(Error::bad_request("host_not_allowed")
            .message("This site is not served at this address."))
    }

    fn check_gate(&self, headers: &HeaderMap) -> Result<(), Error> {
        let (site, origin) = (&self.site, single(headers, ORIGIN));
        let expected = &site.config.origin.text;
        match &self.route.declaration.gate {
            Gate::Bearer(secret) => {
                let sent = single(headers, AUTHORIZATION).map_or(&[][..], HeaderValue::as_bytes);
                let is_ours = sent.ct_eq(format!("Bearer {}", secret.expose()).as_bytes());
                let refusal = || Error::new(StatusCode::UNAUTHORIZED, "unauthorized");
                return bool::from(is_ours).then_some(()).ok_or_else(refusal);
            }
            Gate::Open => return Ok(()),
            Gate::SameOrigin if origin.is_some_and(|origin| origin == expected) => return Ok(()),
            Gate::SameOrigin => {}
        }
        let now = site.clock.now();
        let mut logged_at = site.origin_logged_at.lock();
        if logged_at.is_none_or(|at| now.duration_since(at).as_secs() != 0) {
            *logged_at = Some(now);
            drop(logged_at);
            let origin = origin.and_then(|origin| origin.to_str().ok()).unwrap_or("none");
            let (code, route) = (&site.origin_code, &self.route.declaration.path);
            tracing::warn!(code, origin, expected, route, "Refused a request from another origin");
        }
        Err(Error::new(StatusCode::FORBIDDEN, "origin_not_allowed"))
    }

    fn take_stream_slot(&self) -> Result<Option<Arc<Slot>>, Error> {
        let Some(budget) = self.stream_budget.clone() else { return Ok(None) };
        let full = |_| Error::new(StatusCode::SERVICE_UNAVAILABLE, "too_many_streams");
        Ok(Some(Arc::new(Slot {
            _held: (budget.try_acquire_owned().map_err(full)?, self.site.streams.token()),
            stop: self.site.stop.clone(),
            max_message_bytes: self.route.declaration.body_limit,
        })))
    }

    async fn run(&self, request: Request) -> Result<Response, Error> {
        let (declared, started) = (&self.route.declaration, Instant::now());
        let (head, body) = request.into_parts();
        let body = timeout(declared.deadline, read_body(body, declared.body_limit))
            .await
            .map_err(|_| Error::new(StatusCode::REQUEST_TIMEOUT, "request_timeout"))??;
        let handler = (self.route.endpoint)(Request::from_parts(head, body), ());
        let time_left = declared.deadline.saturating_sub(started.elapsed());
        match timeout(time_left, AssertUnwindSafe(handler).catch_unwind()).await {
            Ok(Ok(response)) => Ok(response),
            Ok(Err(_)) => Err(Error::internal("the handler panicked")),
            Err(late) => {
                Err(Error::new(StatusCode::SERVICE_UNAVAILABLE, "timeout").caused_by(late))
            }
        }
    }
}

async fn read_body(body: Body, limit: usize) -> Result<Body, Error> {
    let too_large = || {
        Error::new(StatusCode::PAYLOAD_TOO_LARGE, "body_too_large")
            .message(format!("The body is over the limit of {limit} bytes."))
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|_| Error::bad_request("incomplete_body"))?;
        if bytes.len() + chunk.len() > limit {
            return Err(too_large());
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes.into())
}

/// A header that is sent twice has no one meaning, and counts as missing.
fn single(headers: &HeaderMap, name: HeaderName) -> Option<&HeaderValue> {
    let mut values = headers.get_all(name).into_iter();
    values.next().filter(|_| values.next().is_none())
}
