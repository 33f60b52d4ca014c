//! Layer 1's rules for one transaction, in the order in which a node tries them.
//!
//! The order is part of the behaviour: only the first failure is reported, and clients decide from
//! it whether to retry. An operation that would move money or authority in a way that is not
//! modelled is refused, so that no test can pass on an effect that never happened.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::Arc;

use gangway_graphene::operations::{
    AccountCreate, AccountUpdate, ClaimRewardBalance, DelegateVestingShares, Transfer,
    TransferToSavings, WithdrawVesting,
};
use gangway_graphene::{
    AccountAuthorities, AccountName, Asset, Authority, AuthorityError, ChainTime, FeeSchedule,
    Name, Needs, Network, Operation, PrivateKey, PublicKey, Role, SignatureError,
    SignedTransaction, Symbol, Text, Transaction, TransactionId, Wire, verify_authority,
};

use crate::genesis::built_in_names;
use crate::lax_json::Json;
use crate::state::{
    Changes, DELEGATION_RETURN_SECONDS, Draft, NULL_ACCOUNT, PowerDown, Snapshot,
    WITHDRAW_INTERVAL_SECONDS, WITHDRAW_INTERVALS, shares_for, vests,
};
use crate::{Genesis, Malformed, Profile, Refusal, StakeError, sibling};

pub(crate) const MAX_BLOCK_BYTES: u32 = 65_536;
/// What a block has room for beside its header.
pub(crate) const MAX_PAYLOAD_BYTES: usize = MAX_BLOCK_BYTES as usize - 256;
pub(crate) const MAX_EXPIRATION_SECONDS: u32 = 3_600;

/// A transaction, with the facts about it that do not depend on the chain. They are computed once,
/// since it is judged many times.
pub(crate) struct Candidate {
    pub(crate) signed: SignedTransaction,
    pub(crate) id: TransactionId,
    pub(crate) size: usize,
    needs: Needs,
    form: Result<(), Malformed>,
    signers: Result<BTreeSet<PublicKey>, SignatureError>,
}

impl Candidate {
    pub(crate) fn new(signed: SignedTransaction, genesis: &Genesis) -> Self {
        let chain = genesis.chain_id;
        let size = signed.to_bytes().len();
        let form = check(&signed.transaction, size, genesis.network);
        let signers = if form.is_ok() { signed.signers(chain) } else { Ok(BTreeSet::new()) };
        Self { id: signed.id(), size, needs: signed.transaction.needs(), form, signers, signed }
    }

    pub(crate) fn verify_authority(&self, accounts: Snapshot<'_>) -> Result<(), Refusal> {
        let signers = self.signers.as_ref().map_err(|error| *error)?;
        let lookup = |name: &_| accounts.get(name).map(|account| &account.profile.authorities);
        verify_authority(&self.needs, signers, lookup).map_err(|error| match error {
            AuthorityError::UnknownAccount(name) => Refusal::UnknownAccount(name),
            other => other.into(),
        })
    }
}

/// Which rules apply. Nodes apply more rules to a broadcast than to a block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RuleSet {
    /// For a block that this chain made itself. A data folder may hold a vote on an unknown post,
    /// a second owner change within the hour, or an account with a built-in name.
    Stored,
    Consensus,
    NodePolicy,
}

/// What the chain says about one transaction's place in it.
pub(crate) struct Context<'a> {
    pub(crate) network: Network,
    pub(crate) accounts: Snapshot<'a>,
    /// The block that would hold it.
    pub(crate) block: u32,
    /// The time of that block's parent. The rules use no other clock.
    pub(crate) now: ChainTime,
    pub(crate) fees: FeeSchedule,
    /// Whether its id is pending or in a block.
    pub(crate) is_known: bool,
    /// The prefix of the block that its `ref_block_num` names.
    pub(crate) anchor_prefix: u32,
    pub(crate) rule_set: RuleSet,
}

/// The accounts as the transaction would leave them.
pub(crate) fn evaluate(candidate: &Candidate, context: &Context<'_>) -> Result<Changes, Refusal> {
    let transaction = &candidate.signed.transaction;
    let (expiration, now) = (transaction.expiration, context.now);

    let is_blurt = context.network == Network::Blurt;
    if let Some(other) = transaction.operations.iter().find(|op| !is_blurt && !sibling::admits(op))
    {
        return Err(Refusal::NotModelled(other.name()));
    }
    candidate.form.clone()?;
    // A node forgets an id once it has expired, even if a block holds it.
    if context.is_known && now <= expiration {
        return Err(Refusal::Duplicate(candidate.id));
    }
    candidate.verify_authority(context.accounts)?;
    if transaction.ref_block_prefix != context.anchor_prefix {
        let (named, held) = (transaction.ref_block_prefix, context.anchor_prefix);
        return Err(Refusal::Tapos { named, held });
    }
    if expiration > now.plus_seconds(MAX_EXPIRATION_SECONDS) {
        return Err(Refusal::ExpirationTooFar { expiration, now });
    }
    if expiration <= now {
        return Err(Refusal::Expired { expiration, now });
    }

    let mut draft = Draft::new(context.accounts);
    if is_blurt {
        charge_fee(candidate, context, &mut draft)?;
    }
    for operation in &transaction.operations {
        if context.rule_set == RuleSet::NodePolicy {
            check_policy(operation, context.block, &mut draft)?;
        }
        apply(operation, context, &mut draft)?;
    }
    Ok(draft.finish())
}

fn charge_fee(
    candidate: &Candidate,
    context: &Context<'_>,
    draft: &mut Draft<'_>,
) -> Result<(), Refusal> {
    let fee = context.fees.fee_for(candidate.signed.transaction.operations.len(), candidate.size);
    for payer in candidate.needs.accounts() {
        let balance = draft.edit(payer)?.balance;
        if balance.units < fee.units {
            return Err(Refusal::FundsForFee { balance, fee });
        }
        draft.pay(payer, &NULL_ACCOUNT.into(), fee)?;
    }
    Ok(())
}

pub(crate) const MAX_CUSTOM_DATA_BYTES: u16 = 8_192;
/// Per account and block.
pub(crate) const MAX_CUSTOM_OPERATIONS: u32 = 5;

/// What a node refuses to relay, although a block may hold it.
fn check_policy(operation: &Operation, block: u32, draft: &mut Draft<'_>) -> Result<(), Refusal> {
    let data = match operation {
        Operation::Transfer(transfer) => return guard_password(transfer, draft),
        Operation::CustomJson(op) => op.json.as_bytes(),
        Operation::Custom(op) => &op.data.0,
        _ => return Ok(()),
    };
    for sender in Needs::of([operation]).accounts() {
        let counted = &mut draft.edit(sender)?.custom_operations;
        let sent = if counted.0 == block { counted.1 } else { 0 };
        if sent == MAX_CUSTOM_OPERATIONS {
            return Err(Refusal::TooManyCustomOperations(sender.clone()));
        }
        *counted = (block, sent + 1);
    }
    if data.len() > MAX_CUSTOM_DATA_BYTES.into() { Err(Refusal::CustomDataTooLong) } else { Ok(()) }
}

fn guard_password(transfer: &Transfer, draft: &Draft<'_>) -> Result<(), Refusal> {
    let Some(sender) = draft.get(&transfer.from) else { return Ok(()) };
    let held = &sender.profile.authorities;
    let (name, memo) = (transfer.from.to_string(), transfer.memo.to_string());
    for (role, authority) in
        [(Role::Owner, &held.owner), (Role::Active, &held.active), (Role::Posting, &held.posting)]
    {
        let derived = PrivateKey::from_login(&name, role, &memo).public_key();
        if authority.key_auths.contains_key(&derived) {
            return Err(Refusal::PasswordInMemo(role));
        }
    }
    Ok(())
}

fn require<E>(holds: bool, otherwise: E) -> Result<(), E> {
    if holds { Ok(()) } else { Err(otherwise) }
}

pub(crate) const MAX_MEMO_BYTES: u16 = 2_047;
pub(crate) const MAX_AUTHORITY_ENTRIES: u16 = 40;

type Checked = Result<(), Malformed>;

fn check(transaction: &Transaction, signed_size: usize, network: Network) -> Checked {
    require(signed_size <= MAX_PAYLOAD_BYTES, Malformed::TooLarge)?;
    require(!transaction.operations.is_empty(), Malformed::NoOperations)?;
    transaction.operations.iter().try_for_each(|it| operation(it, network))
}

fn operation(operation: &Operation, network: Network) -> Checked {
    match operation {
        Operation::Transfer(Transfer { from, to, amount, memo })
        | Operation::TransferToSavings(TransferToSavings { from, to, amount, memo }) => {
            name(from)?;
            name(to)?;
            payment(*amount, &[Some(network.coin()), network.dollar()])?;
            require(memo.as_bytes().len() <= MAX_MEMO_BYTES.into(), Malformed::MemoTooLong)?;
            utf8(memo)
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

const OWNER_UPDATE_LIMIT_SECONDS: u32 = 3_600;

fn apply(
    operation: &Operation,
    context: &Context<'_>,
    draft: &mut Draft<'_>,
) -> Result<(), Refusal> {
    use Operation as Op;

    match operation {
        Op::Transfer(op) => draft.pay(&op.from, &op.to, op.amount),
        Op::TransferToSavings(op) => {
            draft.debit(&op.from, op.amount)?;
            draft.edit(&op.to)?.savings += op.amount.units;
            Ok(())
        }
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
fn delegate(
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
fn withdraw(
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

fn claim(op: &ClaimRewardBalance, draft: &mut Draft<'_>) -> Result<(), Refusal> {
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
