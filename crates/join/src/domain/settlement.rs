//! Decides what a payment means for its order. Payments on every rail go through this.

use gangway_graphene::Asset;

use super::{Amount, OrderState, Quote, Review};

/// How a payment matched its order when it arrived. Every kind but `Completing` leaves it held.
#[gangway_core::word_enum]
pub(crate) enum PaymentMatch {
    /// Counts toward the quote, and leaves a remainder.
    Part,
    /// Reaches the quote. It is consumed, with the parts before it.
    Completing,
    Overpaid,
    WrongAsset,
    Late,
    /// The order was decided already.
    Again,
    /// The order had asked for no payment to that account.
    Uninvited,
    /// The memo names no order.
    Unmatched,
    /// Its provider reports it as a test payment, as belonging to another checkout, or as not
    /// settled.
    Suspect,
}

gangway_core::stored_as_text!(PaymentMatch);

/// An order as it stood before the payment.
pub(crate) struct OrderBefore {
    pub state: OrderState,
    /// What it asked to be paid where the payment went.
    pub quote: Option<Quote>,
    /// The sum of the earlier parts there, in the quote's units.
    pub received: i64,
    /// How much BLURT beyond the quote's worth it accepts there.
    pub leeway: Asset,
}

/// Returns how a payment of `amount` matches its order, and the order's new state. The order is
/// settled only if it is open, the payment is in time, and the total is between the quote and the
/// quote plus the leeway.
pub(crate) fn settle(
    before: &OrderBefore,
    amount: Amount,
    is_in_time: bool,
) -> (PaymentMatch, OrderState) {
    let held = |standing| (standing, before.state);
    let Some(quote) = before.quote else { return held(PaymentMatch::Uninvited) };
    match before.state {
        OrderState::Settled(_) => return held(PaymentMatch::Again),
        _ if !is_in_time => return held(PaymentMatch::Late),
        OrderState::Review(_) => return held(PaymentMatch::Again),
        OrderState::Open => {}
    }
    if amount.unit != quote.amount.unit {
        return (PaymentMatch::WrongAsset, OrderState::Review(Review::WrongAsset));
    }
    let total = amount.units.checked_add(before.received);
    if total.is_some_and(|total| total < quote.amount.units) {
        return held(PaymentMatch::Part);
    }
    match total.and_then(|total| quote.worth_of(total)) {
        Some(worth) if worth.units - quote.worth().units <= before.leeway.units => {
            (PaymentMatch::Completing, OrderState::Settled(worth))
        }
        _ => (PaymentMatch::Overpaid, OrderState::Review(Review::Overpaid)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A payment in time, against a quote that is worth 300 BLURT, with 50 to spare.
    fn check(quoted: &str, received: i64, paid: &str) -> (PaymentMatch, OrderState) {
        let amount = |text: &str| text.parse::<Asset>().unwrap().into();
        let quote = Quote::in_blurt(Asset::blurt(100_000), Asset::blurt(200_000)).unwrap();
        let quote = Some(Quote { amount: amount(quoted), ..quote });
        let before =
            OrderBefore { state: OrderState::Open, quote, received, leeway: Asset::blurt(50_000) };
        settle(&before, amount(paid), true)
    }

    fn settled(units: i64) -> (PaymentMatch, OrderState) {
        (PaymentMatch::Completing, OrderState::Settled(Asset::blurt(units)))
    }

    const OVERPAID: (PaymentMatch, OrderState) =
        (PaymentMatch::Overpaid, OrderState::Review(Review::Overpaid));

    #[test]
    fn the_quote_and_the_ceiling_are_both_inclusive() {
        let check = |received, paid| check("300.000 BLURT", received, paid);
        assert_eq!(check(0, "299.999 BLURT"), (PaymentMatch::Part, OrderState::Open));
        assert_eq!(check(0, "300.000 BLURT"), settled(300_000));
        assert_eq!(check(100_000, "250.000 BLURT"), settled(350_000));
        assert_eq!(check(100_000, "250.001 BLURT"), OVERPAID);
        assert_eq!(check(1, "9223372036854775.807 BLURT"), OVERPAID);
    }

    #[test]
    fn an_excess_in_another_coin_buys_at_the_rate_of_the_quote_and_rounds_down() {
        let check = |paid| check("7.000 HIVE", 0, paid);
        assert_eq!(check("7.000 HIVE"), settled(300_000));
        assert_eq!(check("7.001 HIVE"), settled(300_042));
        assert_eq!(check("8.166 HIVE"), settled(349_971));
        assert_eq!(check("8.167 HIVE"), OVERPAID);
        assert_eq!(check("9223372036854775.807 HIVE"), OVERPAID);
    }

    #[test]
    fn another_asset_goes_to_review() {
        let review = OrderState::Review(Review::WrongAsset);
        assert_eq!(check("7.000 HIVE", 0, "7.000 HBD"), (PaymentMatch::WrongAsset, review));
    }
}
