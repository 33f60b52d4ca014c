//! The outermost stage. It sees every request and its final response, including errors and caught
//! panics. It gives each request a trace, and reports the result to the observer.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue};
use axum::response::Response;
use gangway_core::trace::Trace;
use gangway_core::{Random, Timestamp};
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
    let mut report = Report { observer, exchange, started: Instant::now() };

    let header =
        HeaderValue::try_from(trace.to_string()).expect("hex digits are a valid header value");
    let mut response = trace.scope(rest(request)).await;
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
struct Report<'a> {
    observer: Option<&'a Arc<dyn Observer>>,
    exchange: Exchange<'a>,
    started: Instant,
}

impl Drop for Report<'_> {
    fn drop(&mut self) {
        self.exchange.duration = self.started.elapsed();
        if let Some(observer) = self.observer {
            observer.finished(&self.exchange);
        }
    }
}
