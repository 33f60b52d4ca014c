//! Names, orders and payment instructions.

use std::collections::BTreeMap;

use gangway_graphene::{AccountName, Asset, NameError};
use gangway_web::{ClientAddress, Cookies, Error, Json, Query, State};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Site, visitor};
use crate::{Amount, Availability, Hold, Keys, Offer, View};

/// A member for each rail that is on, named in lower case.
#[derive(Serialize, ToSchema)]
pub(super) struct Capability(BTreeMap<String, RailCapability>);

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
}

pub(super) async fn capability(State(site): State<Site>) -> Result<Json<Capability>, Error> {
    let rails = site.desk.offers().await?.into_iter().map(|offer| {
        let Offer { rail, is_available: available, starting_balance, price, .. } = offer;
        (rail.as_str().to_ascii_lowercase(), RailCapability { available, starting_balance, price })
    });
    Ok(Json(Capability(rails.collect())))
}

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

pub(super) async fn check_name(
    State(site): State<Site>,
    address: ClientAddress,
    Query(query): Query<NameQuery>,
) -> Result<Json<NameVerdict>, Error> {
    let name = match query.username.parse() {
        Ok(name) => name,
        Err(error) => return Ok(Json(NameVerdict::Invalid { reason: reason(error) })),
    };
    Ok(Json(match site.desk_for(address).availability(&name).await? {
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

pub(super) fn username(text: &str) -> Result<AccountName, Error> {
    text.parse().map_err(|_| Error::bad_request("invalid_username"))
}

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
    State(site): State<Site>,
    address: ClientAddress,
    cookies: Cookies,
    Json(order): Json<NewOrder>,
) -> Result<Json<Current>, Error> {
    let (username, keys) = order.parse()?;
    let (referral, held) = (site.referral(&cookies), visitor::token(&cookies));
    let admission =
        site.desk_for(address).open_order(&username, keys, referral, held.as_ref()).await?;
    Ok(Json(Current { order: Some(visitor::admit(&cookies, admission)?) }))
}

pub(super) async fn rename(
    State(site): State<Site>,
    address: ClientAddress,
    cookies: Cookies,
    Json(order): Json<NewOrder>,
) -> Result<Json<Current>, Error> {
    let (username, keys) = order.parse()?;
    let admission =
        site.desk_for(address).rename(&visitor::required_token(&cookies)?, &username, keys).await?;
    Ok(Json(Current { order: Some(visitor::admit(&cookies, admission)?) }))
}

pub(super) async fn show(
    State(site): State<Site>,
    cookies: Cookies,
) -> Result<Json<Current>, Error> {
    Ok(Json(Current { order: site.current_order(&cookies).await? }))
}

#[derive(Deserialize, ToSchema)]
pub(super) struct RailChoice {
    #[schema(example = "BLURT")]
    rail: String,
}

pub(super) async fn choose_rail(
    State(site): State<Site>,
    address: ClientAddress,
    cookies: Cookies,
    Json(choice): Json<RailChoice>,
) -> Result<Json<Current>, Error> {
    let rail = choice.rail.parse().map_err(|_| Error::bad_request("unsupported_rail"))?;
    let view =
        site.desk_for(address).choose_rail(&visitor::required_token(&cookies)?, rail).await?;
    Ok(Json(Current { order: Some(view) }))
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
    State(site): State<Site>,
    cookies: Cookies,
) -> Result<Json<Abandoned>, Error> {
    let hold = site.desk.abandon(&visitor::required_token(&cookies)?).await?;
    visitor::forget_order(&cookies);
    let status = match hold {
        None => "released",
        Some(Hold::Until(_) | Hold::Finalizing) => "pending",
        Some(Hold::Paid) => "processing",
    };
    Ok(Json(Abandoned {
        order: None,
        release: Release { status, retry_at: hold.and_then(retry_at) },
    }))
}
