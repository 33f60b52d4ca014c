//! Takes the money that a buyer has approved, and records it if the provider refuses.

use gangway_core::Id;
use gangway_core::lease::Fence;
use gangway_core::ledger::Event;

use crate::dossier::Dossier;
use crate::gateway::{Cause, Gateway, Progress, Sighting};
use crate::{Cashier, Decline, store};

impl Cashier {
    /// Captures the checkout, if it may be captured. Returns how it then stands, if that has changed.
    ///
    /// # Errors
    ///
    /// If the outcome is unknown or could not be stored. The next review asks the provider first,
    /// and repeats the capture under the same key.
    pub(crate) async fn capture(
        &self,
        gateway: &dyn Gateway,
        id: Id,
        fence: Option<&Fence>,
    ) -> anyhow::Result<Option<Sighting>> {
        let begin = |it: &mut Dossier| it.begin_capture(self.pay.clock.now()).map(|()| it.clone());
        let Some(dossier) = self.change(id, fence, begin).await? else { return Ok(None) };
        if let Err(fault) = gateway.capture(&dossier).await {
            if !fault.is_refusal() {
                return Err(fault.into());
            }
            tracing::info!(checkout.id = %id, why = %fault, "A capture was refused");
            match gateway.cause(&fault) {
                Cause::AlreadyCaptured => {}
                Cause::NoAttemptsLeft => return Ok(Some(Progress::Closed.into())),
                cause => {
                    self.record_decline(&dossier, cause, &fault.to_string(), fence).await?;
                    return Ok(None);
                }
            }
        }
        Ok(Some(gateway.look(&dossier).await?))
    }

    /// `attempt` is the checkout as it was when the capture began.
    async fn record_decline(
        &self,
        attempt: &Dossier,
        cause: Cause,
        reason: &str,
        fence: Option<&Fence>,
    ) -> anyhow::Result<()> {
        let (pay, id, provider) = (&self.pay, attempt.checkout.id, attempt.checkout.provider);
        let decline = if cause == Cause::Buyer { Decline::Buyer } else { Decline::Seller };
        let mut tx = pay.db.write_as(fence).await?;
        let mut dossier = store::get(&mut tx, id).await?;
        if dossier.decline(attempt.declines, decline, pay.clock.now()).is_none() {
            return Ok(());
        }
        store::update(&mut tx, &dossier).await?;
        if cause == Cause::Seller {
            store::put_seller_refusal(&mut tx, &dossier.checkout, reason, pay.clock.now()).await?;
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
        self.seller.declined(&dossier.checkout).await
    }
}
