//! The security headers of every response. They are written last, so no handler can weaken them.

use axum::http::header::{
    CONTENT_SECURITY_POLICY, InvalidHeaderValue, REFERRER_POLICY, STRICT_TRANSPORT_SECURITY,
    X_CONTENT_TYPE_OPTIONS, X_FRAME_OPTIONS,
};
use axum::http::{HeaderMap, HeaderName, HeaderValue};

use super::HttpConfig;
use super::origins::Origin;
use super::policy::Policy;
use crate::{Declaration, Service};

/// The only headers that are added to a dialect's response, and only if it has not set them.
const MINIMUM: [HeaderName; 5] = [
    CONTENT_SECURITY_POLICY,
    REFERRER_POLICY,
    STRICT_TRANSPORT_SECURITY,
    X_CONTENT_TYPE_OPTIONS,
    X_FRAME_OPTIONS,
];

const FIXED: [(&str, &str); 3] = [
    ("cross-origin-resource-policy", "same-origin"),
    // With `no-referrer`, a browser would post our own forms with `Origin: null`, and an old
    // one would not say that they are ours.
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

type Headers = Vec<(HeaderName, HeaderValue)>;

pub(super) struct SecurityHeaders {
    usual: Headers,
    closed: Headers,
    /// The console loads and embeds nothing, and is never framed, whatever other pages may do.
    admin: Headers,
}

impl SecurityHeaders {
    pub(super) fn new(origin: &Origin, config: &HttpConfig) -> Result<Self, InvalidHeaderValue> {
        let list = |policy| list(origin, config.origin_of(Service::Api), policy);
        let (closed, admin) = (config.policy.closed(), Policy::default());
        Ok(Self { usual: list(&config.policy)?, closed: list(&closed)?, admin: list(&admin)? })
    }

    pub(super) fn apply(&self, route: &Declaration, response: &mut HeaderMap) {
        let headers = match route.service {
            Some(Service::Admin) => &self.admin,
            _ if route.is_closed => &self.closed,
            _ => &self.usual,
        };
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

fn list(origin: &Origin, api: &Origin, policy: &Policy) -> Result<Headers, InvalidHeaderValue> {
    let mut headers = vec![
        (CONTENT_SECURITY_POLICY, policy.content_security(origin, api).try_into()?),
        (HeaderName::from_static("cross-origin-opener-policy"), policy.opener().try_into()?),
        (HeaderName::from_static("permissions-policy"), policy.permissions().try_into()?),
    ];
    for (name, value) in FIXED {
        headers.push((HeaderName::from_static(name), HeaderValue::from_static(value)));
    }
    // This header cannot name several origins, so a list is left to the policy.
    if !policy.allows_framing() {
        headers.push((X_FRAME_OPTIONS, HeaderValue::from_static("DENY")));
    }
    if origin.is_https {
        headers.push((STRICT_TRANSPORT_SECURITY, HeaderValue::from_static("max-age=31536000")));
    }
    Ok(headers)
}
