//! Decides what a final transfer means for the order that its memo names.

use gangway_chain::Position;
use gangway_graphene::Asset;
use gangway_graphene::operations::Transfer;

use crate::obligation::Obligation;
use crate::order::{OrderState, Review};
use crate::words::words;

words! {
    /// What a payment was when it arrived. Every kind but `Completing` leaves it held.
    pub(crate) enum Standing {
        /// Counts toward the quote, and leaves a remainder.
        Part = "part",
        /// Reaches the quote. It is consumed, with the parts before it.
        Completing = "completing",
        Overpaid = "overpaid",
        WrongAsset = "wrong_asset",
        Late = "late",
        /// The order was decided already.
        Again = "again",
        /// The order had asked for no payment to that account.
        Uninvited = "uninvited",
        /// The memo names no order.
        Unmatched = "unmatched",
    }
}

/// An order as it stood before the transfer.
pub(crate) struct Before<'a> {
    pub state: OrderState,
    pub obligation: Option<&'a Obligation>,
    /// The sum of the earlier parts, in the quote's units.
    pub received: i64,
}

/// The transfer's standing, and the state that the order is left in.
pub(crate) fn settle(
    before: &Before<'_>,
    transfer: &Transfer,
    block: Position,
    max_overpayment: Asset,
) -> (Standing, OrderState) {
    let held = |standing| (standing, before.state);
    let Some(obligation) = before.obligation.filter(|it| transfer.to == it.collector) else {
        return held(Standing::Uninvited);
    };
    match before.state {
        OrderState::Settled(_) => return held(Standing::Again),
        _ if !obligation.admits(block) => return held(Standing::Late),
        OrderState::Review(_) => return held(Standing::Again),
        OrderState::Open => {}
    }
    let quoted = obligation.quote.amount;
    if transfer.amount.symbol != quoted.symbol {
        return (Standing::WrongAsset, OrderState::Review(Review::WrongAsset));
    }
    match transfer.amount.checked_add(Asset { units: before.received, ..quoted }) {
        Some(total) if total.units < quoted.units => held(Standing::Part),
        Some(total) if total.units - quoted.units <= max_overpayment.units => {
            (Standing::Completing, OrderState::Settled(total))
        }
        _ => (Standing::Overpaid, OrderState::Review(Review::Overpaid)),
    }
}

/// The state of an open order once its window has drained.
pub(crate) fn drain(received: i64) -> OrderState {
    if received > 0 { OrderState::Review(Review::Underpaid) } else { OrderState::Open }
}

#[cfg(test)]
mod tests {
    use gangway_core::Random;
    use gangway_graphene::{BlockId, ChainTime};

    use super::*;
    use crate::obligation::{Quote, Rail};

    /// A transfer in time, against a quote of 300 with 50 to spare.
    fn check(received: i64, amount: &str) -> (Standing, OrderState) {
        let obligation = Obligation {
            reference: crate::Reference::generate(&Random::seeded(0)),
            rail: Rail::Blurt,
            collector: "join".parse().unwrap(),
            quote: Quote::in_blurt(Asset::blurt(100_000), Asset::blurt(200_000)).unwrap(),
            deadline: ChainTime::from_unix(60).timestamp(),
            closure_block: None,
            is_open: true,
        };
        let before = Before { state: OrderState::Open, obligation: Some(&obligation), received };
        let transfer =
            Transfer { to: "join".into(), amount: amount.parse().unwrap(), ..Transfer::default() };
        let block = Position { id: BlockId::default(), time: ChainTime::from_unix(59) };
        settle(&before, &transfer, block, Asset::blurt(50_000))
    }

    #[test]
    fn the_quote_and_the_ceiling_are_both_inclusive() {
        let settled = |units| (Standing::Completing, OrderState::Settled(Asset::blurt(units)));
        let overpaid = (Standing::Overpaid, OrderState::Review(Review::Overpaid));
        assert_eq!(check(0, "299.999 BLURT"), (Standing::Part, OrderState::Open));
        assert_eq!(check(0, "300.000 BLURT"), settled(300_000));
        assert_eq!(check(100_000, "250.000 BLURT"), settled(350_000));
        assert_eq!(check(100_000, "250.001 BLURT"), overpaid);
        assert_eq!(check(1, "9223372036854775.807 BLURT"), overpaid);
    }

    /// Blurt's nodes refuse to transfer anything but BLURT, so no chain test reaches this.
    #[test]
    fn another_asset_goes_to_review() {
        let review = OrderState::Review(Review::WrongAsset);
        assert_eq!(check(0, "300.000 HIVE"), (Standing::WrongAsset, review));
    }
}
