//! The routes under `/push`. Their refusals have only a `status`.

use std::collections::BTreeSet;

use gangway_web::utoipa::{self, ToSchema};
use gangway_web::{Error, Gate, IntoResponse, Json, Response, Route, State, StatusCode, TypedJson};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Shared;
use crate::domain::limits::Client;
use crate::domain::message::Category;
use crate::service::subscriptions::{Claim, Preferences, PushRefusal};

pub(super) fn routes(prefix: &str) -> [Route<Shared>; 3] {
    let path = |name| format!("{prefix}/push/{name}");
    [
        Route::get(&path("vapid-public-key"), Gate::Open, public_key)
            .summary("The key that a browser subscribes with"),
        Route::post(&path("subscribe"), Gate::Anonymous, subscribe)
            .body::<SubscribeRequest>()
            .summary("Sends an account's notices to a browser"),
        Route::post(&path("unsubscribe"), Gate::Anonymous, unsubscribe)
            .body::<UnsubscribeRequest>()
            .summary("Ends a subscription"),
    ]
}

#[derive(Serialize, ToSchema)]
#[schema(as = relay::VapidKey)]
struct PublicKey {
    vapid_public_key: String,
}

async fn public_key(State(relay): State<Shared>) -> Result<TypedJson<PublicKey>, PushRefusal> {
    let pusher = relay.pusher.as_ref().ok_or(PushRefusal::Disabled)?;
    Ok(TypedJson(PublicKey { vapid_public_key: pusher.settings.vapid.public_key() }))
}

#[derive(Deserialize, ToSchema)]
#[schema(as = relay::SubscribeRequest)]
struct SubscribeRequest {
    account: String,
    subscription: Subscription,
    privacy_mode: PrivacyMode,
    signature: Option<String>,
    timestamp: Option<i64>,
    /// It is not stored.
    #[serde(rename = "user_agent")]
    _user_agent: Option<String>,
    locale: Option<String>,
    muted_categories: Option<BTreeSet<Category>>,
}

#[derive(Deserialize, ToSchema)]
#[schema(as = relay::Subscription)]
struct Subscription {
    endpoint: String,
    keys: SubscriptionKeys,
}

#[derive(Deserialize, ToSchema)]
#[schema(as = relay::SubscriptionKeys)]
struct SubscriptionKeys {
    p256dh: String,
    auth: String,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = relay::PrivacyMode)]
enum PrivacyMode {
    #[default]
    Standard,
    SelfHosted,
}

#[derive(Serialize, ToSchema)]
#[schema(as = relay::Subscribed)]
struct Subscribed {
    status: &'static str,
    created_at: String,
    privacy_mode: PrivacyMode,
}

async fn subscribe(
    State(relay): State<Shared>,
    client: Client,
    body: Result<Json<SubscribeRequest>, Error>,
) -> Result<TypedJson<Subscribed>, PushRefusal> {
    let privacy_mode = body.as_ref().map(|body| body.0.privacy_mode).unwrap_or_default();
    let request = body.map_err(unreadable).map(|Json(body)| {
        let SubscribeRequest { account, subscription, signature, timestamp, .. } = body;
        let Subscription { endpoint, keys: SubscriptionKeys { p256dh, auth } } = subscription;
        let (locale, muted) =
            (body.locale.unwrap_or_default(), body.muted_categories.unwrap_or_default());
        (
            Claim { account, endpoint, signature, timestamp },
            Preferences { p256dh, auth, locale, muted },
        )
    });
    let created_at = format!("{:.3}", relay.subscribe(client, request).await?);
    Ok(TypedJson(Subscribed { status: "subscribed", created_at, privacy_mode }))
}

#[derive(Deserialize, ToSchema)]
#[schema(as = relay::UnsubscribeRequest)]
struct UnsubscribeRequest {
    account: String,
    endpoint: String,
    signature: Option<String>,
    timestamp: Option<i64>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = relay::Unsubscribed)]
struct Unsubscribed {
    status: &'static str,
}

async fn unsubscribe(
    State(relay): State<Shared>,
    client: Client,
    body: Result<Json<UnsubscribeRequest>, Error>,
) -> Result<TypedJson<Unsubscribed>, PushRefusal> {
    let claim = body.map_err(unreadable).map(|Json(body)| {
        let UnsubscribeRequest { account, endpoint, signature, timestamp } = body;
        Claim { account, endpoint, signature, timestamp }
    });
    relay.unsubscribe(client, claim).await?;
    Ok(TypedJson(Unsubscribed { status: "unsubscribed" }))
}

fn unreadable(error: Error) -> PushRefusal {
    if error.code() == "malformed_json" { PushRefusal::NotJson } else { PushRefusal::BadRequest }
}

impl IntoResponse for PushRefusal {
    fn into_response(self) -> Response {
        let (status, word) = match &self {
            Self::Disabled => (StatusCode::SERVICE_UNAVAILABLE, "push_disabled"),
            Self::RateLimited => (StatusCode::TOO_MANY_REQUESTS, "rate_limited"),
            Self::NotJson => (StatusCode::BAD_REQUEST, "malformed_request"),
            Self::BadRequest => (StatusCode::BAD_REQUEST, "bad_request"),
            Self::SignatureRequired => (StatusCode::UNAUTHORIZED, "signature_required"),
            Self::SignatureInvalid(_) => (StatusCode::UNAUTHORIZED, "signature_invalid"),
            Self::Database(error) => return Error::internal(error).into_response(),
        };
        let mut body = json!({ "status": word });
        if let Self::SignatureInvalid(reason) = self {
            body["reason"] = reason.into();
        }
        (status, Json(body)).into_response()
    }
}
