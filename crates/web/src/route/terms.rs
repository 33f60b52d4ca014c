//! The options that a route can declare: caching, format, rate limit, CORS and dialect.

use std::fmt::Debug;
use std::time::Duration;

use axum::http::HeaderMap;
use axum::http::request::Parts;
use axum::response::Response;

use crate::Error;

const MINUTE: Duration = Duration::from_secs(60);

/// How a successful response may be cached. An error, or a response that sets a cookie, is never
/// cached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cache {
    /// It is not cached. This is the default.
    Never,
    /// Any cache may keep it, but must check its `ETag` before each use.
    Revalidate,
    /// Any cache may keep it for this long.
    For(Duration),
    /// Any cache may keep it for a year, because the URL changes with the content.
    Immutable,
}

/// The format of a route's responses and errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// Raw JSON, with errors as `{"error":"code"}`.
    Json,
    /// JSON inside `{"data":…,"error":…,"request_id":…}`.
    Envelope,
    /// HTML.
    Page,
    /// An embedded file.
    Asset,
    /// A WebSocket or server-sent events.
    Stream {
        /// How many may be open at once.
        connections: usize,
    },
}

/// A class of routes that share one request limit for each client. `RATE_LIMITS` can change it by
/// name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RateLimit {
    pub(crate) name: &'static str,
    pub(crate) requests: u32,
    pub(crate) window: Duration,
    pub(crate) code: &'static str,
}

impl RateLimit {
    pub(crate) const API: Self = Self::new("api", 600, MINUTE);
    pub(crate) const PAGES: Self = Self::new("pages", 1_200, MINUTE);

    /// Allows at most `requests` in any period of length `window`.
    pub const fn new(name: &'static str, requests: u32, window: Duration) -> Self {
        Self { name, requests, window, code: "rate_limited" }
    }

    /// The code of its 429, in place of `rate_limited`.
    pub const fn code(self, code: &'static str) -> Self {
        Self { code, ..self }
    }
}

/// Which other origins' scripts may call a route and read its response. Behind
/// [`Gate::Anonymous`](crate::Gate::Anonymous), none of them may send cookies.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cors {
    /// Any origin, without cookies. The gate still applies.
    Anyone,
    /// The origins of this deployment's services, with cookies. They pass the gate's origin check.
    Services,
    /// These origins, written as browsers send them, with cookies. They pass the gate's origin
    /// check.
    Only(Vec<String>),
}

/// How a public page is listed in `llms.txt`.
#[derive(Clone, Debug)]
pub(crate) struct Listing {
    pub(crate) title: String,
    pub(crate) summary: String,
}

/// The conventions of a protocol that someone else defines, for [`Route::dialect`].
///
/// Its routes get the path and query as they were sent, and keep every header that they set. The
/// dialect also answers wrong methods on those routes, and unknown paths that share their first
/// segment. On a host with no route at `/`, it answers all unknown paths. Limits, gates and the
/// host check still apply.
///
/// [`Route::dialect`]: crate::Route::dialect
pub trait Dialect: Debug + Send + Sync + 'static {
    /// May return a response in place of the route's. It runs before the gate is checked or the
    /// body is read.
    fn intercept(&self, _request: &Parts) -> Option<Response> {
        None
    }

    /// Writes any error: a handler's, or the kernel's own such as `not_found`,
    /// `method_not_allowed` or `rate_limited`. `Retry-After` is added where there is one.
    fn refuse(&self, error: &Error) -> Response;

    /// Makes the final changes to every response, including errors.
    fn finish(&self, _request: &HeaderMap, _reply: &mut Response) {}
}
