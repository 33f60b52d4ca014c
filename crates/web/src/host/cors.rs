//! CORS: the headers that let scripts on other origins read a response.

use axum::http::header::{
    ACCESS_CONTROL_ALLOW_CREDENTIALS, ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS,
    ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE, ORIGIN,
    VARY,
};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};

use super::HttpConfig;
use super::pipeline::single;
use crate::{Cors, Declaration, Service};

const ALLOWED_HEADERS: &str =
    "authorization, content-type, idempotency-key, if-none-match, traceparent, x-csrf-token";

/// Whether `origin` is one that may send cookies.
pub(super) fn trusts(cors: &Cors, origin: &str, config: &HttpConfig) -> bool {
    match cors {
        Cors::Anyone => false,
        Cors::Services => Service::ALL.iter().any(|&it| config.origin_of(it).text == origin),
        Cors::Only(origins) => origins.iter().any(|listed| listed == origin),
    }
}

/// The response to a preflight. It allows nothing unless [`add_headers`] then allows the origin.
pub(super) fn preflight(method: &Method) -> Response {
    let headers = [
        (ACCESS_CONTROL_ALLOW_METHODS, method.as_str()),
        (ACCESS_CONTROL_ALLOW_HEADERS, ALLOWED_HEADERS),
        (ACCESS_CONTROL_MAX_AGE, "600"),
    ];
    (StatusCode::NO_CONTENT, headers).into_response()
}

pub(super) fn add_headers(
    route: &Declaration,
    config: &HttpConfig,
    request: &HeaderMap,
    response: &mut HeaderMap,
) {
    let Some(cors) = &route.cors else { return };
    let text = HeaderValue::from_static;
    response.insert(ACCESS_CONTROL_EXPOSE_HEADERS, text("etag, retry-after"));
    if *cors == Cors::Anyone {
        response.insert(ACCESS_CONTROL_ALLOW_ORIGIN, text("*"));
        response.insert("cross-origin-resource-policy", text("cross-origin"));
        return;
    }
    response.append(VARY, text("Origin"));
    if let Some(origin) = single(request, ORIGIN)
        && origin.to_str().is_ok_and(|origin| trusts(cors, origin, config))
    {
        response.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
        if route.gate.allows_cookies() {
            response.insert(ACCESS_CONTROL_ALLOW_CREDENTIALS, text("true"));
        }
    }
}
