//! What Join gives away: nothing twice, and never more than a budget.

use std::collections::{BTreeMap, BTreeSet};

use gangway_graphene::operations::AccountCreate;
use gangway_graphene::{Authority, Operation, SignedTransaction};

use super::{Rule, Verdict};
use crate::action_log::public_keys;
use crate::guests::{CEILING, GUEST, RELAY, REWARD_BUDGET, TRADER, USES};
use crate::scenario::PROVISIONER;

/// What a transaction of Join's gives away, if anything. Each purpose may be final once.
pub(crate) fn purpose_of(signed: &SignedTransaction) -> Option<String> {
    let of_guest =
        |what: &str, name: String| name.starts_with(GUEST).then(|| format!("{what} @{name}"));
    match &signed.transaction.operations[..] {
        [Operation::AccountCreate(op), ..] => {
            of_guest("the account", op.new_account_name.to_string())
        }
        [Operation::CustomJson(op)] => {
            of_guest("the referral of", op.required_posting_auths.first()?.to_string())
        }
        [.., Operation::Transfer(op)] => {
            let key = op.memo.as_str()?.strip_prefix("Reward ")?.split(' ').next()?;
            Some(format!("the reward {key}"))
        }
        _ => None,
    }
}

/// What the final blocks show as given away.
#[derive(Default)]
pub(crate) struct Given {
    purposes: BTreeSet<String>,
    /// By the letter of their sponsor.
    accounts: BTreeMap<char, u32>,
    /// In units of BLURT. On the devnet, a VESTS is worth one BLURT.
    rewarded: i64,
    delegated: i64,
}

impl Given {
    pub(crate) fn add(&mut self, purpose: &str, signed: &SignedTransaction) -> Verdict {
        let is_new = self.purposes.insert(purpose.to_owned());
        Rule::AtMostOnce.require(is_new, None, format_args!("{purpose} is final twice"))?;
        match &signed.transaction.operations[..] {
            [Operation::AccountCreate(create), Operation::Transfer(funding)] => {
                let is_theirs = funding.to == create.new_account_name;
                Rule::NoStranger.require(is_theirs, None, "a guest's funding goes elsewhere")?;
                return self.add_account(create);
            }
            [Operation::CustomJson(_)] => {
                let is_relayed = purpose.contains(&format!("{GUEST}{RELAY}"));
                return Rule::NoStranger.require(
                    !is_relayed,
                    None,
                    "the relay's account is referred",
                );
            }
            [Operation::Transfer(op)] if op.to == TRADER => self.rewarded += op.amount.units,
            [Operation::TransferToVesting(op), _] if op.to == TRADER => {
                self.rewarded += op.amount.units
            }
            [Operation::DelegateVestingShares(op), _] if op.delegatee == TRADER => {
                let before =
                    std::mem::replace(&mut self.delegated, op.vesting_shares.units / 1_000);
                Rule::StaysFinal.require(
                    before < self.delegated,
                    None,
                    "a delegation is lowered",
                )?;
            }
            other => return Rule::NoStranger.broken(None, format_args!("{purpose} is {other:?}")),
        }
        let is_within = self.rewarded + self.delegated <= REWARD_BUDGET.units;
        Rule::Budget.require(is_within, None, format_args!("{purpose} is over {REWARD_BUDGET}"))
    }

    fn add_account(&mut self, create: &AccountCreate) -> Verdict {
        let name = create.new_account_name.to_string();
        let sponsor = name.chars().nth(GUEST.len()).expect("a guest's name has its sponsor");
        let [owner, _, posting, _] = public_keys(&name).map(Authority::of_key);
        let (posting, most) = match sponsor {
            RELAY => (posting, CEILING),
            _ => (posting.with_delegate(PROVISIONER.into()), USES),
        };
        let is_theirs = create.owner == owner && create.posting == posting;
        Rule::NoStranger.require(is_theirs, None, format_args!("@{name} has other authorities"))?;
        let count = self.accounts.entry(sponsor).or_default();
        *count += 1;
        Rule::Budget.require(*count <= most, None, format_args!("@{name} is one too many"))
    }
}
