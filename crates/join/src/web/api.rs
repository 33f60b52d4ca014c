//! Join's `/api`. The handlers only translate requests and responses, and [`crate::Orders`]
//! decides.

mod delegation;
mod invitations;
mod proof;
mod remedies;
mod stream;

use std::collections::BTreeMap;
use std::time::Duration;

use gangway_graphene::{AccountName, Asset, NameError};
use gangway_web::axum::http::HeaderMap;
use gangway_web::{
    ClientAddress, Error, Gate, Json, Query, RateLimit, Route, State, StatusCode, TypedJson,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::visitor::{HeldOrders, OrderQuery, WebState};
use crate::domain::{Amount, Attribution, Hold, InvitationFault, Keys, PriceLines, View};
use crate::service::admin::parse;
use crate::service::error::OrderError;
use crate::service::offers::Offer;
use crate::service::orders::{Availability, OrderAccess};

/// The largest valid body, apart from a request to the operator, is under 1,000 bytes.
const MAX_BODY_BYTES: usize = 4_096;
/// Such a request has up to 1,200 characters, and JSON may write one in twelve bytes.
const MAX_REQUEST_BYTES: usize = 16_384;

const MAX_STREAMS: usize = 20_000;

/// This allows for a classroom behind one address. The pages retry by themselves after a `capacity`
/// error.
const RATE_LIMIT: RateLimit = RateLimit::new("join", 600, Duration::from_mins(1)).code("capacity");

/// Long enough to wait out a node that hangs, and then ask the others.
const DEADLINE: Duration = Duration::from_secs(30);

pub(crate) fn routes() -> impl Iterator<Item = Route<WebState>> {
    let general = [
        Route::get("/api/payment/capability", Gate::Open, capability)
            .summary("Whether each rail takes payments now"),
        Route::get("/api/username-availability", Gate::Open, check_name)
            .summary("Whether a name can be ordered")
            .query::<NameQuery>(),
        Route::post("/api/orders", Gate::SameOrigin, open)
            .summary("Order an account, and get the order's cookie")
            .body::<NewOrder>(),
        Route::post("/api/orders/resume/challenge", Gate::SameOrigin, proof::issue_challenge)
            .summary("A challenge to sign with the owner key")
            .body::<proof::ChallengeRequest>(),
        Route::get("/api/delegation", Gate::Open, delegation::show)
            .summary("Whether an account has our posting delegation, and what removes it")
            .query::<NameQuery>(),
        Route::post("/api/delegation/remove", Gate::SameOrigin, delegation::remove)
            .summary("Broadcast the removal that the account's owner has signed")
            .body::<delegation::SignedRemoval>(),
    ];
    let of_an_order = [
        Route::get("/api/orders/current", Gate::Open, show)
            .summary("The order that the cookie opens"),
        Route::post("/api/orders/current/rail", Gate::SameOrigin, choose_rail)
            .summary("Choose how to pay, and get the instructions")
            .body::<RailChoice>(),
        Route::post("/api/orders/current/backup", Gate::SameOrigin, add_backup)
            .summary("Let the backup for another name open this order, before a rename")
            .body::<NewOrder>(),
        Route::post("/api/orders/current/rename", Gate::SameOrigin, rename)
            .summary("Spend the payment on another name, if the first was taken")
            .body::<NewOrder>(),
        Route::post("/api/orders/current/renew", Gate::SameOrigin, renew)
            .summary("Open a new order with the same name, keys and referral"),
        Route::post("/api/orders/current/abandon", Gate::SameOrigin, abandon)
            .summary("Give the order up"),
        Route::post("/api/orders/current/use", Gate::SameOrigin, remedies::use_payment)
            .summary("Buy the account with a held payment")
            .body::<remedies::PaymentChoice>(),
        Route::post("/api/orders/current/refund", Gate::SameOrigin, remedies::refund)
            .summary("Send a held payment back, with a signed challenge")
            .body::<remedies::RefundRequest>(),
        Route::get("/api/orders/current/stream", Gate::SameOrigin, stream::open)
            .summary("A WebSocket that sends the order whenever it changes")
            .reply::<stream::Snapshot>()
            .stream(MAX_STREAMS),
        Route::post("/api/orders/resume", Gate::SameOrigin, resume)
            .summary("Take an order back with a signed challenge")
            .body::<proof::Proof>(),
    ];
    let request =
        Route::post("/api/orders/current/request", Gate::SameOrigin, remedies::leave_request)
            .summary("Leave a message for the operator")
            .body::<remedies::SupportRequest>()
            .query::<OrderQuery>()
            .body_limit(MAX_REQUEST_BYTES);
    (general.into_iter().chain(of_an_order.map(Route::query::<OrderQuery>)))
        .map(|route| route.body_limit(MAX_BODY_BYTES))
        .chain([request])
        .map(|route| route.rate_limit(RATE_LIMIT))
        .chain(invitations::routes().map(|route| route.body_limit(MAX_BODY_BYTES)))
        .map(|route| route.deadline(DEADLINE))
}

impl From<OrderError> for Error {
    fn from(error: OrderError) -> Self {
        let unavailable = |code| Self::new(StatusCode::SERVICE_UNAVAILABLE, code);
        match error {
            OrderError::NameTaken => Self::new(StatusCode::CONFLICT, "username_taken"),
            OrderError::NameReserved => Self::new(StatusCode::CONFLICT, "username_reserved"),
            OrderError::NameNotAllowed => Self::new(StatusCode::CONFLICT, "username_not_allowed"),
            OrderError::UnknownAccount => Self::bad_request("unknown_account"),
            OrderError::BadInvitation(fault) => match fault {
                InvitationFault::Unknown => Self::new(StatusCode::NOT_FOUND, "invitation_unknown"),
                InvitationFault::Revoked => Self::new(StatusCode::GONE, "invitation_revoked"),
                InvitationFault::UsedUp => Self::new(StatusCode::GONE, "invitation_used_up"),
                InvitationFault::Expired => Self::new(StatusCode::GONE, "invitation_expired"),
            },
            OrderError::OverBudget | OrderError::OutOfFunds | OrderError::Paused => {
                unavailable("sponsor_unavailable").caused_by(error.to_string())
            }
            OrderError::NoOrder => Self::new(StatusCode::NOT_FOUND, "order_not_found"),
            OrderError::BadProof => Self::new(StatusCode::FORBIDDEN, "invalid_proof"),
            OrderError::RailOff => Self::bad_request("unsupported_rail"),
            OrderError::NotRenamable => Self::new(StatusCode::CONFLICT, "not_renamable"),
            OrderError::NotOffered => Self::new(StatusCode::CONFLICT, "not_offered"),
            OrderError::BadRequest(why) => Self::bad_request("invalid_request").caused_by(why),
            OrderError::NotRenewable => Self::new(StatusCode::CONFLICT, "not_renewable"),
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
struct Capability(BTreeMap<String, RailCapability>);

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct RailCapability {
    available: bool,
    /// Present if the operator has paused sales.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    paused: bool,
    #[schema(value_type = String, example = "210.000 BLURT")]
    starting_balance: Asset,
    /// Left out while it cannot be worked out.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, example = "0.60 USD")]
    price: Option<Amount>,
    #[serde(flatten)]
    lines: PriceLines,
}

async fn capability(State(web): State<WebState>) -> Result<TypedJson<Capability>, Error> {
    let rails = web.join.offers().await?.into_iter().map(|offer| {
        let paused = offer.is_paused();
        let Offer { rail, is_available: available, starting_balance, price, lines, .. } = offer;
        let capability = RailCapability { available, paused, starting_balance, price, lines };
        (rail.as_str().to_ascii_lowercase(), capability)
    });
    Ok(TypedJson(Capability(rails.collect())))
}

#[derive(Deserialize, IntoParams)]
struct NameQuery {
    #[serde(default)]
    username: String,
}

#[derive(Serialize, ToSchema)]
#[serde(tag = "status", rename_all = "snake_case")]
enum NameVerdict {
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

async fn check_name(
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
        Availability::NotAllowed => NameVerdict::Invalid { reason: "not_allowed" },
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

fn retry_at(hold: Hold) -> Option<Timestamp> {
    match hold {
        Hold::Until(deadline) => Some(deadline),
        Hold::Finalizing | Hold::Paid => None,
    }
}

fn username(text: &str) -> Result<AccountName, Error> {
    text.parse().map_err(|_| Error::bad_request("invalid_username"))
}

#[derive(Serialize, ToSchema)]
struct Current {
    order: Option<View>,
}

type Reply = Result<TypedJson<Current>, Error>;

fn reply(order: View) -> Reply {
    Ok(TypedJson(Current { order: Some(order) }))
}

/// Replies with the order, and sets its cookies.
fn admit(web: &WebState, held: &HeldOrders, access: OrderAccess) -> Reply {
    reply(held.admit(access, web.join.clock.now())?)
}

#[derive(Deserialize, ToSchema)]
struct NewOrder {
    #[schema(example = "newcomer")]
    username: String,
    keys: PublicKeys,
    /// For a new order, it takes the place of the referral cookie.
    referral: Option<Referral>,
}

#[derive(Deserialize, ToSchema)]
struct Referral {
    referrer: String,
    campaign: Option<String>,
}

impl Referral {
    /// Reads it as a referral link is read: what does not fit is dropped.
    fn parse(self) -> Option<Attribution> {
        let campaign = self.campaign.and_then(|it| it.parse().ok());
        Some(Attribution { referrer: parse::account(&self.referrer).ok()?, campaign })
    }
}

#[derive(Deserialize, ToSchema)]
struct PublicKeys {
    owner: String,
    active: String,
    posting: String,
    memo: String,
}

impl NewOrder {
    fn parse(&self) -> Result<(AccountName, Keys), Error> {
        Ok((username(&self.username)?, self.keys.require()?))
    }
}

impl PublicKeys {
    fn require(&self) -> Result<Keys, Error> {
        self.parse().ok_or(Error::bad_request("invalid_keys"))
    }

    fn parse(&self) -> Option<Keys> {
        let [owner, active, posting, memo] =
            [&self.owner, &self.active, &self.posting, &self.memo].map(|key| key.parse().ok());
        Keys::new([owner?, active?, posting?, memo?])
    }
}

async fn open(
    State(web): State<WebState>,
    address: ClientAddress,
    held: HeldOrders,
    Json(order): Json<NewOrder>,
) -> Reply {
    let (username, keys) = order.parse()?;
    let referral = order.referral.and_then(Referral::parse).or(web.referral(&held.cookies));
    let (orders, token) = (web.orders_for(address), held.token());
    admit(&web, &held, orders.open_order(&username, keys, referral, token.as_ref()).await?)
}

async fn resume(
    State(web): State<WebState>,
    address: ClientAddress,
    held: HeldOrders,
    headers: HeaderMap,
    Json(proof): Json<proof::Proof>,
) -> Reply {
    let proof::Owner { username, key, issued_at } = proof.verify(&web, &headers, None)?;
    let orders = web.orders_for(address);
    admit(&web, &held, orders.resume_order(&username, key, issued_at, held.wanted()).await?)
}

async fn add_backup(
    State(web): State<WebState>,
    held: HeldOrders,
    Json(order): Json<NewOrder>,
) -> Reply {
    let (username, keys) = order.parse()?;
    reply(web.join.orders().add_backup(&held.required_token()?, &username, keys).await?)
}

async fn rename(
    State(web): State<WebState>,
    address: ClientAddress,
    held: HeldOrders,
    Json(order): Json<NewOrder>,
) -> Reply {
    let ((username, keys), token) = (order.parse()?, held.required_token()?);
    admit(&web, &held, web.orders_for(address).rename(&token, &username, keys).await?)
}

async fn renew(State(web): State<WebState>, address: ClientAddress, held: HeldOrders) -> Reply {
    admit(&web, &held, web.orders_for(address).renew(&held.required_token()?).await?)
}

async fn show(State(web): State<WebState>, held: HeldOrders) -> Reply {
    Ok(TypedJson(Current { order: web.current_order(&held).await? }))
}

#[derive(Deserialize, ToSchema)]
struct RailChoice {
    #[schema(example = "BLURT")]
    rail: String,
}

async fn choose_rail(
    State(web): State<WebState>,
    address: ClientAddress,
    held: HeldOrders,
    Json(choice): Json<RailChoice>,
) -> Reply {
    let rail = choice.rail.parse().map_err(|_| Error::bad_request("unsupported_rail"))?;
    reply(web.orders_for(address).choose_rail(&held.required_token()?, rail).await?)
}

#[derive(Serialize, ToSchema)]
struct Abandoned {
    order: Option<View>,
    release: Release,
}

/// When the name is free for others again.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Release {
    status: &'static str,
    #[schema(value_type = Option<String>, format = DateTime)]
    retry_at: Option<Timestamp>,
}

async fn abandon(
    State(web): State<WebState>,
    held: HeldOrders,
) -> Result<TypedJson<Abandoned>, Error> {
    let hold = web.join.orders().abandon(&held.required_token()?).await?;
    held.forget(web.join.clock.now())?;
    let status = match hold {
        None => "released",
        Some(Hold::Until(_) | Hold::Finalizing) => "pending",
        Some(Hold::Paid) => "processing",
    };
    Ok(TypedJson(Abandoned {
        order: None,
        release: Release { status, retry_at: hold.and_then(retry_at) },
    }))
}
