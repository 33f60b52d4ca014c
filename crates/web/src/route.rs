//! How a route is declared. Every route must name a gate, and every limit has a default.

mod gate;
mod handler;
mod schema;

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method};
use axum::response::Response;
use futures_util::future::BoxFuture;
use gangway_core::db::Database;

pub use self::gate::{Gate, Verifier};
pub use self::handler::{RouteHandler, TypedJson, TypedResponse};
use self::schema::Schemas;
use crate::{Error, Service};

pub(crate) const DEFAULT_BODY_LIMIT: usize = 16 * 1024;
const DEFAULT_DEADLINE: Duration = Duration::from_secs(10);
pub(crate) const UPLOAD_DEADLINE: Duration = Duration::from_mins(5);

/// Everything that a route has declared. The router, the `routes` command and `/openapi.json` are
/// all built from this.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Declaration {
    /// Its method. A GET also answers HEAD.
    pub method: Method,
    /// Its path, with parameters as `{id}`.
    pub path: String,
    /// The service that serves it, or `None` for every service.
    pub service: Option<Service>,
    /// The only site of that service that serves it, or `None` for every site.
    pub site: Option<&'static str>,
    /// Who may call it.
    pub gate: Gate,
    /// The format of its responses.
    pub kind: Kind,
    /// How its responses may be cached.
    pub cache: Cache,
    /// The most bytes in a body.
    pub body_limit: usize,
    /// The time limit for reading the body and running the handler.
    pub deadline: Duration,
    /// The other origins that may read its responses.
    pub cors: Option<Cors>,
    /// The rate limit that its requests count against.
    pub rate_limit: Option<RateLimit>,
    /// Whether it is a [probe](Route::probe).
    pub is_probe: bool,
    /// Whether it is also served on the hosts of tenants other than the default one.
    pub serves_tenants: bool,
    pub(crate) isolated_hosts: Arc<[String]>,
    pub(crate) is_only_isolated: bool,
    pub(crate) dialect: Option<Arc<dyn Dialect>>,
    pub(crate) database: Option<Database>,
    pub(crate) is_upload: bool,
    /// The most bytes in one file, if its form takes [files](Route::files).
    pub(crate) file_limit: Option<usize>,
    pub(crate) is_not_found_page: bool,
    pub(crate) is_fallback: bool,
    pub(crate) is_closed: bool,
    pub(crate) is_preloaded: bool,
    pub(crate) listing: Option<Listing>,
    pub(crate) schemas: Schemas,
}

pub(crate) type Handle<S> = Arc<dyn Fn(Request, S) -> BoxFuture<'static, Response> + Send + Sync>;

/// Gives the values of a page's parameters, for the sitemap.
pub(crate) type ListValues<S> =
    Arc<dyn Fn(S) -> BoxFuture<'static, Result<Vec<String>, Error>> + Send + Sync>;

/// A method, a path, a [`Gate`], limits, and a handler that takes `State<S>`. A wrong declaration,
/// such as a path that is declared twice, stops the start.
///
/// By default it responds with raw JSON, with errors as `{"error":"code"}`. It accepts a body of 16
/// KiB, has 10 s, and is never cached. A handler is cancelled at its deadline or when the client
/// disconnects, so work that must follow a commit belongs in a worker.
#[must_use]
pub struct Route<S = ()> {
    pub(crate) declaration: Declaration,
    pub(crate) endpoint: Handle<S>,
    pub(crate) list_values: Option<ListValues<S>>,
}

impl<S: Clone + Send + Sync + 'static> Route<S> {
    /// A route for any method. Path parameters are written `/orders/{id}`.
    pub fn new<T>(
        method: Method,
        path: &str,
        gate: Gate,
        handler: impl RouteHandler<T, S>,
    ) -> Self {
        let declaration = Declaration {
            method,
            path: path.to_owned(),
            service: Some(Service::Website),
            site: None,
            gate,
            kind: Kind::Json,
            cache: Cache::Never,
            body_limit: DEFAULT_BODY_LIMIT,
            deadline: DEFAULT_DEADLINE,
            cors: None,
            rate_limit: Some(RateLimit::API),
            isolated_hosts: Arc::default(),
            is_only_isolated: false,
            dialect: None,
            database: None,
            is_upload: false,
            file_limit: None,
            is_not_found_page: false,
            is_fallback: false,
            is_closed: false,
            is_preloaded: false,
            is_probe: false,
            serves_tenants: false,
            listing: None,
            schemas: Schemas::default(),
        };
        let describe = handler.describer();
        let endpoint = move |request, state| handler.clone().handle(request, state);
        describe(Self { declaration, endpoint: Arc::new(endpoint), list_values: None })
    }

    /// A GET, which also answers HEAD.
    pub fn get<T>(path: &str, gate: Gate, handler: impl RouteHandler<T, S>) -> Self {
        Self::new(Method::GET, path, gate, handler)
    }

    /// A POST.
    pub fn post<T>(path: &str, gate: Gate, handler: impl RouteHandler<T, S>) -> Self {
        Self::new(Method::POST, path, gate, handler)
    }

    pub(crate) fn file(self) -> Self {
        self.kind(Kind::Asset).cache(Cache::Revalidate)
    }

    /// Moves it from the website to another service.
    pub fn service(mut self, service: Service) -> Self {
        self.declaration.service = Some(service);
        self
    }

    /// Serves it from whichever services the process runs.
    pub fn every_service(mut self) -> Self {
        self.declaration.service = None;
        self
    }

    /// Marks it as a health check for a load balancer or supervisor. Every service answers it,
    /// under any `Host`. No block list, rate limit or overload refuses it.
    pub fn probe(mut self) -> Self {
        self.declaration.is_probe = true;
        self.every_service().for_every_tenant().unlimited()
    }

    pub(crate) fn for_every_tenant(mut self) -> Self {
        self.declaration.serves_tenants = true;
        self
    }

    /// Serves it only on the hosts that `customer.json` binds to this site. There it replaces a
    /// route with the same method and path for all sites. Other hosts show the site `main`.
    pub fn site(mut self, name: &'static str) -> Self {
        self.declaration.site = Some(name);
        self
    }

    /// Also serves it on `hosts`, which are for scripts that must not get near a session. They need
    /// not be in `ALLOWED_HOSTS`. They show only such routes and the probes, and neither read nor
    /// set a cookie. The start fails if one of them would get our cookies from a browser.
    pub fn isolated_hosts(mut self, hosts: Arc<[String]>) -> Self {
        self.declaration.isolated_hosts = hosts;
        self
    }

    /// Serves it on no other hosts than its [isolated](Self::isolated_hosts) ones.
    pub fn only_on_isolated_hosts(mut self) -> Self {
        self.declaration.is_only_isolated = true;
        self
    }

    /// Serves it only on hosts where no other route has its path.
    pub fn fallback(mut self) -> Self {
        self.declaration.is_fallback = true;
        self
    }

    /// Keeps other origins' scripts, styles, fonts and images off this page, whatever the `CSP_*`
    /// settings allow on others. Use it for a page that handles passwords or keys.
    pub fn closed(mut self) -> Self {
        self.declaration.is_closed = true;
        self
    }

    /// Lets scripts on other origins call it.
    pub fn cors(mut self, cors: Cors) -> Self {
        self.declaration.cors = Some(cors);
        self
    }

    /// Counts calls against `class`, in place of `api` or `pages`.
    pub fn rate_limit(mut self, class: RateLimit) -> Self {
        self.declaration.rate_limit = Some(class);
        self
    }

    /// Counts calls against no rate limit.
    pub fn unlimited(mut self) -> Self {
        self.declaration.rate_limit = None;
        self
    }

    /// Formats its errors and headers as another protocol requires.
    pub fn dialect(mut self, dialect: Arc<dyn Dialect>) -> Self {
        self.declaration.dialect = Some(dialect);
        self
    }

    /// Gives the handler a [`Transaction`](crate::Transaction) in `db`. A request may then carry an
    /// `Idempotency-Key`. A retry with the same key gets the first response again, and writes
    /// nothing.
    pub fn transaction(mut self, db: &Database) -> Self {
        self.declaration.database = Some(db.clone());
        self
    }

    /// Gives the handler an [`Upload`](crate::Upload) of at most `bytes`, and 5 minutes. Uploads
    /// share a budget of their own, so slow ones never crowd out other requests.
    ///
    /// This is for a script or a program. An HTML form takes [`files`](Self::files) instead.
    pub fn upload(mut self, bytes: usize) -> Self {
        self.declaration.is_upload = true;
        self.body_limit(bytes).deadline(UPLOAD_DEADLINE)
    }

    /// What it has declared.
    pub fn declaration(&self) -> &Declaration {
        &self.declaration
    }

    /// Wraps responses as `{"data":…,"error":…,"request_id":…}`.
    pub fn envelope(self) -> Self {
        self.kind(Kind::Envelope)
    }

    /// Serves HTML. Responses are compressed, and errors are pages.
    pub fn page(self) -> Self {
        self.kind(Kind::Page)
    }

    /// Serves a WebSocket ([`Upgrade`](crate::Upgrade)) or server-sent events (axum's `Sse`) to at
    /// most `connections` clients at once. The deadline applies only to opening the stream, and the
    /// body limit applies to each incoming message. Shutdown ends the stream. If a signed-in user
    /// opened it, so does the end of their session, or a lower role.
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

    /// Sets how a successful response may be cached. The start fails if a route that checks its
    /// caller may be cached.
    pub fn cache(mut self, cache: Cache) -> Self {
        self.declaration.cache = cache;
        self
    }

    fn kind(mut self, kind: Kind) -> Self {
        self.declaration.kind = kind;
        if self.declaration.rate_limit == Some(RateLimit::API) {
            self.declaration.rate_limit = match kind {
                Kind::Page => Some(RateLimit::PAGES),
                Kind::Asset => None,
                _ => Some(RateLimit::API),
            };
        }
        self
    }

    /// Puts `value` among the extensions of each request, before the handler runs.
    pub(crate) fn with_extension(mut self, value: impl Clone + Send + Sync + 'static) -> Self {
        let inner = self.endpoint;
        self.endpoint = Arc::new(move |mut request, state| {
            request.extensions_mut().insert(value.clone());
            inner(request, state)
        });
        self
    }

    pub(crate) fn with_state(self, state: S) -> Route {
        let Self { declaration, endpoint, list_values } = self;
        Route {
            declaration,
            list_values: list_values.map(|list| {
                let state = state.clone();
                Arc::new(move |()| list(state.clone())) as ListValues<()>
            }),
            endpoint: Arc::new(move |request, ()| endpoint(request, state.clone())),
        }
    }
}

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
    pub(crate) is_costly: bool,
}

impl RateLimit {
    pub(crate) const API: Self = Self::new("api", 600, MINUTE);
    pub(crate) const PAGES: Self = Self::new("pages", 1_200, MINUTE);

    /// Allows at most `requests` in any period of length `window`.
    pub const fn new(name: &'static str, requests: u32, window: Duration) -> Self {
        Self { name, requests, window, code: "rate_limited", is_costly: false }
    }

    /// The code of its 429, in place of `rate_limited`.
    pub const fn code(self, code: &'static str) -> Self {
        Self { code, ..self }
    }

    /// Says that its requests take much work, as hashing a password does. Under load, each client's
    /// then run one at a time, so that a flood from some clients does not keep the others waiting.
    pub const fn costly(self) -> Self {
        Self { is_costly: true, ..self }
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

/// How a public page is described, in its head and in `llms.txt`.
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
