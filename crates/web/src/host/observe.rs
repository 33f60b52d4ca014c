//! What is reported about requests: traces, metrics and the access log.
//!
//! Tracing is the outermost stage. It sees every request and its final response, including errors
//! and caught panics. The access log names the route and the client's network, but never the query
//! or the full address.

use std::net::IpAddr;
use std::pin::pin;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue, Method};
use axum::response::Response;
use gangway_core::trace::Trace;
use gangway_core::{Random, Timestamp};
use ipnet::IpNet;
use tokio::time::Instant;

use super::pipeline::ServerState;
use crate::Declaration;

/// nginx's status for a client that disconnected before the response.
const CLIENT_LEFT: u16 = 499;

/// Is told about every request. It runs on the request's task, so it must not block.
pub trait Observer: Send + Sync {
    /// Whether a request's span will be recorded.
    fn samples(&self, route: &Declaration, trace: &Trace) -> bool;
    /// Called once for each request.
    fn finished(&self, exchange: &Exchange<'_>);
}

/// A finished request. For a stream, it ends when the response's headers are sent.
pub struct Exchange<'a> {
    /// For a request that matches no route, the path is `*`, so labels stay few.
    pub route: &'a Declaration,
    /// Its span.
    pub trace: Trace,
    /// The response's status.
    pub status: u16,
    /// When it arrived.
    pub arrived: Timestamp,
    /// How long it took.
    pub duration: Duration,
}

pub(super) async fn around<F: Future<Output = Response>>(
    server: &ServerState,
    route: &Declaration,
    request: Request,
    rest: impl FnOnce(Request) -> F,
) -> Response {
    let observer = server.observer.get();
    let mut trace = trace_of(request.headers(), &server.random);
    if let Some(observer) = observer {
        trace.is_sampled = observer.samples(route, &trace);
    }
    let (arrived, duration) = (server.clock.now(), Duration::ZERO);
    let exchange = Exchange { route, trace: trace.clone(), status: CLIENT_LEFT, arrived, duration };
    let mut report = ReportOnDrop { observer, exchange, started: Instant::now() };

    let header =
        HeaderValue::try_from(trace.to_string()).expect("hex digits are a valid header value");
    let mut response = trace.scope(pin!(rest(request))).await;
    response.headers_mut().insert("traceresponse", header);
    report.exchange.status = response.status().as_u16();
    response
}

fn trace_of(headers: &HeaderMap, random: &Random) -> Trace {
    let lines = |name| headers.get_all(name).iter().filter_map(|line| line.to_str().ok());
    let state = lines("tracestate").collect::<Vec<_>>().join(",");
    let followed = match lines("traceparent").collect::<Vec<_>>()[..] {
        [parent] => Trace::follow(parent, Some(&*state).filter(|it| !it.is_empty()), random),
        _ => None,
    };
    followed.unwrap_or_else(|| Trace::start(random))
}

/// Reports to the observer when dropped, which also happens if the client disconnects.
struct ReportOnDrop<'a> {
    observer: Option<&'a Arc<dyn Observer>>,
    exchange: Exchange<'a>,
    started: Instant,
}

impl Drop for ReportOnDrop<'_> {
    fn drop(&mut self) {
        self.exchange.duration = self.started.elapsed();
        if let Some(observer) = self.observer {
            observer.finished(&self.exchange);
        }
    }
}

/// `ACCESS_LOG`.
#[derive(Clone, Copy, Debug)]
pub(super) enum Verbosity {
    Off,
    Errors,
    /// Every error, and one success in this many.
    OneIn(u64),
}

impl FromStr for Verbosity {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match (&*text.to_ascii_lowercase(), text.parse()) {
            ("off", _) => Ok(Self::Off),
            ("errors", _) => Ok(Self::Errors),
            ("all", _) => Ok(Self::OneIn(1)),
            (_, Ok(every @ 1..)) => Ok(Self::OneIn(every)),
            _ => Err("must be all, errors, off, or N to log one success in N"),
        }
    }
}

pub(super) struct AccessLog {
    verbosity: Verbosity,
    successes: AtomicU64,
}

pub(super) struct Entry<'a> {
    pub(super) method: &'a Method,
    /// The declared path, since the one that was sent may hold a token.
    pub(super) route: &'a str,
    pub(super) host: &'a str,
    pub(super) client: IpAddr,
    pub(super) took: Duration,
}

impl AccessLog {
    pub(super) fn new(verbosity: Verbosity) -> Self {
        Self { verbosity, successes: AtomicU64::new(0) }
    }

    pub(super) fn wants(&self, response: &Response) -> bool {
        match (self.verbosity, response.status().as_u16()) {
            (Verbosity::Off, _) | (Verbosity::Errors, ..400) => false,
            (Verbosity::OneIn(every), ..400) => {
                self.successes.fetch_add(1, Ordering::Relaxed).is_multiple_of(every)
            }
            _ => true,
        }
    }
}

impl Entry<'_> {
    pub(super) fn write(&self, response: &Response) {
        let Self { method, route, host, .. } = *self;
        let (status, bytes) = (response.status().as_u16(), response.body().size_hint().exact());
        let client = masked(self.client);
        let duration_ms = u64::try_from(self.took.as_millis()).unwrap_or(u64::MAX);
        macro_rules! record {
            ($level:ident) => {
                tracing::$level!(%method, route, status, bytes, duration_ms, host, %client, "Request")
            };
        }
        match status {
            500.. => record!(error),
            400.. => record!(warn),
            _ => record!(info),
        }
    }
}

/// The /24 or /56 of `address`: enough to tell networks apart, and too little to name a person.
pub fn masked(address: IpAddr) -> IpNet {
    IpNet::new_assert(address, if address.is_ipv4() { 24 } else { 56 }).trunc()
}
