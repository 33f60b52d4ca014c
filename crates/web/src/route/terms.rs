//! The terms that a route can declare, other than its gate.

use std::time::Duration;

const MINUTE: Duration = Duration::from_secs(60);

/// Who may keep a successful reply. An error, or a reply that sets a cookie, is never kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cache {
    /// No one. The default.
    Never,
    /// Anyone, if they check its `ETag` before each use.
    Revalidate,
    /// Anyone, for this long.
    For(Duration),
    /// Anyone, for good: the URL changes with the content.
    Immutable,
}

/// What a route replies with, and so how its errors look.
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

/// A class of routes that share one allowance per client. `RATE_LIMITS` can change it by name.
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

    /// At most `requests` in any stretch of time as long as `window`.
    pub const fn new(name: &'static str, requests: u32, window: Duration) -> Self {
        Self { name, requests, window, code: "rate_limited" }
    }

    /// The code of its 429, in place of `rate_limited`.
    pub const fn code(self, code: &'static str) -> Self {
        Self { code, ..self }
    }
}

/// Which other origins' scripts may call a route and read its reply.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cors {
    /// Any, without cookies. The gate still applies.
    Anyone,
    /// Those of this deployment's services, with cookies. They pass the gate's origin check.
    Services,
    /// These, written as browsers send them, with cookies. They pass the gate's origin check.
    Only(Vec<String>),
}

/// How a public page is listed in `llms.txt`.
#[derive(Clone, Debug)]
pub(crate) struct Listing {
    pub(crate) title: String,
    pub(crate) summary: String,
}
