//! The apps that sell, as the routes and the outbox channel that they share see them.

use std::sync::Arc;

use gangway_core::db::Database;
use gangway_core::outbox::{Delivery, Handler, Undelivered};
use gangway_core::{Id, async_trait};
use gangway_web::Verifier;
use gangway_web::host::SellingApp;

use super::webhooks::Signature;
use crate::{Cashier, Notice};

/// Every app that sells.
#[derive(Clone)]
pub(crate) struct Sellers(pub(crate) Arc<[Arc<dyn SellingApp>]>);

#[async_trait]
impl Handler for Sellers {
    async fn deliver(&self, delivery: &Delivery) -> Result<(), Undelivered> {
        let (app, _): (String, Notice) = delivery.read()?;
        match self.0.iter().find(|seller| seller.app() == app) {
            Some(seller) => seller.deliver(delivery).await,
            None => Err(Undelivered::Later(format!("the app `{app}` is off"))),
        }
    }
}

#[async_trait]
impl Handler for Cashier {
    async fn deliver(&self, delivery: &Delivery) -> Result<(), Undelivered> {
        let (_, notice): (String, Notice) = delivery.read()?;
        self.seller.follow_up(&notice).await
    }
}

#[async_trait]
impl SellingApp for Cashier {
    fn app(&self) -> &'static str {
        self.pay.app
    }

    fn db(&self) -> &Database {
        &self.pay.db
    }

    fn webhook_verifier(&self, provider: &str) -> Option<Arc<dyn Verifier>> {
        Some(Arc::new(Signature(self.pay.gateway(provider.parse().ok()?)?.clone())))
    }

    async fn on_webhook(&self, provider: &str, body: &[u8]) -> anyhow::Result<()> {
        self.handle_webhook(provider.parse().map_err(anyhow::Error::msg)?, body).await
    }

    async fn refresh_checkout(&self, id: Id) -> anyhow::Result<()> {
        self.refresh(id).await.map(drop)
    }

    async fn retry_providers(&self) {
        self.pay.retry_unreachable().await;
    }
}
