//! Who may call a route.

use std::fmt;

use gangway_core::config::Secret;

/// Who may call a route. It is checked before the body is read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Gate {
    /// Anyone. Refused at start-up on a method that changes something.
    Open,
    /// Only a request whose `Origin` is exactly `PUBLIC_ORIGIN`. Browsers send none with a plain
    /// same-origin GET, but do with a WebSocket.
    SameOrigin,
    /// Only a program that sends `Authorization: Bearer` with this secret.
    Bearer(Secret),
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Open => "open",
            Self::SameOrigin => "same-origin",
            Self::Bearer(_) => "bearer",
        })
    }
}
