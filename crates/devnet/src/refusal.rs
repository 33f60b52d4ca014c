//! Why the chain refuses a transaction. How a node words each reason is in `rpc::errors`.

use gangway_graphene::{
    Asset, AuthorityError, ChainTime, Name, Role, SignatureError, Symbol, Text, TransactionId,
};

use crate::JsonError;

/// The first rule that a transaction broke.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error("the transaction {0} is known already")]
    Duplicate(TransactionId),
    #[error(transparent)]
    Signature(#[from] SignatureError),
    #[error(transparent)]
    Authority(#[from] AuthorityError),
    #[error("the transaction names a block that this branch does not have")]
    Tapos { named: u32, held: u32 },
    #[error("the expiration {expiration} is over an hour after {now}")]
    ExpirationTooFar { expiration: ChainTime, now: ChainTime },
    #[error("the expiration {expiration} is not after {now}")]
    Expired { expiration: ChainTime, now: ChainTime },
    #[error("a balance of {balance} does not cover the fee of {fee}")]
    FundsForFee { balance: Asset, fee: Asset },
    #[error("{account} has {balance}, which does not cover {amount}")]
    Funds { account: Name, amount: Asset, balance: Asset },
    #[error("there is no account {0}")]
    UnknownAccount(Name),
    #[error("the name {0} is taken")]
    NameTaken(Name),
    #[error("the account creation fee is {due}, not {paid}")]
    CreationFee { paid: Asset, due: Asset },
    #[error("the {role} authority of {account} names {delegate}, who does not exist")]
    UnknownDelegate { role: Role, account: Name, delegate: Name },
    #[error("the memo gives away the sender's {0} key")]
    PasswordInMemo(Role),
    #[error("the custom operation's data is too long")]
    CustomDataTooLong,
    #[error("{0} has sent too many custom operations in this block")]
    TooManyCustomOperations(Name),
    #[error("the owner authority was changed within the last hour")]
    OwnerChangedRecently,
    #[error("{author} has no post {permlink}")]
    UnknownPost { author: Name, permlink: Text },
    #[error(transparent)]
    Stake(#[from] StakeError),
    #[error("the operation is deprecated")]
    Deprecated,
    #[error("the operation is disabled")]
    Disabled,
    #[error("the devnet does not model the operation {0}")]
    NotModelled(&'static str),
}

/// Why VESTS cannot be delegated or withdrawn, or rewards claimed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StakeError {
    #[error("the delegation needs {required}, and {account} has {available} free")]
    Unavailable { account: Name, required: Asset, available: Asset },
    #[error("a delegation is at least {0}")]
    DelegationTooSmall(Asset),
    #[error("a delegation grows by at least {0}")]
    IncreaseTooSmall(Asset),
    #[error("a delegation shrinks by at least {0}")]
    DecreaseTooSmall(Asset),
    #[error("a delegation is removed, or left at {0} or more")]
    RemainderTooSmall(Asset),
    #[error("{account} cannot power down the negative amount {vests}")]
    NegativeWithdrawal { account: Name, vests: Asset },
    #[error("the amount to power down is more than the account holds and has not delegated")]
    WithdrawalTooLarge,
    #[error("there is no power-down to stop")]
    NotPoweringDown,
    #[error("the account is powering down at that rate already")]
    SameRate,
    #[error("the rewards are {held}, which is less than {claimed}")]
    ClaimTooLarge { claimed: Asset, held: Asset },
}

/// A fault that can be found without looking at the chain.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("the transaction does not fit a block")]
    TooLarge,
    #[error("the transaction has no operation")]
    NoOperations,
    #[error("{0} is not a valid account name")]
    Name(Name),
    #[error("the operation does not take that token")]
    WrongAsset,
    #[error("the amount is not above zero")]
    NotPositive,
    #[error("the memo is too long")]
    MemoTooLong,
    #[error("the text is not UTF-8")]
    NotUtf8,
    #[error("the custom operation names no account")]
    NoAccounts,
    #[error("the amount to power down is not in VESTS")]
    WithdrawalNotVests,
    #[error("an account cannot delegate to itself")]
    DelegationToSelf,
    #[error("the delegation is not in VESTS")]
    DelegationNotVests,
    #[error("the delegation is negative")]
    DelegationNegative,
    #[error("the claim of {} names another token", .0.as_str())]
    ClaimNotIn(Symbol),
    #[error("the claim of {} is negative", .0.as_str())]
    ClaimNegative(Symbol),
    #[error("nothing is claimed")]
    ClaimEmpty,
    #[error("an authority has too many entries")]
    AuthorityTooLarge,
    #[error(transparent)]
    Json(#[from] JsonError),
}
