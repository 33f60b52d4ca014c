//! What operators send themselves: a top-up, withdrawals, and the refunds on chains whose keys
//! Join does not hold.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use gangway_core::sql;
use gangway_graphene::{Asset, ChainTime, TransactionId};
use gangway_join::Rail;

use super::OperatorContext;
use crate::action_log::coins;
use crate::history::{Payment, REFUND_MEMO, WITHDRAWAL_MEMO};
use crate::judge::Verdict;
use crate::scenario::{PROVISIONER, TILL};
use crate::world::World;

pub(super) struct Wallet {
    world: Arc<World>,
    /// Whether Join may have the record of a refund that has not been sent.
    pub may_owe: bool,
    has_topped_up: bool,
    /// The payments whose amount has been withdrawn.
    withdrawn: BTreeSet<String>,
    /// By payment.
    refunds: BTreeMap<String, (ChainTime, TransactionId)>,
}

impl Wallet {
    pub(super) fn new(world: &Arc<World>) -> Self {
        Self {
            world: world.clone(),
            may_owe: false,
            has_topped_up: false,
            withdrawn: BTreeSet::new(),
            refunds: BTreeMap::new(),
        }
    }

    pub(super) fn refunded_since(&self, moment: ChainTime) -> impl Iterator<Item = &String> {
        self.refunds.iter().filter(move |(_, (at, _))| *at >= moment).map(|(payment, _)| payment)
    }

    pub(super) async fn settle_up(&mut self, context: &OperatorContext<'_>) -> Verdict {
        let (world, history) = (&*self.world, context.history);
        if world.have_faults_stopped() && !std::mem::replace(&mut self.has_topped_up, true) {
            let gift = Asset::blurt(200_000_000);
            world.blurt().transfer("bob", PROVISIONER, gift, "top-up").expect("he is rich");
            // Join reads every block for as long as a collector's history is empty.
            for &rail in &world.scenario.chains {
                let amount = Asset { units: 1, symbol: world.chain(rail).network().coin() };
                withdraw(world, rail, amount);
            }
        }
        // Join is never told of these. Each leaves the balance as it was before a late payment.
        let is_abroad = |it: &&Payment| matches!(it.rail, Rail::HIVE | Rail::STEEM);
        for payment in history.payments.values().filter(is_abroad).filter(|it| !it.is_in_time) {
            if self.withdrawn.insert(payment.id.clone()) {
                withdraw(world, payment.rail, coins(payment.amount));
            }
        }

        if context.service.db().is_some() && std::mem::take(&mut self.may_owe) {
            let recorded = sql!(
                "SELECT id FROM join_payments WHERE disposition = 'refunded' AND rail IN ('HIVE', 'STEEM') ORDER BY id"
            );
            for id in context.service.list::<String>(recorded).await? {
                let payment = &history.payments[&id];
                self.refunds.entry(id).or_insert_with(|| (world.now(), send_back(world, payment)));
            }
        }
        for (id, (_, sent)) in self.refunds.iter_mut().filter(|it| !history.refunded.contains(it.0))
        {
            let payment = &history.payments[id];
            let chain = world.chain(payment.rail);
            let is_lost_in_a_fork =
                chain.find(*sent).is_none() && chain.pending().iter().all(|it| it.id() != *sent);
            if is_lost_in_a_fork {
                *sent = send_back(world, payment);
            }
        }
        Ok(())
    }
}

/// It goes to no one who pays, since Join would take an equal amount for a refund by hand.
///
/// The chain refuses a second withdrawal of the same amount in one block, which does no harm.
fn withdraw(world: &World, rail: Rail, amount: Asset) {
    _ = world.chain(rail).transfer(PROVISIONER, TILL, amount, WITHDRAWAL_MEMO);
}

fn send_back(world: &World, Payment { id, rail, amount, .. }: &Payment) -> TransactionId {
    let memo = format!("{REFUND_MEMO}{id}");
    world
        .chain(*rail)
        .transfer(PROVISIONER, "alice", coins(*amount), &memo)
        .expect("the collector is rich")
}
