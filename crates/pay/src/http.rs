//! `/v1/pay`: the routes, webhooks and outbox channel that all sellers share.

pub(crate) mod catalogue;

use std::sync::Arc;
use std::time::Duration;

use gangway_core::db::Database;
use gangway_core::outbox::{Delivery, Handler, Undelivered};
use gangway_core::{Id, Timestamp, async_trait};
use gangway_web::axum::body::Bytes;
use gangway_web::axum::http::HeaderMap;
use gangway_web::axum::response::Redirect;
use gangway_web::host::SellingApp;
use gangway_web::{Error, Gate, Path, RateLimit, Route, State, StatusCode, TypedJson, Verifier};
use serde::Serialize;
use utoipa::ToSchema;

use crate::domain::record::CheckoutRecord;
use crate::gateway::Gateway;
use crate::{Cashier, CheckoutState, Decline, Money, Notice, Provider, WebhookError, store};

/// The rate limit of the routes on which an anonymous client can make us call a provider.
const CALLS_PROVIDER: RateLimit = RateLimit::new("pay", 60, Duration::from_mins(1));
/// How long a returning buyer waits for the provider's response.
const PATIENCE: Duration = Duration::from_secs(8);

pub(crate) fn routes(sellers: &Sellers) -> impl Iterator<Item = Route<Sellers>> {
    let for_buyers = [
        Route::get("/v1/pay/checkouts/{id}", Gate::Open, show)
            .summary("How far a checkout has come"),
        Route::get("/v1/pay/checkouts/{id}/return", Gate::Open, come_back)
            .summary("Where a provider sends the buyer; redirects to the seller's page")
            .rate_limit(CALLS_PROVIDER),
    ];
    let routes = for_buyers.into_iter().chain(webhook_routes(sellers));
    routes.map(|route| route.envelope().every_service())
}

#[derive(Serialize, ToSchema)]
struct CheckoutView {
    #[schema(value_type = String)]
    id: Id,
    provider: Provider,
    #[schema(value_type = String, example = "12.50 USD")]
    amount: Money,
    state: CheckoutState,
    /// Set while its last payment stands refused.
    decline: Option<Decline>,
    #[schema(value_type = String, format = DateTime)]
    deadline: Timestamp,
}

async fn show(
    State(sellers): State<Sellers>,
    Path(id): Path<String>,
) -> Result<TypedJson<CheckoutView>, Error> {
    let crate::Checkout { id, provider, amount, state, decline, deadline, .. } =
        find(&sellers, &id).await?.1.checkout;
    Ok(TypedJson(CheckoutView { id, provider, amount, state, decline, deadline }))
}

/// A return is no proof of payment, so the provider is asked. The buyer is redirected whatever it
/// answers.
async fn come_back(
    State(sellers): State<Sellers>,
    Path(id): Path<String>,
) -> Result<Redirect, Error> {
    let (seller, record) = find(&sellers, &id).await?;
    if !record.has_ended() {
        let outcome =
            tokio::time::timeout(PATIENCE, seller.refresh_checkout(record.checkout.id)).await;
        if let Err(error) = outcome.unwrap_or_else(|late| Err(late.into())) {
            let error = format!("{error:#}");
            tracing::warn!(
                checkout.id = id,
                error,
                "Could not check a checkout when its buyer returned; the worker will retry"
            );
        }
    }
    Ok(Redirect::to(&record.return_url))
}

async fn find<'a>(
    sellers: &'a Sellers,
    id: &str,
) -> Result<(&'a dyn SellingApp, CheckoutRecord), Error> {
    let id = id.parse().map_err(|_| Error::not_found())?;
    for seller in sellers.0.iter() {
        let mut tx = seller.db().read().await?;
        if let Some(record) = store::find(&mut tx, seller.app(), id).await? {
            return Ok((&**seller, record));
        }
    }
    Err(Error::not_found())
}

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
        self.refresh(id).await
    }

    async fn retry_providers(&self) {
        self.pay.retry_unreachable().await;
    }
}

const MAX_BODY_BYTES: usize = 256 * 1024;
const DEADLINE: Duration = Duration::from_secs(25);

#[derive(Serialize, ToSchema)]
struct Received {
    received: bool,
}

/// The providers' webhooks. A 4xx response is final, and a 5xx response asks the provider to send
/// the webhook again.
fn webhook_routes(sellers: &Sellers) -> impl Iterator<Item = Route<Sellers>> {
    Provider::ALL.into_iter().filter_map(|provider| {
        // All sellers read the same keys.
        let gate =
            Gate::Signed(sellers.0.iter().find_map(|it| it.webhook_verifier(provider.as_str()))?);
        let handler = move |State(sellers), body| handle_webhook(sellers, provider, body);
        let route = Route::post(&format!("/v1/pay/webhooks/{provider}"), gate, handler);
        let route = route.summary("A provider's webhook");
        Some(route.body_limit(MAX_BODY_BYTES).deadline(DEADLINE))
    })
}

async fn handle_webhook(
    sellers: Sellers,
    provider: Provider,
    body: Bytes,
) -> Result<TypedJson<Received>, Error> {
    for seller in sellers.0.iter() {
        seller.on_webhook(provider.as_str(), &body).await.map_err(WebhookError::Later)?;
    }
    Ok(TypedJson(Received { received: true }))
}

#[derive(Debug)]
struct Signature(Arc<dyn Gateway>);

#[async_trait]
impl Verifier for Signature {
    async fn verify(&self, headers: &HeaderMap, body: &[u8]) -> Result<(), Error> {
        Ok(self.0.verify(headers, body).await?)
    }
}

impl From<WebhookError> for Error {
    fn from(error: WebhookError) -> Self {
        match error {
            WebhookError::Forged(why) => {
                Self::bad_request("invalid_signature").message(format!("Not verified: {why}."))
            }
            WebhookError::Later(cause) => {
                Self::new(StatusCode::SERVICE_UNAVAILABLE, "try_again").caused_by(cause)
            }
        }
    }
}
