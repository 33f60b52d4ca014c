//! What each operation does to the accounts.
//!
//! An operation that would move money or authority in a way that is not modelled is refused, so
//! that no test can pass on an effect that never happened.

use std::cmp::Ordering;
use std::sync::Arc;

use gangway_graphene::operations::{
    AccountCreate, AccountUpdate, ClaimRewardBalance, DelegateVestingShares, WithdrawVesting,
};
use gangway_graphene::{AccountAuthorities, Asset, Authority, Name, Operation, Role, Text};

use super::{Context, RuleSet, require};
use crate::genesis::built_in_names;
use crate::state::{
    DELEGATION_RETURN_SECONDS, Draft, NULL_ACCOUNT, PowerDown, WITHDRAW_INTERVAL_SECONDS,
    WITHDRAW_INTERVALS, shares_for, vests,
};
use crate::{Profile, Refusal, StakeError};

const OWNER_UPDATE_LIMIT_SECONDS: u32 = 3_600;

pub(super) fn apply(
    operation: &Operation,
    context: &Context<'_>,
    draft: &mut Draft<'_>,
) -> Result<(), Refusal> {
    use Operation as Op;

    match operation {
        Op::Transfer(op) => draft.pay(&op.from, &op.to, op.amount),
        Op::TransferToVesting(op) => {
            draft.debit(&op.from, op.amount)?;
            let holder = if op.to.is_empty() { &op.from } else { &op.to };
            draft.edit(holder)?.add_shares(shares_for(op.amount));
            Ok(())
        }
        Op::WithdrawVesting(op) => withdraw(op, context, draft),
        Op::DelegateVestingShares(op) => delegate(op, context, draft),
        Op::ClaimRewardBalance(op) => claim(op, draft),
        Op::AccountCreate(op) => create_account(op, context, draft),
        Op::AccountUpdate(op) => update_account(op, context, draft),

        // Of a post, only its permlink is kept. Votes are not counted.
        Op::Comment(op) => {
            if !op.parent_author.is_empty() {
                require_post(&op.parent_author, &op.parent_permlink, context, draft)?;
            }
            Arc::make_mut(&mut draft.edit(&op.author)?.posts).insert(op.permlink.clone());
            Ok(())
        }
        Op::DeleteComment(op) => {
            require_post(&op.author, &op.permlink, context, draft)?;
            Arc::make_mut(&mut draft.edit(&op.author)?.posts).remove(&op.permlink);
            Ok(())
        }
        Op::CommentOptions(op) => require_post(&op.author, &op.permlink, context, draft),
        Op::Vote(op) => require_post(&op.author, &op.permlink, context, draft),
        Op::CustomJson(_) | Op::Custom(_) => Ok(()),

        Op::ClaimAccount(_)
        | Op::CreateClaimedAccount(_)
        | Op::ResetAccount(_)
        | Op::SetResetAccount(_) => Err(Refusal::Disabled),
        Op::CustomBinary(_) => Err(Refusal::Deprecated),
        other => Err(Refusal::NotModelled(other.name())),
    }
}

fn require_post(
    author: &Name,
    permlink: &Text,
    context: &Context<'_>,
    draft: &Draft<'_>,
) -> Result<(), Refusal> {
    let exists = draft.get(author).is_some_and(|author| author.posts.contains(permlink));
    if exists || context.rule_set == RuleSet::Stored {
        return Ok(());
    }
    Err(Refusal::UnknownPost { author: author.clone(), permlink: permlink.clone() })
}

fn create_account(
    op: &AccountCreate,
    context: &Context<'_>,
    draft: &mut Draft<'_>,
) -> Result<(), Refusal> {
    let due = context.fees.account_creation_fee;
    if op.fee != due {
        return Err(Refusal::CreationFee { paid: op.fee, due });
    }
    let name = &op.new_account_name;
    let authorities = AccountAuthorities {
        owner: with_known_delegates(&op.owner, Role::Owner, name, draft)?,
        active: with_known_delegates(&op.active, Role::Active, name, draft)?,
        posting: with_known_delegates(&op.posting, Role::Posting, name, draft)?,
    };
    draft.pay(&op.creator, &NULL_ACCOUNT.into(), due)?;
    let profile = Profile {
        name: name.clone(),
        authorities,
        memo_key: op.memo_key,
        json_metadata: op.json_metadata.clone(),
        recovery_account: op.creator.clone(),
        created: context.now,
        ..Profile::default()
    };
    if context.rule_set == RuleSet::Stored && built_in_names(context.network).any(|it| *name == it)
    {
        let held = &mut draft.edit(name)?.profile;
        *held = Arc::new(Profile { id: held.id, ..profile });
        return Ok(());
    }
    draft.create(profile)
}

fn update_account(
    op: &AccountUpdate,
    context: &Context<'_>,
    draft: &mut Draft<'_>,
) -> Result<(), Refusal> {
    let mut profile = Profile::clone(&draft.edit(&op.account)?.profile);
    let is_too_soon =
        context.now <= profile.last_owner_update.plus_seconds(OWNER_UPDATE_LIMIT_SECONDS);
    if op.owner.is_some() && is_too_soon && context.rule_set != RuleSet::Stored {
        return Err(Refusal::OwnerChangedRecently);
    }
    let AccountAuthorities { owner, active, posting } = &mut profile.authorities;
    for (role, held, given) in [
        (Role::Owner, owner, &op.owner),
        (Role::Active, active, &op.active),
        (Role::Posting, posting, &op.posting),
    ] {
        if let Some(given) = given {
            *held = with_known_delegates(given, role, &op.account, draft)?;
        }
    }
    for (held, given) in [
        (&mut profile.json_metadata, &op.json_metadata),
        (&mut profile.posting_json_metadata, &op.posting_json_metadata),
    ] {
        if !given.is_empty() {
            held.clone_from(given);
        }
    }
    profile.memo_key = op.memo_key.unwrap_or(profile.memo_key);
    profile.last_account_update = context.now;
    if op.owner.is_some() {
        profile.last_owner_update = context.now;
    }
    draft.edit(&op.account)?.profile = Arc::new(profile);
    Ok(())
}

fn with_known_delegates(
    authority: &Authority,
    role: Role,
    account: &Name,
    draft: &Draft<'_>,
) -> Result<Authority, Refusal> {
    match authority.account_auths.keys().find(|delegate| draft.get(delegate).is_none()).cloned() {
        Some(delegate) => {
            Err(Refusal::UnknownDelegate { role, account: account.clone(), delegate })
        }
        None => Ok(authority.clone()),
    }
}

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
