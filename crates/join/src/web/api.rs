//! Join's `/api`. The handlers only translate requests and responses, and [`crate::Orders`]
//! decides.

mod stream;

use std::collections::BTreeMap;
use std::time::Duration;

use gangway_graphene::{AccountName, Asset, Digest, NameError, Signature};
use gangway_web::axum::http::{HeaderMap, header};
use gangway_web::{
    ClientAddress, Cookies, Error, Gate, Json, Query, RateLimit, Route, State, StatusCode,
    TypedJson,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::visitor::WebState;
use crate::domain::{Amount, Hold, Keys, PriceLines, View};
use crate::service::error::OrderError;
use crate::service::offers::Offer;
use crate::service::orders::Availability;
use crate::web::visitor;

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
        Route::post("/api/orders", Gate::SameOrigin, open)
            .summary("Order an account, and get the order's cookie")
            .body::<NewOrder>(),
        Route::get("/api/orders/current", Gate::Open, show)
            .summary("The order that the cookie opens"),
        Route::post("/api/orders/current/rail", Gate::SameOrigin, choose_rail)
            .summary("Choose how to pay, and get the instructions")
            .body::<RailChoice>(),
        Route::post("/api/orders/current/rename", Gate::SameOrigin, rename)
            .summary("Spend the payment on another name, if the first was taken")
            .body::<NewOrder>(),
        Route::post("/api/orders/current/abandon", Gate::SameOrigin, abandon)
            .summary("Give the order up"),
        Route::get("/api/orders/current/stream", Gate::SameOrigin, stream::open)
            .summary("A WebSocket that sends the order whenever it changes")
            .reply::<stream::Snapshot>()
            .stream(MAX_STREAMS),
        Route::post("/api/orders/resume/challenge", Gate::SameOrigin, issue_challenge)
            .summary("A challenge to sign with the owner key")
            .body::<ChallengeRequest>(),
        Route::post("/api/orders/resume", Gate::SameOrigin, resume)
            .summary("Take an order back with a signed challenge")
            .body::<Proof>(),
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
            OrderError::NotOffered => Self::new(StatusCode::CONFLICT, "not_offered"),
            OrderError::BadRequest(why) => Self::bad_request("invalid_request").caused_by(why),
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
        let Offer { rail, is_available: available, starting_balance, price, lines, .. } = offer;
        let capability = RailCapability { available, starting_balance, price, lines };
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

#[derive(Deserialize, ToSchema)]
struct NewOrder {
    #[schema(example = "newcomer")]
    username: String,
    keys: PublicKeys,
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
        Ok((
            username(&self.username)?,
            self.keys.parse().ok_or(Error::bad_request("invalid_keys"))?,
        ))
    }
}

impl PublicKeys {
    fn parse(&self) -> Option<Keys> {
        let [owner, active, posting, memo] =
            [&self.owner, &self.active, &self.posting, &self.memo].map(|key| key.parse().ok());
        Keys::new([owner?, active?, posting?, memo?])
    }
}

async fn open(
    State(web): State<WebState>,
    address: ClientAddress,
    cookies: Cookies,
    Json(order): Json<NewOrder>,
) -> Result<TypedJson<Current>, Error> {
    let (username, keys) = order.parse()?;
    let (referral, held) = (web.referral(&cookies), visitor::token(&cookies));
    let access =
        web.orders_for(address).open_order(&username, keys, referral, held.as_ref()).await?;
    Ok(TypedJson(Current { order: Some(visitor::admit(&cookies, access)?) }))
}

async fn rename(
    State(web): State<WebState>,
    address: ClientAddress,
    cookies: Cookies,
    Json(order): Json<NewOrder>,
) -> Result<TypedJson<Current>, Error> {
    let (username, keys) = order.parse()?;
    let access = web
        .orders_for(address)
        .rename(&visitor::required_token(&cookies)?, &username, keys)
        .await?;
    Ok(TypedJson(Current { order: Some(visitor::admit(&cookies, access)?) }))
}

async fn show(State(web): State<WebState>, cookies: Cookies) -> Result<TypedJson<Current>, Error> {
    Ok(TypedJson(Current { order: web.current_order(&cookies).await? }))
}

#[derive(Deserialize, ToSchema)]
struct RailChoice {
    #[schema(example = "BLURT")]
    rail: String,
}

async fn choose_rail(
    State(web): State<WebState>,
    address: ClientAddress,
    cookies: Cookies,
    Json(choice): Json<RailChoice>,
) -> Result<TypedJson<Current>, Error> {
    let rail = choice.rail.parse().map_err(|_| Error::bad_request("unsupported_rail"))?;
    let view =
        web.orders_for(address).choose_rail(&visitor::required_token(&cookies)?, rail).await?;
    Ok(TypedJson(Current { order: Some(view) }))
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
    cookies: Cookies,
) -> Result<TypedJson<Abandoned>, Error> {
    let hold = web.join.orders().abandon(&visitor::required_token(&cookies)?).await?;
    visitor::forget_order(&cookies);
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

/// To resume an order, the browser signs a fresh challenge with the owner key. The signed text starts
/// with this label where a transaction has its chain id, and names this site. So the signature is
/// valid for nothing else.
const LABEL: &str = "gangway-join-resume";
const LIFETIME: Duration = Duration::from_mins(5);

#[derive(Deserialize, ToSchema)]
struct ChallengeRequest {
    #[schema(example = "newcomer")]
    username: String,
}

#[derive(Serialize, ToSchema)]
struct Challenge {
    challenge: String,
}

/// Any name gets a challenge, so the response reveals nothing about orders. Challenges are not
/// stored.
async fn issue_challenge(
    State(web): State<WebState>,
    Json(request): Json<ChallengeRequest>,
) -> Result<TypedJson<Challenge>, Error> {
    let clock = &web.join.clock;
    let content = (username(&request.username)?, clock.now());
    Ok(TypedJson(Challenge { challenge: web.cookie_key.sign(LABEL, &content, LIFETIME, clock)? }))
}

#[derive(Deserialize, ToSchema)]
struct Proof {
    username: String,
    challenge: String,
    signature: String,
}

async fn resume(
    State(web): State<WebState>,
    cookies: Cookies,
    headers: HeaderMap,
    Json(proof): Json<Proof>,
) -> Result<TypedJson<Current>, Error> {
    let username = username(&proof.username)?;
    let content: Option<(AccountName, Timestamp)> =
        web.cookie_key.verify(LABEL, &proof.challenge, &web.join.clock);
    let (_, issued_at) =
        content.filter(|(name, _)| *name == username).ok_or(OrderError::BadProof)?;

    // The route's gate has made sure that this is our own origin.
    let origin = headers.get(header::ORIGIN).and_then(|it| it.to_str().ok()).unwrap_or_default();
    let digest = Digest::of(format!("{LABEL}\n{origin}\n{}", proof.challenge));
    let signature = proof.signature.parse::<Signature>().ok();
    let signer = signature.and_then(|it| it.recover(digest).ok()).ok_or(OrderError::BadProof)?;

    let access = web.join.orders().resume(&username, signer, issued_at).await?;
    Ok(TypedJson(Current { order: Some(visitor::admit(&cookies, access)?) }))
}
