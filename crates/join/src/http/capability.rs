//! Which rails take payments now, and at what price.

use std::collections::BTreeMap;

use gangway_graphene::Asset;
use gangway_web::{Error, State, TypedJson};
use serde::Serialize;
use utoipa::ToSchema;

use super::Site;
use crate::{Amount, Offer, PriceLines};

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
    #[serde(flatten)]
    lines: PriceLines,
}

pub(super) async fn show(State(site): State<Site>) -> Result<TypedJson<Capability>, Error> {
    let rails = site.desk.offers().await?.into_iter().map(|offer| {
        let Offer { rail, is_available: available, starting_balance, price, lines, .. } = offer;
        let capability = RailCapability { available, starting_balance, price, lines };
        (rail.as_str().to_ascii_lowercase(), capability)
    });
    Ok(TypedJson(Capability(rails.collect())))
}
