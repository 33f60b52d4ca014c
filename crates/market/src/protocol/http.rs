//! Morphit's HTTP API. It is read-only and open to all: everything in it is on a public chain.

use std::sync::Arc;
use std::time::Duration;

use gangway_web::axum::body::Body;
use gangway_web::axum::handler::Handler;
use gangway_web::axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use gangway_web::axum::http::{HeaderName, HeaderValue};
use gangway_web::{Cache, Dialect, Gate, IntoResponse, RateLimit, Response, Route};

use super::query::{Filters, Paging, Sorting};
use crate::features::chat::routes as chat;
use crate::features::live::DirectoryResponse;
use crate::features::orders::{routes as orderbook, shapes};
use crate::features::profiles::queries::Profile;
use crate::features::profiles::routes as accounts;
use crate::features::releases::routes::Release;
use crate::features::state::{MarketState, SiteSettings};
use crate::web::dialect::Morphit;
use crate::web::health as instance;

pub(crate) const MINUTE: Duration = Duration::from_secs(60);
pub(crate) const LISTS: RateLimit = RateLimit::new("market_lists", 120, MINUTE);
pub(crate) const LOOKUPS: RateLimit = RateLimit::new("market_lookups", 600, MINUTE);
pub(crate) const READERS_PER_STREAM: usize = 10_000;
pub(crate) const EVENT_STREAM: &str = "text/event-stream";

pub(crate) type Header = [(HeaderName, HeaderValue); 1];
pub(crate) const NO_STORE: Header = cache_control("no-store");

pub(crate) const fn cache_control(value: &'static str) -> Header {
    [(CACHE_CONTROL, HeaderValue::from_static(value))]
}

pub(crate) fn routes(
    settings: &SiteSettings,
) -> impl Iterator<Item = Route<Arc<MarketState>>> + use<> {
    let routes = [
        list("/v1/orderbook", orderbook::page)
            .reply::<shapes::BookPage>()
            .query::<Filters>()
            .query::<Sorting>()
            .summary("The orders that are live and paid for"),
        list("/v1/orders/{account}", accounts::orders)
            .reply::<shapes::Orders>()
            .summary("Every order of an account"),
        list("/v1/accounts/{account}/feedback", accounts::feedback)
            .reply::<accounts::Reviews>()
            .summary("The reviews that an account has received"),
        list("/v1/chat/{a}/{b}", chat::page)
            .reply::<shapes::Messages>()
            .summary("The encrypted messages between two accounts"),
        get("/v1/profiles/{account}", accounts::profile)
            .reply::<Profile>()
            .rate_limit(LOOKUPS)
            .summary("A profile"),
        get("/v1/profiles", accounts::profiles)
            .reply::<accounts::Profiles>()
            .rate_limit(LOOKUPS)
            .query::<accounts::Batch>()
            .summary("Up to 100 profiles"),
        get("/v1/release", instance::release)
            .reply::<Release>()
            .rate_limit(LOOKUPS)
            .summary("The newest release"),
        get("/v1/instances", instance::directory)
            .reply::<DirectoryResponse>()
            .query::<instance::Wanted>()
            .summary("The instances that the chain lists"),
        get("/v1/health", instance::health)
            .reply::<shapes::Health>()
            .summary("How far this instance trails the chain"),
        stream("/v1/orderbook/stream", orderbook::stream)
            .query::<Filters>()
            .query::<orderbook::Focus>()
            .summary("The order book, and then its changes"),
        stream("/v1/chat/{a}/{b}/stream", chat::stream).summary("A conversation, as it goes on"),
        stream("/v1/instances/stream", instance::directory_stream)
            .summary("The directory, and then its changes"),
    ];
    let morphit: Arc<dyn Dialect> = Arc::new(Morphit::new(settings.allowed_origins.clone()));
    routes.into_iter().map(move |route| route.dialect(morphit.clone()))
}

/// The kernel adds the `ETag`; `Cache-Control` is the handler's or the dialect's.
pub(crate) fn get<T>(
    path: &str,
    handler: impl Handler<T, Arc<MarketState>>,
) -> Route<Arc<MarketState>> {
    Route::get(path, Gate::Open, handler).cache(Cache::Revalidate).unlimited()
}

pub(crate) fn list<T>(
    path: &str,
    handler: impl Handler<T, Arc<MarketState>>,
) -> Route<Arc<MarketState>> {
    get(path, handler).rate_limit(LISTS).query::<Paging>()
}

pub(crate) fn stream<T>(
    path: &str,
    handler: impl Handler<T, Arc<MarketState>>,
) -> Route<Arc<MarketState>> {
    Route::get(path, Gate::Open, handler)
        .stream(READERS_PER_STREAM)
        .unlimited()
        .media_type(EVENT_STREAM)
}

pub(crate) fn events(body: Body) -> Response {
    (cache_control("no-store, no-transform"), [(CONTENT_TYPE, EVENT_STREAM)], body).into_response()
}
