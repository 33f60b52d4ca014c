//! What stands in for the network where a seed must replay a run.

use std::fmt;

use reqwest::Method;
use reqwest::header::HeaderMap;
use url::Url;

use super::{OutboundError, Reply};
use crate::async_trait;

/// Answers the requests of a client that is [carried by](super::Outbound::carried_by) it.
#[async_trait]
pub trait Transport: Send + Sync {
    /// Carries one attempt. No deadline applies, so it should answer at once.
    async fn exchange(&self, message: Message) -> Result<Reply, OutboundError>;
}

impl fmt::Debug for dyn Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Transport")
    }
}

/// A request as a [`Transport`] gets it.
#[non_exhaustive]
pub struct Message {
    /// Its method.
    pub method: Method,
    /// Its URL.
    pub url: Url,
    /// The headers that its sender has set.
    pub headers: HeaderMap,
    /// Its body, which may be empty.
    pub body: Vec<u8>,
}

impl Message {
    pub(super) fn of(mut request: reqwest::Request) -> Self {
        Self {
            method: request.method().clone(),
            url: request.url().clone(),
            headers: std::mem::take(request.headers_mut()),
            body: request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default().to_vec(),
        }
    }
}
