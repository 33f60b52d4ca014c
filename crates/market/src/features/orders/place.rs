//! `morphit_order_v1`: places an order. It is always stored, but listed only if its fee is paid.

use gangway_core::sql;

use super::listing::{self, Listing};
use crate::features::Batch;
use crate::features::op::{Op, OpContext, Outcome, Sent};
use crate::features::payment::Payment;
use crate::features::releases::treasury::Treasury;
use crate::protocol::payload::{Checked, Object, Reason, require};
use crate::protocol::text::{is_made_of, trim, utf16_len};
use crate::settings::Rules;

/// The fee may be short by this share, because BLURT's price moves between quote and payment.
const MIN_TOLERANCE: f64 = 0.15;

#[derive(Debug)]
pub(crate) struct Order {
    pub listing: Listing,
    pub fee: Fee,
}

/// How the listing fee is paid. Bitcoin and Monero payments are named by their transaction's id.
#[derive(Debug, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Fee {
    Blurt,
    #[strum(serialize = "waived_first_buy")]
    Waived,
    Btc(String),
    Xmr(String),
}

impl Fee {
    pub(crate) fn method(&self) -> &'static str {
        self.into()
    }

    pub(crate) fn external_tx_id(&self) -> Option<&str> {
        if let Self::Btc(id) | Self::Xmr(id) = self { Some(id) } else { None }
    }
}

pub(crate) struct Facts {
    pub is_permlink_taken: bool,
    pub has_any_order: bool,
    /// The signer's orders that are live or at most a day old.
    pub recent_orders: u32,
    /// Whether another order names the same external payment.
    pub is_payment_reused: bool,
    pub payment: Option<Payment>,
    pub treasury: Treasury,
}

impl Op for Order {
    const ID: &str = "morphit_order_v1";
    const IS_PAID: bool = true;
    const GOES_FIRST: bool = true;

    fn read(payload: Object<'_>, sent: Sent<'_>) -> Checked<Self> {
        let (listing, fee) = listing::read(payload, sent.time, || fee(payload))?;
        Ok(Self { listing, fee })
    }

    async fn apply(&self, batch: &mut Batch<'_>, context: OpContext<'_>) -> Outcome {
        let key = (context.signer.to_owned(), self.listing.permlink.clone());
        let mut user_of_payment = None::<(String, String)>;
        if let Some(id) = self.fee.external_tx_id() {
            batch.new_orders.flush(batch.tx).await?;
            let user = sql!(
                "SELECT account, permlink FROM market_orders WHERE fee_method = $1 AND external_tx_id = $2",
                self.fee.method(),
                id
            );
            user_of_payment = batch.tx.optional(user).await?;
        }
        let trader = batch.new_orders.traders.get(context.signer);
        let facts = Facts {
            is_permlink_taken: batch.new_orders.taken.contains(&key),
            has_any_order: trader.is_some(),
            recent_orders: trader.map_or(0, |trader| trader.recent_orders(context.time)),
            is_payment_reused: user_of_payment.is_some_and(|user| user != key),
            payment: Payment::of(context, &self.memo(), batch.rules),
            treasury: batch.treasury.in_force,
        };
        if let Some(status) = self.decide(&facts, batch.rules)? {
            if matches!(self.fee, Fee::Waived) {
                batch.activity.ensure_record(batch.tx, context.signer, context.time).await?;
            }
            batch.new_orders.add(self, status, context);
        }
        Ok(())
    }

    fn new_order_permlink(&self) -> Option<&str> {
        Some(&self.listing.permlink)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum FeeStatus {
    /// Holds the amount that was paid, in thousandths of BLURT.
    Verified(i64),
    Missing,
    Underpaid,
    /// Paid on another chain. No explorer is asked, so only attestations can verify it.
    PendingExternal,
}

fn fee(payload: Object<'_>) -> Checked<Fee> {
    let method = payload.field("fee_method");
    match method.optional(|it| it.string())? {
        None | Some("blurt") => Ok(Fee::Blurt),
        Some("waived_first_buy") => Ok(Fee::Waived),
        Some("btc") => external_tx_id(payload).map(Fee::Btc),
        Some("xmr") => {
            let id = external_tx_id(payload)?;
            check_proof(payload).map(|()| Fee::Xmr(id))
        }
        Some(_) => Err(method.fault("unknown")),
    }
}

fn external_tx_id(payload: Object<'_>) -> Checked<String> {
    let field = payload.field("external_tx_id");
    let id = field.as_str().ok_or(field.fault("required_for_btc_xmr"))?;
    field.require(is_made_of(id, 64..=64, |c| c.is_ascii_hexdigit()), "malformed")?;
    Ok(id.to_ascii_lowercase())
}

fn check_proof(payload: Object<'_>) -> Checked<()> {
    let field = payload.field("tx_proof");
    let proof = trim(field.as_str().ok_or(field.fault("required_for_xmr"))?);
    let is_known = proof.starts_with("OutProofV1") || proof.starts_with("OutProofV2");
    field.require(is_known, "malformed_prefix")?;
    field.require((64..=4096).contains(&utf16_len(proof)), "malformed_length")?;
    field.require(is_made_of(proof, .., |c| c.is_ascii_alphanumeric()), "malformed_charset")
}

impl Order {
    pub(crate) fn memo(&self) -> String {
        format!("morphit-fee:{}", self.listing.permlink)
    }

    /// Returns the fee status to store. `None` means a repeated order, which is applied and changes
    /// nothing.
    pub(crate) fn decide(&self, facts: &Facts, rules: &Rules) -> Checked<Option<FeeStatus>> {
        let Listing { goods, payment_methods, .. } = &self.listing;
        require(!rules.disabled_assets.contains(&goods.asset), "asset_disabled_on_instance")?;
        let is_off = |it: &String| rules.disabled_payment_methods.contains(&it.to_lowercase());
        require(!payment_methods.iter().all(is_off), "payment_methods_all_disabled")?;

        let is_set_up = rules.external_fee_methods.contains(self.fee.method());
        let status = match self.fee {
            Fee::Blurt => blurt_status(facts, rules),
            Fee::Waived => {
                require(goods.side == "buy", "waiver_requires_buy")?;
                require(goods.asset == "BLURT", "waiver_requires_blurt")?;
                require(self.listing.meets_waiver_floor(), "waiver_requires_min_usd")?;
                require(!facts.has_any_order, "waiver_not_first_order")?;
                FeeStatus::Verified(0)
            }
            Fee::Btc(_) => {
                require(is_set_up || facts.treasury.takes_btc, "fee_method_not_configured_btc")?;
                FeeStatus::PendingExternal
            }
            Fee::Xmr(_) => {
                let piconero = facts.treasury.xmr_piconero;
                require(is_set_up || piconero.is_some(), "fee_method_not_configured_xmr")?;
                require(piconero != Some(0), "fee_amount_not_configured_xmr")?;
                FeeStatus::PendingExternal
            }
        };
        if facts.is_payment_reused {
            // The protocol has no code for this case, so use the one that other indexers give.
            return Err(Reason::of("handler_threw"));
        }
        Ok((!facts.is_permlink_taken).then_some(status))
    }
}

fn blurt_status(facts: &Facts, rules: &Rules) -> FeeStatus {
    let base = facts.treasury.base_blurt.unwrap_or(rules.fee_base_blurt);
    let tolerance = rules.fee_tolerance.max(MIN_TOLERANCE);
    let least = base * multiplier(facts.recent_orders.saturating_add(1)) * (1.0 - tolerance);
    match facts.payment {
        None => FeeStatus::Missing,
        Some(payment) if payment.covers(least) => FeeStatus::Verified(payment.units),
        Some(_) => FeeStatus::Underpaid,
    }
}

/// The price of the `nth` order, in base fees. It avoids `powi`, whose rounding varies by host.
fn multiplier(nth: u32) -> f64 {
    // From the 200th order on, the price is more than any transfer can hold.
    (4..=nth.min(200)).map(|step| if step <= 10 { 1.25 } else { 1.5 }).product()
}
