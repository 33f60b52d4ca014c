//! Reads the providers' statements. A checkout has at most one payment.

use gangway_graphene::ChainTime;
use gangway_join::{Amount, Rail};
use gangway_standins::{RefundLine, Statement};

use super::{History, Payment};
use crate::action_log::{ActionLog, CaseId, Sender};
use crate::judge::{Rule, Verdict};
use crate::world::World;

impl History {
    /// Returns whose checkout it is.
    pub(super) fn read_statement(
        &mut self,
        rail: Rail,
        statement: &Statement,
        world: &World,
        action_log: &ActionLog,
    ) -> Verdict<CaseId> {
        let (case, id) =
            (action_log.buyers[&statement.checkout], format!("{rail}:{}", statement.payment_id));
        if !self.payments.contains_key(&id) {
            let payment = payment_in(statement, rail, id.clone(), action_log);
            let timing = if payment.is_in_time { "in time" } else { "late" };
            world.note(Some(case), format_args!("final: {id} of {}, {timing}", payment.amount));
            self.add(payment);
        }
        let payment = self.payments.get_mut(&id).expect("it has been added");
        let refunds = statement.refunds.iter();
        payment.is_reversed = statement.is_disputed || refunds.clone().any(|it| it.is_outside);
        payment.refund_made_at = refunds.clone().map(|it| ChainTime::floor(it.created_at)).max();

        // A Lightning refund is only a link until it is claimed, and no one may be given it.
        let sent: Vec<_> = refunds
            .filter(|it| !it.is_outside && (rail != Rail::LIGHTNING || it.is_paid_out))
            .collect();
        if sent.is_empty() {
            self.refunded.remove(&id);
            return Ok(case);
        }
        check_refunds(payment, &sent, action_log)?;
        if self.refunded.insert(id.clone()) {
            world.note(Some(case), format_args!("its provider refunds {id}"));
        }
        Ok(case)
    }
}

fn payment_in(statement: &Statement, rail: Rail, id: String, action_log: &ActionLog) -> Payment {
    let case = action_log.buyers[&statement.checkout];
    let is_in_time = match rail {
        Rail::CARD => action_log[case].order.is_some_and(|it| statement.paid_at <= it.deadline),
        Rail::LIGHTNING => statement.paid_at < statement.expires_at,
        // PayPal's money moves only when Join captures it.
        _ => true,
    };
    Payment {
        amount: Amount { units: statement.received, ..action_log[case].quotes[&rail].amount },
        sender: Sender { case, names_order: true },
        block: 0,
        is_reversed: false,
        refund_made_at: None,
        id,
        rail,
        is_in_time,
    }
}

/// A payment goes back once, and whole unless its buyer took it back. After a restore an operator
/// may send the fee that was kept then.
fn check_refunds(payment: &Payment, sent: &[&RefundLine], action_log: &ActionLog) -> Verdict {
    let (id, case, paid) = (&payment.id, payment.sender.case, payment.amount.units);
    let is_ordered = action_log.refunds_ordered.iter().any(|(ordered, _)| ordered == id);
    Rule::NoStranger.require(is_ordered, case, format_args!("no one ordered a refund of {id}"))?;
    if action_log[case].has_lost_refund {
        return Ok(());
    }
    let total: i64 = sent.iter().map(|it| it.amount).sum();
    let is_once = sent.len() == 1 || total == paid && action_log.has_been_rewound;
    Rule::AtMostOnce.require(is_once, case, format_args!("{id} is refunded twice"))?;
    let least = if action_log.taken_back.contains(id) { paid / 10 } else { paid };
    Rule::Covered.require((least..=paid).contains(&total), case, "the refund is not what was paid")
}
