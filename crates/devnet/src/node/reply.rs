//! What a client gets back, including nothing at all.

use std::fmt;

use crate::Devnet;
use crate::rpc::{Answers, Request};

/// The outcome of one request.
#[derive(Debug)]
pub enum Reply {
    /// The body is JSON if the status is 200, and need not be UTF-8.
    Http { status: u16, body: Vec<u8> },
    /// The connection closed with no reply. The request may have been handled.
    Dropped,
    /// No reply will ever come.
    Hang,
    /// Only `broadcast_transaction_synchronous` gets this: its reply waits for a block.
    Deferred(Deferred),
}

impl Reply {
    pub(super) fn json(body: Vec<u8>) -> Self {
        Self::Http { status: 200, body }
    }

    /// The kind of page that a proxy in front of a node sends.
    pub(crate) fn page(status: u16, title: &str) -> Self {
        let body = format!("<html><body><h1>{status} {title}</h1></body></html>");
        Self::Http { status, body: body.into() }
    }
}

/// `json` with each string ended at its first NUL.
pub(super) fn cut_at_nul(json: &[u8]) -> Vec<u8> {
    let (mut kept, mut rest, mut is_cutting) = (Vec::new(), json, false);
    while let Some(&first) = rest.first() {
        is_cutting = rest.starts_with(br"\u0000") || (is_cutting && first != b'"');
        let (unit, after) = rest.split_at(if first == b'\\' { 2 } else { 1 });
        if !is_cutting {
            kept.extend(unit);
        }
        rest = after;
    }
    kept
}

/// A way to be unavailable. The request is not handled in any of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outage {
    /// Every connection drops.
    Down,
    /// Every request waits for ever.
    Hanging,
    /// 429, with a page.
    RateLimited,
    /// 502, with a page.
    BadGateway,
    /// 200, with the error of a node that cannot lock its database.
    Busy,
}

impl Outage {
    pub(super) fn reply(self, request: &Request) -> Reply {
        match self {
            Self::Down => Reply::Dropped,
            Self::Hanging => Reply::Hang,
            Self::RateLimited => Reply::page(429, "Too Many Requests"),
            Self::BadGateway => Reply::page(502, "Bad Gateway"),
            Self::Busy => Reply::json(request.database_busy()),
        }
    }
}

/// A reply that is ready once its transaction is in a block or has expired.
pub struct Deferred {
    devnet: Devnet,
    answers: Answers,
}

impl Deferred {
    pub(super) fn new(devnet: Devnet, answers: Answers) -> Self {
        Self { devnet, answers }
    }

    /// The body, with status 200, if it is ready.
    pub fn poll(&self) -> Option<Vec<u8>> {
        self.answers.body(&self.devnet.chain())
    }
}

impl fmt::Debug for Deferred {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Deferred").finish_non_exhaustive()
    }
}
