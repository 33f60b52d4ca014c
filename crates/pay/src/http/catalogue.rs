//! `/v1/pay/<app>`: selling from a list. The caller names a product, and never a price or a URL.

use std::sync::Arc;
use std::time::Duration;

use gangway_core::{Id, Timestamp};
use gangway_web::axum::http::HeaderMap;
use gangway_web::{
    Error, Fatal, Gate, Json, Parts, Principal, Route, State, StatusCode, TypedJson,
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::CALLS_PROVIDER;
use crate::service::opening;
use crate::{Money, OpenError, Opened, Pay, Provider, Purchase, Sale};

const MAX_QUANTITY: u32 = 1_000;
const DEADLINE: Duration = Duration::from_secs(25);

/// What an app sells at fixed prices.
#[derive(Clone, Debug)]
pub struct Catalogue {
    /// The products.
    pub products: Vec<Product>,
    /// Who may buy. Behind a gate with sessions, a [`Purchase`] names its buyer.
    pub gate: Gate,
    /// As in a [`Sale`].
    pub return_url: String,
    /// As in a [`Sale`].
    pub cancel_url: String,
    /// How long a buyer has.
    pub time_to_pay: Duration,
}

/// One thing for sale.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Product {
    /// What callers name it by.
    pub id: String,
    /// What buyers see, up to 127 characters.
    pub name: String,
    /// The price of one.
    #[schema(value_type = String, example = "12.50 USD")]
    pub price: Money,
}

type Shop = Arc<(Pay, Catalogue)>;

impl Catalogue {
    /// Serves the catalogue under `/v1/pay/<app>`.
    ///
    /// # Errors
    ///
    /// If a product is listed twice, or if a product or a URL is not valid for a [`Sale`].
    pub fn mount(self, pay: &Pay, parts: Parts) -> Result<Parts, Fatal> {
        for product in &self.products {
            let refuse = |why| Err(Fatal::startup(format!("the product `{}`: {why}", product.id)));
            let sale = self.sale(pay, product, Provider::BtcPay, product.id.clone());
            if let Err(why) = opening::check(&sale) {
                return refuse(why.to_string());
            }
            if self.products.iter().filter(|other| other.id == product.id).count() > 1 {
                return refuse("it is listed twice".to_owned());
            }
        }
        let routes = [
            Route::get(&format!("/v1/pay/{}/products", pay.app), Gate::Open, list)
                .summary("What is for sale, and the providers that are up"),
            Route::post(&format!("/v1/pay/{}/checkouts", pay.app), self.gate.clone(), buy)
                .summary("Open a checkout for a product")
                .body::<CheckoutRequest>()
                .body_limit(1_024)
                .deadline(DEADLINE)
                .rate_limit(CALLS_PROVIDER),
        ];
        let routes = routes.map(|route| route.envelope().every_service());
        Ok(parts.routes(Arc::new((pay.clone(), self)), routes))
    }

    fn sale(&self, pay: &Pay, product: &Product, provider: Provider, reference: String) -> Sale {
        Sale {
            reference,
            provider,
            amount: product.price,
            description: product.name.clone(),
            return_url: self.return_url.clone(),
            cancel_url: self.cancel_url.clone(),
            deadline: pay.clock.after(self.time_to_pay),
        }
    }
}

#[derive(Serialize, ToSchema)]
struct PriceList {
    products: Vec<Product>,
    providers: Vec<Provider>,
}

async fn list(State(shop): State<Shop>) -> TypedJson<PriceList> {
    let (pay, catalogue) = &*shop;
    let providers = pay.providers().filter(|&provider| pay.is_reachable(provider)).collect();
    TypedJson(PriceList { products: catalogue.products.clone(), providers })
}

#[derive(Deserialize, ToSchema)]
struct CheckoutRequest {
    product: String,
    provider: Provider,
    #[schema(minimum = 1, maximum = 1000)]
    quantity: Option<u32>,
}

#[derive(Serialize, ToSchema)]
struct NewCheckout {
    #[schema(value_type = String)]
    id: Id,
    /// The provider's page.
    url: String,
    #[schema(value_type = String, example = "12.50 USD")]
    amount: Money,
    #[schema(value_type = String, format = DateTime)]
    deadline: Timestamp,
}

async fn buy(
    State(shop): State<Shop>,
    who: Result<Principal, Error>,
    headers: HeaderMap,
    Json(CheckoutRequest { product, provider, quantity }): Json<CheckoutRequest>,
) -> Result<TypedJson<NewCheckout>, Error> {
    let ((pay, catalogue), quantity) = (&*shop, quantity.unwrap_or(1));
    let listed = catalogue.products.iter().find(|it| it.id == product);
    let listed = listed.ok_or(Error::new(StatusCode::NOT_FOUND, "unknown_product"))?;
    let amount = listed.price.checked_mul(quantity);
    let amount = amount.filter(|_| (1..=MAX_QUANTITY).contains(&quantity)).ok_or_else(|| {
        Error::bad_request("invalid_quantity").message("The quantity must be from 1 to 1,000.")
    })?;
    let buyer = who.ok().map(|principal| principal.id);
    let reference = repeatable(&headers, buyer)?.unwrap_or_else(|| pay.new_id().to_string());
    let sale = Sale { amount, ..catalogue.sale(pay, listed, provider, reference) };
    let draft = pay.draft(sale, Some(Purchase { product, quantity, buyer }))?;
    let Opened { id, url, deadline } = pay.open_draft(draft).await?;
    Ok(TypedJson(NewCheckout { id, url, amount, deadline }))
}

/// The reference that a request's `Idempotency-Key` stands for.
fn repeatable(headers: &HeaderMap, buyer: Option<Id>) -> Result<Option<String>, Error> {
    let Some(key) = headers.get("idempotency-key") else { return Ok(None) };
    if !(16..=128).contains(&key.len()) {
        let why = "An Idempotency-Key has 16 to 128 characters.";
        return Err(Error::bad_request("invalid_operation_id").message(why));
    }
    let buyer = buyer.map(Id::to_bytes).unwrap_or_default();
    Ok(Some(const_hex::encode(Sha256::new().chain_update(buyer).chain_update(key).finalize())))
}

impl From<OpenError> for Error {
    fn from(error: OpenError) -> Self {
        let told = |status, code| Self::new(status, code).message(error.to_string());
        let logged = |status, code| Self::new(status, code).caused_by(&error);
        match error {
            OpenError::Off(_) => told(StatusCode::UNPROCESSABLE_ENTITY, "provider_off"),
            OpenError::Unchargeable(..) => told(StatusCode::UNPROCESSABLE_ENTITY, "unchargeable"),
            OpenError::Conflict => told(StatusCode::UNPROCESSABLE_ENTITY, "operation_id_reused"),
            OpenError::Over => told(StatusCode::CONFLICT, "checkout_over"),
            OpenError::Unavailable(_) => logged(StatusCode::SERVICE_UNAVAILABLE, "provider_down"),
            OpenError::Refused(_) => logged(StatusCode::BAD_GATEWAY, "provider_refused"),
            OpenError::Invalid(_) | OpenError::Db(_) => Self::internal(&error),
        }
    }
}
