//! The security headers that every reply carries.

use axum::http::header::InvalidHeaderValue;
use axum::http::{HeaderMap, HeaderValue};

use super::origin::Origin;

const FIXED: [(&str, &str); 6] = [
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("permissions-policy", "camera=(), geolocation=(), microphone=()"),
    // With `no-referrer`, a browser would post our own forms with `Origin: null`.
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

pub(super) fn security(origin: &Origin) -> Result<HeaderMap, InvalidHeaderValue> {
    // Older Safari does not count a same-origin WebSocket as 'self'.
    let socket = origin.text.replacen("http", "ws", 1);
    let policy = format!(
        "default-src 'self'; connect-src 'self' {socket}; img-src 'self' data:; \
         object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    );
    let mut headers = HeaderMap::new();
    headers.insert("content-security-policy", policy.try_into()?);
    for (name, value) in FIXED {
        headers.insert(name, HeaderValue::from_static(value));
    }
    if origin.is_https {
        headers.insert("strict-transport-security", HeaderValue::from_static("max-age=31536000"));
    }
    Ok(headers)
}
