//! `morphit_fee_attest_v1`: vouches for a fee that was paid on another chain.

use crate::features::op::{Checked, DAY, Reason, Sent, require};
use crate::protocol::payload::Object;
use crate::protocol::text::{is_slug, utf16_len};
use crate::settings::Rules;

/// 100 BLURT.
const LOYAL_UNITS: i64 = 100_000;

#[derive(Debug)]
pub(crate) struct Attestation {
    pub order_account: String,
    pub order_permlink: String,
}

pub(crate) struct Facts {
    /// That of the order, if there is one.
    pub fee_status: Option<String>,
    /// When the signer's account record was made, if there is one.
    pub attestor_since: Option<i64>,
    /// The signer's listing fees, in thousandths of BLURT.
    pub fees_paid: i64,
    pub has_attested: bool,
    pub attestors: u32,
}

pub(crate) fn read(payload: Object<'_>, _: Sent<'_>) -> Checked<Attestation> {
    let (account, permlink) = (payload.field("order_account"), payload.field("order_permlink"));
    let order_account = account.string().and(account.account())?;
    permlink.require((1..=32).contains(&utf16_len(permlink.string()?)), "too_long")?;
    let order_permlink = permlink.matching(is_slug, "invalid")?.to_owned();
    Ok(Attestation { order_account, order_permlink })
}

/// Whether this attestation verifies the order.
pub(crate) fn decide(facts: &Facts, time: i64, rules: &Rules) -> Checked<bool> {
    let fee_status = facts.fee_status.as_ref().ok_or(Reason::of("order_not_found"))?;
    let since = facts.attestor_since.ok_or(Reason::of("attestor_account_not_found"))?;
    let (is_loyal, is_old) = (facts.fees_paid >= LOYAL_UNITS, time - since >= 30 * DAY);
    require(is_loyal || is_old, "attestor_insufficient_loyalty_and_young_account")?;
    if rules.is_steady_phase {
        require(is_loyal, "attestor_insufficient_loyalty")?;
        require(is_old, "attestor_young_account")?;
    }
    require(!facts.has_attested, "already_attested")?;
    Ok(facts.attestors >= 1 && fee_status == "pending_external")
}
