//! A browser proves that it has an order's backup by signing a fresh challenge with the owner key.
//!
//! The signed text starts with a label where a transaction has its chain id, and names this site.
//! For a refund it has another label, and names the payment. So a signature is valid for nothing
//! else.

use std::time::Duration;

use gangway_graphene::{AccountName, Digest, PublicKey, Signature};
use gangway_web::axum::http::{HeaderMap, header};
use gangway_web::{Error, Json, State, TypedJson};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::username;
use crate::service::error::OrderError;
use crate::web::visitor::WebState;

const RESUME_LABEL: &str = "gangway-join-resume";
const REFUND_LABEL: &str = "gangway-join-refund";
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
    let challenge = web.cookie_key.sign(RESUME_LABEL, &content, LIFETIME, clock)?;
    Ok(TypedJson(Challenge { challenge }))
}

#[derive(Deserialize, ToSchema)]
pub(super) struct Proof {
    username: String,
    challenge: String,
    signature: String,
}

/// Whoever signed a challenge. The service checks that the key is an order's.
pub(super) struct Owner {
    pub username: AccountName,
    pub key: PublicKey,
    /// When the challenge was issued.
    pub issued_at: Timestamp,
}

impl Proof {
    /// `refund_of` is the payment, if the proof is for a refund.
    pub(super) fn verify(
        &self,
        web: &WebState,
        headers: &HeaderMap,
        refund_of: Option<&str>,
    ) -> Result<Owner, Error> {
        let (username, challenge) = (username(&self.username)?, &self.challenge);
        let content: Option<(AccountName, Timestamp)> =
            web.cookie_key.verify(RESUME_LABEL, challenge, &web.join.clock);
        let (_, issued_at) =
            content.filter(|(name, _)| *name == username).ok_or(OrderError::BadProof)?;

        // The route's gate has made sure that this is our own origin.
        let origin =
            headers.get(header::ORIGIN).and_then(|it| it.to_str().ok()).unwrap_or_default();
        let digest = Digest::of(match refund_of {
            None => format!("{RESUME_LABEL}\n{origin}\n{challenge}"),
            Some(payment) => format!("{REFUND_LABEL}\n{origin}\n{challenge}\n{payment}"),
        });
        let signature = self.signature.parse::<Signature>().ok();
        let key = signature.and_then(|it| it.recover(digest).ok()).ok_or(OrderError::BadProof)?;
        Ok(Owner { username, key, issued_at })
    }
}
