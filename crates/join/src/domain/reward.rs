//! Rewards: BLURT for an existing account, paid once for each key and within a daily budget.
//!
//! Each transaction has a transfer whose memo says all that we store about the reward. So a
//! restored backup learns from the chain which keys are paid, and what each day's budget has left.

use std::fmt;
use std::str::FromStr;

use gangway_graphene::operations::{DelegateVestingShares, Transfer, TransferToVesting};
use gangway_graphene::{AccountName, Asset, Operation, Symbol};
use jiff::civil::Date;

use super::{ChainTx, ChainTxKey, Conditions, Decision, Outcome, Purpose};

const MAX_KEY_BYTES: usize = 100;
const SUBJECT_PREFIX: &str = "reward:";
const MEMO_PREFIX: &str = "Reward ";

/// A power-up and a delegation have no memo, so this much is sent beside them to carry one.
const MEMO_CARRIER: Asset = Asset::blurt(1);

/// The chain refuses a delegation below a third of the creation fee, and a step below a thirtieth.
const FEE_PER_DELEGATION: i64 = 3;
const FEE_PER_STEP: i64 = 30;

/// What an account has earned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reward {
    pub key: RewardKey,
    pub to: AccountName,
    pub kind: RewardKind,
    /// In BLURT. For a delegation it is the account's whole sum so far.
    pub amount: Asset,
}

/// What makes a reward the same as an earlier one. It becomes public, in the memo.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RewardKey(String);

impl RewardKey {
    /// Its subject in the outbox and the ledger, which no order or payment can have.
    pub(crate) fn subject(&self) -> String {
        format!("{SUBJECT_PREFIX}{self}")
    }

    pub(crate) fn of_subject(subject: &str) -> Self {
        Self(subject.strip_prefix(SUBJECT_PREFIX).unwrap_or(subject).to_owned())
    }
}

impl FromStr for RewardKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let fits = (1..=MAX_KEY_BYTES).contains(&text.len())
            && text.bytes().all(|byte| byte.is_ascii_graphic());
        fits.then(|| Self(text.to_owned()))
            .ok_or("must be 1 to 100 ASCII characters, with no space")
    }
}

impl fmt::Display for RewardKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[gangway_core::word_enum]
pub enum RewardKind {
    Transfer,
    PowerUp,
    Delegation,
}

gangway_core::stored_as_text!(RewardKind);

/// How far a reward has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RewardState {
    Pending,
    /// Its transaction is final.
    Paid,
    /// A delegation that a larger one covers, or that is smaller than the chain allows.
    Skipped,
    /// Nothing was sent, and an alert has said why.
    Failed,
}

impl RewardState {
    pub(crate) fn of(outcome: Option<Outcome>) -> Self {
        match outcome {
            None => Self::Pending,
            Some(Outcome::Confirmed) => Self::Paid,
            Some(Outcome::NotRequired) => Self::Skipped,
            Some(_) => Self::Failed,
        }
    }
}

impl Reward {
    pub(crate) fn tx_key(&self) -> ChainTxKey {
        ChainTxKey { purpose: Purpose::Reward, subject: self.key.subject(), order: None }
    }

    /// The units that it takes from the budget, if `delegated` units are lent to the account
    /// already.
    pub(crate) fn cost(&self, delegated: i64) -> i64 {
        match self.kind {
            RewardKind::Transfer | RewardKind::PowerUp => self.amount.units,
            RewardKind::Delegation => self.amount.units.saturating_sub(delegated).max(0),
        }
    }

    /// The units that it takes from the balance, apart from the fee and the memo's carrier.
    pub(crate) fn outlay(&self) -> i64 {
        if self.kind == RewardKind::Delegation { 0 } else { self.amount.units }
    }

    /// The wording must never change.
    fn memo(&self, day: Date) -> String {
        format!("{MEMO_PREFIX}{} ({} of {} on {day})", self.key, self.kind, self.amount)
    }

    /// The key in `memo`, if it is a reward's.
    pub(crate) fn key_in(memo: &str) -> Option<RewardKey> {
        read_memo(memo).map(|(key, ..)| key)
    }

    /// The reward that a transfer of ours belongs to, and the day whose budget paid for it.
    pub(crate) fn behind(transfer: &Transfer) -> Option<(Self, Date)> {
        let (key, kind, amount, day) = read_memo(transfer.memo.as_str()?)?;
        Some((Self { key, to: transfer.to.to_string().parse().ok()?, kind, amount }, day))
    }

    /// `None` for a delegation while the price of VESTS is not known.
    fn operations(&self, from: &AccountName, facts: &RewardFacts) -> Option<Vec<Operation>> {
        let (to, amount) = (&self.to, self.amount);
        let transfer = |amount| {
            let memo = self.memo(facts.day).into();
            Operation::from(Transfer { from: from.into(), to: to.into(), amount, memo })
        };
        let stake = match self.kind {
            RewardKind::Transfer => return Some(vec![transfer(amount)]),
            RewardKind::PowerUp => {
                TransferToVesting { from: from.into(), to: to.into(), amount }.into()
            }
            RewardKind::Delegation => {
                let shares = i128::from(amount.units) * i128::from(facts.vests_per_blurt?) / 1_000;
                let vesting_shares =
                    Asset { units: shares.try_into().ok()?, symbol: Symbol::Vests };
                DelegateVestingShares {
                    delegator: from.into(),
                    delegatee: to.into(),
                    vesting_shares,
                }
                .into()
            }
        };
        Some(vec![stake, transfer(MEMO_CARRIER)])
    }
}

fn read_memo(memo: &str) -> Option<(RewardKey, RewardKind, Asset, Date)> {
    let (key, rest) = memo.strip_prefix(MEMO_PREFIX)?.strip_suffix(')')?.split_once(" (")?;
    let (kind, rest) = rest.split_once(" of ")?;
    let (amount, day) = rest.split_once(" on ")?;
    Some((key.parse().ok()?, kind.parse().ok()?, amount.parse().ok()?, day.parse().ok()?))
}

/// A reward that has not ended, with its row of the outbox.
#[derive(Clone, Debug)]
pub(crate) struct PendingReward {
    pub reward: Reward,
    /// The most units that the rewards of one day may cost.
    pub budget: i64,
    pub row: ChainTx,
}

/// What the decision to sign a reward depends on, besides its [`Conditions`].
pub(crate) struct RewardFacts {
    pub day: Date,
    /// What the other rewards that were signed on that day cost, in units.
    pub spent: i64,
    /// The largest delegation to the account that is final, in units.
    pub delegated: i64,
    pub has_delegation_in_flight: bool,
    /// In millionths of a VESTS.
    pub vests_per_blurt: Option<i64>,
}

impl PendingReward {
    /// Decides whether to sign the reward. Call it only while the row is idle.
    pub(crate) fn decide(&self, facts: &RewardFacts, now: &Conditions) -> Decision {
        let is_delegation = self.reward.kind == RewardKind::Delegation;
        let cost = self.reward.cost(facts.delegated);
        let divisor = if facts.delegated == 0 { FEE_PER_DELEGATION } else { FEE_PER_STEP };
        let least = (now.fees.account_creation_fee.units / divisor).max(1);
        // A delegation replaces the last one, so two must not race.
        if !now.are_earlier_txs_resolved || is_delegation && facts.has_delegation_in_flight {
            Decision::Wait
        } else if is_delegation && cost < least {
            Decision::End(Outcome::NotRequired)
        } else if self.row.attempts >= now.max_attempts {
            Decision::End(Outcome::AttemptsExhausted)
        } else if facts.spent.saturating_add(cost) > self.budget {
            // It had room when it was ordered, but a restored backup may have learnt more since.
            Decision::End(Outcome::AlreadySpent)
        } else if now.spendable < 0 {
            // What is spendable has every reward taken off already, this one too.
            Decision::WaitForFunds
        } else {
            let operations = self.reward.operations(&now.provisioner, facts);
            operations.map_or(Decision::Wait, |operations| Decision::Sign { operations, cost: 0 })
        }
    }
}
