//! What traders earn by using this instance. Market only derives it, and pays nothing.
//!
//! An order is ours if it carries this instance's operator tag. Fees count wherever they were paid,
//! but only an order of ours earns a reward.

use gangway_core::db::{DbError, ReadTx, Values, WriteTx};
use gangway_core::{Timestamp, sql, values};

use super::Feature;
use super::op::OpContext;
use crate::log::table;

pub(super) const FEATURE: Feature = Feature {
    tables: &[table!(derived "market_own_orders"), table!(derived "market_rewards")],
    ops: &[],
    hooks: None,
    serve: |_| Ok(()),
};

/// Each sum of BLURT listing fees, in thousandths, with the BLURT Power that reaching it adds.
const MILESTONES: [(i64, u32); 5] =
    [(1, 1), (100_000, 10), (500_000, 50), (2_000_000, 200), (10_000_000, 1_000)];

/// A reward that an account has earned. It can earn each one only once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reward {
    /// Its first review that cites an order was about its own order on this instance.
    Welcome,
    /// Its listing fees have reached a milestone.
    Delegation {
        /// The whole BLURT Power of all its milestones so far.
        power: u32,
    },
}

fn power_for(fees_paid: i64) -> u32 {
    MILESTONES.iter().filter(|(fees, _)| fees_paid >= *fees).map(|(_, power)| power).sum()
}

/// A batch's orders of ours, and the delegations that they earn, which are not written yet.
#[derive(Default)]
pub(crate) struct NewRewards {
    orders: Vec<Values<3>>,
    delegations: Vec<Values<4>>,
}

impl NewRewards {
    /// Notes an order of ours, which took its owner's fees from `paid_before` to `paid_now`.
    pub(crate) fn add(
        &mut self,
        permlink: &str,
        paid_before: i64,
        paid_now: i64,
        OpContext { signer, time, location, .. }: OpContext<'_>,
    ) {
        self.orders.push(values![signer, permlink, time]);
        let power = power_for(paid_now);
        if power > power_for(paid_before) {
            self.delegations.push(values![signer, power, location.block, time]);
        }
    }

    pub(crate) async fn flush(&mut self, tx: &mut WriteTx) -> Result<(), DbError> {
        let orders = "INSERT INTO market_own_orders (account, permlink, placed_at) VALUES {rows}";
        tx.execute_for(orders, std::mem::take(&mut self.orders)).await?;
        let rewards = "INSERT INTO market_rewards (account, power, block, earned_at) VALUES {rows}";
        tx.execute_for(rewards, std::mem::take(&mut self.delegations)).await
    }
}

/// Call it for the first review of `subject` that cites an order.
pub(super) async fn welcome(
    tx: &mut WriteTx,
    subject: &str,
    permlink: &str,
    context: OpContext<'_>,
) -> Result<(), DbError> {
    let insert = sql!(
        "INSERT INTO market_rewards (account, power, block, earned_at)
         SELECT account, 0, $3, $4 FROM market_own_orders WHERE account = $1 AND permlink = $2",
        subject,
        permlink,
        context.location.block,
        context.time,
    );
    tx.execute(insert).await.map(drop)
}

/// The rewards from the blocks after `block` that were earned at `since` or later, oldest first. A
/// delegation that a larger one has replaced is left out.
pub(crate) async fn earned(
    tx: &mut ReadTx,
    block: u32,
    since: Timestamp,
) -> Result<Vec<(String, Reward)>, DbError> {
    let query = sql!(
        "SELECT account, power FROM market_rewards AS reward
         WHERE block > $1 AND earned_at >= $2 AND (power = 0 OR NOT EXISTS (
             SELECT 1 FROM market_rewards WHERE account = reward.account AND power > reward.power))
         ORDER BY block, account, power",
        block,
        since
    );
    let reward = |(account, power)| match power {
        0 => (account, Reward::Welcome),
        power => (account, Reward::Delegation { power }),
    };
    Ok(tx.all::<(String, u32)>(query).await?.into_iter().map(reward).collect())
}

/// The accounts that have a record, and have placed an order of ours at `since` or later. Those
/// with the newest orders come first.
pub(crate) async fn active_traders(
    tx: &mut ReadTx,
    since: Timestamp,
) -> Result<Vec<String>, DbError> {
    tx.all(sql!(
        "SELECT account FROM market_own_orders JOIN market_accounts ON name = account
         WHERE placed_at >= $1 GROUP BY account ORDER BY MAX(placed_at) DESC",
        since
    ))
    .await
}
