//! `morphit_stranger_fee_v1`: buys a first message to someone. The price doubles in a burst.

use crate::features::op::{Checked, MINUTE, Reason, Sent, require};
use crate::features::payment::Payment;
use crate::protocol::payload::Object;
use crate::settings::Rules;

/// Fees paid within this time raise the price.
pub(crate) const BURST: i64 = 5 * MINUTE;

#[derive(Debug)]
pub(crate) struct Fee {
    pub recipient: String,
    /// The price that the signer's client quoted.
    amount_blurt: f64,
}

pub(crate) struct Facts {
    pub is_paid_already: bool,
    pub fees_in_burst: u32,
    pub payment: Option<Payment>,
}

pub(crate) fn read(payload: Object<'_>, sent: Sent<'_>) -> Checked<Fee> {
    let recipient = payload.field("recipient").account()?;
    require(recipient != sent.signer, "self_fee")?;
    let amount = payload.field("amount_blurt").as_number().filter(|amount| *amount > 0.0);
    Ok(Fee { recipient, amount_blurt: amount.ok_or(Reason::of("amount_blurt_invalid"))? })
}

impl Fee {
    pub(crate) fn memo(&self) -> String {
        format!("morphit-stranger:{}", self.recipient)
    }

    /// Whether to store it. A repeat is applied and changes nothing.
    pub(crate) fn decide(&self, facts: &Facts, rules: &Rules) -> Checked<bool> {
        if facts.is_paid_already {
            return Ok(false);
        }
        let price = f64::from(5_u32 << facts.fees_in_burst.min(7));
        let least = price * (1.0 - rules.fee_tolerance);
        require(self.amount_blurt <= 1.5 * price, "amount_blurt_out_of_range")?;
        require(self.amount_blurt >= least, "amount_blurt_below_current_quote")?;
        require(facts.payment.ok_or(Reason::of("fee_missing"))?.covers(least), "fee_underpaid")?;
        Ok(true)
    }
}
