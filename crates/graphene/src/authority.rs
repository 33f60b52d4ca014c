//! Who may act for an account, which authorities each operation needs, and whether a set of signers
//! meets them.

use std::collections::{BTreeMap, BTreeSet};

use crate::json::read_pairs;
use crate::operations::*;
use crate::{Name, PublicKey};

/// Account, delegate, delegate's delegate.
const MAX_DELEGATION_HOPS: u8 = 2;

/// The four keys of an account, strongest first. The memo key signs nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Owner,
    Active,
    Posting,
    Memo,
}

record! {
    /// Met when the weights of its signing keys and approving accounts reach the threshold.
    Authority {
        weight_threshold: u32,
        #[serde(deserialize_with = "read_pairs")]
        account_auths: BTreeMap<Name, u16>,
        #[serde(deserialize_with = "read_pairs")]
        key_auths: BTreeMap<PublicKey, u16>,
    }
}

impl Authority {
    /// The usual authority: one key.
    pub fn of_key(key: PublicKey) -> Self {
        Self { weight_threshold: 1, account_auths: BTreeMap::new(), key_auths: [(key, 1)].into() }
    }

    /// Lets `delegate` act with a weight of one.
    pub fn with_delegate(mut self, delegate: Name) -> Self {
        self.account_auths.insert(delegate, 1);
        self
    }
}

/// An account's three authorities.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AccountAuthorities {
    pub owner: Authority,
    pub active: Authority,
    pub posting: Authority,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AuthorityError {
    /// The lookup does not have this account. A caller that fetches accounts lazily can add it and
    /// try again.
    #[error("the account {0} is unknown")]
    UnknownAccount(Name),
    #[error("the {0} authority of {1} is missing")]
    Missing(Role, Name),
    #[error("an authority that an operation spells out is missing")]
    MissingOther,
    #[error("posting operations cannot share a transaction with active or owner ones")]
    MixedRoles,
    #[error("a signature was not needed")]
    IrrelevantSignature,
}

/// Checks a transaction's signers against the authorities that it needs, as a node does. A stronger
/// role can sign for a weaker one, and every signature must be needed.
///
/// # Errors
///
/// The first rule that fails, in the order in which a node checks them.
pub fn verify_authority<'a>(
    needs: &Needs,
    signers: &BTreeSet<PublicKey>,
    lookup: impl Fn(&Name) -> Option<&'a AccountAuthorities>,
) -> Result<(), AuthorityError> {
    let is_posting = !needs.posting.is_empty();
    if is_posting && !(needs.active.is_empty() && needs.owner.is_empty() && needs.other.is_empty())
    {
        return Err(AuthorityError::MixedRoles);
    }
    let mut tally = Tally::new(signers, &lookup, is_posting);
    for authority in &needs.other {
        if !tally.meets(authority, 0)? {
            return Err(AuthorityError::MissingOther);
        }
    }
    let demands: [(_, &[Role]); 3] = [
        (&needs.posting, &[Role::Posting, Role::Active, Role::Owner]),
        (&needs.active, &[Role::Active, Role::Owner]),
        (&needs.owner, &[Role::Owner]),
    ];
    for (accounts, roles) in demands {
        for account in accounts {
            if !tally.meets_any(account, roles)? {
                return Err(AuthorityError::Missing(roles[0], account.clone()));
            }
        }
    }
    if tally.used.len() < signers.len() { Err(AuthorityError::IrrelevantSignature) } else { Ok(()) }
}

/// Whether `signers` meet exactly this role of `account`, delegations included.
///
/// # Errors
///
/// [`AuthorityError::UnknownAccount`] if `lookup` lacks the account or a delegate.
pub fn meets<'a>(
    account: &Name,
    role: Role,
    signers: &BTreeSet<PublicKey>,
    lookup: impl Fn(&Name) -> Option<&'a AccountAuthorities>,
) -> Result<bool, AuthorityError> {
    Tally::new(signers, &lookup, role == Role::Posting).meets_any(account, &[role])
}

/// One walk over authorities, which remembers the signatures that it counted.
struct Tally<'s, 'a> {
    signers: &'s BTreeSet<PublicKey>,
    lookup: &'s dyn Fn(&Name) -> Option<&'a AccountAuthorities>,
    /// If set, a delegate approves through its posting authority. Otherwise it uses its active one.
    is_posting: bool,
    used: BTreeSet<PublicKey>,
    approved: BTreeSet<Name>,
}

impl<'s, 'a> Tally<'s, 'a> {
    fn new(
        signers: &'s BTreeSet<PublicKey>,
        lookup: &'s dyn Fn(&Name) -> Option<&'a AccountAuthorities>,
        is_posting: bool,
    ) -> Self {
        Self { signers, lookup, is_posting, used: BTreeSet::new(), approved: BTreeSet::new() }
    }

    fn account(&self, name: &Name) -> Result<&'a AccountAuthorities, AuthorityError> {
        (self.lookup)(name).ok_or_else(|| AuthorityError::UnknownAccount(name.clone()))
    }

    fn meets_any(&mut self, name: &Name, roles: &[Role]) -> Result<bool, AuthorityError> {
        let account = self.account(name)?;
        for role in roles {
            let authority = match role {
                Role::Owner => &account.owner,
                Role::Active => &account.active,
                Role::Posting => &account.posting,
                Role::Memo => continue,
            };
            if self.meets(authority, 0)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Stops as soon as the threshold is reached, which is what makes a later signature irrelevant.
    fn meets(&mut self, authority: &Authority, hops: u8) -> Result<bool, AuthorityError> {
        let mut missing = authority.weight_threshold;
        for (key, &weight) in &authority.key_auths {
            if missing > 0 && self.signers.contains(key) {
                self.used.insert(*key);
                missing = missing.saturating_sub(weight.into());
            }
        }
        for (delegate, &weight) in &authority.account_auths {
            if missing > 0 && self.approves(delegate, hops)? {
                missing = missing.saturating_sub(weight.into());
            }
        }
        Ok(missing == 0)
    }

    fn approves(&mut self, delegate: &Name, hops: u8) -> Result<bool, AuthorityError> {
        if hops < MAX_DELEGATION_HOPS && !self.approved.contains(delegate) {
            let account = self.account(delegate)?;
            let authority = if self.is_posting { &account.posting } else { &account.active };
            if self.meets(authority, hops + 1)? {
                self.approved.insert(delegate.clone());
            }
        }
        Ok(self.approved.contains(delegate))
    }
}

/// The authorities that a list of operations needs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    pub owner: BTreeSet<Name>,
    pub active: BTreeSet<Name>,
    pub posting: BTreeSet<Name>,
    /// Authorities spelled out in an operation, which belong to no account.
    pub other: Vec<Authority>,
}

impl Needs {
    pub fn of<'a>(operations: impl IntoIterator<Item = &'a Operation>) -> Self {
        let mut needs = Self::default();
        operations.into_iter().for_each(|operation| needs.add(operation));
        needs
    }

    /// The accounts named. Each pays the transaction's whole fee; a delegate that signs pays none.
    pub fn accounts(&self) -> BTreeSet<&Name> {
        self.owner.iter().chain(&self.active).chain(&self.posting).collect()
    }

    fn add(&mut self, operation: &Operation) {
        use Operation as Op;

        match operation {
            Op::AccountUpdate(AccountUpdate { account, owner: Some(_), .. })
            | Op::ChangeRecoveryAccount(ChangeRecoveryAccount {
                account_to_recover: account,
                ..
            })
            | Op::DeclineVotingRights(DeclineVotingRights { account, .. }) => {
                self.owner.insert(account.clone());
            }

            Op::AccountUpdate(
                op @ AccountUpdate { active: None, posting: None, memo_key: None, .. },
            ) if op.json_metadata.is_empty() => {
                self.posting.insert(op.account.clone());
            }

            Op::Transfer(Transfer { from: account, .. })
            | Op::TransferToVesting(TransferToVesting { from: account, .. })
            | Op::WithdrawVesting(WithdrawVesting { account, .. })
            | Op::AccountCreate(AccountCreate { creator: account, .. })
            | Op::AccountUpdate(AccountUpdate { account, .. })
            | Op::WitnessUpdate(WitnessUpdate { owner: account, .. })
            | Op::AccountWitnessVote(AccountWitnessVote { account, .. })
            | Op::AccountWitnessProxy(AccountWitnessProxy { account, .. })
            | Op::SetWithdrawVestingRoute(SetWithdrawVestingRoute {
                from_account: account, ..
            })
            | Op::ClaimAccount(ClaimAccount { creator: account, .. })
            | Op::CreateClaimedAccount(CreateClaimedAccount { creator: account, .. })
            | Op::RequestAccountRecovery(RequestAccountRecovery {
                recovery_account: account,
                ..
            })
            | Op::EscrowTransfer(EscrowTransfer { from: account, .. })
            | Op::EscrowDispute(EscrowDispute { who: account, .. })
            | Op::EscrowRelease(EscrowRelease { who: account, .. })
            | Op::EscrowApprove(EscrowApprove { who: account, .. })
            | Op::TransferToSavings(TransferToSavings { from: account, .. })
            | Op::TransferFromSavings(TransferFromSavings { from: account, .. })
            | Op::CancelTransferFromSavings(CancelTransferFromSavings { from: account, .. })
            | Op::ResetAccount(ResetAccount { reset_account: account, .. })
            | Op::DelegateVestingShares(DelegateVestingShares { delegator: account, .. })
            | Op::CreateProposal(CreateProposal { creator: account, .. })
            | Op::UpdateProposalVotes(UpdateProposalVotes { voter: account, .. })
            | Op::RemoveProposal(RemoveProposal { proposal_owner: account, .. }) => {
                self.active.insert(account.clone());
            }

            Op::Vote(Vote { voter: account, .. })
            | Op::Comment(Comment { author: account, .. })
            | Op::DeleteComment(DeleteComment { author: account, .. })
            | Op::CommentOptions(CommentOptions { author: account, .. })
            | Op::ClaimRewardBalance(ClaimRewardBalance { account, .. }) => {
                self.posting.insert(account.clone());
            }

            Op::SetResetAccount(op) if op.current_reset_account.is_empty() => {
                self.posting.insert(op.account.clone());
            }
            Op::SetResetAccount(op) => {
                self.owner.insert(op.account.clone());
            }
            Op::Custom(op) => self.active.extend(op.required_auths.iter().cloned()),
            Op::CustomJson(op) => {
                self.active.extend(op.required_auths.iter().cloned());
                self.posting.extend(op.required_posting_auths.iter().cloned());
            }
            Op::CustomBinary(op) => {
                self.owner.extend(op.required_owner_auths.iter().cloned());
                self.active.extend(op.required_active_auths.iter().cloned());
                self.posting.extend(op.required_posting_auths.iter().cloned());
                self.other.extend(op.required_auths.iter().cloned());
            }
            Op::RecoverAccount(op) => {
                self.other
                    .extend([op.new_owner_authority.clone(), op.recent_owner_authority.clone()]);
            }
            Op::WitnessSetProperties(op) => {
                // Without its signing key the operation needs the null key, which no one has.
                let key = op.props.get(&"key".into()).and_then(|key| key.0[..].try_into().ok());
                self.other.push(Authority::of_key(key.map(PublicKey).unwrap_or_default()));
            }
        }
    }
}
