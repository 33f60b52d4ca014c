//! Reading providers' replies, and their signatures.

use gangway_core::config::Secret;
use gangway_core::outbound::{OutboundError, Reply};
use gangway_web::axum::http::HeaderMap;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;
use sha2::Sha256;
use url::Url;

use crate::WebhookError;
use crate::settings::identifier;

const MAX_URL_BYTES: usize = 2_000;

/// Why a call came to nothing. Its words hold no secret.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    /// The request may or may not have taken effect.
    #[error(transparent)]
    Unanswered(#[from] OutboundError),
    /// The provider could not do it now, did not take our key, or made no sense.
    #[error("{0}")]
    Failed(String),
    /// The provider understood, and will not do it.
    #[error("{0}")]
    Refused(String),
}

pub(super) fn malformed(what: &str) -> Fault {
    Fault::Failed(format!("the reply lacks {what}"))
}

/// The JSON of a successful reply. An error's code is at one of the pointers in `codes`. Its message
/// is left out, since it may quote the key.
pub(super) fn json(reply: &Reply, codes: &[&str]) -> Result<Value, Fault> {
    let json: Option<Value> = serde_json::from_slice(&reply.body).ok();
    if reply.is_success() {
        return json.ok_or_else(|| malformed("JSON"));
    }
    let code = codes.iter().find_map(|code| word(json.as_ref()?.pointer(code)?));
    let why = format!("HTTP {} ({})", reply.status, code.as_deref().unwrap_or("no code"));
    Err(match reply.status {
        401 | 403 => Fault::Failed(format!("our key was refused: {why}")),
        400 | 402 | 404 | 422 => Fault::Refused(why),
        _ => Fault::Failed(why),
    })
}

pub(super) fn word(value: &Value) -> Option<String> {
    identifier(value.as_str()?).ok()
}

pub(super) fn id(value: &Value) -> Result<String, Fault> {
    word(value).ok_or_else(|| malformed("an id"))
}

pub(super) fn parsed<T: std::str::FromStr>(value: &Value) -> Option<T> {
    value.as_str()?.parse().ok()
}

pub(super) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub(crate) fn web_url(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.filter(|url| url.as_str().len() <= MAX_URL_BYTES)
}

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Result<&'a str, WebhookError> {
    let value = headers.get(name).and_then(|value| value.to_str().ok());
    value.ok_or(WebhookError::Forged("a header of the signature is missing"))
}

/// Whether `claim` is the HMAC-SHA256 of `parts`, in hex. It is compared in constant time.
pub(super) fn is_signed(secret: &Secret, parts: &[&[u8]], claim: &str) -> bool {
    let key = secret.expose().as_bytes();
    let mut mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    parts.iter().for_each(|part| mac.update(part));
    hex::decode(claim).is_ok_and(|claim| mac.verify_slice(&claim).is_ok())
}
