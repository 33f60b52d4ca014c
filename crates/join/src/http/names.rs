//! Whether a name can be ordered.

use gangway_graphene::{AccountName, NameError};
use gangway_web::{ClientAddress, Error, Query, State, TypedJson};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Site;
use crate::{Availability, Hold};

#[derive(Deserialize, IntoParams)]
pub(super) struct NameQuery {
    #[serde(default)]
    username: String,
}

#[derive(Serialize, ToSchema)]
#[serde(tag = "status", rename_all = "snake_case")]
pub(super) enum NameVerdict {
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

pub(super) async fn check(
    State(site): State<Site>,
    address: ClientAddress,
    Query(query): Query<NameQuery>,
) -> Result<TypedJson<NameVerdict>, Error> {
    let name = match query.username.parse() {
        Ok(name) => name,
        Err(error) => return Ok(TypedJson(NameVerdict::Invalid { reason: reason(error) })),
    };
    Ok(TypedJson(match site.desk_for(address).availability(&name).await? {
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

pub(super) fn retry_at(hold: Hold) -> Option<Timestamp> {
    match hold {
        Hold::Until(deadline) => Some(deadline),
        Hold::Finalizing | Hold::Paid => None,
    }
}

pub(super) fn username(text: &str) -> Result<AccountName, Error> {
    text.parse().map_err(|_| Error::bad_request("invalid_username"))
}
