//! A signed event.

use axum::http::{HeaderMap, HeaderName};
use gangway_core::outbound::Outbound;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

/// One delivery, as it goes over the wire.
#[derive(Clone, Debug)]
pub struct Webhook {
    /// The event's type, such as `checkout.session.completed`.
    pub kind: String,
    /// The headers of its signature.
    pub headers: HeaderMap,
    /// Its JSON.
    pub body: Vec<u8>,
}

impl Webhook {
    pub(crate) async fn post(&self, http: &Outbound, url: &str) -> Option<u16> {
        let mut request = http.post(url, "application/json", self.body.clone());
        for (name, value) in &self.headers {
            request = request.header(name.as_str(), value.to_str().ok()?);
        }
        request.send().await.ok().map(|reply| reply.status)
    }
}

pub(crate) fn hmac(secret: &str, parts: &[&[u8]]) -> String {
    let mut mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("any key will do");
    parts.iter().for_each(|part| mac.update(part));
    const_hex::encode(mac.finalize().into_bytes())
}

pub(crate) fn headers<const N: usize>(pairs: [(&'static str, &str); N]) -> HeaderMap {
    let header = |(name, value): (_, &str)| {
        (HeaderName::from_static(name), value.parse().expect("a signature is ASCII"))
    };
    pairs.into_iter().map(header).collect()
}
