//! The fee that travels in an op's transaction.

use super::op::OpContext;
use crate::log::entry::{Event, Transfer};
use crate::settings::Rules;

const TREASURY: &str = "morphit-fees";
/// Clients send a tenth; the rest of the margin is for their rounding.
const TREASURY_SHARE: f64 = 0.098;

/// The protocol compares fees as doubles, so a payment on the very edge must be summed as one too.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Payment {
    /// In thousandths.
    pub units: i64,
    blurt: f64,
    to_treasury: f64,
}

impl Payment {
    /// What the op's signer sent to this instance and the treasury with `memo`, if anything.
    pub(crate) fn of(context: OpContext<'_>, memo: &str, rules: &Rules) -> Option<Self> {
        let mut payment = None::<Self>;
        for entry in context.siblings {
            if let Event::Transfer(Transfer { from, to, units, memo: sent_with }) = &entry.event
                && from == context.signer
                && sent_with == memo
                && (to == TREASURY || *to == rules.fee_recipient)
            {
                let (sum, blurt) = (payment.get_or_insert_default(), *units as f64 / 1_000.0);
                sum.units = sum.units.saturating_add(*units);
                sum.blurt += blurt;
                sum.to_treasury += if to == TREASURY { blurt } else { 0.0 };
            }
        }
        payment
    }

    pub(crate) fn covers(self, blurt: f64) -> bool {
        self.blurt >= blurt && self.to_treasury >= self.blurt * TREASURY_SHARE
    }
}
