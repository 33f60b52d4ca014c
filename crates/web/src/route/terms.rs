//! The terms that a route can declare, other than its gate.

use std::fmt;
use std::time::Duration;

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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Json => "json",
            Self::Envelope => "envelope",
            Self::Page => "page",
            Self::Asset => "asset",
            Self::Stream { .. } => "stream",
        })
    }
}
