//! Listing fees: what is quoted, who may attest one, and what the operator has earned.

pub(super) mod attestors;
pub(super) mod earnings;
mod quote;

use gangway_web::Fatal;

use super::{Feature, Wiring};
use crate::log::table;
use crate::protocol::http;
use crate::settings::Rules;

pub(super) const FEATURE: Feature =
    Feature { tables: &[table!(derived "market_earnings")], ops: &[], hooks: None, serve };

fn serve(wiring: &mut Wiring<'_>) -> Result<(), Fatal> {
    wiring.routes([
        http::lookup("/v1/listing-fee", quote::listing_fee).summary("What a listing costs now"),
        http::get("/v1/attestor-eligibility/{account}", attestors::eligibility)
            .rate_limit(http::LISTS)
            .query::<attestors::PhaseQuery>()
            .summary("Whether an account may attest a fee"),
    ]);
    Ok(())
}

/// A listing fee may be this much short, because prices move between quote and payment.
const TOLERANCE_PERCENT: u8 = 15;

/// The least BLURT that pays a listing fee of `due`.
pub(super) fn least_blurt(due: f64, rules: &Rules) -> f64 {
    due * (1.0 - rules.fee_tolerance.max(f64::from(TOLERANCE_PERCENT) / 100.0))
}
