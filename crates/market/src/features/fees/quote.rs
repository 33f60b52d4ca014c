//! `/v1/listing-fee`: what a client should pay for a listing.

use std::sync::Arc;

use gangway_web::utoipa::{self, ToSchema};
use gangway_web::{Error, State, TypedJson};
use serde::Serialize;

use crate::features::MarketState;
use crate::features::releases::Treasury;
use crate::protocol::http::{Header, cache_control};

#[derive(Serialize, ToSchema)]
#[schema(as = market::ListingFee)]
pub(super) struct Quote {
    feature_fee_blurt_per_hour: f64,
    quote_ttl_seconds: u32,
    base_fee_blurt: f64,
    base_fee_blurt_live: bool,
}

pub(super) async fn listing_fee(
    State(market): State<Arc<MarketState>>,
) -> Result<(Header, TypedJson<Quote>), Error> {
    let (treasury, rules) =
        (Treasury::newest(&mut market.read().await?).await?, &market.settings.rules);
    let due = treasury.base_blurt(rules);
    let is_enough = rules.fee_base_blurt >= super::least_blurt(due, rules);
    let quote = Quote {
        feature_fee_blurt_per_hour: rules.feature_fee_blurt_per_hour,
        quote_ttl_seconds: 300,
        base_fee_blurt: if is_enough { rules.fee_base_blurt } else { due },
        base_fee_blurt_live: false,
    };
    Ok((cache_control("public, max-age=60"), TypedJson(quote)))
}
