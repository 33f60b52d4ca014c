//! How often one client may call a route, and from which other origins.

use std::time::Duration;

const MINUTE: Duration = Duration::from_secs(60);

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
