//! How much of the provisioning account's balance may be spent.

use gangway_graphene::FeeSchedule;

use super::operations::network_fee_bound;

/// A transfer to the provisioning account with this memo adds to the funds. It is not treated as a
/// payment.
pub(crate) const TOP_UP_MEMO: &str = "top-up";

/// What is left for new orders, and what one of them takes, in units of BLURT.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Funds {
    pub available: i64,
    pub needed: i64,
}

impl Funds {
    /// How many more accounts they cover.
    pub(crate) fn accounts(self) -> i64 {
        self.available.max(0) / self.needed.max(1)
    }
}

/// The claims on the balance, in units of BLURT.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Claims {
    /// Nodes report a balance that includes this, though a fork may yet take it back.
    pub unfinal_inflow: i64,
    pub held_for_orders: i64,
    pub held_unmatched: i64,
    /// Orders that may still be paid, each at its largest quote.
    pub reserved: Provisions,
    /// Settled orders whose provision is in no block, and has not ended.
    pub unfinished: Provisions,
    /// Those of them that are signed.
    pub in_flight: Provisions,
    /// Gifts that are paid for and unused.
    pub gifts: Provisions,
    /// Refunds and rewards that are in no block.
    pub refunds: Provisions,
    /// Those of them that a node has accepted, and so has taken off the balance already.
    pub pending_refunds: Provisions,
}

/// Some transactions to be made, and what they move together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Provisions {
    pub count: i64,
    pub worth: i64,
}

impl Provisions {
    pub(crate) fn cost(self, fees: &FeeSchedule) -> i64 {
        self.worth.saturating_add(self.count.saturating_mul(network_fee_bound(fees)))
    }
}

impl Claims {
    /// What is left for new orders once every claim is met.
    pub(crate) fn available(&self, balance: i64, fees: &FeeSchedule) -> i64 {
        let held = [self.unfinal_inflow, self.held_for_orders, self.held_unmatched];
        held.into_iter().chain([self.promised(fees)]).fold(balance, i64::saturating_sub)
    }

    /// What has been promised and has not left the balance yet.
    pub(crate) fn promised(&self, fees: &FeeSchedule) -> i64 {
        let unsent_refunds = self.refunds.cost(fees) - self.pending_refunds.cost(fees);
        [self.reserved.cost(fees), self.unfinished.cost(fees), self.gifts.cost(fees)]
            .into_iter()
            .fold(unsent_refunds, i64::saturating_add)
    }

    /// What a paid order may use now. It comes before unpaid quotes, and before unmatched
    /// transfers, since that is how a top-up without its memo arrives.
    pub(crate) fn spendable(&self, balance: i64, fees: &FeeSchedule) -> i64 {
        let promised = [self.in_flight, self.refunds].map(|it| it.cost(fees));
        [self.unfinal_inflow, self.held_for_orders]
            .into_iter()
            .chain(promised)
            .fold(balance, i64::saturating_sub)
    }
}
