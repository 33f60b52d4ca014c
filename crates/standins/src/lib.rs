//! Local stand-ins for Stripe, PayPal and BTCPay: each provider's API on a loopback port, a
//! labelled page with Pay and Cancel, signed webhooks, and controls for what can go wrong.
//!
//! They follow the providers' documents, and share no code with `gangway-pay`. They keep
//! everything in memory, and move no money. They also run [with no port](StandIns::in_process).
//! [`Inbox`] stands in for a mail provider.
//!
//! ```
//! # use gangway_core::{Clock, config::Env};
//! # async fn example(url: &str) -> std::io::Result<()> {
//! let providers = gangway_standins::StandIns::start(Clock::system()).await?;
//! let env = providers.env(Env::new()); // start the service with this
//! providers.send_webhooks_to("http://localhost:4000");
//! // … the service opens a checkout, whose page is `url` …
//! providers.stripe.pay(url).await;
//! # Ok(())
//! # }
//! ```

#![warn(missing_docs)]

mod btcpay;
mod controls;
mod in_process;
mod inbox;
mod paypal;
mod server;
mod state;
mod stripe;

use std::io;

use gangway_core::Clock;
use gangway_core::config::Env;

pub use controls::{HeldRequest, RefundMade};
pub use in_process::{RefundLine, Statement};
pub use inbox::{Attachment, Inbox, Mail};
pub use server::Webhook;
pub use server::{Call, Exchange, StandIn};

/// The stand-ins of all three providers. They stop when dropped.
pub struct StandIns {
    /// The stand-in for Stripe.
    pub stripe: StandIn,
    /// The stand-in for PayPal.
    pub paypal: StandIn,
    /// The stand-in for BTCPay.
    pub btcpay: StandIn,
}

impl StandIns {
    /// Starts each on a free port.
    pub async fn start(clock: Clock) -> io::Result<Self> {
        Ok(Self {
            stripe: StandIn::stripe(clock.clone()).await?,
            paypal: StandIn::paypal(clock.clone()).await?,
            btcpay: StandIn::btcpay(clock).await?,
        })
    }

    /// All three, as an array.
    pub fn each(&self) -> [&StandIn; 3] {
        [&self.stripe, &self.paypal, &self.btcpay]
    }

    /// The settings that point a service at them.
    pub fn settings(&self) -> Vec<(&'static str, String)> {
        self.each().into_iter().flat_map(StandIn::settings).collect()
    }

    /// `env`, with those settings.
    pub fn env(&self, env: Env) -> Env {
        self.each().into_iter().fold(env, |env, stand_in| stand_in.env(env))
    }

    /// Has each [send its webhooks](StandIn::send_webhooks_to) to the service at `origin`.
    pub fn send_webhooks_to(&self, origin: &str) {
        self.each().into_iter().for_each(|stand_in| stand_in.send_webhooks_to(origin));
    }
}
