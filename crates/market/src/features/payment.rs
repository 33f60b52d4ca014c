//! A fee that is paid by transfers in the same transaction as its op.

use super::op::OpContext;
use crate::log::entry::{Event, Transfer};
use crate::settings::Rules;

const TREASURY: &str = "morphit-fees";
/// The treasury's least share of a fee. Clients send 10%, and the margin allows for their rounding.
const TREASURY_SHARE: f64 = 0.098;

/// The sum of a fee's transfers. The protocol compares fees as doubles, so they are summed as
/// doubles too. Otherwise a payment right at the limit could get a different verdict.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Payment {
    /// The total, in thousandths of BLURT.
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
