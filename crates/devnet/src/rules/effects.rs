//! What each operation does to the accounts.
//!
//! An operation that would move money or authority in a way that is not modelled is refused, so
//! that no test can pass on an effect that never happened.

use std::sync::Arc;

use gangway_graphene::operations::{AccountCreate, AccountUpdate};
use gangway_graphene::{AccountAuthorities, Authority, Name, Operation, Role};

use super::Context;
use crate::state::{Draft, NULL_ACCOUNT};
use crate::{Profile, Refusal};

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
            draft.edit(holder)?.staked.units += op.amount.units;
            Ok(())
        }
        Op::AccountCreate(op) => create_account(op, context, draft),
        Op::AccountUpdate(op) => update_account(op, context, draft),

        // These pay their fee and land in a block. No posts or votes are kept.
        Op::CustomJson(_)
        | Op::Custom(_)
        | Op::Comment(_)
        | Op::CommentOptions(_)
        | Op::DeleteComment(_)
        | Op::Vote(_) => Ok(()),

        Op::ClaimAccount(_)
        | Op::CreateClaimedAccount(_)
        | Op::ResetAccount(_)
        | Op::SetResetAccount(_) => Err(Refusal::Disabled),
        other => Err(Refusal::NotModelled(other.name())),
    }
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
    draft.create(Profile {
        name: name.clone(),
        authorities,
        memo_key: op.memo_key,
        json_metadata: op.json_metadata.clone(),
        recovery_account: op.creator.clone(),
        created: context.now,
        ..Profile::default()
    })
}

fn update_account(
    op: &AccountUpdate,
    context: &Context<'_>,
    draft: &mut Draft<'_>,
) -> Result<(), Refusal> {
    let mut profile = Profile::clone(&draft.edit(&op.account)?.profile);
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
