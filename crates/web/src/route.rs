//! A route's one declaration. Nothing is served without a gate, and every limit has a default.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::Request;
use axum::handler::Handler;
use axum::http::{HeaderMap, Method};
use axum::response::Response;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use crate::Asset;

const DEFAULT_BODY_LIMIT: usize = 16 * 1024;
const DEFAULT_DEADLINE: Duration = Duration::from_secs(10);

/// Who may call a route. It is checked before the body is read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Gate {
    /// Anyone. Refused at start-up on a method that changes something.
    Open,
    /// Only a request whose `Origin` is exactly `PUBLIC_ORIGIN`. Browsers send none with a plain
    /// same-origin GET, but do with a WebSocket.
    SameOrigin,
}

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Json,
    Envelope,
    Page,
    Asset,
    Stream { connections: usize },
}

#[derive(Clone, Debug)]
pub(crate) struct Declaration {
    pub(crate) method: Method,
    pub(crate) path: String,
    pub(crate) gate: Gate,
    pub(crate) kind: Kind,
    pub(crate) cache: Cache,
    pub(crate) body_limit: usize,
    pub(crate) deadline: Duration,
}

type Endpoint<S> = Arc<dyn Fn(Request, S) -> BoxFuture<'static, Response> + Send + Sync>;

/// A method and path, the terms on which they are served, and a handler that takes `State<S>`.
///
/// Unless told otherwise it speaks raw JSON, with errors as `{"error":"code"}`; takes 16 KiB of
/// body; has 10 s; and is never cached. A handler is dropped at its deadline or when the client
/// leaves, so whatever must follow a commit belongs to a worker.
#[must_use]
pub struct Route<S = ()> {
    pub(crate) declaration: Declaration,
    pub(crate) endpoint: Endpoint<S>,
}

impl<S: Clone + Send + Sync + 'static> Route<S> {
    /// A route for any method. Path parameters are written `/orders/{id}`.
    pub fn new<T>(method: Method, path: &str, gate: Gate, handler: impl Handler<T, S>) -> Self {
        let declaration = Declaration {
            method,
            path: path.to_owned(),
            gate,
            kind: Kind::Json,
            cache: Cache::Never,
            body_limit: DEFAULT_BODY_LIMIT,
            deadline: DEFAULT_DEADLINE,
        };
        let endpoint = move |request, state| handler.clone().call(request, state).boxed();
        Self { declaration, endpoint: Arc::new(endpoint) }
    }

    /// A GET, which also answers HEAD.
    pub fn get<T>(path: &str, gate: Gate, handler: impl Handler<T, S>) -> Self {
        Self::new(Method::GET, path, gate, handler)
    }

    /// A POST.
    pub fn post<T>(path: &str, gate: Gate, handler: impl Handler<T, S>) -> Self {
        Self::new(Method::POST, path, gate, handler)
    }

    /// Serves `asset` at its hashed URL.
    pub fn asset(asset: &'static Asset) -> Self {
        Self::asset_at(asset.url(), asset).cache(Cache::Immutable)
    }

    /// Serves `asset` at a fixed path, such as `/favicon.ico`.
    pub fn asset_at(path: &str, asset: &'static Asset) -> Self {
        let serve = move |headers: HeaderMap| async move { asset.response(&headers) };
        Self::get(path, Gate::Open, serve).kind(Kind::Asset).cache(Cache::Revalidate)
    }

    /// Wraps replies as `{"data":…,"error":…,"request_id":…}`.
    pub fn envelope(self) -> Self {
        self.kind(Kind::Envelope)
    }

    /// Serves HTML: replies are compressed, and errors are pages.
    pub fn page(self) -> Self {
        self.kind(Kind::Page)
    }

    /// Serves a WebSocket ([`Upgrade`](crate::Upgrade)) or server-sent events (axum's `Sse`) to at
    /// most `connections` clients at once. The deadline covers only the opening; the body limit
    /// bounds each incoming message; shutdown ends the stream.
    pub fn stream(self, connections: usize) -> Self {
        self.kind(Kind::Stream { connections })
    }

    /// The most bytes that a request's body may have.
    pub fn body_limit(mut self, bytes: usize) -> Self {
        self.declaration.body_limit = bytes;
        self
    }

    /// The time for reading the body and running the handler.
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.declaration.deadline = deadline;
        self
    }

    /// Who may keep a successful reply.
    pub fn cache(mut self, cache: Cache) -> Self {
        self.declaration.cache = cache;
        self
    }

    fn kind(mut self, kind: Kind) -> Self {
        self.declaration.kind = kind;
        self
    }

    pub(crate) fn with_state(self, state: S) -> Route {
        let Self { declaration, endpoint } = self;
        Route {
            declaration,
            endpoint: Arc::new(move |request, ()| endpoint(request, state.clone())),
        }
    }
}
