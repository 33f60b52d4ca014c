//! The requests that a stand-in has received.

use axum::http::{HeaderMap, Method};
use serde_json::Value;
use url::form_urlencoded;

/// A request to a stand-in's API.
#[derive(Clone, Debug)]
pub struct Call {
    /// Its method.
    pub method: Method,
    /// Its path.
    pub path: String,
    /// Its query, as sent.
    pub query: String,
    /// Its headers.
    pub headers: HeaderMap,
    /// Its body.
    pub body: String,
}

/// A request, and the JSON with which the stand-in answered it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exchange {
    /// The request.
    pub call: Call,
    /// The status of the reply.
    pub status: u16,
    /// The body of the reply.
    pub reply: Value,
}

impl Call {
    /// The value of a header.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The body's JSON, or else the fields of its form or query as one flat object.
    pub fn fields(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| {
            let form = if self.body.is_empty() { &self.query } else { &self.body };
            form_urlencoded::parse(form.as_bytes()).into_owned().collect()
        })
    }

    /// Whether it changes something. PayPal's sign-in and signature check are POSTs that do not.
    pub(crate) fn is_change(&self) -> bool {
        let is_read =
            ["/v1/oauth2/", "/v1/notifications/"].iter().any(|it| self.path.starts_with(it));
        self.method == Method::POST && !is_read
    }

    pub(crate) fn route(&self) -> (&str, Vec<&str>) {
        (self.method.as_str(), self.path.split('/').skip(1).collect())
    }
}
