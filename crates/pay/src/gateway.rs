//! The providers' APIs behind one trait. Nothing above it knows their shapes.

pub(crate) mod btcpay;
pub(crate) mod paypal;
mod sighting;
pub(crate) mod stripe;
mod wire;

use std::collections::BTreeMap;
use std::fmt::{self, Debug};
use std::sync::Arc;

use gangway_core::breaker::Breaker;
use gangway_core::outbound::{Outbound, is_loopback};
use gangway_core::{Clock, async_trait};
use gangway_web::Check;
use gangway_web::axum::http::HeaderMap;
use parking_lot::Mutex;
use serde_json::Value;
pub(crate) use sighting::{Hint, Page, Progress, Receipt, SeenRefund, Sighting};
pub(crate) use wire::{Fault, web_url};

use crate::availability::Availability;
use crate::dossier::Dossier;
use crate::{Checkout, Payment, Provider, Refund, Settings, WebhookError};

/// The providers that are on.
pub(crate) type Connections = BTreeMap<Provider, Connection>;

/// A provider's API, and what this process knows of its state.
pub(crate) struct Connection {
    pub(crate) gateway: Arc<dyn Gateway>,
    pub(crate) breaker: Breaker,
    pub(crate) availability: Mutex<Availability>,
}

/// What a refusal is due to.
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

    /// Sends that body. `is_retry` if an earlier attempt may have reached the provider.
    async fn create(&self, dossier: &Dossier, is_retry: bool) -> Result<Page, Fault>;

    async fn look(&self, dossier: &Dossier) -> Result<Sighting, Fault>;

    /// Takes the money that the buyer has approved, where that is a step of its own.
    async fn capture(&self, _: &Dossier) -> Result<(), Fault> {
        Ok(())
    }

    fn cause(&self, _: &Fault) -> Cause {
        Cause::Unknown
    }

    /// Stops a checkout from being paid, where that takes a call.
    async fn expire(&self, _: &Dossier) -> Result<Option<Sighting>, Fault> {
        Ok(None)
    }

    /// Makes `refund`, labelled with its id so that [`look`](Self::look) finds it.
    async fn refund(
        &self,
        dossier: &Dossier,
        payment: &Payment,
        refund: &Refund,
    ) -> Result<SeenRefund, Fault>;

    async fn verify(&self, headers: &HeaderMap, body: &[u8]) -> Result<(), WebhookError>;

    /// What a verified event is about.
    fn hint(&self, event: &Value) -> Hint;

    /// A call that changes nothing, and needs our key.
    async fn ping(&self) -> Result<(), Fault>;

    /// What `doctor` says of it, beyond whether it takes our key.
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Live,
    Test,
    /// On this computer: a stand-in, or a BTCPay Server beside us.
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

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Live => "live",
            Self::Test => "test mode",
            Self::Local => "on this computer",
        })
    }
}

pub(crate) fn connect(
    Settings { stripe, paypal, btcpay, .. }: Settings,
    outbound: &Outbound,
    clock: &Clock,
) -> Connections {
    let connect = |provider: Provider| {
        let breaker = Breaker::new(provider.name(), clock.clone());
        let (http, clock) = (outbound.guarded_by(breaker.clone()), clock.clone());
        let gateway: Arc<dyn Gateway> = match provider {
            Provider::Stripe => Arc::new(stripe::Stripe { account: stripe.clone()?, http, clock }),
            Provider::PayPal => Arc::new(paypal::PayPal::new(paypal.clone()?, http, clock)),
            Provider::BtcPay => Arc::new(btcpay::BtcPay { account: btcpay.clone()?, http, clock }),
        };
        Some((provider, Connection { gateway, breaker, availability: Mutex::default() }))
    };
    Provider::ALL.into_iter().filter_map(connect).collect()
}
