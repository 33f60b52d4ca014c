//! Closes a provider that refuses our payments, and reopens it once it stops.
//!
//! ```text
//! open ── three refusals in a row, or one that names the seller's account ──▶ closed
//!   ▲──────────── the provider opens a trial checkout, tried every 30 s ─────────┘
//! ```
//!
//! Each process learns by itself that checkouts are refused. A refused capture is shared through
//! the database, because a buyer has already made a wasted visit to the provider.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use gangway_core::breaker::Breaker;
use gangway_core::db::DbError;
use gangway_core::outbound::{Outbound, OutboundError};
use gangway_core::{Clock, Timestamp};
use parking_lot::Mutex;

use crate::domain::provider::safe_amount;
use crate::domain::record::CheckoutRecord;
use crate::gateway::{Cause, Gateway, GatewayError, btcpay, paypal, stripe};
use crate::store::{self, Refusal, SellerRefusal};
use crate::{Money, Pay, Provider, Sale, Settings};

const CLOSED: &str = "PAY-PROVIDER-CLOSED";
const REFUSALS_TO_CLOSE: u32 = 3;
const TRIAL_EVERY: Duration = Duration::from_secs(30);
const TRIAL_LIFETIME: Duration = Duration::from_mins(1);
/// A trial checkout moves no money, so it cannot detect some causes of a refused capture. After
/// such a refusal, the provider stays closed for this long.
const PAUSE_AFTER_CAPTURE: Duration = Duration::from_mins(15);

/// What one process knows of one provider's failures. It does no I/O.
#[derive(Default)]
pub(crate) struct Availability {
    refusals_in_a_row: u32,
    closure: Option<Closure>,
    /// The last failure of any kind, which explains an open breaker.
    last_failure: Option<String>,
    last_refused_capture: Option<Timestamp>,
}

struct Closure {
    refusal: Refusal,
    next_trial: Timestamp,
    earliest_end: Timestamp,
}

impl Availability {
    pub(crate) fn call_failed(&mut self, fault: &GatewayError) {
        // An open breaker's own error would hide the one that opened it.
        let is_unsent = matches!(fault, GatewayError::Unanswered(OutboundError::NotSent(_)));
        if !is_unsent || self.last_failure.is_none() {
            self.last_failure = Some(fault.to_string());
        }
    }

    fn checkout_opened(&mut self) {
        self.refusals_in_a_row = 0;
        self.last_failure = None;
    }

    fn checkout_refused(&mut self, refusal: Refusal, cause: Cause, now: Timestamp) {
        self.refusals_in_a_row += 1;
        if cause == Cause::Seller || self.refusals_in_a_row >= REFUSALS_TO_CLOSE {
            self.closure = Some(Closure { refusal, next_trial: now, earliest_end: now });
        }
    }

    fn capture_refused(&mut self, refusal: Refusal, refused_at: Timestamp, now: Timestamp) {
        let earliest_end = refused_at + PAUSE_AFTER_CAPTURE;
        if self.last_refused_capture < Some(refused_at) && now < earliest_end {
            self.last_refused_capture = Some(refused_at);
            self.closure = Some(Closure { refusal, next_trial: now, earliest_end });
        }
    }

    /// The refusal to test again, if a trial is due.
    fn begin_trial(&mut self, now: Timestamp) -> Option<Refusal> {
        let closure = self.closure.as_mut().filter(|it| it.next_trial <= now)?;
        closure.next_trial = now + TRIAL_EVERY;
        Some(closure.refusal.clone())
    }

    fn end_trial(&mut self, outcome: Result<(), GatewayError>, now: Timestamp) {
        let Some(closure) = &mut self.closure else { return };
        match outcome {
            Ok(()) if now < closure.earliest_end => closure.next_trial = closure.earliest_end,
            Ok(()) => {
                self.closure = None;
                self.checkout_opened();
            }
            // A trial can detect this cause, so a later trial will detect that it has gone.
            Err(fault) if fault.is_refusal() => {
                closure.refusal.reason = fault.to_string();
                closure.earliest_end = now;
            }
            Err(fault) => self.call_failed(&fault),
        }
    }
}

impl Connection {
    /// Why the provider is closed to new checkouts, even if it answers.
    pub(crate) fn closure(&self) -> Option<String> {
        if let Some(why) = self.gateway.misconfiguration() {
            return Some(format!("is closed: {why}"));
        }
        let availability = self.availability.lock();
        availability.closure.as_ref().map(|it| format!("refuses payments: {}", it.refusal.reason))
    }

    fn outage(&self) -> Option<String> {
        self.breaker.is_open().then(|| match &self.availability.lock().last_failure {
            Some(why) => format!("is not answering: {why}"),
            None => "is not answering".to_owned(),
        })
    }
}

impl Pay {
    /// Why buyers should not be sent to `provider`, or `None` if it is healthy. The text is for an
    /// operator, and includes the provider's own explanation. This makes no network call.
    pub fn trouble(&self, provider: Provider) -> Option<String> {
        let why = match self.connections.get(&provider) {
            Some(connection) => connection.closure().or_else(|| connection.outage())?,
            None => "is not set up".to_owned(),
        };
        Some(format!("{} {why}", provider.name()))
    }

    /// Whether `provider` is on, and has no [trouble](Self::trouble).
    pub fn is_reachable(&self, provider: Provider) -> bool {
        self.trouble(provider).is_none()
    }

    /// Tests each closed provider whose trial is due, and reopens those that work. No buyer is sent
    /// to a closed provider, so nothing else would notice its recovery.
    pub async fn retry_unreachable(&self) {
        if let Err(error) = self.read_seller_refusals().await {
            tracing::warn!(%error, "Could not read the refused captures");
        }
        join_all(self.connections.iter().map(|(&provider, it)| self.retry(provider, it))).await;
    }

    /// Takes note of how an attempt to open `record` at its provider went.
    pub(crate) fn note_opening(
        &self,
        connection: &Connection,
        record: &CheckoutRecord,
        fault: Option<&GatewayError>,
    ) {
        let mut availability = connection.availability.lock();
        match fault {
            None => availability.checkout_opened(),
            Some(fault) if fault.is_refusal() => {
                let refusal = Refusal {
                    reason: fault.to_string(),
                    amount: record.checkout.amount,
                    return_url: record.return_url.clone(),
                };
                availability.checkout_refused(
                    refusal,
                    connection.gateway.cause(fault),
                    self.clock.now(),
                );
            }
            Some(fault) => availability.call_failed(fault),
        }
        drop(availability);
        self.announce(record.checkout.provider);
    }

    /// Closes each provider at which any instance has just had a capture refused.
    pub(crate) async fn read_seller_refusals(&self) -> Result<(), DbError> {
        let refusals = store::seller_refusals(&mut self.db.read().await?).await?;
        for SellerRefusal { provider, refusal, refused_at } in refusals {
            let Some(connection) = self.connections.get(&provider) else { continue };
            connection.availability.lock().capture_refused(refusal, refused_at, self.clock.now());
            self.announce(provider);
        }
        Ok(())
    }

    async fn retry(&self, provider: Provider, connection: &Connection) {
        let trial = connection.availability.lock().begin_trial(self.clock.now());
        if let Some(refusal) = trial {
            let outcome = self.open_trial(provider, connection, refusal).await;
            connection.availability.lock().end_trial(outcome, self.clock.now());
        } else if connection.breaker.is_open() {
            // The breaker records the outcome of this call.
            match connection.gateway.ping().await {
                Ok(()) => connection.availability.lock().last_failure = None,
                Err(fault) => connection.availability.lock().call_failed(&fault),
            }
        }
        self.announce(provider);
    }

    /// Opens a trial checkout. It is not stored, and no one is given its URL.
    async fn open_trial(
        &self,
        provider: Provider,
        Connection { gateway, .. }: &Connection,
        Refusal { amount, return_url, .. }: Refusal,
    ) -> Result<(), GatewayError> {
        let sale = Sale {
            reference: "trial".to_owned(),
            provider,
            amount: self.trial_amount(provider, amount).unwrap_or(amount),
            description: "A check that payments are accepted".to_owned(),
            cancel_url: return_url.clone(),
            return_url,
            deadline: self.clock.after(TRIAL_LIFETIME),
        };
        let trial = self.draft(sale, None);
        let mut trial = trial.map_err(|why| GatewayError::Failed(why.to_string()))?;
        trial.open(&gateway.create(&trial, false).await?, self.clock.now());
        // If this fails, it expires by itself.
        _ = gateway.expire(&trial).await;
        Ok(())
    }

    /// An ordinary amount near the refused one, so that one unusual price cannot keep the provider
    /// closed for all other prices.
    fn trial_amount(&self, provider: Provider, refused: Money) -> Option<Money> {
        let currency = refused.currency();
        let (least, most) = (self.floors.minimum(provider, currency)?, safe_amount(currency)?);
        Some(Money::new(refused.minor().min(most.minor()).max(least.minor()), currency))
    }

    /// Raises the alert for as long as the provider is closed, and clears it once it has reopened.
    fn announce(&self, provider: Provider) {
        match self.trouble(provider) {
            Some(why) => {
                let message = format_args!("No new checkouts are opened. {why}");
                self.alerts.raise_about(CLOSED, provider, message);
            }
            None => self.alerts.clear_about(CLOSED, provider, "the provider takes payments again"),
        }
    }
}

/// A provider's API, and what this process knows of its state.
pub(crate) struct Connection {
    pub(crate) gateway: Arc<dyn Gateway>,
    pub(crate) breaker: Breaker,
    pub(crate) availability: Mutex<Availability>,
}

pub(crate) fn connect(
    Settings { stripe, paypal, btcpay, .. }: Settings,
    outbound: &Outbound,
    clock: &Clock,
) -> BTreeMap<Provider, Connection> {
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
