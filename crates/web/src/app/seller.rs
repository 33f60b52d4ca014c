//! What the routes under `/v1/pay`, which all apps share, need from each app that takes payments.

use std::sync::Arc;

use gangway_core::db::Database;
use gangway_core::outbox::Handler;
use gangway_core::{Id, async_trait};

use crate::Verifier;

/// An app that takes payments. Only `gangway-pay` implements this. As a [`Handler`], it receives
/// the outbox messages about its own checkouts.
#[async_trait]
pub trait SellingApp: Handler {
    /// The app's name.
    fn app(&self) -> &'static str;

    /// The database that holds its checkouts.
    fn db(&self) -> &Database;

    /// Checks the signature of a webhook from `provider`. `None` if that provider is off.
    fn webhook_verifier(&self, provider: &str) -> Option<Arc<dyn Verifier>>;

    /// Handles a webhook whose signature has been checked.
    async fn on_webhook(&self, provider: &str, body: &[u8]) -> anyhow::Result<()>;

    /// Asks the provider for the state of a checkout, and records it.
    async fn refresh_checkout(&self, id: Id) -> anyhow::Result<()>;

    /// Tries again to reach each provider that was unreachable.
    async fn retry_providers(&self);
}
