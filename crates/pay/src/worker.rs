//! The background work: the poll that makes good a lost webhook, and the sending of refunds.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use futures_util::future::join_all;
use gangway_core::lease::Fence;
use gangway_core::worker::{LeasedWorker, Worker};
use gangway_core::{Id, async_trait};
use gangway_web::host::SellingApp;

use crate::dossier::{Dossier, IN_FLIGHT};
use crate::gateway::{Fault, Progress, SeenRefund, Sighting};
use crate::{Cashier, Pay, Payment, Refund, store};

const BATCH: usize = 8;
const IDLE: Duration = Duration::from_secs(1);
const WATCH_EVERY: Duration = Duration::from_secs(5);
const FAILURES_BEFORE_ALERT: u32 = 5;

#[async_trait]
impl LeasedWorker for Cashier {
    /// Attends to up to eight checkouts that are due. One that fails is put off, and holds up no
    /// other.
    async fn step(&mut self, fence: &Fence) -> anyhow::Result<Duration> {
        let Pay { db, app, clock, .. } = &self.pay;
        let due = store::due(&mut db.read().await?, app, clock.now(), BATCH).await?;
        let outcomes = join_all(due.iter().map(|&id| self.attend(id, fence))).await;
        outcomes.into_iter().collect::<anyhow::Result<()>>()?;
        Ok(if due.len() == BATCH { Duration::ZERO } else { IDLE })
    }
}

impl Cashier {
    async fn attend(&self, id: Id, fence: &Fence) -> anyhow::Result<()> {
        let Err(error) = self.review_and_refund(id, fence).await else { return Ok(()) };
        let error = format!("{error:#}");
        tracing::warn!(checkout.id = %id, error, "A checkout is put off");
        let postpone = |dossier: &mut Dossier| {
            let failures = dossier.failures;
            dossier.postpone(self.pay.clock.now());
            (failures + 1 >= FAILURES_BEFORE_ALERT).then(|| self.alert_stuck(dossier, &error));
            Some(())
        };
        self.change(id, Some(fence), postpone).await.map(drop)
    }

    fn alert_stuck(&self, dossier: &Dossier, error: &str) {
        let message = format!("Checkout {} is making no progress: {error}", dossier.checkout.id);
        self.pay.alerts.raise_about("PAY-STUCK", dossier.checkout.provider, message);
    }

    /// A refund is sent only after a look that did not find it at the provider. That, and not the
    /// idempotency key, which expires and which BTCPay lacks, keeps it from being made twice.
    async fn review_and_refund(&self, id: Id, fence: &Fence) -> anyhow::Result<()> {
        let Pay { clock, db, .. } = &self.pay;
        let asked_at = clock.now();
        self.review(id, false, Some(fence)).await?;
        let dossier = store::get(&mut db.read().await?, id).await?;
        let record = async |seen| {
            let sighting = Sighting { refunds: vec![seen], ..Progress::Open.into() };
            self.record(id, &sighting, asked_at, Some(fence)).await
        };
        for lost in dossier.lost_refunds(asked_at) {
            record(lost).await?;
        }
        for _ in 0..dossier.unfinished_refunds().count() {
            let begin = |it: &mut Dossier| it.begin_refund(asked_at, clock.now());
            let Some((payment, refund)) = self.change(id, Some(fence), begin).await? else { break };
            match self.send_refund(&dossier, &payment, &refund).await {
                Ok(seen) => record(SeenRefund { label: Some(refund.id), ..seen }).await?,
                Err(Fault::Refused { why, .. }) => {
                    record(SeenRefund::refused(&refund, why)).await?
                }
                Err(fault) => {
                    // Only the sender can know this, so it is stored even if the lease has moved on.
                    if !fault.may_still_arrive() {
                        self.change(id, None, |it| it.end_refund_attempt(refund.id)).await?;
                    }
                    if refund.created_at.duration_until(asked_at).as_mins() >= 10 {
                        self.alert_stuck(&dossier, &fault.to_string());
                    }
                    return Err(fault).context("a refund was not confirmed");
                }
            }
        }
        Ok(())
    }

    async fn send_refund(
        &self,
        dossier: &Dossier,
        payment: &Payment,
        refund: &Refund,
    ) -> Result<SeenRefund, Fault> {
        let unsent = |why: &str| Fault::Failed(why.to_owned());
        let gateway = self.pay.gateway(dossier.checkout.provider);
        let gateway = gateway.ok_or_else(|| unsent("its provider is not set up"))?;
        // After a long pause, a successor may have dealt with it.
        let now = self.pay.clock.now();
        if refund.sent_at.is_some_and(|at| now.duration_since(at) > IN_FLIGHT / 2) {
            return Err(unsent("this process was paused before it could send it"));
        }
        gateway.refund(dossier, payment, refund).await
    }
}

/// Runs on every instance, since each closes and reopens providers for itself.
pub(crate) struct Watch(pub(crate) Arc<[Arc<dyn SellingApp>]>);

#[async_trait]
impl Worker for Watch {
    async fn step(&mut self) -> anyhow::Result<Duration> {
        join_all(self.0.iter().map(|seller| seller.retry_providers())).await;
        Ok(WATCH_EVERY)
    }
}
