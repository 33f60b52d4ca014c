//! The checks that need nothing but the transaction itself.

use gangway_graphene::{
    AccountName, Asset, Authority, Name, Network, Operation, Symbol, Text, Transaction,
};

use super::{MAX_PAYLOAD_BYTES, require};
use crate::Malformed;
use crate::lax_json::Json;

pub(crate) const MAX_MEMO_BYTES: u16 = 2_047;
pub(crate) const MAX_AUTHORITY_ENTRIES: u16 = 40;

type Checked = Result<(), Malformed>;

pub(super) fn check(transaction: &Transaction, signed_size: usize, network: Network) -> Checked {
    require(signed_size <= MAX_PAYLOAD_BYTES, Malformed::TooLarge)?;
    require(!transaction.operations.is_empty(), Malformed::NoOperations)?;
    transaction.operations.iter().try_for_each(|it| operation(it, network))
}

fn operation(operation: &Operation, network: Network) -> Checked {
    match operation {
        Operation::Transfer(op) => {
            name(&op.from)?;
            name(&op.to)?;
            payment(op.amount, &[Some(network.coin()), network.dollar()])?;
            require(op.memo.as_bytes().len() <= MAX_MEMO_BYTES.into(), Malformed::MemoTooLong)?;
            utf8(&op.memo)
        }
        Operation::TransferToVesting(op) => {
            name(&op.from)?;
            payment(op.amount, &[Some(network.coin())])
        }
        Operation::WithdrawVesting(op) => {
            name(&op.account)?;
            require(op.vesting_shares.symbol == Symbol::Vests, Malformed::WithdrawalNotVests)
        }
        Operation::DelegateVestingShares(op) => {
            name(&op.delegator)?;
            name(&op.delegatee)?;
            require(op.delegator != op.delegatee, Malformed::DelegationToSelf)?;
            require(op.vesting_shares.symbol == Symbol::Vests, Malformed::DelegationNotVests)?;
            require(op.vesting_shares.units >= 0, Malformed::DelegationNegative)
        }
        Operation::ClaimRewardBalance(op) => {
            name(&op.account)?;
            let claims = [(op.reward_blurt, Symbol::Blurt), (op.reward_vests, Symbol::Vests)];
            for (claimed, due) in claims {
                require(claimed.symbol == due, Malformed::ClaimNotIn(due))?;
            }
            for (claimed, due) in claims {
                require(claimed.units >= 0, Malformed::ClaimNegative(due))?;
            }
            require(claims.iter().any(|(claimed, _)| claimed.units > 0), Malformed::ClaimEmpty)
        }
        Operation::AccountCreate(op) => {
            name(&op.new_account_name)?;
            require(op.fee.symbol == Symbol::Blurt, Malformed::WrongAsset)?;
            [&op.owner, &op.active, &op.posting].into_iter().try_for_each(authority)?;
            metadata(&op.json_metadata)
        }
        Operation::AccountUpdate(op) => {
            name(&op.account)?;
            [&op.owner, &op.active, &op.posting].into_iter().flatten().try_for_each(authority)?;
            metadata(&op.json_metadata)?;
            metadata(&op.posting_json_metadata)
        }
        Operation::CustomJson(op) => {
            let accounts = op.required_auths.len() + op.required_posting_auths.len();
            require(accounts > 0, Malformed::NoAccounts)?;
            json(&op.json)
        }
        Operation::Custom(op) => require(!op.required_auths.is_empty(), Malformed::NoAccounts),
        _ => Ok(()),
    }
}

fn name(name: &Name) -> Checked {
    AccountName::try_from(name).map(drop).map_err(|_| Malformed::Name(name.clone()))
}

fn payment(amount: Asset, tokens: &[Option<Symbol>]) -> Checked {
    require(tokens.contains(&Some(amount.symbol)), Malformed::WrongAsset)?;
    require(amount.units > 0, Malformed::NotPositive)
}

fn authority(authority: &Authority) -> Checked {
    authority.account_auths.keys().try_for_each(name)?;
    let entries = authority.account_auths.len() + authority.key_auths.len();
    require(entries <= MAX_AUTHORITY_ENTRIES.into(), Malformed::AuthorityTooLarge)
}

fn metadata(text: &Text) -> Checked {
    if text.is_empty() { Ok(()) } else { json(text) }
}

fn json(text: &Text) -> Checked {
    utf8(text)?;
    Ok(Json::check(text.as_bytes())?)
}

fn utf8(text: &Text) -> Checked {
    require(text.as_str().is_some(), Malformed::NotUtf8)
}
