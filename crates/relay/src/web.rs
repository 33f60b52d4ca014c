//! The relay's routes, and the conventions that Morphit's client expects of them.
//!
//! The client calls `/relay/v1/…`, and Morphit's nginx file strips `/relay`. So both are served.

pub(crate) mod account;
mod origins;
mod push;

use std::sync::Arc;

use gangway_web::axum::extract::FromRequestParts;
use gangway_web::axum::http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_MAX_AGE, CONTENT_LENGTH, CONTENT_TYPE, ORIGIN, TRANSFER_ENCODING, VARY,
};
use gangway_web::axum::http::{HeaderMap, HeaderValue, request};
use gangway_web::{
    ClientAddress, Dialect, Error, Gate, IntoResponse, Json, Method, Response, Route, State,
    StatusCode, TypedJson,
};
use serde_json::json;

use self::origins::Origins;
use crate::domain::limits::Client;
use crate::service::RelayState;
use crate::service::health::Health;

const MAX_BODY_BYTES: usize = 65_536;

type Shared = Arc<RelayState>;

pub(crate) fn routes(relay: &RelayState) -> Vec<Route<Shared>> {
    let client_hosts =
        relay.market.as_ref().map(|market| market.client_hosts()).unwrap_or_default();
    let origins = Origins::of(relay, &client_hosts);
    let health = |path| {
        Route::get(path, Gate::Open, health).summary("The relay's nodes, funds and sign-ups")
    };
    let mut routes = vec![
        health("/relay/v1/health"),
        // Market has this path too.
        health("/v1/health").fallback(),
        // The client's files would answer there otherwise.
        Route::get("/relay/{*path}", Gate::Open, async || Error::not_found())
            .only_on_isolated_hosts(),
    ];
    for prefix in ["/relay/v1", "/v1"] {
        routes.extend(account::routes(prefix));
        routes.extend(push::routes(prefix));
    }
    let dialect: Arc<dyn Dialect> = Arc::new(Conventions { origins });
    let finish = |route: Route<Shared>| {
        route
            .dialect(dialect.clone())
            .body_limit(MAX_BODY_BYTES)
            .isolated_hosts(client_hosts.clone())
    };
    routes.into_iter().map(finish).collect()
}

async fn health(State(relay): State<Shared>) -> TypedJson<Health> {
    TypedJson(relay.health().await)
}

impl FromRequestParts<Shared> for Client {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut request::Parts, relay: &Shared) -> Result<Self, Error> {
        let ClientAddress(address) = ClientAddress::from_request_parts(parts, relay).await?;
        Ok(Self::at(address, &relay.settings.key))
    }
}

/// Whether `text` has at most `max` UTF-16 units, which is how Morphit measures.
fn fits(text: &str, max: usize) -> bool {
    text.encode_utf16().count() <= max
}

#[derive(Debug)]
struct Conventions {
    origins: Origins,
}

impl Dialect for Conventions {
    fn intercept(&self, request: &request::Parts) -> Option<Response> {
        let header = |name| request.headers.get(name).and_then(|value| value.to_str().ok());
        let length = header(CONTENT_LENGTH).and_then(|length| length.parse::<usize>().ok());
        let media_type = header(CONTENT_TYPE).and_then(|text| text.split(';').next());
        let is_json =
            media_type.is_some_and(|it| it.trim().eq_ignore_ascii_case("application/json"));
        let (status, why) = match request.method {
            Method::OPTIONS => return Some(StatusCode::NO_CONTENT.into_response()),
            _ if header(TRANSFER_ENCODING).is_some() => {
                (StatusCode::LENGTH_REQUIRED, "A body must declare its length.".to_owned())
            }
            _ if length > Some(MAX_BODY_BYTES) => (
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("A body has at most {MAX_BODY_BYTES} bytes."),
            ),
            Method::POST if !is_json => (
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "Send the body as application/json.".to_owned(),
            ),
            Method::POST if account::needs_origin(request.uri.path()) => {
                return self.origins.check(&request.headers).err().map(IntoResponse::into_response);
            }
            _ => return None,
        };
        Some(self.refuse(&Error::new(status, "malformed_request").message(why)))
    }

    fn refuse(&self, error: &Error) -> Response {
        let code = match error.status().as_u16() {
            404 | 405 => {
                return (StatusCode::NOT_FOUND, Json(json!({ "status": "not_found" })))
                    .into_response();
            }
            429 => "rate_limited",
            503 | 504 => "chain_unavailable",
            500.. => "internal",
            403 => error.code(),
            _ => "malformed_request",
        };
        (error.status(), Json(account::rejection(code, error.text()))).into_response()
    }

    fn finish(&self, request: &HeaderMap, reply: &mut Response) {
        let (headers, text) = (reply.headers_mut(), HeaderValue::from_static);
        headers.append(VARY, text("Origin"));
        if let Some(origin) = request.get(ORIGIN).filter(|_| self.origins.check(request).is_ok()) {
            headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
            headers.insert(ACCESS_CONTROL_ALLOW_METHODS, text("GET, POST, OPTIONS"));
            headers.insert(ACCESS_CONTROL_ALLOW_HEADERS, text("content-type"));
            headers.insert(ACCESS_CONTROL_MAX_AGE, text("600"));
        }
    }
}
