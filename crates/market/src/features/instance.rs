//! What this instance says about itself.
//!
//! Morphit's client is the same on every instance, and learns from this route whom to pay. Without
//! it, the client pays a default account and shows no error. So it answers during the first
//! catch-up too.

use std::sync::Arc;

use gangway_web::utoipa::{self, ToSchema};
use gangway_web::{Error, Fatal, State, TypedJson};
use serde::Serialize;

use super::releases::Treasury;
use super::{Feature, MarketState, Wiring};
use crate::protocol::http::{self, Header, cache_control};
use crate::settings::branding::Branding;
use crate::settings::fees::ExternalCoin;

pub(super) const FEATURE: Feature = Feature { tables: &[], ops: &[], hooks: None, serve };

fn serve(wiring: &mut Wiring<'_>) -> Result<(), Fatal> {
    let route = http::get("/v1/instance", describe);
    wiring.routes([route.summary("This instance's branding, and whom to pay")]);
    Ok(())
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::OwnInstance)]
struct Instance {
    #[serde(flatten)]
    branding: Branding,
    fee_recipient: String,
    relay_account: String,
    operator_tag: Option<String>,
    treasury: FeeAddresses,
    disabled_assets: Vec<String>,
    disabled_payment_methods: Vec<String>,
}

/// Both are null until the first catch-up ends, since a release that is not read yet may set them.
#[derive(Default, Serialize, ToSchema)]
#[schema(as = market::FeeAddresses)]
struct FeeAddresses {
    btc: Option<String>,
    xmr: Option<String>,
}

async fn describe(
    State(market): State<Arc<MarketState>>,
) -> Result<(Header, TypedJson<Instance>), Error> {
    let settings = &market.settings;
    let mut treasury = FeeAddresses::default();
    if market.is_caught_up() {
        let released = Treasury::newest(&mut market.read().await?).await?;
        let address = |coin| released.fee(coin, &settings.rules).address.as_deref().map(Into::into);
        treasury =
            FeeAddresses { btc: address(ExternalCoin::Btc), xmr: address(ExternalCoin::Xmr) };
    }
    let instance = Instance {
        branding: settings.branding.clone(),
        fee_recipient: settings.rules.fee_recipient.clone(),
        relay_account: settings.rules.relay_account.clone(),
        operator_tag: settings.rules.operator_tag.clone(),
        treasury,
        disabled_assets: settings.disabled_assets.clone(),
        disabled_payment_methods: settings.disabled_payment_methods.clone(),
    };
    Ok((cache_control("no-cache"), TypedJson(instance)))
}
