//! Finishes a response: the route's format, then cookies, compression and caching.

use std::sync::Arc;

use axum::body::{Body, Bytes, HttpBody, to_bytes};
use axum::http::header::{
    CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, COOKIE, ETAG, SET_COOKIE, VARY,
};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use flate2::Compression;
use futures_util::StreamExt;
use gangway_core::Id;
use gangway_core::brand::Brand;
use serde_json::{Map, json};

use super::pipeline::ServerState;
use crate::encoding::{accepts, client_has, gzip, tag_of};
use crate::request::extract::has_media_type;
use crate::request::socket::StreamPermit;
use crate::route::{Declaration, Kind};
use crate::{Cache, Cookies, Error, Json};

pub(super) async fn finish(
    server: &ServerState,
    brand: &Brand,
    route: &Declaration,
    request: &HeaderMap,
    cookies: &Cookies,
    mut response: Response,
) -> Response {
    let request_id = || Id::generate(&server.clock, &server.random);
    if let Some(error) = take_error(&mut response, route) {
        write_error(&mut response, server, brand, route, request, &error, request_id());
    } else if route.kind == Kind::Envelope
        && has_media_type(response.headers(), "application/json")
        && let Some(data) = take_body(&mut response).await
    {
        let rest = format!(r#","error":null,"request_id":"{}"}}"#, request_id());
        *response.body_mut() = [br#"{"data":"#, &*data, rest.as_bytes()].concat().into();
    }
    if response.status().is_server_error() {
        cookies.forget_unsettled();
        response.headers_mut().remove(SET_COOKIE);
    }
    for change in cookies.take_changes() {
        response.headers_mut().append(SET_COOKIE, change);
    }
    // A static page has an `ETag`, and is already compressed.
    if route.kind == Kind::Page && !response.headers().contains_key(ETAG) {
        compress(&mut response, request).await;
    }
    let own_control = route.dialect.as_ref().and_then(|dialect| {
        dialect.finish(request, &mut response);
        response.headers().get(CACHE_CONTROL).cloned()
    });
    apply_cache(&mut response, route.cache, request).await;
    if let Some(control) = own_control {
        response.headers_mut().insert(CACHE_CONTROL, control);
    }
    response
}

/// Keeps `slot` for as long as the body lasts, and ends the body when `slot` says so.
pub(super) fn hold_stream(mut response: Response, slot: Arc<StreamPermit>) -> Response {
    if response.body().size_hint().exact().is_some() {
        return response;
    }
    // Otherwise nginx holds events back until its buffer is full.
    response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    let stopped = async move { slot.stop.cancelled().await };
    response.map(|body| Body::from_stream(body.into_data_stream().take_until(stopped)))
}

/// Takes the error out of a response. axum's own extractors fail with plain text, which gets a code
/// here. For a page with a parameter, that means a broken link, which is a page that does not
/// exist.
fn take_error(response: &mut Response, route: &Declaration) -> Option<Error> {
    let is_link = route.kind == Kind::Page && route.method.is_safe() && route.path.contains('{');
    let (status, is_text) = (response.status(), has_media_type(response.headers(), "text/plain"));
    response.extensions_mut().remove().or_else(|| match status.as_u16() {
        400 if is_text && is_link => {
            *response.status_mut() = StatusCode::NOT_FOUND;
            Some(Error::not_found())
        }
        400..500 if is_text => Some(Error::new(status, "bad_request")),
        500.. if is_text => Some(Error::internal("the handler failed with plain text")),
        _ => None,
    })
}

fn write_error(
    response: &mut Response,
    server: &ServerState,
    brand: &Brand,
    route: &Declaration,
    request: &HeaderMap,
    whole: &Error,
    request_id: Id,
) {
    let error = &*whole.0;
    if let Some(cause) = &error.cause {
        let (method, route, code) = (route.method.as_str(), &route.path, error.code);
        tracing::error!(method, route, code, %request_id, cause, "A request failed");
    }
    let with_fields = |key: &str| {
        let mut object = Map::from_iter([(key.to_owned(), error.code.into())]);
        object.extend(error.fields.clone().into_iter().filter(|(name, _)| name != key));
        object
    };
    let written = route.dialect.as_ref().map(|dialect| dialect.refuse(whole));
    let written = written.unwrap_or_else(|| match route.kind {
        Kind::Json | Kind::Stream { .. } => Json(with_fields("error")).into_response(),
        Kind::Page | Kind::Asset => {
            server.config.pages.error_page(brand, error, route, request, request_id)
        }
        Kind::Envelope => {
            let mut body = with_fields("code");
            body.insert("message".to_owned(), error.message.clone().into());
            Json(json!({ "data": null, "error": body, "request_id": request_id })).into_response()
        }
    });
    let (head, body) = written.into_parts();
    if route.dialect.is_some() {
        *response.status_mut() = head.status;
    }
    response.headers_mut().extend(head.headers);
    *response.body_mut() = body;
}

async fn compress(response: &mut Response, request: &HeaderMap) {
    response.headers_mut().append(VARY, HeaderValue::from_static("Accept-Encoding"));
    // Another site could learn a private page's secrets from how well its guesses compress.
    let is_cross_site = request.contains_key(COOKIE)
        && request.get("sec-fetch-site").is_some_and(|site| site == "cross-site");
    if accepts(request, "gzip")
        && !is_cross_site
        && response.headers().contains_key(CONTENT_TYPE)
        && !response.headers().contains_key(CONTENT_ENCODING)
        && let Some(body) = take_body(response).await
    {
        *response.body_mut() = gzip(&body, Compression::default()).into();
        response.headers_mut().insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    }
}

async fn apply_cache(response: &mut Response, cache: Cache, request: &HeaderMap) {
    let may_keep =
        response.status() == StatusCode::OK && !response.headers().contains_key(SET_COOKIE);
    let cache = if may_keep { cache } else { Cache::Never };
    let control = match cache {
        Cache::Never => HeaderValue::from_static("no-store"),
        Cache::Revalidate => HeaderValue::from_static("no-cache"),
        Cache::For(age) => ascii(format!("public, max-age={}", age.as_secs())),
        Cache::Immutable => HeaderValue::from_static("public, max-age=31536000, immutable"),
    };
    response.headers_mut().insert(CACHE_CONTROL, control);
    if cache == Cache::Never {
        return;
    }
    if !response.headers().contains_key(ETAG)
        && let Some(body) = take_body(response).await
    {
        response.headers_mut().insert(ETAG, ascii(tag_of(&body)));
        *response.body_mut() = body.into();
    }
    if response.headers().get(ETAG).is_some_and(|tag| client_has(request, tag)) {
        *response.status_mut() = StatusCode::NOT_MODIFIED;
        *response.body_mut() = Body::empty();
    }
}

/// Takes a body that is already in memory, and leaves one that streams.
async fn take_body(response: &mut Response) -> Option<Bytes> {
    response.body().size_hint().exact()?;
    to_bytes(std::mem::take(response.body_mut()), usize::MAX).await.ok()
}

fn ascii(text: String) -> HeaderValue {
    text.try_into().expect("digits and letters are a valid header value")
}
