//! The security headers of every response. They are written last, so no handler can weaken them.

use std::str::FromStr;

use axum::http::header::{
    CONTENT_SECURITY_POLICY, InvalidHeaderValue, REFERRER_POLICY, STRICT_TRANSPORT_SECURITY,
    X_CONTENT_TYPE_OPTIONS, X_FRAME_OPTIONS,
};
use axum::http::{HeaderMap, HeaderName, HeaderValue};

use super::HttpConfig;
use super::origins::{Origin, is_host_name};
use crate::{Declaration, Service};

/// The only headers that are added to a dialect's response, and only if it has not set them.
const MINIMUM: [HeaderName; 5] = [
    CONTENT_SECURITY_POLICY,
    REFERRER_POLICY,
    STRICT_TRANSPORT_SECURITY,
    X_CONTENT_TYPE_OPTIONS,
    X_FRAME_OPTIONS,
];

const FIXED: [(&str, &str); 5] = [
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("permissions-policy", "camera=(), geolocation=(), microphone=()"),
    // With `no-referrer`, a browser would post our own forms with `Origin: null`, and an old
    // one would not say that they are ours.
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

/// The other origins that the content security policy allows.
#[derive(Clone, Debug, Default)]
pub(super) struct CspSources {
    pub(super) embed: Vec<CspSource>,
    pub(super) connect: Vec<CspSource>,
    pub(super) frame_ancestors: Vec<CspSource>,
}

/// An origin, optionally with `*.` before its host. It is parsed, so it cannot inject a directive.
#[derive(Clone, Debug)]
pub(super) struct CspSource(String);

impl FromStr for CspSource {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim_end_matches('/').to_ascii_lowercase();
        let is_socket = text.starts_with("ws");
        let plain = if is_socket { text.replacen("ws", "http", 1) } else { text.clone() };
        let plain = plain.replacen("://*.", "://any.", 1);
        let is_origin = plain
            .parse::<Origin>()
            .is_ok_and(|origin| origin.text == plain && is_host_name(&origin.host));
        is_origin.then_some(Self(text)).ok_or(
            "must be an https or wss origin such as https://*.example.com, with no path or :443",
        )
    }
}

pub(super) struct SecurityHeaders {
    usual: Vec<(HeaderName, HeaderValue)>,
    /// The console embeds nothing and is never framed, whatever other pages may do.
    admin: Vec<(HeaderName, HeaderValue)>,
}

impl SecurityHeaders {
    pub(super) fn new(origin: &Origin, config: &HttpConfig) -> Result<Self, InvalidHeaderValue> {
        let api = config.origin_of(Service::Api);
        let usual = list(origin, api, &config.sources)?;
        Ok(Self { usual, admin: list(origin, api, &CspSources::default())? })
    }

    pub(super) fn apply(&self, route: &Declaration, response: &mut HeaderMap) {
        let headers = if route.service == Some(Service::Admin) { &self.admin } else { &self.usual };
        if route.dialect.is_some() {
            for (name, value) in headers.iter().filter(|(name, _)| MINIMUM.contains(name)) {
                response.entry(name).or_insert_with(|| value.clone());
            }
            return;
        }
        response.remove(X_FRAME_OPTIONS);
        response.reserve(headers.len());
        for (name, value) in headers {
            response.insert(name, value.clone());
        }
    }
}

fn list(
    origin: &Origin,
    api: &Origin,
    sources: &CspSources,
) -> Result<Vec<(HeaderName, HeaderValue)>, InvalidHeaderValue> {
    let spaced =
        |list: &[CspSource]| list.iter().map(|it| format!(" {}", it.0)).collect::<String>();
    // Older Safari does not count a same-origin WebSocket as 'self'.
    let mut connect = format!(" {}", origin.socket());
    if api.host != origin.host {
        connect += &format!(" {} {}", api.text, api.socket());
    }
    connect += &spaced(&sources.connect);
    let embed = match &*spaced(&sources.embed) {
        "" => String::new(),
        others => format!("frame-src 'self'{others}; "),
    };
    let ancestors = spaced(&sources.frame_ancestors);
    let policy = format!(
        "default-src 'self'; connect-src 'self'{connect}; img-src 'self' data:; {embed}\
         object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors{}",
        if ancestors.is_empty() { " 'none'" } else { &ancestors },
    );
    let mut headers = vec![(CONTENT_SECURITY_POLICY, policy.try_into()?)];
    for (name, value) in FIXED {
        headers.push((HeaderName::from_static(name), HeaderValue::from_static(value)));
    }
    // This header cannot name several origins, so a list is left to the policy.
    if ancestors.is_empty() {
        headers.push((X_FRAME_OPTIONS, HeaderValue::from_static("DENY")));
    }
    if origin.is_https {
        headers.push((STRICT_TRANSPORT_SECURITY, HeaderValue::from_static("max-age=31536000")));
    }
    Ok(headers)
}
