//! Reading providers' replies, and their signatures.

use gangway_core::config::Secret;
use gangway_core::outbound::{OutboundError, Reply};
use gangway_core::urls;
use gangway_web::axum::http::HeaderMap;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;
use sha2::Sha256;
use url::Url;

use super::{Page, WebhookSubject};
use crate::WebhookError;

pub(crate) const STRIPE_KEY_PREFIXES: [&str; 4] = ["sk_live_", "sk_test_", "rk_live_", "rk_test_"];
const MAX_URL_BYTES: usize = 2_000;
const MAX_MESSAGE_CHARS: usize = 300;

/// Why a call to a provider failed. Its text is one line of bounded length, and holds no secret.
#[derive(Debug, thiserror::Error)]
pub(crate) enum GatewayError {
    /// The request may or may not have taken effect.
    #[error(transparent)]
    Unanswered(#[from] OutboundError),
    /// The provider had a temporary failure, or its response was malformed.
    #[error("{0}")]
    Failed(String),
    /// The provider does not know our key, or does not let it do this.
    #[error("our key was refused: {0}")]
    Unauthorized(String),
    /// The provider understood the request, and refused it.
    #[error("{why}")]
    Refused { code: String, why: String },
}

impl GatewayError {
    /// Whether the provider refused, so that the same request would get the same response.
    pub(crate) fn is_refusal(&self) -> bool {
        matches!(self, Self::Unauthorized(_) | Self::Refused { .. })
    }

    /// Whether the request could still be on its way to the provider.
    pub(crate) fn may_still_arrive(&self) -> bool {
        matches!(self, Self::Unanswered(error) if error.may_have_been_sent())
    }
}

pub(super) fn malformed(what: &str) -> GatewayError {
    GatewayError::Failed(format!("the reply lacks {what}"))
}

/// JSON pointers to the parts of a provider's error. The first one that exists is used.
pub(super) struct ErrorFormat {
    pub(super) code: &'static [&'static str],
    pub(super) message: &'static [&'static str],
}

/// The JSON of a successful reply, or else the provider's own explanation, without `secret`.
pub(super) fn json(
    reply: &Reply,
    format: &ErrorFormat,
    secret: &Secret,
) -> Result<Value, GatewayError> {
    let json: Option<Value> = serde_json::from_slice(&reply.body).ok();
    if reply.is_success() {
        return json.ok_or_else(|| malformed("JSON"));
    }
    let error = json.unwrap_or_default();
    let part = |pointers: &[&str]| {
        let text = pointers.iter().find_map(|pointer| error.pointer(pointer)?.as_str());
        text.map(|text| quote(text, secret))
    };
    let code = part(format.code).unwrap_or("no code".to_owned());
    // PayPal's support asks for this.
    let debug_id =
        word(&error["debug_id"]).map(|id| format!(", debug_id {id}")).unwrap_or_default();
    let message = part(format.message).map(|text| format!(": {text}")).unwrap_or_default();
    let why = format!("HTTP {} ({code}{debug_id}){message}", reply.status);
    Err(match reply.status {
        401 | 403 => GatewayError::Unauthorized(why),
        400 | 402 | 404 | 422 => GatewayError::Refused { code, why },
        _ => GatewayError::Failed(why),
    })
}

/// A provider's text as one short line, without any word that holds a key.
fn quote(text: &str, secret: &Secret) -> String {
    let is_secret = |word: &str| {
        // Stripe quotes a key with its middle left out.
        word.contains(secret.expose())
            || STRIPE_KEY_PREFIXES.iter().any(|prefix| word.contains(prefix))
    };
    let words = text.split(|it: char| it.is_whitespace() || it.is_control());
    let words = words.filter(|word| !word.is_empty()).take(MAX_MESSAGE_CHARS);
    let words: Vec<_> = words.map(|word| if is_secret(word) { "[key]" } else { word }).collect();
    words.join(" ").chars().take(MAX_MESSAGE_CHARS).collect()
}

pub(super) fn word(value: &Value) -> Option<String> {
    identifier(value.as_str()?).ok()
}

pub(super) fn id(value: &Value) -> Result<String, GatewayError> {
    word(value).ok_or_else(|| malformed("an id"))
}

pub(super) fn parsed<T: std::str::FromStr>(value: &Value) -> Option<T> {
    value.as_str()?.parse().ok()
}

pub(super) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub(crate) fn web_url(text: &str) -> Option<Url> {
    urls::parse_http(text).ok().filter(|url| url.as_str().len() <= MAX_URL_BYTES)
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
    const_hex::decode(claim).is_ok_and(|claim| mac.verify_slice(&claim).is_ok())
}

impl Page {
    /// Checks both values: a browser is sent to `url`, and `id` goes into the paths of our
    /// requests.
    pub(super) fn new(id: &Value, url: &Value) -> Result<Self, GatewayError> {
        let url = url.as_str().and_then(web_url).ok_or_else(|| malformed("a page's address"))?;
        Ok(Self { provider_id: self::id(id)?, url: url.into() })
    }
}

impl WebhookSubject {
    pub(super) fn new<'a>(
        names: impl IntoIterator<Item = Option<&'a str>>,
        is_dispute: bool,
    ) -> Self {
        let names = names.into_iter().flatten().filter_map(|name| identifier(name).ok());
        Self { names: names.collect(), is_dispute }
    }
}

/// Text that is safe in a URL's path.
pub(crate) fn identifier(text: &str) -> Result<String, &'static str> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    let fits = is_plain && (1..=255).contains(&text.len());
    fits.then(|| text.to_owned()).ok_or("must be up to 255 letters, digits, - and _")
}
