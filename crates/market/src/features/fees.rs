//! Listing fees: what is quoted, what counts as paid, and what the operator has earned.
//!
//! A BLURT fee is a transfer beside its order, so the chain decides it. A BTC or XMR fee is on
//! another chain. Its order is pending until explorers have answered, or two accounts have
//! attested.

pub(super) mod attestors;
pub(super) mod earnings;
pub(crate) mod explorers;
pub(crate) mod external;
mod quote;
pub(crate) mod verifier;

use gangway_core::worker::Job;
use gangway_web::Fatal;

use self::verifier::FeeVerifier;
use super::{Feature, Wiring};
use crate::log::table;
use crate::protocol::http;
use crate::settings::Rules;

pub(super) const FEATURE: Feature = Feature {
    tables: &[
        table!(derived "market_earnings"),
        table!(derived "market_external_fees", digest "account, permlink, address, due, paid"),
        table!(local "market_fee_inquiries"),
    ],
    ops: &[],
    hooks: None,
    serve,
};

fn serve(wiring: &mut Wiring<'_>) -> Result<(), Fatal> {
    wiring.routes([
        http::lookup("/v1/listing-fee", quote::listing_fee).summary("What a listing costs now"),
        http::report("/v1/attestor-eligibility/{account}", attestors::eligibility)
            .query::<attestors::PhaseQuery>()
            .summary("Whether an account may attest a fee"),
    ]);
    if !wiring.market.settings.explorers.is_empty() {
        let verifier = FeeVerifier::new(wiring.market.clone(), &wiring.context.outbound);
        let lease = wiring.context.lease(FeeVerifier::LEASE);
        wiring.job(Job::leased(FeeVerifier::LEASE, lease, verifier.map_err(Fatal::startup)?));
    }
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum FeeStatus {
    /// Holds the BLURT that was paid, in thousandths.
    Verified(i64),
    Missing,
    Underpaid,
    /// To be paid on another chain, and the explorers have given no final answer.
    PendingExternal,
}

/// A listing fee may be this much short, because prices move between quote and payment.
const TOLERANCE_PERCENT: u8 = 15;

/// The least BLURT that pays a listing fee of `due`.
pub(super) fn least_blurt(due: f64, rules: &Rules) -> f64 {
    due * (1.0 - rules.fee_tolerance.max(f64::from(TOLERANCE_PERCENT) / 100.0))
}

/// The least satoshis or piconero that pay a listing fee of `due`. It is at least 1.
fn least_units(due: i64) -> i64 {
    (due.saturating_mul(i64::from(100 - TOLERANCE_PERCENT)) / 100).max(1)
}
