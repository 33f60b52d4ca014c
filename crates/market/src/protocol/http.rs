//! The kinds of route in Morphit's API, each with its rate limit and caching.
//!
//! The API is read-only and open to all, since everything in it is on a public chain.

use std::sync::Arc;
use std::time::Duration;

use gangway_web::axum::http::header::CACHE_CONTROL;
use gangway_web::axum::http::{HeaderName, HeaderValue};
use gangway_web::{Cache, Gate, RateLimit, Route, RouteHandler};

use super::query::Paging;

pub(crate) const LISTS: RateLimit = RateLimit::new("market_lists", 120, Duration::from_mins(1));
const LOOKUPS: RateLimit = RateLimit::new("market_lookups", 600, Duration::from_mins(1));
const READERS_PER_STREAM: usize = 10_000;
pub(super) const EVENT_STREAM: &str = "text/event-stream";

pub(crate) type Header = [(HeaderName, HeaderValue); 1];
pub(crate) const NO_STORE: Header = cache_control("no-store");

pub(crate) const fn cache_control(value: &'static str) -> Header {
    [(CACHE_CONTROL, HeaderValue::from_static(value))]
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

/// A route that returns one page of a list.
pub(crate) fn list<T, S>(path: &str, handler: impl RouteHandler<T, Arc<S>>) -> Route<Arc<S>>
where
    S: Send + Sync + 'static,
{
    get(path, handler).rate_limit(LISTS).query::<Paging>()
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
