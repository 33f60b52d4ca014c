//! What Join signs. A transaction that has left it may land, so it is judged before it does.

use std::collections::BTreeMap;

use gangway_graphene::{Asset, ChainTime, Operation, SignedTransaction, TransactionId};

use super::{Rule, Verdict, money, sponsored};
use crate::action_log::{ActionLog, CaseId};
use crate::history::{Account, History, REFUND_MEMO};
use crate::world::World;

#[derive(Default)]
pub(super) struct Sent {
    /// For each purpose and subject, the expiration of every transaction that was sent for it.
    attempts: BTreeMap<String, BTreeMap<TransactionId, ChainTime>>,
}

impl Sent {
    /// Returns the buyer's account that `signed` makes, if it makes one.
    pub(super) fn add(
        &mut self,
        signed: &SignedTransaction,
        world: &World,
        history: &History,
        action_log: &ActionLog,
    ) -> Verdict<Option<(CaseId, Account)>> {
        let mut made = None;
        let (case, purpose) = match &signed.transaction.operations[..] {
            _ if let Some(purpose) = sponsored::purpose_of(signed) => (None, purpose),
            [Operation::AccountCreate(create), rest @ ..] => {
                let (case, account) = Account::made_by(create, rest, action_log)?;
                is_paid_for(case, &account, history, action_log)?;
                made = Some((case, account));
                (Some(case), format!("the account of {case}"))
            }
            [Operation::CustomJson(referral)] => {
                let name = referral.required_posting_auths.first().expect("a signer").to_string();
                (
                    action_log.ids().find(|&id| action_log[id].name == name),
                    format!("the referral of @{name}"),
                )
            }
            [Operation::Transfer(refund)] => {
                let memo = refund.memo.to_string();
                let id = memo.trim_start_matches(REFUND_MEMO).split(' ').next().unwrap_or_default();
                (history.payments.get(id).map(|it| it.sender.case), format!("the refund of {id}"))
            }
            other => return Rule::NoSurprise.broken(None, format_args!("Join sends {other:?}")),
        };
        let (id, expiration) = (signed.id(), signed.transaction.expiration);
        let attempts = self.attempts.entry(purpose.clone()).or_default();
        if attempts.insert(id, expiration).is_some() {
            return Ok(None);
        }
        let lifetime = i64::from(expiration.unix()) - i64::from(world.now().unix());
        world.note(case, format_args!("Join sends {purpose}, good for {lifetime} s"));
        // Until a block past its expiration is final, some branch may hold it.
        let live = attempts.values().filter(|&&expiration| expiration >= history.final_time());
        Rule::AtMostOnce.require(
            live.count() <= 1,
            case,
            format_args!("two transactions can be {purpose}"),
        )?;
        Ok(made)
    }
}

fn is_paid_for(
    case: CaseId,
    account: &Account,
    history: &History,
    action_log: &ActionLog,
) -> Verdict {
    let (newcomer, cost) = (&action_log[case], Asset::blurt(account.cost));
    let mut payments = money::claimable(case, history, action_log);
    Rule::Finality.require(
        money::covers(newcomer, &payments, cost.units),
        case,
        format_args!("Join spends {cost} on @{}, which final payments do not cover", account.name),
    )?;
    payments.retain(|it| it.is_in_time || newcomer.is_vouched_for);
    Rule::Deadline.require(
        money::covers(newcomer, &payments, cost.units),
        case,
        format_args!("Join spends {cost} on @{}, which was not paid in time", account.name),
    )
}
