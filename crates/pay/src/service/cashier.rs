//! Asks a provider for a checkout's state, captures or expires it if that is due, and records the
//! result in one transaction with the app's own change. Any number of such reviews may run at once
//! for one checkout.

use std::sync::Arc;

use anyhow::Context as _;
use gangway_core::alert::Severity;
use gangway_core::db::WriteTx;
use gangway_core::lease::Fence;
use gangway_core::ledger::Event;
use gangway_core::mail::Address;
use gangway_core::outbox::Intent;
use gangway_core::{Id, Timestamp};
use gangway_web::axum::http::HeaderMap;

use super::availability::Connection;
use crate::domain::emails;
use crate::domain::order::OrderChange;
use crate::domain::record::CheckoutRecord;
use crate::gateway::{Cause, Gateway, Observation, PaymentStatus};
use crate::{Checkout, Decline, Fact, Notice, Pay, Payment, Provider, Seller, WebhookError, store};

const BATCH: usize = 8;

/// Connects an app's [`Pay`] to its [`Seller`]. It is the app's leased worker, and handles the
/// webhooks about the app's checkouts. It is cheap to clone.
#[derive(Clone)]
pub struct Cashier {
    pub(crate) pay: Pay,
    pub(crate) seller: Arc<dyn Seller>,
    pub(crate) mails_buyers: bool,
    /// Where the app's own page for a checkout is, if refunds are made only there.
    pub(crate) own_page: Option<fn(&Checkout) -> String>,
    /// How many checkouts one step of the worker reviews, all at once.
    pub(crate) batch: usize,
}

impl Cashier {
    /// A cashier that reports the checkouts of `pay` to `seller`.
    pub fn new(pay: Pay, seller: impl Seller) -> Self {
        let seller = Arc::new(seller);
        Self { mails_buyers: pay.has_mail, pay, seller, own_page: None, batch: BATCH }
    }

    /// Has the worker review one checkout in each step. Reviews that overlap end in no fixed order,
    /// so a run that a seed must replay needs this.
    #[must_use]
    pub fn one_at_a_time(self) -> Self {
        Self { batch: 1, ..self }
    }

    /// Sends no receipt, and no notice of a refund. Use it if the app writes its own, or if its
    /// buyers must stay anonymous: a payer's address is then neither stored nor passed on.
    #[must_use]
    pub fn without_receipts(self) -> Self {
        Self { mails_buyers: false, ..self }
    }

    /// For an app that keeps its own books, which a refund must go through. The console's Payments
    /// page then refunds nothing, and links to the path that `page` gives for each checkout.
    #[must_use]
    pub fn refunded_only_at(self, page: fn(&Checkout) -> String) -> Self {
        Self { own_page: Some(page), ..self }
    }

    /// Asks the provider about one checkout now, and records what is new. A buyer's return calls
    /// this, so it also allows a [declined](crate::Decline) PayPal payment to be tried again. It is
    /// safe to repeat. It calls the provider, so hold no transaction.
    ///
    /// # Errors
    ///
    /// If this app has no such checkout, if the provider or the database fails, or if the app's
    /// [`Seller::record`] does. No fact is lost: the worker reviews the checkout later.
    pub async fn refresh(&self, checkout: Id) -> anyhow::Result<()> {
        if self.find(checkout).await?.awaits_capture() {
            let note_return = |it: &mut CheckoutRecord| {
                it.note_return(self.pay.clock.now());
                Some(())
            };
            self.change(checkout, None, note_return).await?;
        }
        self.review(checkout, false, None).await.map(drop)
    }

    /// Verifies a webhook and acts on it, as its route does. A webhook that is repeated, out of
    /// order or about another app's checkout is not an error.
    ///
    /// # Errors
    ///
    /// [`WebhookError::Forged`] if it does not verify, and [`WebhookError::Later`] if it should be
    /// sent again.
    pub async fn receive(
        &self,
        provider: Provider,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Result<(), WebhookError> {
        let gateway = self.pay.gateway(provider).ok_or(WebhookError::Forged("it is not set up"))?;
        gateway.verify(headers, body).await?;
        Ok(self.handle_webhook(provider, body).await?)
    }

    /// Acts on a verified webhook, if it is about a checkout of this app.
    pub(crate) async fn handle_webhook(
        &self,
        provider: Provider,
        body: &[u8],
    ) -> anyhow::Result<()> {
        let Some(gateway) = self.pay.gateway(provider) else { return Ok(()) };
        let subject = gateway.subject_of(&serde_json::from_slice(body).unwrap_or_default());
        for name in &subject.names {
            let mut tx = self.pay.db.read().await?;
            if let Some(id) = store::named(&mut tx, self.pay.app, provider, name).await? {
                drop(tx);
                return self.review(id, subject.is_dispute, None).await.map(drop);
            }
        }
        Ok(())
    }

    /// Returns the payer's address, if the provider gave one.
    pub(crate) async fn review(
        &self,
        id: Id,
        is_disputed: bool,
        fence: Option<&Fence>,
    ) -> anyhow::Result<Option<Address>> {
        let record = self.find(id).await?;
        let asked_at = self.pay.clock.now();
        let mut observation = self.ask(record, asked_at, fence).await?;
        observation.is_disputed |= is_disputed;
        self.record(id, &observation, asked_at, fence).await.map(|()| observation.payer)
    }

    async fn find(&self, id: Id) -> anyhow::Result<CheckoutRecord> {
        let record = store::find(&mut self.pay.db.read().await?, self.pay.app, id).await?;
        record.context("there is no such checkout")
    }

    async fn ask(
        &self,
        record: CheckoutRecord,
        now: Timestamp,
        fence: Option<&Fence>,
    ) -> anyhow::Result<Observation> {
        if record.provider_id.is_none() {
            return Ok(PaymentStatus::Open.into());
        }
        let (gateway, observation) = match self.observe(&record).await {
            Ok(observed) => observed,
            // Such a checkout closes on time even while its provider is down.
            Err(_) if record.is_untouched() && record.is_unpaid() && record.is_over(now) => {
                return Ok(PaymentStatus::Open.into());
            }
            Err(error) => return Err(error),
        };
        let next = match observation.status {
            PaymentStatus::Open if record.is_over(now) => gateway.expire(&record).await?,
            PaymentStatus::Approved => self.capture(gateway, record.checkout.id, fence).await?,
            _ => None,
        };
        Ok(next.unwrap_or(observation))
    }

    async fn observe(
        &self,
        record: &CheckoutRecord,
    ) -> anyhow::Result<(&dyn Gateway, Observation)> {
        let connection = self.pay.connections.get(&record.checkout.provider);
        let Connection { gateway, availability, .. } =
            connection.context("its provider is no longer set up")?;
        let observation = gateway.observe(record).await;
        Ok((&**gateway, observation.inspect_err(|fault| availability.lock().call_failed(fault))?))
    }

    /// Stores the provider's state and calls the app's hook, in one transaction. `asked_at` is when
    /// the request to the provider began.
    ///
    /// # Errors
    ///
    /// If the database or the hook fails, or if `fence` is no longer valid. The facts and the app's
    /// change are then stored together or not at all.
    pub(crate) async fn record(
        &self,
        id: Id,
        observation: &Observation,
        asked_at: Timestamp,
        fence: Option<&Fence>,
    ) -> anyhow::Result<()> {
        let mut tx = self.pay.db.write_as(fence).await?;
        let mut record = store::get(&mut tx, id).await?;
        let facts = record.apply(observation, asked_at, &|| self.pay.new_id());
        let order_change = record.advance_order();
        record.schedule(self.pay.clock.now());
        store::update(&mut tx, &record).await?;
        let notice = |fact: Fact| Notice { checkout: record.checkout.clone(), fact };
        let notices: Vec<_> = facts.into_iter().map(notice).collect();
        for notice in &notices {
            write_fact(&self.pay, &mut tx, notice).await?;
            self.mail_buyer(&mut tx, &record, &notice.fact, observation.payer.as_ref()).await?;
            self.seller.record(&mut tx, notice).await.context("the app did not record the fact")?;
        }
        match order_change {
            Some(OrderChange::Fulfil(order)) => {
                if record.is_once {
                    self.pay.end_others(&mut tx, &order).await?;
                }
                self.seller.fulfil(&mut tx, &order).await
            }
            Some(OrderChange::Revoke(order)) => self.seller.revoke(&mut tx, &order).await,
            None => Ok(()),
        }
        .context("the app did not record the order")?;
        tx.commit().await?;
        for notice in &notices {
            announce(&self.pay, notice);
            self.seller.committed(notice);
        }
        Ok(())
    }

    /// Enqueues the receipt or the notice that `fact` calls for. Each fact commits once, and so
    /// does its mail.
    async fn mail_buyer(
        &self,
        tx: &mut WriteTx,
        record: &CheckoutRecord,
        fact: &Fact,
        payer: Option<&Address>,
    ) -> anyhow::Result<()> {
        let mail = self.mails_buyers.then(|| emails::about(fact, record, payer)).flatten();
        if let Some((kind, email)) = mail {
            let id = record.checkout.id;
            self.pay.outbox.enqueue(tx, Intent::email(&email)?.kind(kind).about(id)).await?;
            self.pay.ledger.append(tx, Event::new("pay.mailed", id).with("mail", kind)).await?;
        }
        Ok(())
    }

    /// Applies `decide` to the checkout's record in one transaction. The change is committed only
    /// if `decide` returns `Some`.
    pub(crate) async fn change<T>(
        &self,
        id: Id,
        fence: Option<&Fence>,
        decide: impl FnOnce(&mut CheckoutRecord) -> Option<T>,
    ) -> anyhow::Result<Option<T>> {
        let mut tx = self.pay.db.write_as(fence).await?;
        let mut record = store::get(&mut tx, id).await?;
        let Some(decision) = decide(&mut record) else { return Ok(None) };
        store::update(&mut tx, &record).await?;
        tx.commit().await?;
        Ok(Some(decision))
    }

    /// Captures an approved payment, if that is allowed now. Returns the provider's new state, if
    /// it has changed. A decline is recorded, and is not an error.
    ///
    /// # Errors
    ///
    /// If the outcome is unknown or could not be stored. The next review first asks the provider,
    /// and then repeats the capture with the same idempotency key, so the buyer is never charged
    /// twice.
    async fn capture(
        &self,
        gateway: &dyn Gateway,
        id: Id,
        fence: Option<&Fence>,
    ) -> anyhow::Result<Option<Observation>> {
        let begin =
            |it: &mut CheckoutRecord| it.begin_capture(self.pay.clock.now()).map(|()| it.clone());
        let Some(record) = self.change(id, fence, begin).await? else { return Ok(None) };
        if let Err(fault) = gateway.capture(&record).await {
            if !fault.is_refusal() {
                return Err(fault.into());
            }
            tracing::info!(checkout.id = %id, why = %fault, "A capture was refused");
            match gateway.cause(&fault) {
                Cause::AlreadyCaptured => {}
                Cause::NoAttemptsLeft => return Ok(Some(PaymentStatus::Closed.into())),
                cause => {
                    self.record_decline(&record, cause, &fault.to_string(), fence).await?;
                    return Ok(None);
                }
            }
        }
        Ok(Some(gateway.observe(&record).await?))
    }

    /// Records a refused capture. `attempt` is the checkout as it was when the capture began.
    async fn record_decline(
        &self,
        attempt: &CheckoutRecord,
        cause: Cause,
        reason: &str,
        fence: Option<&Fence>,
    ) -> anyhow::Result<()> {
        let (pay, id, provider) = (&self.pay, attempt.checkout.id, attempt.checkout.provider);
        let decline = if cause == Cause::Buyer { Decline::Buyer } else { Decline::Seller };
        let mut tx = pay.db.write_as(fence).await?;
        let mut record = store::get(&mut tx, id).await?;
        if record.decline(attempt.declines, decline, pay.clock.now()).is_none() {
            return Ok(());
        }
        store::update(&mut tx, &record).await?;
        if cause == Cause::Seller {
            store::put_seller_refusal(&mut tx, &record.checkout, reason, pay.clock.now()).await?;
        }
        let event = Event::new("pay.declined", id).with("side", decline.as_str());
        pay.ledger.append(&mut tx, event).await?;
        tx.commit().await?;

        match cause {
            Cause::Buyer => {}
            Cause::Seller => pay.read_seller_refusals().await?,
            _ => {
                let message =
                    format!("{} refused to capture checkout {id}: {reason}", provider.name());
                pay.alerts.raise_about("PAY-NOT-CAPTURED", provider, message);
            }
        }
        self.seller.declined(&record.checkout).await
    }
}

/// The outbox channel for [`Seller::follow_up`]. Its payload is the app's name and the notice.
pub(crate) const CHANNEL: &str = "pay.paid";

fn kind(fact: &Fact) -> &'static str {
    match fact {
        Fact::Pending => "pay.pending",
        Fact::Paid(_) => "pay.paid",
        Fact::Closed => "pay.closed",
        Fact::RefundSucceeded(_) => "pay.refund.succeeded",
        Fact::RefundFailed(_) => "pay.refund.failed",
        Fact::RefundedAtProvider(_) => "pay.refund.outside",
        Fact::Disputed(_) => "pay.disputed",
    }
}

/// Writes a fact's ledger entry and, for a payment, its outbox intent.
async fn write_fact(pay: &Pay, tx: &mut WriteTx, notice: &Notice) -> anyhow::Result<()> {
    let event = Event::new(kind(&notice.fact), notice.checkout.id);
    let event = match &notice.fact {
        Fact::Pending | Fact::Closed => event,
        Fact::Paid(payment) | Fact::Disputed(payment) => event
            .with("payment", payment.id)
            .with("provider_id", payment.provider_id.as_str())
            .with("amount", payment.amount.to_string())
            .with("flaw", payment.flaw.map_or("none", |flaw| flaw.as_str())),
        Fact::RefundSucceeded(it) | Fact::RefundFailed(it) | Fact::RefundedAtProvider(it) => event
            .with("payment", it.payment)
            .with("refund", it.id)
            .with("amount", it.amount.to_string()),
    };
    pay.ledger.append(tx, event).await?;
    if let Fact::Paid(_) = notice.fact {
        let intent = Intent::new(CHANNEL, &(pay.app, notice))?.about(notice.checkout.id);
        pay.outbox.enqueue(tx, intent).await?;
    }
    Ok(())
}

/// Logs a fact, and raises an alert if an operator must look at it. Call it after the commit.
fn announce(pay: &Pay, Notice { checkout, fact }: &Notice) {
    let (id, provider) = (checkout.id, checkout.provider.name());
    tracing::info!(checkout.id = %id, provider, fact = kind(fact), "A checkout's state changed");
    let (severity, code, what) = match fact {
        Fact::Paid(Payment { flaw: Some(flaw), amount, .. }) => {
            let what = format!("{amount} arrived for a price of {} ({flaw})", checkout.amount);
            (Severity::Warning, "PAY-MISMATCH", what)
        }
        Fact::RefundFailed(refund) => {
            let why = refund.failure.as_deref().unwrap_or_default();
            let what = format!("A refund of {} failed: {why}", refund.amount);
            (Severity::Warning, "PAY-REFUND-FAILED", what)
        }
        Fact::RefundedAtProvider(refund) => {
            let what = format!("{} was refunded at the provider", refund.amount);
            (Severity::Warning, "PAY-REFUNDED-OUTSIDE", what)
        }
        Fact::Disputed(Payment { amount, provider_id, .. }) => {
            (Severity::Critical, "PAY-DISPUTED", format!("{amount} is disputed ({provider_id})"))
        }
        _ => return,
    };
    let message = format!("{what}; {provider}, {} {}", pay.app, checkout.reference);
    pay.alerts.raise_as(severity, code, id, message);
}
