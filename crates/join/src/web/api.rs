//! Join's `/api`. The handlers only translate requests and responses, and [`crate::Orders`]
//! decides.

mod orders;
mod stream;

use std::collections::BTreeMap;
use std::time::Duration;

use gangway_graphene::{AccountName, Asset, NameError};
use gangway_web::{
    ClientAddress, Error, Gate, Query, RateLimit, Route, State, StatusCode, TypedJson,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::visitor::WebState;
use crate::domain::{Amount, Hold, PriceLines};
use crate::service::error::OrderError;
use crate::service::offers::Offer;
use crate::service::orders::Availability;

/// The largest valid body, which is that of a resume, is under 500 bytes.
const MAX_BODY_BYTES: usize = 4_096;

const MAX_STREAMS: usize = 20_000;

/// This allows for a classroom behind one address. The pages retry by themselves after a `capacity`
/// error.
const RATE_LIMIT: RateLimit = RateLimit::new("join", 600, Duration::from_mins(1)).code("capacity");

/// Long enough to wait out a node that hangs, and then ask the others.
const DEADLINE: Duration = Duration::from_secs(30);

pub(crate) fn routes() -> impl Iterator<Item = Route<WebState>> {
    [
        Route::get("/api/payment/capability", Gate::Open, capability)
            .summary("Whether each rail takes payments now"),
        Route::get("/api/username-availability", Gate::Open, check_name)
            .summary("Whether a name can be ordered")
            .query::<NameQuery>(),
        Route::post("/api/orders", Gate::SameOrigin, orders::open)
            .summary("Order an account, and get the order's cookie")
            .body::<orders::NewOrder>(),
        Route::get("/api/orders/current", Gate::Open, orders::show)
            .summary("The order that the cookie opens"),
        Route::post("/api/orders/current/rail", Gate::SameOrigin, orders::choose_rail)
            .summary("Choose how to pay, and get the instructions")
            .body::<orders::RailChoice>(),
        Route::post("/api/orders/current/rename", Gate::SameOrigin, orders::rename)
            .summary("Spend the payment on another name, if the first was taken")
            .body::<orders::NewOrder>(),
        Route::post("/api/orders/current/abandon", Gate::SameOrigin, orders::abandon)
            .summary("Give the order up"),
        Route::get("/api/orders/current/stream", Gate::SameOrigin, stream::open)
            .summary("A WebSocket that sends the order whenever it changes")
            .reply::<stream::Snapshot>()
            .stream(MAX_STREAMS),
        Route::post("/api/orders/resume/challenge", Gate::SameOrigin, orders::issue_challenge)
            .summary("A challenge to sign with the owner key")
            .body::<orders::ChallengeRequest>(),
        Route::post("/api/orders/resume", Gate::SameOrigin, orders::resume)
            .summary("Take an order back with a signed challenge")
            .body::<orders::Proof>(),
    ]
    .into_iter()
    .map(|route| route.body_limit(MAX_BODY_BYTES).deadline(DEADLINE).rate_limit(RATE_LIMIT))
}

impl From<OrderError> for Error {
    fn from(error: OrderError) -> Self {
        let unavailable = |code| Self::new(StatusCode::SERVICE_UNAVAILABLE, code);
        match error {
            OrderError::NameTaken => Self::new(StatusCode::CONFLICT, "username_taken"),
            OrderError::NameReserved => Self::new(StatusCode::CONFLICT, "username_reserved"),
            OrderError::NoOrder => Self::new(StatusCode::NOT_FOUND, "order_not_found"),
            OrderError::BadProof => Self::new(StatusCode::FORBIDDEN, "invalid_proof"),
            OrderError::RailOff => Self::bad_request("unsupported_rail"),
            OrderError::NotRenamable => Self::new(StatusCode::CONFLICT, "not_renamable"),
            OrderError::Busy => Self::new(StatusCode::TOO_MANY_REQUESTS, "capacity"),
            OrderError::OverQuota => Self::new(StatusCode::TOO_MANY_REQUESTS, "unpaid_orders"),
            OrderError::RailClosed(cause) => unavailable("rail_unavailable").caused_by(cause),
            OrderError::Chain(cause) => unavailable("chain_unavailable").caused_by(cause),
            OrderError::Database(cause) => cause.into(),
        }
    }
}

/// A member for each rail that is on, named in lower case.
#[derive(Serialize, ToSchema)]
pub(crate) struct Capability(BTreeMap<String, RailCapability>);

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct RailCapability {
    available: bool,
    #[schema(value_type = String, example = "210.000 BLURT")]
    starting_balance: Asset,
    /// Left out while it cannot be worked out.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, example = "0.60 USD")]
    price: Option<Amount>,
    #[serde(flatten)]
    lines: PriceLines,
}

pub(crate) async fn capability(
    State(web): State<WebState>,
) -> Result<TypedJson<Capability>, Error> {
    let rails = web.join.offers().await?.into_iter().map(|offer| {
        let Offer { rail, is_available: available, starting_balance, price, lines, .. } = offer;
        let capability = RailCapability { available, starting_balance, price, lines };
        (rail.as_str().to_ascii_lowercase(), capability)
    });
    Ok(TypedJson(Capability(rails.collect())))
}

#[derive(Deserialize, IntoParams)]
pub(crate) struct NameQuery {
    #[serde(default)]
    username: String,
}

#[derive(Serialize, ToSchema)]
#[serde(tag = "status", rename_all = "snake_case")]
pub(crate) enum NameVerdict {
    Available,
    Taken,
    #[serde(rename_all = "camelCase")]
    Reserved {
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schema(value_type = Option<String>, format = DateTime)]
        retry_at: Option<Timestamp>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        finalizing: bool,
    },
    Invalid {
        reason: &'static str,
    },
}

pub(crate) async fn check_name(
    State(web): State<WebState>,
    address: ClientAddress,
    Query(query): Query<NameQuery>,
) -> Result<TypedJson<NameVerdict>, Error> {
    let name = match query.username.parse() {
        Ok(name) => name,
        Err(error) => return Ok(TypedJson(NameVerdict::Invalid { reason: reason(error) })),
    };
    Ok(TypedJson(match web.orders_for(address).availability(&name).await? {
        Availability::Available => NameVerdict::Available,
        Availability::Taken => NameVerdict::Taken,
        Availability::Reserved(hold) => {
            NameVerdict::Reserved { retry_at: retry_at(hold), finalizing: hold == Hold::Finalizing }
        }
    }))
}

fn reason(error: NameError) -> &'static str {
    match error {
        NameError::BadCharacter => "bad_character",
        NameError::TooShort => "too_short",
        NameError::TooLong => "too_long",
        NameError::PartTooShort => "part_too_short",
        NameError::BadStart => "bad_start",
        NameError::BadEnd => "bad_end",
    }
}

pub(crate) fn retry_at(hold: Hold) -> Option<Timestamp> {
    match hold {
        Hold::Until(deadline) => Some(deadline),
        Hold::Finalizing | Hold::Paid => None,
    }
}

pub(crate) fn username(text: &str) -> Result<AccountName, Error> {
    text.parse().map_err(|_| Error::bad_request("invalid_username"))
}
