//! An account's VESTS: what it holds, lends, borrows and is powering down.
//!
//! Amounts here are millionths of a VESTS. Stake earns nothing, so a VESTS is always worth one coin.

use std::collections::BTreeMap;

use gangway_graphene::{Asset, ChainTime, Name, Symbol};

/// How long VESTS that were taken back stay unusable.
pub(crate) const DELEGATION_RETURN_SECONDS: u32 = 5 * 86_400;
pub(crate) const WITHDRAW_INTERVAL_SECONDS: u32 = 7 * 86_400;
pub(crate) const WITHDRAW_INTERVALS: u8 = 4;

const SHARES_PER_UNIT: i64 = 1_000;

pub(crate) fn vests(shares: i64) -> Asset {
    Asset { units: shares, symbol: Symbol::Vests }
}

pub(crate) fn shares_for(coins: Asset) -> i64 {
    coins.units.saturating_mul(SHARES_PER_UNIT)
}

/// Rounds down.
pub(crate) fn coins_for(shares: i64, symbol: Symbol) -> Asset {
    Asset { units: shares / SHARES_PER_UNIT, symbol }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Stake {
    pub(crate) shares: i64,
    pub(crate) received: i64,
    /// What it lends, by delegatee.
    pub(crate) delegations: BTreeMap<Name, i64>,
    /// What it has taken back, with the time when each becomes usable, oldest first.
    pub(crate) returning: Vec<(ChainTime, i64)>,
    pub(crate) power_down: PowerDown,
}

/// The totals stay after the last instalment, as they do on a node.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PowerDown {
    /// The size of an instalment.
    pub(crate) rate: i64,
    /// When the next one is due, if any is.
    pub(crate) next: Option<ChainTime>,
    pub(crate) total: i64,
    pub(crate) withdrawn: i64,
}

/// What happens to stake with the passing of time. A node calls these virtual operations.
#[derive(Clone, Copy, Debug)]
pub(crate) enum StakeEvent {
    Withdrawn { shares: i64 },
    Returned { shares: i64 },
}

impl Stake {
    /// What is lent or still on its way back.
    pub(crate) fn delegated(&self) -> i64 {
        self.delegations.values().chain(self.returning.iter().map(|(_, shares)| shares)).sum()
    }

    /// What is neither lent nor about to be withdrawn.
    pub(crate) fn available(&self) -> i64 {
        self.shares - self.delegated() - (self.power_down.total - self.power_down.withdrawn)
    }

    /// When [`Self::advance`] next has something to do.
    pub(crate) fn next_event(&self) -> Option<ChainTime> {
        self.returning.first().map(|(time, _)| *time).into_iter().chain(self.power_down.next).min()
    }

    /// Does what is due by `now`. The caller pays out what is withdrawn.
    pub(crate) fn advance(&mut self, now: ChainTime) -> Vec<StakeEvent> {
        let returned = self.returning.extract_if(.., |(time, _)| *time <= now);
        let mut events: Vec<_> =
            returned.map(|(_, shares)| StakeEvent::Returned { shares }).collect();
        let plan = &mut self.power_down;
        while let Some(due) = plan.next.take_if(|due| *due <= now) {
            let shares = plan.rate.min(plan.total - plan.withdrawn);
            self.shares -= shares;
            plan.withdrawn += shares;
            if plan.withdrawn < plan.total {
                plan.next = Some(due.plus_seconds(WITHDRAW_INTERVAL_SECONDS));
            } else {
                plan.rate = 0;
            }
            events.push(StakeEvent::Withdrawn { shares });
        }
        events
    }
}
