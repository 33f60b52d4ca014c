//! Coming back to an order with the backup file alone.
//!
//! The browser signs a fresh challenge with the owner key. What it signs starts with a label where a
//! transaction has its chain id, and names this site, so the signature is good for nothing else.

use std::time::Duration;

use gangway_graphene::{AccountName, Digest, Signature};
use gangway_web::axum::http::{HeaderMap, header};
use gangway_web::{Cookies, Error, Json, State, TypedJson};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::names::username;
use super::orders::Current;
use super::{Site, visitor};
use crate::DeskError;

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

/// Any name gets one, so it tells nothing about orders, and none is stored.
pub(super) async fn issue_challenge(
    State(site): State<Site>,
    Json(request): Json<ChallengeRequest>,
) -> Result<TypedJson<Challenge>, Error> {
    let clock = &site.desk.context().clock;
    let content = (username(&request.username)?, clock.now());
    Ok(TypedJson(Challenge { challenge: site.cookie_key.sign(LABEL, &content, LIFETIME, clock)? }))
}

#[derive(Deserialize, ToSchema)]
pub(super) struct Proof {
    username: String,
    challenge: String,
    signature: String,
}

pub(super) async fn resume(
    State(site): State<Site>,
    cookies: Cookies,
    headers: HeaderMap,
    Json(proof): Json<Proof>,
) -> Result<TypedJson<Current>, Error> {
    let username = username(&proof.username)?;
    let content: Option<(AccountName, Timestamp)> =
        site.cookie_key.verify(LABEL, &proof.challenge, &site.desk.context().clock);
    let (_, issued_at) =
        content.filter(|(name, _)| *name == username).ok_or(DeskError::BadProof)?;

    // The route's gate has made sure that this is our own origin.
    let origin = headers.get(header::ORIGIN).and_then(|it| it.to_str().ok()).unwrap_or_default();
    let digest = Digest::of(format!("{LABEL}\n{origin}\n{}", proof.challenge));
    let signature = proof.signature.parse::<Signature>().ok();
    let signer = signature.and_then(|it| it.recover(digest).ok()).ok_or(DeskError::BadProof)?;

    let admission = site.desk.resume(&username, signer, issued_at).await?;
    Ok(TypedJson(Current { order: Some(visitor::admit(&cookies, admission)?) }))
}
