//! Saying which payments bought an account that a restored backup has no true record of.

use gangway_graphene::Asset;

use super::{Result, refuse};
use crate::Amount;
use crate::payment::Payment;
use crate::quote::Quote;

/// With more payments than this, trying every choice would take too long, and all are taken.
const MAX_CHOICES: usize = 12;

/// Those of `payments`, which are alike, that come nearest to `cost`, so that the others can still be
/// refunded. Unless the order's own `quote` makes them worth just that, the operator must have `stated`
/// it. `today` stands in for a quote that the backup has lost.
pub(super) fn those_that_bought(
    payments: Vec<Payment>,
    cost: Asset,
    stated: Option<Asset>,
    (quote, today): (Option<Quote>, Option<Quote>),
) -> Result<Vec<Payment>> {
    let amounts: Vec<_> = payments.iter().map(|it| it.amount).collect();
    let choice = nearest(&amounts, |total| total.worth_at(quote.or(today)), cost);
    let total = sum(&amounts, choice);
    if total.worth_at(quote) != Some(cost) && stated != Some(cost) {
        refuse!(
            "The chain shows an account that cost {cost}, and nothing here shows that {total} bought it. \
             Attach what is missing, or name another payment. If it did, state that worth."
        );
    }
    let chosen = payments.into_iter().enumerate().filter(|(place, _)| choice.has(*place));
    Ok(chosen.map(|(_, payment)| payment).collect())
}

/// One bit for each payment, the oldest lowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Choice(u16);

impl Choice {
    const ALL: Self = Self(u16::MAX);

    fn has(self, place: usize) -> bool {
        self == Self::ALL || self.0 >> place & 1 == 1
    }
}

fn nearest(amounts: &[Amount], worth: impl Fn(Amount) -> Option<Asset>, cost: Asset) -> Choice {
    let choices = (amounts.len() <= MAX_CHOICES).then(|| (1..1 << amounts.len()).map(Choice));
    let distances = choices.into_iter().flatten().filter_map(|choice| {
        Some((choice, worth(sum(amounts, choice))?.units.abs_diff(cost.units)))
    });
    distances.min_by_key(|(_, distance)| *distance).map_or(Choice::ALL, |(choice, _)| choice)
}

fn sum(amounts: &[Amount], choice: Choice) -> Amount {
    let chosen = amounts.iter().enumerate().filter(|(place, _)| choice.has(*place));
    Amount { units: chosen.map(|(_, it)| it.units).fold(0, i64::saturating_add), ..amounts[0] }
}
