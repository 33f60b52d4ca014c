//! What a newcomer's page shows as final.

use gangway_join::{OperationStatus, Rail, RefundState, Status, View};

use super::{Rule, Verdict, money};
use crate::action_log::{ActionLog, CaseId};
use crate::history::History;

/// How far one order has been shown to have come.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Shown {
    is_settled: bool,
    confirmed: usize,
    refunded: usize,
}

impl Shown {
    pub(super) fn add(
        &mut self,
        case: CaseId,
        view: &View,
        history: &History,
        action_log: &ActionLog,
    ) -> Verdict {
        let require = |holds: bool, what: &str| {
            Rule::StaysFinal.require(holds, case, format_args!("the page shows {what}"))
        };
        let payments = money::claimable(case, history, action_log);
        let is_paid =
            matches!(view.status, Status::Settled | Status::ManualReview | Status::PaymentRecorded);
        require(!is_paid || !payments.is_empty(), "a payment that is not final")?;
        if let Some(shown) = &view.payment {
            let paid = payments.iter().filter(|it| it.rail == shown.rail).map(|it| it.amount.units);
            require(shown.received.units <= paid.sum(), "more as received than is final")?;
        }
        if let Some(scan) = &view.detection {
            let is_final = scan.last_irreversible_block <= history.last_final(scan.chain);
            require(is_final, "a reversible block as final")?;
        }

        let operations = view.provisioning.iter().flat_map(|it| &it.operations);
        let confirmed: Vec<_> =
            operations.filter(|it| it.status == OperationStatus::Confirmed).collect();
        for operation in &confirmed {
            let block = operation.transaction_id.and_then(|id| history.blocks.get(&id).copied());
            require(
                block.is_some() && block == operation.block,
                "a transaction as final that is not",
            )?;
        }
        let refunds = view.refunds.iter().filter(|it| it.rail == Rail::BLURT);
        let refunded = refunds.filter(|it| it.status == RefundState::Done).count();
        let on_chain = history.payments_of(case).filter(|it| history.refunded.contains(&it.id));
        require(refunded <= on_chain.count(), "a refund as done that is not final")?;

        let now = Self {
            is_settled: view.status == Status::Settled,
            confirmed: confirmed.len(),
            refunded,
        };
        let before = std::mem::replace(self, now);
        let has_held = now.is_settled >= before.is_settled
            && now.confirmed >= before.confirmed
            && now.refunded >= before.refunded;
        require(has_held, &format!("{now:?} after {before:?}"))
    }
}
