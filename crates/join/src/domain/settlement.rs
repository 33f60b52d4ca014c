//! Decides what a payment means for its order. Payments on every rail go through this.

use gangway_graphene::Asset;

use super::{Amount, OrderState, Payment, Quote, Review};

/// How many transfers of dust an order adds up toward its quote. The limit keeps the work for one
/// transfer small, however many name the order.
const MAX_DUST_PARTS: usize = 20;

/// How a payment matched its order when it arrived. Every kind but `Completing` leaves it held.
#[gangway_core::word_enum]
pub(crate) enum PaymentMatch {
    /// Counts toward the quote, and leaves a remainder.
    Part,
    /// Reaches the quote. It is consumed, with the parts before it.
    Completing,
    /// It has bought a gift, and is held until that is redeemed or revoked.
    Gift,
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
    /// Its order was displaced, and the funds, the daily cap or the name had gone to others.
    NoRoom,
    /// Dust that the order had no use for.
    Dust,
}

gangway_core::stored_as_text!(PaymentMatch);

/// An order as it stood before the payment.
#[derive(Clone, Copy)]
pub(crate) struct OrderBefore {
    pub state: OrderState,
    /// What it asked to be paid where the payment went.
    pub quote: Option<Quote>,
    /// How much BLURT beyond the quote's worth it accepts there.
    pub leeway: Asset,
}

/// What a payment does to its order.
pub(crate) struct Settlement {
    pub standing: PaymentMatch,
    pub state: OrderState,
    /// The earlier parts that the order is settled without. They stay held.
    pub left_out: Vec<Payment>,
}

/// Decides what `payment` does to an order that holds the earlier `parts` on the same rail.
///
/// Anyone can read a memo on the chain and send something with it. So that this cannot spoil a
/// right payment, the order is settled without the parts that would make the total too much.
pub(crate) fn settle_with_parts(
    before: OrderBefore,
    parts: &[Payment],
    payment: &Payment,
    is_in_time: bool,
) -> Settlement {
    let counting = |counts: &dyn Fn(&Payment) -> bool| {
        let (counted, left_out): (Vec<_>, _) = parts.iter().cloned().partition(counts);
        let received = Payment::total_units(&counted);
        let (standing, state) = settle(before, received, payment.amount, is_in_time);
        Settlement { standing, state, left_out }
    };
    let is_own = |part: &Payment| part.sender() == payment.sender();
    let choices: [&dyn Fn(&Payment) -> bool; 4] =
        [&|part| is_own(part) || !part.is_dust(), &|_| true, &is_own, &|_| false];
    let mut outcomes = choices.into_iter().map(counting);
    if let Some(settled) = outcomes.find(|it| it.standing == PaymentMatch::Completing) {
        return settled;
    }
    let with_all = counting(&|_| true);
    let has_no_use_for_dust = match with_all.standing {
        PaymentMatch::Part => parts.iter().filter(|it| it.is_dust()).count() >= MAX_DUST_PARTS,
        standing => standing == PaymentMatch::Overpaid,
    };
    match payment.is_dust() && has_no_use_for_dust {
        true => Settlement { standing: PaymentMatch::Dust, state: before.state, ..with_all },
        false => with_all,
    }
}

/// Returns how a payment of `amount` matches its order, and the order's new state. The order is
/// settled only if it is open, the payment is in time, and the total with what was `received`
/// earlier is between the quote and the quote plus the leeway.
pub(super) fn settle(
    before: OrderBefore,
    received: i64,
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
        return held(PaymentMatch::WrongAsset);
    }
    let total = amount.units.checked_add(received);
    if total.is_some_and(|total| total < quote.amount.units) {
        return held(PaymentMatch::Part);
    }
    match total.and_then(|total| quote.bought_with(total, before.leeway)) {
        Some(worth) => (PaymentMatch::Completing, OrderState::Settled(worth)),
        None => (PaymentMatch::Overpaid, OrderState::Review(Review::Overpaid)),
    }
}

/// Why an order goes to review when its last window closes while it holds `payments`, and the
/// payment that is the cause.
pub(crate) fn review_at_deadline(payments: &[Payment]) -> Option<(Review, &Payment)> {
    let cause = |standing| payments.iter().find(|it| it.standing == standing && !it.is_dust());
    let underpaid = cause(PaymentMatch::Part).map(|it| (Review::Underpaid, it));
    underpaid.or_else(|| cause(PaymentMatch::WrongAsset).map(|it| (Review::WrongAsset, it)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A payment in time, against a quote that is worth 300 BLURT, with 50 to spare.
    fn check(quoted: &str, received: i64, paid: &str) -> (PaymentMatch, OrderState) {
        let amount = |text: &str| text.parse::<Asset>().unwrap().into();
        let quote = Quote::in_blurt(Asset::blurt(100_000), Asset::blurt(200_000)).unwrap();
        let quote = Some(Quote { amount: amount(quoted), ..quote });
        let before = OrderBefore { state: OrderState::Open, quote, leeway: Asset::blurt(50_000) };
        settle(before, received, amount(paid), true)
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
    fn another_asset_leaves_the_order_open() {
        assert_eq!(
            check("7.000 HIVE", 0, "7.000 HBD"),
            (PaymentMatch::WrongAsset, OrderState::Open)
        );
    }
}
