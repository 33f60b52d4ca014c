//! One log record for each request. It names the route and the client's network, but never the
//! query or the full address.

use std::net::IpAddr;
use std::str::FromStr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::body::HttpBody;
use axum::http::Method;
use axum::response::Response;
use ipnet::IpNet;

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
