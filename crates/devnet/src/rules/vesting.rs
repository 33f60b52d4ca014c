//! The operations on stake and rewards.

use std::cmp::Ordering;

use gangway_graphene::Asset;
use gangway_graphene::operations::{ClaimRewardBalance, DelegateVestingShares, WithdrawVesting};

use super::Context;
use crate::stake::{
    DELEGATION_RETURN_SECONDS, PowerDown, WITHDRAW_INTERVAL_SECONDS, WITHDRAW_INTERVALS,
    shares_for, vests,
};
use crate::state::Draft;
use crate::{Refusal, StakeError};

/// Sets the whole amount that is lent. The least amount and step follow from the creation fee.
pub(super) fn delegate(
    op: &DelegateVestingShares,
    context: &Context<'_>,
    draft: &mut Draft<'_>,
) -> Result<(), Refusal> {
    let part_of_fee = |divisor: i64| {
        let fee = context.fees.account_creation_fee;
        vests(shares_for(Asset { units: fee.units / divisor, ..fee }))
    };
    let (least, least_step) = (part_of_fee(3), part_of_fee(30));
    draft.edit(&op.delegatee)?;
    let stake = &mut draft.edit(&op.delegator)?.stake;
    let before = stake.delegations.get(&op.delegatee).copied().unwrap_or(0);
    let (after, available) = (op.vesting_shares.units, vests(stake.available()));
    let change = after - before;

    let is_covered = change <= available.units;
    let shortfall = StakeError::Unavailable {
        account: op.delegator.clone(),
        required: vests(change),
        available,
    };
    match (before, change.cmp(&0)) {
        (0, _) => {
            require(is_covered, shortfall)?;
            require(after >= least.units, StakeError::DelegationTooSmall(least))?;
        }
        (_, Ordering::Greater | Ordering::Equal) => {
            require(change >= least_step.units, StakeError::IncreaseTooSmall(least_step))?;
            require(is_covered, shortfall)?;
        }
        (_, Ordering::Less) => {
            if after > 0 {
                require(-change >= least_step.units, StakeError::DecreaseTooSmall(least_step))?;
                require(after >= least.units, StakeError::RemainderTooSmall(least))?;
            }
            stake.returning.push((context.now.plus_seconds(DELEGATION_RETURN_SECONDS), -change));
        }
    }
    stake.delegations.insert(op.delegatee.clone(), after);
    stake.delegations.retain(|_, shares| *shares > 0);
    draft.edit(&op.delegatee)?.stake.received += change;
    Ok(())
}

/// Starts a power-down in place of any that is under way. An amount of zero only stops that one.
pub(super) fn withdraw(
    op: &WithdrawVesting,
    context: &Context<'_>,
    draft: &mut Draft<'_>,
) -> Result<(), Refusal> {
    let stake = &mut draft.edit(&op.account)?.stake;
    let (total, intervals) = (op.vesting_shares.units, i64::from(WITHDRAW_INTERVALS));
    let (account, vests) = (op.account.clone(), op.vesting_shares);
    require(total >= 0, StakeError::NegativeWithdrawal { account, vests })?;
    require(total <= stake.shares - stake.delegated(), StakeError::WithdrawalTooLarge)?;
    let rate = total / intervals + i64::from(total % intervals > 0);
    let unchanged = if total == 0 { StakeError::NotPoweringDown } else { StakeError::SameRate };
    require(rate != stake.power_down.rate, unchanged)?;
    let next = (total > 0).then(|| context.now.plus_seconds(WITHDRAW_INTERVAL_SECONDS));
    stake.power_down = PowerDown { rate, next, total, withdrawn: 0 };
    Ok(())
}

pub(super) fn claim(op: &ClaimRewardBalance, draft: &mut Draft<'_>) -> Result<(), Refusal> {
    let account = draft.edit(&op.account)?;
    let rewards = &mut account.rewards;
    for (claimed, held) in
        [(op.reward_blurt, &mut rewards.liquid), (op.reward_vests, &mut rewards.vests)]
    {
        require(claimed.units <= held.units, StakeError::ClaimTooLarge { claimed, held: *held })?;
        held.units -= claimed.units;
    }
    account.balance.units += op.reward_blurt.units;
    account.add_shares(op.reward_vests.units);
    Ok(())
}

fn require(holds: bool, otherwise: StakeError) -> Result<(), StakeError> {
    if holds { Ok(()) } else { Err(otherwise) }
}
