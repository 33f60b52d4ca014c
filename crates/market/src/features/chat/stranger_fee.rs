//! `morphit_stranger_fee_v1`: pays for a first message to someone. Each recent fee doubles the
//! price.

use gangway_core::sql;

use crate::features::Batch;
use crate::features::op::{Op, OpContext, Outcome, Sent};
use crate::features::payment::Payment;
use crate::protocol::MINUTE;
use crate::protocol::payload::{Checked, Object, Reason, require};
use crate::settings::Rules;

/// Fees paid within this time raise the price.
const BURST: i64 = 5 * MINUTE;

pub(crate) struct Fee {
    pub recipient: String,
    /// The price that the signer's client quoted.
    amount_blurt: f64,
}

struct Facts {
    is_paid_already: bool,
    fees_in_burst: u32,
    payment: Option<Payment>,
}

impl Op for Fee {
    const ID: &str = "morphit_stranger_fee_v1";
    const IS_PAID: bool = true;
    const GOES_FIRST: bool = true;

    fn read(payload: Object<'_>, sent: Sent<'_>) -> Checked<Self> {
        let recipient = payload.field("recipient").account()?;
        require(recipient != sent.signer, "self_fee")?;
        let amount = payload.field("amount_blurt").as_number().filter(|amount| *amount > 0.0);
        Ok(Self { recipient, amount_blurt: amount.ok_or(Reason::of("amount_blurt_invalid"))? })
    }

    async fn apply(&self, batch: &mut Batch<'_>, context: OpContext<'_>) -> Outcome {
        let facts = sql!(
            "SELECT EXISTS (SELECT 1 FROM market_stranger_fees WHERE sender = $1 AND recipient = $2),
                 (SELECT COUNT(*) FROM market_stranger_fees WHERE sender = $1 AND paid_at > $3)",
            context.signer, self.recipient, context.time - BURST,
        );
        let (is_paid_already, fees_in_burst) = batch.tx.one(facts).await?;
        let payment = Payment::of(context, &self.memo(), batch.rules);
        if self.decide(&Facts { is_paid_already, fees_in_burst, payment }, batch.rules)? {
            let insert = sql!(
                "INSERT INTO market_stranger_fees (sender, recipient, paid_at)
                 VALUES ($1, $2, $3)",
                context.signer,
                self.recipient,
                context.time
            );
            batch.tx.execute(insert).await?;
        }
        Ok(())
    }
}

impl Fee {
    fn memo(&self) -> String {
        format!("morphit-stranger:{}", self.recipient)
    }

    /// Returns whether to store the fee. A repeated fee is applied and changes nothing.
    fn decide(&self, facts: &Facts, rules: &Rules) -> Checked<bool> {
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
