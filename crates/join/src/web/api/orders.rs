//! Orders and their payment instructions.

use std::time::Duration;

use gangway_graphene::{AccountName, Digest, Signature};
use gangway_web::axum::http::{HeaderMap, header};
use gangway_web::{ClientAddress, Cookies, Error, Json, State, TypedJson};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{retry_at, username};
use crate::domain::{Hold, Keys, View};
use crate::service::error::OrderError;
use crate::web::visitor::{self, WebState};

#[derive(Serialize, ToSchema)]
pub(super) struct Current {
    pub order: Option<View>,
}

#[derive(Deserialize, ToSchema)]
pub(super) struct NewOrder {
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

pub(super) async fn open(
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

pub(super) async fn rename(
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

pub(super) async fn show(
    State(web): State<WebState>,
    cookies: Cookies,
) -> Result<TypedJson<Current>, Error> {
    Ok(TypedJson(Current { order: web.current_order(&cookies).await? }))
}

#[derive(Deserialize, ToSchema)]
pub(super) struct RailChoice {
    #[schema(example = "BLURT")]
    rail: String,
}

pub(super) async fn choose_rail(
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
pub(super) struct Abandoned {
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

pub(super) async fn abandon(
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
pub(super) struct ChallengeRequest {
    #[schema(example = "newcomer")]
    username: String,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Challenge {
    challenge: String,
}

/// Any name gets a challenge, so the response reveals nothing about orders. Challenges are not
/// stored.
pub(super) async fn issue_challenge(
    State(web): State<WebState>,
    Json(request): Json<ChallengeRequest>,
) -> Result<TypedJson<Challenge>, Error> {
    let clock = &web.join.clock;
    let content = (username(&request.username)?, clock.now());
    Ok(TypedJson(Challenge { challenge: web.cookie_key.sign(LABEL, &content, LIFETIME, clock)? }))
}

#[derive(Deserialize, ToSchema)]
pub(super) struct Proof {
    username: String,
    challenge: String,
    signature: String,
}

pub(super) async fn resume(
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
