//! `/v1/pay`: the routes that all sellers share.

pub(crate) mod catalogue;
pub(crate) mod sellers;

use std::time::Duration;

use gangway_core::{Id, Timestamp};
use gangway_web::axum::response::Redirect;
use gangway_web::host::SellingApp;
use gangway_web::{Error, Gate, Path, RateLimit, Route, State, TypedJson};
use serde::Serialize;
use utoipa::ToSchema;

use self::sellers::Sellers;
use crate::domain::record::CheckoutRecord;
use crate::{CheckoutState, Decline, Money, Provider, store};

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
    let routes = for_buyers.into_iter().chain(sellers::webhook_routes(sellers));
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
