//! Asks a provider how a checkout stands, does what is due there, and records the answer together
//! with the seller's own change. Any number of these may run at once for one checkout.

use std::sync::Arc;

use anyhow::Context as _;
use gangway_core::lease::Fence;
use gangway_core::{Id, Timestamp};
use gangway_web::axum::http::HeaderMap;

use crate::dossier::Dossier;
use crate::gateway::{Connection, Progress, Sighting};
use crate::{Fact, Notice, Pay, Provider, Seller, report, store};

/// An app's [`Pay`] with its [`Seller`]. It is the app's leased worker, and serves its share of
/// the webhooks. Cheap to clone.
#[derive(Clone)]
pub struct Cashier {
    pub(crate) pay: Pay,
    pub(crate) seller: Arc<dyn Seller>,
}

/// Why a webhook was not taken.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WebhookError {
    /// It is not from the provider, or is too old. Nothing was written.
    #[error("the signature does not hold: {0}")]
    Forged(&'static str),
    /// It could not be judged now, and should be sent again.
    #[error("{0:#}")]
    Later(#[from] anyhow::Error),
}

impl Cashier {
    /// Tells `seller` of the checkouts of `pay`.
    pub fn new(pay: Pay, seller: impl Seller) -> Self {
        Self { pay, seller: Arc::new(seller) }
    }

    /// Brings one checkout up to date now, as the buyer's return does. So it lets a PayPal payment
    /// that was [declined](crate::Decline) be tried again.
    pub async fn refresh(&self, checkout: Id) -> anyhow::Result<()> {
        if self.find(checkout).await?.awaits_capture() {
            let note_return = |it: &mut Dossier| {
                it.note_return(self.pay.clock.now());
                Some(())
            };
            self.change(checkout, None, note_return).await?;
        }
        self.review(checkout, false, None).await
    }

    /// Verifies a webhook and acts on it, as its route does.
    pub async fn receive(
        &self,
        provider: Provider,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Result<(), WebhookError> {
        let gateway = self.pay.gateway(provider).ok_or(WebhookError::Forged("it is not set up"))?;
        gateway.verify(headers, body).await?;
        Ok(self.heed(provider, body).await?)
    }

    /// Acts on a verified webhook, if it is about a checkout of this app.
    pub(crate) async fn heed(&self, provider: Provider, body: &[u8]) -> anyhow::Result<()> {
        let Some(gateway) = self.pay.gateway(provider) else { return Ok(()) };
        let hint = gateway.hint(&serde_json::from_slice(body).unwrap_or_default());
        for name in &hint.names {
            let mut tx = self.pay.db.read().await?;
            if let Some(id) = store::named(&mut tx, self.pay.app, provider, name).await? {
                drop(tx);
                return self.review(id, hint.is_dispute, None).await;
            }
        }
        Ok(())
    }

    pub(crate) async fn review(
        &self,
        id: Id,
        is_disputed: bool,
        fence: Option<&Fence>,
    ) -> anyhow::Result<()> {
        let dossier = self.find(id).await?;
        let asked_at = self.pay.clock.now();
        let mut sighting = self.ask(dossier, asked_at, fence).await?;
        sighting.is_disputed |= is_disputed;
        self.record(id, &sighting, asked_at, fence).await
    }

    async fn find(&self, id: Id) -> anyhow::Result<Dossier> {
        let dossier = store::find(&mut self.pay.db.read().await?, self.pay.app, id).await?;
        dossier.context("there is no such checkout")
    }

    async fn ask(
        &self,
        dossier: Dossier,
        now: Timestamp,
        fence: Option<&Fence>,
    ) -> anyhow::Result<Sighting> {
        let (id, provider) = (dossier.checkout.id, dossier.checkout.provider);
        // Such a checkout closes on time even while its provider is down.
        if dossier.provider_id.is_none() || dossier.is_untouched() && dossier.is_over(now) {
            return Ok(Progress::Open.into());
        }
        let connection = self.pay.connections.get(&provider);
        let Connection { gateway, availability, .. } =
            connection.context("its provider is no longer set up")?;
        let sighting = gateway.look(&dossier).await;
        let sighting = sighting.inspect_err(|fault| availability.lock().call_failed(fault))?;
        let next = match sighting.progress {
            Progress::Open if dossier.is_over(now) => gateway.expire(&dossier).await?,
            Progress::Approved => self.capture(&**gateway, id, fence).await?,
            _ => None,
        };
        Ok(next.unwrap_or(sighting))
    }

    /// Stores what the provider said and calls the app's hook, in one transaction.
    pub(crate) async fn record(
        &self,
        id: Id,
        sighting: &Sighting,
        asked_at: Timestamp,
        fence: Option<&Fence>,
    ) -> anyhow::Result<()> {
        let mut tx = self.pay.db.write_as(fence).await?;
        let mut dossier = store::get(&mut tx, id).await?;
        let facts = dossier.absorb(sighting, asked_at, &|| self.pay.new_id());
        dossier.schedule(self.pay.clock.now());
        store::update(&mut tx, &dossier).await?;
        let notice = |fact: Fact| Notice { checkout: dossier.checkout.clone(), fact };
        let notices: Vec<_> = facts.into_iter().map(notice).collect();
        for notice in &notices {
            report::write(&self.pay, &mut tx, notice).await?;
            self.seller.record(&mut tx, notice).await.context("the app did not take the news")?;
        }
        tx.commit().await?;
        for notice in &notices {
            report::announce(&self.pay, notice);
            self.seller.committed(notice);
        }
        Ok(())
    }

    /// Commits what `decide` does to a checkout, if it returns something.
    pub(crate) async fn change<T>(
        &self,
        id: Id,
        fence: Option<&Fence>,
        decide: impl FnOnce(&mut Dossier) -> Option<T>,
    ) -> anyhow::Result<Option<T>> {
        let mut tx = self.pay.db.write_as(fence).await?;
        let mut dossier = store::get(&mut tx, id).await?;
        let Some(decision) = decide(&mut dossier) else { return Ok(None) };
        store::update(&mut tx, &dossier).await?;
        tx.commit().await?;
        Ok(Some(decision))
    }
}
