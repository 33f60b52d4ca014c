//! The kinds of route in Morphit's API, each with its rate limit and caching.
//!
//! The API is open to all and uses no cookie, since everything in it is on a public chain.

use std::sync::Arc;
use std::time::Duration;

use gangway_web::axum::http::header::CACHE_CONTROL;
use gangway_web::axum::http::{HeaderName, HeaderValue};
use gangway_web::{Cache, Dialect, Gate, RateLimit, Route, RouteHandler};
use serde::Serialize;

use super::query::Paging;
use super::wire;

/// These two name a route's class. [`Conventions`] gives the classes their configured rates.
pub(crate) const LISTS: RateLimit = lists(0);
pub(crate) const LOOKUPS: RateLimit = lookups(0);
const READERS_PER_STREAM: usize = 10_000;
pub(super) const EVENT_STREAM: &str = "text/event-stream";

pub(crate) type Header = [(HeaderName, HeaderValue); 1];
pub(crate) const NO_STORE: Header = cache_control("no-store");

pub(crate) const fn cache_control(value: &'static str) -> Header {
    [(CACHE_CONTROL, HeaderValue::from_static(value))]
}

const fn lists(per_minute: u32) -> RateLimit {
    RateLimit::new("market_lists", per_minute, Duration::from_mins(1))
}

const fn lookups(per_minute: u32) -> RateLimit {
    RateLimit::new("market_lookups", per_minute, Duration::from_mins(1))
}

/// What every route of the API has in common.
pub(crate) struct Conventions {
    /// Morphit's headers and error bodies.
    pub dialect: Arc<dyn Dialect>,
    pub max_body_bytes: usize,
    pub lists_per_minute: u32,
    pub lookups_per_minute: u32,
    /// The hosts of the web client, which calls the API on its own origin.
    pub client_hosts: Arc<[String]>,
}

impl Conventions {
    pub(crate) fn apply<S: Clone + Send + Sync + 'static>(&self, route: Route<S>) -> Route<S> {
        let route = match route.declaration().rate_limit {
            Some(LISTS) => route.rate_limit(lists(self.lists_per_minute)),
            Some(LOOKUPS) => route.rate_limit(lookups(self.lookups_per_minute)),
            _ => route,
        };
        (route.dialect(self.dialect.clone()))
            .body_limit(self.max_body_bytes)
            .isolated_hosts(self.client_hosts.clone())
    }
}

/// A route with no rate limit. The kernel adds an `ETag`, and the handler or the dialect sets
/// `Cache-Control`.
pub(crate) fn get<T, S>(path: &str, handler: impl RouteHandler<T, Arc<S>>) -> Route<Arc<S>>
where
    S: Send + Sync + 'static,
{
    Route::get(path, Gate::Open, handler).cache(Cache::Revalidate).unlimited()
}

/// A route that finds something by its key.
pub(crate) fn lookup<T, S>(path: &str, handler: impl RouteHandler<T, Arc<S>>) -> Route<Arc<S>>
where
    S: Send + Sync + 'static,
{
    get(path, handler).rate_limit(LOOKUPS)
}

/// A route that takes a body, from any origin.
pub(crate) fn post<T, S>(path: &str, handler: impl RouteHandler<T, Arc<S>>) -> Route<Arc<S>>
where
    S: Send + Sync + 'static,
{
    Route::post(path, Gate::Anonymous, handler).rate_limit(LOOKUPS)
}

/// A route that returns one page of a list.
pub(crate) fn list<T, S>(path: &str, handler: impl RouteHandler<T, Arc<S>>) -> Route<Arc<S>>
where
    S: Send + Sync + 'static,
{
    report(path, handler).query::<Paging>()
}

/// A route that is not paged, and shares its rate limit with the lists.
pub(crate) fn report<T, S>(path: &str, handler: impl RouteHandler<T, Arc<S>>) -> Route<Arc<S>>
where
    S: Send + Sync + 'static,
{
    get(path, handler).rate_limit(LISTS)
}

/// The most items in a list that is not paged, unless its route allows fewer.
pub(crate) const MAX_UNPAGED_ITEMS: usize = 10_000;
/// That many ordinary items fit in this. A slow reader keeps its whole response in memory.
const MAX_UNPAGED_BYTES: usize = 2 << 20;

/// The first `items`, up to the size that a list may have. Use it where users' text decides the
/// size of an item.
pub(crate) fn as_many_as_fit<T: Serialize>(mut items: Vec<T>) -> Vec<T> {
    let (mut json, mut bytes) = (Vec::new(), 0);
    let first_too_many = items.iter().position(|item| {
        json.clear();
        wire::write(&mut json, item);
        bytes += json.len() + ",".len();
        bytes > MAX_UNPAGED_BYTES
    });
    items.truncate(first_too_many.unwrap_or(usize::MAX));
    items
}

/// A route that sends server-sent events.
pub(crate) fn stream<T, S>(path: &str, handler: impl RouteHandler<T, Arc<S>>) -> Route<Arc<S>>
where
    S: Send + Sync + 'static,
{
    Route::get(path, Gate::Open, handler)
        .stream(READERS_PER_STREAM)
        .unlimited()
        .media_type(EVENT_STREAM)
}
