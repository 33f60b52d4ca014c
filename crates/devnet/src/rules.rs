//! Layer 1's rules for one transaction, in the order in which a node tries them.
//!
//! The order is part of the behaviour: only the first failure is reported, and clients decide from
//! it whether to retry.

mod effects;
mod form;

use std::collections::BTreeSet;

use gangway_graphene::operations::Transfer;
use gangway_graphene::{
    AuthorityError, ChainTime, FeeSchedule, Needs, Network, Operation, PrivateKey, PublicKey, Role,
    SignatureError, SignedTransaction, TransactionId, Wire, verify_authority,
};

pub(crate) use self::form::{MAX_AUTHORITY_ENTRIES, MAX_MEMO_BYTES};
use crate::state::{Changes, Draft, NULL_ACCOUNT, Snapshot};
use crate::{Genesis, Malformed, Refusal, sibling};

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
        let form = form::check(&signed.transaction, size, genesis.network);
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
        effects::apply(operation, context, &mut draft)?;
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
