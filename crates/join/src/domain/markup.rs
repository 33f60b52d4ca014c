//! The two things that a rail adds to the price of an account. Neither buys any BLURT.
//!
//! ```text
//! charge = subtotal + margin + surcharge
//! ```
//!
//! The subtotal pays for the BLURT. The margin is the operator's, and its percentage is of the
//! subtotal. The surcharge covers the provider's fee, so its percentage is of the whole charge.
//! All amounts here are in the smallest units of the rail's coin or currency.

use gangway_core::db::FromRow;
use serde::Serialize;
use utoipa::ToSchema;

use super::Amount;

/// 100%, in the parts per million that a [`Fee`] counts in.
pub(crate) const WHOLE: i128 = 1_000_000;

/// A percentage plus a fixed amount. Neither is negative, and a surcharge's percentage is below
/// 100.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Fee {
    pub per_million: i128,
    pub fixed: i128,
}

impl Fee {
    /// The fee on `units`, rounded up.
    pub(crate) fn on(self, units: i128) -> i128 {
        div_ceil(units * self.per_million, WHOLE) + self.fixed
    }
}

pub(crate) fn div_ceil(dividend: i128, divisor: i128) -> i128 {
    (dividend + divisor - 1).div_euclid(divisor)
}

/// How one rail's surcharge and margin are worked out. The default adds nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct MarkupRates {
    pub surcharge: Fee,
    pub margin: Fee,
}

impl MarkupRates {
    /// The least charge that leaves `subtotal` after the surcharge and the margin. `None` if that
    /// overflows.
    pub(crate) fn gross_up(self, subtotal: i64) -> Option<i64> {
        let net = i128::from(subtotal) + self.margin.on(subtotal.into());
        let charge =
            div_ceil((net + self.surcharge.fixed) * WHOLE, WHOLE - self.surcharge.per_million);
        charge.try_into().ok()
    }

    /// The surcharge and the margin that `charge` contains. For a charge of at least
    /// [`gross_up(subtotal)`](Self::gross_up), they leave at least `subtotal`. `None` on overflow.
    pub(crate) fn within(self, charge: i64) -> Option<Markup> {
        let surcharge = self.surcharge.on(charge.into());
        let net = i128::from(charge) - surcharge;
        let subtotal = (net - self.margin.fixed) * WHOLE / (WHOLE + self.margin.per_million);
        let margin = net - subtotal;
        Some(Markup { surcharge: surcharge.try_into().ok()?, margin: margin.try_into().ok()? })
    }
}

/// The surcharge and the margin within one quote or one payment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromRow)]
pub(crate) struct Markup {
    pub surcharge: i64,
    pub margin: i64,
}

impl Markup {
    pub(crate) fn total(self) -> i64 {
        self.surcharge + self.margin
    }

    /// Removes as much as `units` can pay for, the surcharge first, and returns that part.
    pub(crate) fn take(&mut self, units: i64) -> Self {
        let surcharge = units.clamp(0, self.surcharge);
        let margin = (units - surcharge).clamp(0, self.margin);
        *self = Self { surcharge: self.surcharge - surcharge, margin: self.margin - margin };
        Self { surcharge, margin }
    }

    /// The lines of a bill for `charge`, which contains this markup.
    pub(crate) fn lines(self, charge: Amount) -> PriceLines {
        let amount = |units| Amount { units, ..charge };
        PriceLines {
            subtotal: (self.total() > 0).then(|| amount(charge.units - self.total())),
            margin: (self.margin > 0).then(|| amount(self.margin)),
            surcharge: (self.surcharge > 0).then(|| amount(self.surcharge)),
        }
    }
}

/// The lines that add up to a price. A price with no margin and no surcharge has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, ToSchema)]
#[non_exhaustive]
pub struct PriceLines {
    /// What the creation fee and the starting balance cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, example = "0.60 USD")]
    pub subtotal: Option<Amount>,
    /// What the operator keeps. It buys no BLURT.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, example = "0.06 USD")]
    pub margin: Option<Amount>,
    /// What covers the provider's fee. It buys no BLURT.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, example = "0.33 USD")]
    pub surcharge: Option<Amount>,
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn fee() -> impl Strategy<Value = Fee> {
        (0..=500_000_i128, 0..10_000_i128)
            .prop_map(|(per_million, fixed)| Fee { per_million, fixed })
    }

    proptest! {
        #[test]
        fn a_charge_is_the_least_that_leaves_its_subtotal_after_the_providers_fee(
            surcharge in fee(),
            margin in fee(),
            subtotal in 1..1_000_000_000_i64,
            raise in 0..1_000_i64,
        ) {
            let rates = MarkupRates { surcharge, margin };
            let left_of = |charge| charge - rates.within(charge).unwrap().total();
            let least = rates.gross_up(subtotal).unwrap();
            prop_assert_eq!(left_of(least), subtotal);
            prop_assert!(left_of(least - 1) < subtotal);

            let charge = least + raise;
            let markup = rates.within(charge).unwrap();
            let covers = |units: i64, fee: Fee, base: i64| {
                (i128::from(units) - fee.fixed) * WHOLE >= i128::from(base) * fee.per_million
            };
            prop_assert!(left_of(charge) >= subtotal);
            prop_assert!(covers(markup.surcharge, surcharge, charge));
            prop_assert!(covers(markup.margin, margin, left_of(charge)));
        }
    }
}
