//! The headers and error bodies that Morphit's clients expect.

use gangway_web::axum::http::header::{
    ACCESS_CONTROL_ALLOW_ORIGIN, CACHE_CONTROL, CONTENT_LENGTH, ORIGIN, TRANSFER_ENCODING, VARY,
};
use gangway_web::axum::http::{HeaderMap, HeaderValue, request};
use gangway_web::{Dialect, Error, IntoResponse, Json, Method, Response, StatusCode};
use serde_json::json;

const MAX_BODY_BYTES: u64 = 4_096;

const ON_EVERY_REPLY: [(&str, &str); 8] = [
    ("access-control-allow-headers", "content-type"),
    ("access-control-allow-methods", "GET, OPTIONS"),
    ("access-control-max-age", "600"),
    ("content-security-policy", "default-src 'none'; frame-ancestors 'none'; base-uri 'none'"),
    ("cross-origin-resource-policy", "cross-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

#[derive(Debug)]
pub(crate) struct Morphit {
    allowed_origins: Vec<String>,
}

impl Morphit {
    pub(crate) fn new(allowed_origins: Vec<String>) -> Self {
        Self { allowed_origins }
    }
}

impl Dialect for Morphit {
    fn intercept(&self, request: &request::Parts) -> Option<Response> {
        if request.method == Method::OPTIONS {
            return Some(StatusCode::NO_CONTENT.into_response());
        }
        // The limit is checked here, not by each route, because it applies to unknown paths and
        // methods too.
        let length = request.headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok());
        let (status, why) = if request.headers.contains_key(TRANSFER_ENCODING) {
            (StatusCode::LENGTH_REQUIRED, "A body must declare its length.")
        } else if length?.parse::<u64>().ok()? > MAX_BODY_BYTES {
            (StatusCode::PAYLOAD_TOO_LARGE, "The body is over the limit of 4096 bytes.")
        } else {
            return None;
        };
        Some(self.refuse(&Error::new(status, "bad_request").message(why)))
    }

    fn refuse(&self, error: &Error) -> Response {
        let is_wrong_method = error.status() == StatusCode::METHOD_NOT_ALLOWED;
        let error = if is_wrong_method { &Error::not_found() } else { error };
        let code = match error.status().as_u16() {
            404 => "not_found",
            429 => "rate_limited",
            503 => "unavailable",
            500.. => "internal",
            _ => "bad_request",
        };
        let body = json!({ "status": "error", "code": code, "message": error.text() });
        (error.status(), Json(body)).into_response()
    }

    fn finish(&self, request: &HeaderMap, reply: &mut Response) {
        let is_passing = reply.status() == StatusCode::SERVICE_UNAVAILABLE;
        let usual = if is_passing { "no-store" } else { "public, max-age=3" };
        let headers = reply.headers_mut();
        headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static(usual));
        for (name, value) in ON_EVERY_REPLY {
            headers.insert(name, HeaderValue::from_static(value));
        }
        if let Some(origin) = request.get(ORIGIN)
            && self.allowed_origins.iter().any(|allowed| allowed == origin)
        {
            headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
            headers.insert(VARY, HeaderValue::from_static("Origin"));
        }
    }
}
