//! The authorities that each operation needs.

use std::collections::BTreeSet;

use crate::operations::*;
use crate::{Authority, Name, PublicKey};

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
