//! The providers' APIs behind one trait. No code above this module knows their formats.

pub(crate) mod btcpay;
pub(crate) mod paypal;
pub(crate) mod stripe;
pub(crate) mod wire;

use std::fmt::Debug;

use gangway_core::async_trait;
use gangway_core::urls::is_loopback;
use gangway_web::Check;
use gangway_web::axum::http::HeaderMap;
use serde_json::Value;

pub(crate) use self::wire::{GatewayError, web_url};
pub(crate) use crate::domain::observation::{
    Observation, Page, PaymentStatus, Receipt, SeenRefund,
};
use crate::domain::record::CheckoutRecord;
use crate::{Checkout, Payment, Refund};

/// The cause of a refusal.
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
