//! The platform's cut of a sale, of which the rest goes to a seller's account at the provider.

use crate::{Money, Provider};

pub(crate) const WHOLE: u16 = 10_000;

/// How a commission is worked out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Split {
    basis_points: u16,
    minimums: Vec<Money>,
}

impl Split {
    /// `basis_points` of each total (250 is 2.5%), or the minimum in its currency if that is more.
    /// `None` for over 100%, a negative minimum, or two in one currency.
    pub fn new(basis_points: u16, minimums: Vec<Money>) -> Option<Self> {
        let count =
            |of: &Money| minimums.iter().filter(|it| it.currency() == of.currency()).count();
        let is_sound = minimums.iter().all(|it| it.minor() >= 0 && count(it) == 1);
        (is_sound && basis_points <= WHOLE).then_some(Self { basis_points, minimums })
    }

    /// The commission on `total`: never more than it, and rounded down to the provider's step.
    pub fn commission(&self, total: Money, provider: Provider) -> Money {
        let (currency, total) = (total.currency(), total.minor().max(0));
        let (points, whole) = (i64::from(self.basis_points), i64::from(WHOLE));
        // In two parts, so that no product exceeds the total.
        let share = total / whole * points + total % whole * points / whole;
        let minimum = self.minimums.iter().find(|it| it.currency() == currency);
        let minor = share.max(minimum.map_or(0, |it| it.minor())).min(total);
        Money::new(minor - minor % provider.step(currency), currency)
    }
}
