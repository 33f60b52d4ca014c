//! `/v1/listing-fee`: what a client should pay for a listing.
//!
//! The quote follows prices, while the fee that a verdict demands follows the settings and the
//! releases. A fee that is too low is lost, so such a quote is replaced by the fee in force.

use std::sync::Arc;

use gangway_web::utoipa::{self, ToSchema};
use gangway_web::{Error, State, TypedJson};
use serde::Serialize;

use super::{least_blurt, least_units};
use crate::features::MarketState;
use crate::features::releases::Treasury;
use crate::protocol::http::{Header, cache_control};
use crate::settings::Rules;
use crate::settings::fees::ExternalCoin;
use crate::settings::prices::Coin;

/// What a listing should cost in BLURT, in US dollars.
const BLURT_FEE_USD: f64 = 0.125;
const EXTERNAL_FEE_USD: f64 = 0.25;
const TTL_SECONDS: u32 = 300;

/// A part that needs a fresh price is absent without one.
#[derive(Serialize, ToSchema)]
#[schema(as = market::ListingFee)]
pub(super) struct Quote {
    feature_fee_blurt_per_hour: f64,
    quote_ttl_seconds: u32,
    base_fee_blurt: f64,
    /// Whether the amount follows the price.
    base_fee_blurt_live: bool,
    #[serde(flatten)]
    #[schema(schema_with = crate::protocol::wire::optional_fields::<BlurtWorth>)]
    blurt: Option<BlurtWorth>,
    #[serde(flatten)]
    #[schema(schema_with = crate::protocol::wire::optional_fields::<BtcQuote>)]
    btc: Option<BtcQuote>,
    #[serde(flatten)]
    #[schema(schema_with = crate::protocol::wire::optional_fields::<XmrQuote>)]
    xmr: Option<XmrQuote>,
    #[serde(flatten)]
    #[schema(schema_with = crate::protocol::wire::optional_fields::<PriceNotes>)]
    notes: Option<PriceNotes>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::BlurtFeeWorth)]
struct BlurtWorth {
    blurt_price_fiat: f64,
    base_fee_fiat: f64,
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::BtcFee)]
struct BtcQuote {
    btc_price_fiat: f64,
    btc_fee_satoshis: i64,
    btc_fee_fiat: f64,
    btc_fee_live: bool,
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::XmrFee)]
struct XmrQuote {
    xmr_price_fiat: f64,
    xmr_fee_piconero: String,
    xmr_fee_fiat: f64,
    xmr_fee_live: bool,
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::PriceNotes)]
struct PriceNotes {
    denomination_fiat: String,
    price_warning: &'static str,
}

pub(super) async fn listing_fee(
    State(market): State<Arc<MarketState>>,
) -> Result<(Header, TypedJson<Quote>), Error> {
    let treasury = Treasury::newest(&mut market.read().await?).await?;
    let (rules, fiat) = (&market.settings.rules, &market.settings.prices.fiat);
    let quote = Quote::new(Coin::ALL.map(|coin| market.fresh_price(coin)), fiat, &treasury, rules);
    Ok((cache_control("public, max-age=60"), TypedJson(quote)))
}

impl Quote {
    /// Takes the fresh prices of BLURT, BTC and XMR in `fiat`.
    fn new(
        [blurt, btc, xmr]: [Option<f64>; 3],
        fiat: &str,
        treasury: &Treasury,
        rules: &Rules,
    ) -> Self {
        let in_usd = |price: Option<f64>| price.filter(|_| fiat == "USD");
        let live = in_usd(blurt).map(|price| BLURT_FEE_USD / price);
        let (wanted, due) = (live.unwrap_or(rules.fee_base_blurt), treasury.base_blurt(rules));
        let is_enough = wanted >= least_blurt(due, rules);
        let base_fee_blurt = if is_enough { wanted } else { due };

        let external = |coin, price| ExternalQuote::new(coin, in_usd(price)?, treasury, rules);
        let (btc, xmr) = (external(ExternalCoin::Btc, btc), external(ExternalCoin::Xmr, xmr));
        Self {
            feature_fee_blurt_per_hour: rules.feature_fee_blurt_per_hour,
            quote_ttl_seconds: TTL_SECONDS,
            base_fee_blurt,
            base_fee_blurt_live: live.is_some() && is_enough,
            notes: (blurt.is_some() || btc.is_some() || xmr.is_some()).then(|| PriceNotes {
                denomination_fiat: fiat.to_owned(),
                price_warning: "These prices are estimates from outside sources, and no oracle.",
            }),
            blurt: blurt.map(|price| BlurtWorth {
                blurt_price_fiat: price,
                base_fee_fiat: base_fee_blurt * price,
            }),
            btc: btc.map(|quote| BtcQuote {
                btc_price_fiat: quote.price,
                btc_fee_satoshis: quote.units,
                btc_fee_fiat: quote.worth,
                btc_fee_live: quote.is_live,
            }),
            xmr: xmr.map(|quote| XmrQuote {
                xmr_price_fiat: quote.price,
                xmr_fee_piconero: quote.units.to_string(),
                xmr_fee_fiat: quote.worth,
                xmr_fee_live: quote.is_live,
            }),
        }
    }
}

struct ExternalQuote {
    price: f64,
    units: i64,
    worth: f64,
    is_live: bool,
}

impl ExternalQuote {
    /// `None` if the coin's fee is set to zero.
    fn new(coin: ExternalCoin, price: f64, treasury: &Treasury, rules: &Rules) -> Option<Self> {
        let (configured, units_per_coin) = match coin {
            ExternalCoin::Btc => (&rules.btc_fee, 1e8),
            ExternalCoin::Xmr => (&rules.xmr_fee, 1e12),
        };
        #[expect(clippy::cast_possible_truncation, reason = "the coin's band bounds the price")]
        let wanted = (EXTERNAL_FEE_USD / price * units_per_coin).round() as i64;
        let due = treasury.fee(coin, rules);
        let is_live = due.address.is_none() || wanted >= least_units(due.amount);
        let units = if is_live { wanted } else { due.amount };
        let worth = units as f64 / units_per_coin * price;
        (configured.amount > 0).then_some(Self { price, units, worth, is_live })
    }
}
