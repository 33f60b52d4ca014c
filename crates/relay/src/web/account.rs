//! The routes under `/account`, and how their refusals are written.

use gangway_web::utoipa::{self, ToSchema};
use gangway_web::{Error, Gate, IntoResponse, Json, Response, Route, State, StatusCode, TypedJson};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Shared, fits};
use crate::domain::limits::Client;
use crate::domain::names;
use crate::domain::proofs::{Challenge, InviteFault, Solution, WorkFault};
use crate::domain::refusal::Refusal;
use crate::service::sign_up::{Application, CREATE_DEADLINE, Invitation};

const MAX_NAME_UNITS: usize = 64;
const MAX_TOKEN_UNITS: usize = 4_096;
const MAX_METADATA_UNITS: usize = 1_024;

pub(super) fn routes(prefix: &str) -> [Route<Shared>; 3] {
    let path = |name| format!("{prefix}/account/{name}");
    [
        Route::post(&path("availability"), Gate::Anonymous, availability)
            .body::<NameQuestion>()
            .summary("Whether a name is free"),
        Route::post(&path("invite"), Gate::Anonymous, invite)
            .body::<InviteRequest>()
            .summary("An invite to create an account, or the work that it costs"),
        Route::post(&path("create"), Gate::Anonymous, create)
            .body::<CreateRequest>()
            .deadline(CREATE_DEADLINE)
            .summary("Creates an account at the operator's cost"),
    ]
}

/// Whether only the allowed origins may post to `path`.
pub(super) fn needs_origin(path: &str) -> bool {
    ["/v1/account/invite", "/v1/account/create"]
        .contains(&path.strip_prefix("/relay").unwrap_or(path))
}

#[derive(Deserialize, ToSchema)]
#[schema(as = relay::NameQuestion)]
struct NameQuestion {
    name: String,
}

#[derive(Serialize, ToSchema)]
#[schema(as = relay::NameAnswer)]
struct NameAnswer {
    name: String,
    available: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'static str>,
}

async fn availability(
    State(relay): State<Shared>,
    client: Client,
    body: Result<Json<NameQuestion>, Error>,
) -> Result<TypedJson<NameAnswer>, Refusal> {
    let name =
        body.map_err(|error| error.text().to_owned()).and_then(|Json(NameQuestion { name })| {
            let is_sized = !name.is_empty() && fits(&name, MAX_NAME_UNITS);
            is_sized
                .then(|| names::tidy(&name))
                .ok_or(format!("A name has 1 to {MAX_NAME_UNITS} characters."))
        });
    let asked = name.as_deref().map_err(|why| Refusal::MalformedRequest(why.clone()));
    let reason = relay.check_name(client, asked).await?;
    Ok(TypedJson(NameAnswer {
        name: name.unwrap_or_default(),
        available: reason.is_none(),
        reason,
    }))
}

#[derive(Deserialize, ToSchema)]
#[schema(as = relay::InviteRequest)]
struct InviteRequest {
    altcha_solution: Option<Solution>,
}

#[derive(Serialize, ToSchema)]
#[serde(tag = "status", rename_all = "snake_case")]
#[schema(as = relay::InviteAnswer)]
enum InviteAnswer {
    Issued { invite_token: String, expires_at: String },
    AltchaRequired { challenge: Challenge },
}

async fn invite(
    State(relay): State<Shared>,
    client: Client,
    body: Result<Json<InviteRequest>, Error>,
) -> Result<TypedJson<InviteAnswer>, Refusal> {
    let body = body.map_err(|error| Refusal::MalformedRequest(error.text().to_owned()));
    Ok(TypedJson(match relay.invite(client, body.map(|Json(it)| it.altcha_solution)).await? {
        Invitation::Issued(invite) => InviteAnswer::Issued {
            invite_token: invite.token,
            expires_at: format!("{:.3}", invite.expires_at),
        },
        Invitation::WorkRequired(challenge) => InviteAnswer::AltchaRequired { challenge },
    }))
}

#[derive(Deserialize, ToSchema)]
#[schema(as = relay::CreateRequest)]
pub(crate) struct CreateRequest {
    invite_token: String,
    op: Creation,
}

#[derive(Deserialize, ToSchema)]
#[schema(as = relay::Creation)]
struct Creation {
    new_account_name: String,
    owner: Authority,
    active: Authority,
    posting: Authority,
    memo_key: String,
    /// It is not put on the chain.
    json_metadata: String,
}

/// One key, and no account.
#[derive(Deserialize, ToSchema)]
#[schema(as = relay::Authority)]
struct Authority {
    weight_threshold: u32,
    #[schema(max_items = 0)]
    account_auths: Vec<Value>,
    #[schema(value_type = Vec<Vec<Value>>, min_items = 1, max_items = 1)]
    key_auths: [(String, u32); 1],
}

impl CreateRequest {
    pub(crate) fn into_application(self) -> Result<Application, String> {
        let Creation { new_account_name: name, owner, active, posting, memo_key, json_metadata } =
            self.op;
        for (field, text, max) in [
            ("invite_token", &self.invite_token, MAX_TOKEN_UNITS),
            ("new_account_name", &name, MAX_NAME_UNITS),
            ("json_metadata", &json_metadata, MAX_METADATA_UNITS),
        ] {
            if !fits(text, max) {
                return Err(format!("{field} has at most {max} characters."));
            }
        }
        let authorities = [owner, active, posting];
        if authorities.iter().any(|it| !it.account_auths.is_empty()) {
            return Err("An authority must name no account.".to_owned());
        }
        let are_weights_one =
            authorities.iter().all(|it| it.weight_threshold == 1 && it.key_auths[0].1 == 1);
        let [owner, active, posting] =
            authorities.map(|Authority { key_auths: [(key, _)], .. }| key);
        Ok(Application {
            invite: self.invite_token,
            name,
            keys: [owner, active, posting, memo_key],
            are_weights_one,
        })
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = relay::Created)]
struct Created {
    status: &'static str,
    /// Always 0, since the answer waits for no block.
    block_num: u32,
    trx_id: String,
}

async fn create(
    State(relay): State<Shared>,
    client: Client,
    body: Result<Json<CreateRequest>, Error>,
) -> Result<TypedJson<Created>, Refusal> {
    let application =
        body.map_err(|error| error.text().to_owned()).and_then(|Json(it)| it.into_application());
    let id = relay.create(client, application.map_err(Refusal::MalformedOperation)).await?;
    Ok(TypedJson(Created { status: "broadcast", block_num: 0, trx_id: id.to_string() }))
}

pub(super) fn rejection(code: &str, message: &str) -> Value {
    json!({ "status": "rejected", "code": code, "message": message })
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (status, code, message) = match &self {
            Self::OriginRequired => (403, "origin_required", "The request has no Origin header."),
            Self::OriginNotAllowed => {
                (403, "origin_not_allowed", "That site may not sign people up here.")
            }
            Self::SignUpsDisabled => (503, "signups_disabled", "Sign-ups are turned off."),
            Self::DailyCeiling { .. } => {
                (503, "daily_ceiling_reached", "Today's free accounts are gone.")
            }
            Self::RateLimited => (429, "rate_limited", "Too many requests came from your network."),
            Self::InviteRateLimited => {
                (429, "invite_rate_limited", "Your network asked for too many invites.")
            }
            Self::DailyLimit => {
                (429, "rate_limited_daily", "Your network has had its accounts for today.")
            }
            Self::TooSoon { .. } => {
                (429, "spacing_cooldown", "Your network got an account a short time ago.")
            }
            Self::OutOfFunds => {
                (503, "relay_out_of_funds", "The relay cannot pay for an account now.")
            }
            Self::MalformedRequest(why) => (400, "malformed_request", why.as_str()),
            Self::MalformedOperation(why) => (400, "malformed_operation", why.as_str()),
            Self::Work(fault, _) => {
                (400, work_code(*fault), "The proof of work fails. Solve the new challenge.")
            }
            Self::Invite(fault) => invite_refusal(*fault),
            Self::NameNotAllowed(_) => (400, "name_not_allowed", "That name is not allowed."),
            Self::NameHighValue(_) => (400, "name_high_value", "That name is not given away."),
            Self::NameInSeries(_) => {
                (429, "name_sequential_pattern", "That name continues a series.")
            }
            Self::InvalidKey { .. } => {
                (400, "invalid_pubkey", "A key is not a valid Blurt public key.")
            }
            Self::AlreadyRegistered => (409, "already_registered", "That name is taken."),
            Self::ChainUnavailable => (503, "chain_unavailable", "The chain cannot be reached."),
            Self::StillWaiting => {
                (503, "chain_unavailable", "The account is ordered. Send the same request again.")
            }
            Self::BroadcastFailed => {
                (502, "broadcast_failed", "The chain did not take the account.")
            }
            Self::Internal(cause) => return Error::internal(cause).into_response(),
        };
        let mut body = rejection(code, message);
        match &self {
            Self::DailyCeiling { resets_at } => {
                body["resets_at"] = format!("{resets_at:.3}").into()
            }
            Self::TooSoon { minutes_left } => body["retry_after_minutes"] = json!(minutes_left),
            Self::Work(_, challenge) => body["challenge"] = json!(challenge),
            Self::NameNotAllowed(reason)
            | Self::NameHighValue(reason)
            | Self::NameInSeries(reason)
            | Self::InvalidKey { role: reason } => body["reason"] = json!(reason),
            _ => {}
        }
        (StatusCode::from_u16(status).expect("each status above is valid"), Json(body))
            .into_response()
    }
}

fn work_code(fault: WorkFault) -> &'static str {
    match fault {
        WorkFault::Malformed => "altcha_malformed",
        WorkFault::BadSignature => "altcha_bad_signature",
        WorkFault::Expired => "altcha_expired",
        WorkFault::Replayed => "altcha_replayed",
        WorkFault::BadSolution => "altcha_bad_solution",
    }
}

fn invite_refusal(fault: InviteFault) -> (u16, &'static str, &'static str) {
    match fault {
        InviteFault::Malformed => (400, "invite_malformed", "That is not an invite."),
        InviteFault::BadSignature => {
            (400, "invite_bad_signature", "This relay did not issue that invite.")
        }
        InviteFault::OtherClient => {
            (400, "invite_ip_mismatch", "That invite is for another network.")
        }
        InviteFault::Expired => (410, "invite_expired", "That invite has expired."),
        InviteFault::AlreadyUsed => (410, "invite_already_used", "That invite has been used."),
    }
}
