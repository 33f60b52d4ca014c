//! The providers' APIs behind one trait. No code above this module knows their formats.

pub(crate) mod btcpay;
pub(crate) mod paypal;
pub(crate) mod stripe;

use std::fmt::Debug;

use gangway_core::async_trait;
use gangway_core::config::Secret;
use gangway_core::outbound::{OutboundError, Reply};
use gangway_core::urls::{self, is_loopback};
use gangway_web::Check;
use gangway_web::axum::http::HeaderMap;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;
use sha2::Sha256;
use url::Url;

pub(crate) use crate::domain::checkout::{Observation, Page, PaymentStatus, Receipt, SeenRefund};
use crate::domain::record::CheckoutRecord;
use crate::{Checkout, Payment, Refund};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// The buyer's card or account. The buyer can try again.
    Buyer,
    /// The seller's account, which will fail other buyers too.
    Seller,
    /// The checkout has used all the attempts that the provider allows.
    NoAttemptsLeft,
    /// Another request has taken the money, or is taking it.
    AlreadyCaptured,
    Unknown,
}

#[async_trait]
pub(crate) trait Gateway: Debug + Send + Sync {
    fn mode(&self) -> Mode;

    /// Why no buyer can be sent to it until a setting changes.
    fn misconfiguration(&self) -> Option<&'static str> {
        None
    }

    /// The body that opens a checkout.
    fn request(&self, draft: &Draft<'_>) -> String;

    /// Opens the checkout at the provider, by sending its stored request. `is_retry` says that an
    /// earlier attempt may have reached the provider.
    async fn create(&self, record: &CheckoutRecord, is_retry: bool) -> Result<Page, GatewayError>;

    async fn observe(&self, record: &CheckoutRecord) -> Result<Observation, GatewayError>;

    /// Takes the money that the buyer has approved, where that is a step of its own.
    async fn capture(&self, _: &CheckoutRecord) -> Result<(), GatewayError> {
        Ok(())
    }

    fn cause(&self, _: &GatewayError) -> Cause {
        Cause::Unknown
    }

    /// Stops a checkout from being paid, where that takes a call.
    async fn expire(&self, _: &CheckoutRecord) -> Result<Option<Observation>, GatewayError> {
        Ok(None)
    }

    /// Makes `refund`, labelled with its id so that [`observe`](Self::observe) finds it.
    async fn refund(
        &self,
        record: &CheckoutRecord,
        payment: &Payment,
        refund: &Refund,
    ) -> Result<SeenRefund, GatewayError>;

    /// Whether the buyer has been paid all of `refund`, where they have to claim it first.
    async fn is_paid_out(&self, _: &Refund) -> Result<bool, GatewayError> {
        Ok(true)
    }

    async fn verify(&self, headers: &HeaderMap, body: &[u8]) -> Result<(), WebhookError>;

    /// What a verified event is about.
    fn subject_of(&self, event: &Value) -> WebhookSubject;

    /// A call that changes nothing, and needs our key.
    async fn ping(&self) -> Result<(), GatewayError>;

    /// The provider's own checks for `doctor`, apart from whether it accepts our key.
    async fn checks(&self) -> Vec<Check> {
        Vec::new()
    }
}

pub(crate) struct Draft<'a> {
    pub(crate) checkout: &'a Checkout,
    pub(crate) description: &'a str,
    pub(crate) return_url: &'a str,
    pub(crate) cancel_url: &'a str,
}

/// Whether a provider's money is real, as far as the settings show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Mode {
    Live,
    #[strum(to_string = "test mode")]
    Test,
    /// On this computer: a stand-in, or a BTCPay Server beside us.
    #[strum(to_string = "on this computer")]
    Local,
}

impl Mode {
    fn of(url: &str, is_live: bool) -> Self {
        match web_url(url) {
            Some(url) if is_loopback(&url) => Self::Local,
            _ if is_live => Self::Live,
            _ => Self::Test,
        }
    }
}

/// Why a webhook was not accepted.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WebhookError {
    /// It is not from the provider, or is too old. Nothing was written.
    #[error("the signature is invalid: {0}")]
    Forged(&'static str),
    /// It could not be handled now, and the provider should send it again.
    #[error("{0:#}")]
    Later(#[from] anyhow::Error),
}

/// What a webhook is about. We believe a webhook only about a dispute. For anything else we ask the
/// provider.
pub(crate) struct WebhookSubject {
    /// Ids of a checkout or of its payment, ours or the provider's.
    pub(crate) names: Vec<String>,
    pub(crate) is_dispute: bool,
}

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

fn malformed(what: &str) -> GatewayError {
    GatewayError::Failed(format!("the reply lacks {what}"))
}

/// JSON pointers to the parts of a provider's error. The first one that exists is used.
struct ErrorFormat {
    code: &'static [&'static str],
    message: &'static [&'static str],
}

/// The JSON of a successful reply, or else the provider's own explanation, without `secret`.
fn json(reply: &Reply, format: &ErrorFormat, secret: &Secret) -> Result<Value, GatewayError> {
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

fn word(value: &Value) -> Option<String> {
    identifier(value.as_str()?).ok()
}

fn id(value: &Value) -> Result<String, GatewayError> {
    word(value).ok_or_else(|| malformed("an id"))
}

fn parsed<T: std::str::FromStr>(value: &Value) -> Option<T> {
    value.as_str()?.parse().ok()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub(crate) fn web_url(text: &str) -> Option<Url> {
    urls::parse_http(text).ok().filter(|url| url.as_str().len() <= MAX_URL_BYTES)
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Result<&'a str, WebhookError> {
    let value = headers.get(name).and_then(|value| value.to_str().ok());
    value.ok_or(WebhookError::Forged("a header of the signature is missing"))
}

/// Whether `claim` is the HMAC-SHA256 of `parts`, in hex. It is compared in constant time.
fn is_signed(secret: &Secret, parts: &[&[u8]], claim: &str) -> bool {
    let key = secret.expose().as_bytes();
    let mut mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    parts.iter().for_each(|part| mac.update(part));
    const_hex::decode(claim).is_ok_and(|claim| mac.verify_slice(&claim).is_ok())
}

impl Page {
    /// Checks both values: a browser is sent to `url`, and `id` goes into the paths of our
    /// requests.
    fn new(id: &Value, url: &Value) -> Result<Self, GatewayError> {
        let url = url.as_str().and_then(web_url).ok_or_else(|| malformed("a page's address"))?;
        Ok(Self { provider_id: self::id(id)?, url: url.into() })
    }
}

impl WebhookSubject {
    fn new<'a>(names: impl IntoIterator<Item = Option<&'a str>>, is_dispute: bool) -> Self {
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
