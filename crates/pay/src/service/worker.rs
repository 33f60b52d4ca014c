//! The background work: polling, which makes up for a lost webhook, and sending refunds.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use futures_util::future::join_all;
use gangway_core::lease::Fence;
use gangway_core::worker::{LeasedWorker, Worker};
use gangway_core::{Id, async_trait};
use gangway_web::host::SellingApp;

use crate::domain::record::{CheckoutRecord, IN_FLIGHT};
use crate::gateway::{GatewayError, Observation, PaymentStatus, SeenRefund};
use crate::{Cashier, Pay, Payment, Refund, store};

const IDLE: Duration = Duration::from_secs(1);
const WATCH_EVERY: Duration = Duration::from_secs(5);
const FAILURES_BEFORE_ALERT: u32 = 5;

#[async_trait]
impl LeasedWorker for Cashier {
    /// Reviews a batch of the checkouts that are due. One that fails is postponed, and does not
    /// delay the others.
    async fn step(&mut self, fence: &Fence) -> anyhow::Result<Duration> {
        let Pay { db, app, clock, .. } = &self.pay;
        let due = store::due(&mut db.read().await?, app, clock.now(), self.batch).await?;
        let outcomes = join_all(due.iter().map(|&id| self.attend(id, fence))).await;
        outcomes.into_iter().collect::<anyhow::Result<()>>()?;
        Ok(if due.len() == self.batch { Duration::ZERO } else { IDLE })
    }
}

impl Cashier {
    async fn attend(&self, id: Id, fence: &Fence) -> anyhow::Result<()> {
        let Err(error) = self.review_and_refund(id, fence).await else { return Ok(()) };
        let error = format!("{error:#}");
        tracing::warn!(checkout.id = %id, error, "Could not review a checkout; it will be retried");
        let postpone = |record: &mut CheckoutRecord| {
            let failures = record.failures;
            record.postpone(self.pay.clock.now());
            (failures + 1 >= FAILURES_BEFORE_ALERT).then(|| self.alert_stuck(record, &error));
            Some(())
        };
        self.change(id, Some(fence), postpone).await.map(drop)
    }

    fn alert_stuck(&self, record: &CheckoutRecord, error: &str) {
        let message = format!("Checkout {} is making no progress: {error}", record.checkout.id);
        self.pay.alerts.raise_about("PAY-STUCK", record.checkout.provider, message);
    }

    /// A refund is sent only after the provider has reported that it does not have it. That is what
    /// keeps a refund from being made twice, since idempotency keys expire and BTCPay has none.
    async fn review_and_refund(&self, id: Id, fence: &Fence) -> anyhow::Result<()> {
        let Pay { clock, db, .. } = &self.pay;
        let asked_at = clock.now();
        let payer = self.review(id, false, Some(fence)).await?;
        let record = store::get(&mut db.read().await?, id).await?;
        let record_refund = async |seen| {
            let observation = Observation {
                refunds: vec![seen],
                payer: payer.clone(),
                ..PaymentStatus::Open.into()
            };
            self.record(id, &observation, asked_at, Some(fence)).await
        };
        for lost in record.lost_refunds(asked_at) {
            record_refund(lost).await?;
        }
        for _ in 0..record.unfinished_refunds().count() {
            let begin = |it: &mut CheckoutRecord| it.begin_refund(asked_at, clock.now());
            let Some((payment, refund)) = self.change(id, Some(fence), begin).await? else { break };
            match self.send_refund(&record, &payment, &refund).await {
                Ok(seen) => record_refund(SeenRefund { label: Some(refund.id), ..seen }).await?,
                Err(GatewayError::Refused { why, .. }) => {
                    record_refund(SeenRefund::refused(&refund, why)).await?
                }
                Err(fault) => {
                    // Only this process knows that the attempt has ended, so that is stored even if
                    // the lease has changed hands.
                    if !fault.may_still_arrive() {
                        self.change(id, None, |it| it.end_refund_attempt(refund.id)).await?;
                    }
                    if refund.created_at.duration_until(asked_at).as_mins() >= 10 {
                        self.alert_stuck(&record, &fault.to_string());
                    }
                    return Err(fault).context("a refund was not confirmed");
                }
            }
        }
        Ok(())
    }

    async fn send_refund(
        &self,
        record: &CheckoutRecord,
        payment: &Payment,
        refund: &Refund,
    ) -> Result<SeenRefund, GatewayError> {
        let unsent = |why: &str| GatewayError::Failed(why.to_owned());
        let gateway = self.pay.gateway(record.checkout.provider);
        let gateway = gateway.ok_or_else(|| unsent("its provider is not set up"))?;
        // If this process was paused for long, another instance may have handled the refund.
        let now = self.pay.clock.now();
        if refund.sent_at.is_some_and(|at| now.duration_since(at) > IN_FLIGHT / 2) {
            return Err(unsent("this process was paused before it could send it"));
        }
        gateway.refund(record, payment, refund).await
    }
}

/// Runs on every instance, since each closes and reopens providers for itself.
pub(crate) struct ProviderWatch(pub(crate) Arc<[Arc<dyn SellingApp>]>);

#[async_trait]
impl Worker for ProviderWatch {
    async fn step(&mut self) -> anyhow::Result<Duration> {
        join_all(self.0.iter().map(|seller| seller.retry_providers())).await;
        Ok(WATCH_EVERY)
    }
}
