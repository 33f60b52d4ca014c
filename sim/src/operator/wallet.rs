//! What operators send themselves: a top-up, and the refunds on chains whose keys Join does not hold.

use std::collections::BTreeMap;
use std::sync::Arc;

use gangway_core::sql;
use gangway_graphene::{Asset, ChainTime, TransactionId};

use super::OperatorContext;
use crate::history::{Payment, REFUND_MEMO};
use crate::judge::Verdict;
use crate::scenario::PROVISIONER;
use crate::world::World;

pub(super) struct Wallet {
    world: Arc<World>,
    /// Whether Join may have the record of a refund that has not been sent.
    pub may_owe: bool,
    has_topped_up: bool,
    /// By payment.
    refunds: BTreeMap<String, (ChainTime, TransactionId)>,
}

impl Wallet {
    pub(super) fn new(world: &Arc<World>) -> Self {
        Self {
            world: world.clone(),
            may_owe: false,
            has_topped_up: false,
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
        }
        if context.service.db().is_some() && std::mem::take(&mut self.may_owe) {
            let recorded = sql!(
                "SELECT id FROM join_payments WHERE disposition = 'refunded' AND rail <> 'BLURT' ORDER BY id"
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

fn send_back(world: &World, Payment { id, rail, amount, .. }: &Payment) -> TransactionId {
    let memo = format!("{REFUND_MEMO}{id}");
    world
        .chain(*rail)
        .transfer(PROVISIONER, "alice", *amount, &memo)
        .expect("the collector is rich")
}
