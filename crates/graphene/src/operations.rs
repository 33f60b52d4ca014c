//! Blurt's 37 operations. Their numbers differ from Hive's and Steem's.

use std::collections::{BTreeMap, BTreeSet};

use crate::json::{read_integers, read_pairs};
use crate::{
    Asset, Authority, Bytes, ChainTime, Id32, Name, PublicKey, Text, TransactionExtension,
};

/// Reserved for later protocol versions, and empty in practice.
pub type Extensions = Vec<TransactionExtension>;

macro_rules! operations {
    ($($tag:literal $label:literal $name:ident $fields:tt)*) => {
        $(
            record! { #[doc = concat!("The `", $label, "` operation.")] $name $fields }

            impl From<$name> for Operation {
                fn from(body: $name) -> Self {
                    Self::$name(body)
                }
            }
        )*

        variant! {
            /// One action within a transaction.
            Operation, condenser = name, suffix = "_operation" { $($tag $label $name($name)),* }
        }
    };
}

operations! {
    0 "vote" Vote { voter: Name, author: Name, permlink: Text, weight: i16 }
    1 "comment" Comment {
        parent_author: Name, parent_permlink: Text, author: Name, permlink: Text,
        title: Text, body: Text, json_metadata: Text,
    }
    2 "transfer" Transfer { from: Name, to: Name, amount: Asset, memo: Text }
    3 "transfer_to_vesting" TransferToVesting { from: Name, to: Name, amount: Asset }
    4 "withdraw_vesting" WithdrawVesting { account: Name, vesting_shares: Asset }
    5 "account_create" AccountCreate {
        fee: Asset, creator: Name, new_account_name: Name,
        owner: Authority, active: Authority, posting: Authority, memo_key: PublicKey,
        json_metadata: Text,
    }
    6 "account_update" AccountUpdate {
        account: Name,
        owner: Option<Authority>, active: Option<Authority>, posting: Option<Authority>,
        memo_key: Option<PublicKey>, json_metadata: Text, posting_json_metadata: Text,
        extensions: Extensions,
    }
    7 "witness_update" WitnessUpdate {
        owner: Name, url: Text, block_signing_key: PublicKey, props: WitnessProperties, fee: Asset,
    }
    8 "account_witness_vote" AccountWitnessVote { account: Name, witness: Name, approve: bool }
    9 "account_witness_proxy" AccountWitnessProxy { account: Name, proxy: Name }
    10 "custom" Custom { required_auths: BTreeSet<Name>, id: u16, data: Bytes }
    11 "delete_comment" DeleteComment { author: Name, permlink: Text }
    12 "custom_json" CustomJson {
        required_auths: BTreeSet<Name>, required_posting_auths: BTreeSet<Name>, id: Id32,
        /// Need not be JSON: nodes check it with a lax parser.
        json: Text,
    }
    13 "comment_options" CommentOptions {
        author: Name, permlink: Text, max_accepted_payout: Asset,
        allow_votes: bool, allow_curation_rewards: bool, extensions: Vec<CommentExtension>,
    }
    14 "set_withdraw_vesting_route" SetWithdrawVestingRoute {
        from_account: Name, to_account: Name, percent: u16, auto_vest: bool,
    }
    15 "claim_account" ClaimAccount { creator: Name, fee: Asset, extensions: Extensions }
    16 "create_claimed_account" CreateClaimedAccount {
        creator: Name, new_account_name: Name,
        owner: Authority, active: Authority, posting: Authority, memo_key: PublicKey,
        json_metadata: Text, extensions: Extensions,
    }
    17 "request_account_recovery" RequestAccountRecovery {
        recovery_account: Name, account_to_recover: Name, new_owner_authority: Authority,
        extensions: Extensions,
    }
    18 "recover_account" RecoverAccount {
        account_to_recover: Name, new_owner_authority: Authority,
        recent_owner_authority: Authority, extensions: Extensions,
    }
    19 "change_recovery_account" ChangeRecoveryAccount {
        account_to_recover: Name, new_recovery_account: Name, extensions: Extensions,
    }
    20 "escrow_transfer" EscrowTransfer {
        from: Name, to: Name, blurt_amount: Asset, escrow_id: u32, agent: Name, fee: Asset,
        json_meta: Text, ratification_deadline: ChainTime, escrow_expiration: ChainTime,
    }
    21 "escrow_dispute" EscrowDispute { from: Name, to: Name, agent: Name, who: Name, escrow_id: u32 }
    22 "escrow_release" EscrowRelease {
        from: Name, to: Name, agent: Name, who: Name, receiver: Name, escrow_id: u32,
        blurt_amount: Asset,
    }
    23 "escrow_approve" EscrowApprove {
        from: Name, to: Name, agent: Name, who: Name, escrow_id: u32, approve: bool,
    }
    24 "transfer_to_savings" TransferToSavings { from: Name, to: Name, amount: Asset, memo: Text }
    25 "transfer_from_savings" TransferFromSavings {
        from: Name, request_id: u32, to: Name, amount: Asset, memo: Text,
    }
    26 "cancel_transfer_from_savings" CancelTransferFromSavings { from: Name, request_id: u32 }
    27 "custom_binary" CustomBinary {
        required_owner_auths: BTreeSet<Name>, required_active_auths: BTreeSet<Name>,
        required_posting_auths: BTreeSet<Name>, required_auths: Vec<Authority>,
        id: Id32, data: Bytes,
    }
    28 "decline_voting_rights" DeclineVotingRights { account: Name, decline: bool }
    29 "reset_account" ResetAccount {
        reset_account: Name, account_to_reset: Name, new_owner_authority: Authority,
    }
    30 "set_reset_account" SetResetAccount {
        account: Name, current_reset_account: Name, reset_account: Name,
    }
    31 "claim_reward_balance" ClaimRewardBalance {
        account: Name, reward_blurt: Asset, reward_vests: Asset,
    }
    32 "delegate_vesting_shares" DelegateVestingShares {
        delegator: Name, delegatee: Name, vesting_shares: Asset,
    }
    33 "witness_set_properties" WitnessSetProperties {
        owner: Name,
        #[serde(deserialize_with = "read_pairs")]
        props: BTreeMap<Text, Bytes>,
        extensions: Extensions,
    }
    34 "create_proposal" CreateProposal {
        creator: Name, receiver: Name, start_date: ChainTime, end_date: ChainTime,
        daily_pay: Asset, subject: Text, permlink: Text, extensions: Extensions,
    }
    35 "update_proposal_votes" UpdateProposalVotes {
        voter: Name,
        #[serde(deserialize_with = "read_integers")]
        proposal_ids: BTreeSet<i64>,
        approve: bool, extensions: Extensions,
    }
    36 "remove_proposal" RemoveProposal {
        proposal_owner: Name,
        #[serde(deserialize_with = "read_integers")]
        proposal_ids: BTreeSet<i64>,
        extensions: Extensions,
    }
}

record! {
    /// The part of a witness's vote on chain properties that is serialized.
    WitnessProperties { account_creation_fee: Asset, maximum_block_size: u32 }
}

variant! {
    /// How a post's reward is paid out.
    CommentExtension, condenser = number, suffix = "" {
        0 "comment_payout_beneficiaries" Beneficiaries(Beneficiaries),
        1 "comment_payout_blurt" PayoutBlurt(PayoutBlurt),
    }
}

record! { Beneficiaries { beneficiaries: Vec<Beneficiary> } }
record! { Beneficiary { account: Name, weight: u16 } }
record! { PayoutBlurt { percent_blurt: u16 } }
