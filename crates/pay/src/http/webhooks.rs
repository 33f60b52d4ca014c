//! The providers' webhooks. A 4xx response is final, and a 5xx response asks the provider to send
//! the webhook again.

use std::sync::Arc;
use std::time::Duration;

use gangway_core::async_trait;
use gangway_web::axum::body::Bytes;
use gangway_web::axum::http::HeaderMap;
use gangway_web::{Error, Gate, Route, State, StatusCode, TypedJson, Verifier};
use serde::Serialize;
use utoipa::ToSchema;

use super::sellers::Sellers;
use crate::gateway::Gateway;
use crate::{Provider, WebhookError};

const MAX_BODY_BYTES: usize = 256 * 1024;
const DEADLINE: Duration = Duration::from_secs(25);

#[derive(Serialize, ToSchema)]
struct Received {
    received: bool,
}

pub(super) fn routes(sellers: &Sellers) -> impl Iterator<Item = Route<Sellers>> {
    Provider::ALL.into_iter().filter_map(|provider| {
        // All sellers read the same keys.
        let name = provider.to_string();
        let gate = Gate::Signed(sellers.0.iter().find_map(|it| it.webhook_verifier(&name))?);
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
        seller.on_webhook(&provider.to_string(), &body).await.map_err(WebhookError::Later)?;
    }
    Ok(TypedJson(Received { received: true }))
}

#[derive(Debug)]
pub(super) struct Signature(pub(super) Arc<dyn Gateway>);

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
