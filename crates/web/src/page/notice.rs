//! The kernel's own page: an error, a missing page, or being offline.

use askama::Template;
use axum::http::{HeaderMap, StatusCode};
use gangway_core::Id;
use gangway_core::brand::Brand;

use super::scrub::{HIDDEN, Scrubber};
use crate::Declaration;
use crate::error::Details;

/// The headers that an error page may show in dev. Any other may be a credential.
const PLAIN_HEADERS: [&str; 7] =
    ["accept", "accept-language", "content-length", "content-type", "host", "origin", "user-agent"];

#[derive(Template)]
#[template(path = "notice.html")]
pub(super) struct Notice<'a> {
    brand: &'a Brand,
    style: &'a str,
    heading: &'a str,
    advice: &'a str,
    /// The error code and request id, for the visitor to give to support.
    reference: Option<String>,
    pub(super) diagnosis: Option<Diagnosis>,
}

/// The details of a failure, which are shown only in dev.
pub(super) struct Diagnosis {
    cause: String,
    route: String,
    headers: Vec<(String, String)>,
}

impl<'a> Notice<'a> {
    pub(super) fn error(brand: &'a Brand, style: &'a str, error: &'a Details, id: Id) -> Self {
        let (usual_heading, advice) = match error.status {
            StatusCode::NOT_FOUND => ("Page not found", "The link may be old, or mistyped."),
            StatusCode::TOO_MANY_REQUESTS => ("Too many requests", "Wait a little, then reload."),
            status if status.is_server_error() => {
                ("Something went wrong", "The fault is ours. Please try again in a moment.")
            }
            _ => (error.message.as_str(), ""),
        };
        let has_own_words = error.status.canonical_reason() != Some(&error.message);
        let mut reference = format!("Error {}: {}", error.status.as_u16(), error.code);
        if error.cause.is_some() {
            reference += &format!(", request {id}");
        }
        let heading = if has_own_words { &error.message } else { usual_heading };
        Self { brand, style, heading, advice, reference: Some(reference), diagnosis: None }
    }

    pub(super) fn offline(brand: &'a Brand, style: &'a str) -> Self {
        let (heading, advice) =
            ("You are offline", "Check your connection, then reload this page.");
        Self { brand, style, heading, advice, reference: None, diagnosis: None }
    }
}

impl Diagnosis {
    pub(super) fn new(
        scrubber: &Scrubber,
        cause: &str,
        route: &Declaration,
        request: &HeaderMap,
    ) -> Self {
        let headers = request.iter().map(|(name, value)| {
            let value = value.to_str().ok().filter(|_| PLAIN_HEADERS.contains(&name.as_str()));
            (name.to_string(), value.unwrap_or(HIDDEN).to_owned())
        });
        let route = format!("{} {}", route.method, route.path);
        Self { cause: scrubber.scrub(cause), route, headers: headers.collect() }
    }
}
