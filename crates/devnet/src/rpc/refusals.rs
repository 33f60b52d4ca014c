//! How a node words each reason to refuse a transaction or a block.

use gangway_graphene::{Asset, AuthorityError, Role, SignatureError, Symbol};

use super::errors::{ASSERT, Kind, RpcError};
use crate::rules::{MAX_CUSTOM_DATA_BYTES, MAX_CUSTOM_OPERATIONS, MAX_EXPIRATION_SECONDS};
use crate::{BlockError, Malformed, Refusal, StakeError};

const UNSPECIFIED: Kind = Kind(0, "exception", "unspecified");
const UNKNOWN_KEY: Kind = Kind(13, "N5boost10wrapexceptISt12out_of_rangeEE", "unknown key");
const NOT_UNIQUE: Kind = Kind(
    13,
    "N5boost10wrapexceptISt11logic_errorEE",
    "could not insert object, most likely a uniqueness constraint was violated",
);
const NO_ACTIVE: Kind =
    Kind(3_010_000, "tx_missing_active_auth", "missing required active authority");
const NO_OWNER: Kind = Kind(3_020_000, "tx_missing_owner_auth", "missing required owner authority");
const NO_POSTING: Kind =
    Kind(3_030_000, "tx_missing_posting_auth", "missing required posting authority");
const NO_OTHER: Kind = Kind(3_040_000, "tx_missing_other_auth", "missing required other authority");
const IRRELEVANT: Kind = Kind(3_050_000, "tx_irrelevant_sig", "irrelevant signature included");
const SIGNED_TWICE: Kind = Kind(3_060_000, "tx_duplicate_sig", "duplicate signature included");
const EXPIRATION: Kind =
    Kind(4_030_100, "transaction_expiration_exception", "transaction expiration exception");
const TAPOS: Kind = Kind(4_030_200, "transaction_tapos_exception", "transaction tapos exception");
const PLUGIN: Kind = Kind(4_100_000, "plugin_exception", "plugin exception");

fn assertion(format: &str) -> RpcError {
    RpcError::thrown(ASSERT, format)
}

impl From<Refusal> for RpcError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Malformed(fault) => fault.into(),
            Refusal::Signature(fault) => fault.into(),
            Refusal::Authority(fault) => fault.into(),
            Refusal::Duplicate(id) => assertion(
                "(skip & skip_transaction_dupe_check) || \
                 trx_idx.indices().get<by_trx_id>().find(trx_id) == \
                 trx_idx.indices().get<by_trx_id>().end(): Duplicate transaction check failed",
            )
            .with("trx_ix", &id),
            Refusal::Tapos { named, held } => Self::thrown(TAPOS, "")
                .with("trx.ref_block_prefix", &named)
                .with("tapos_block_summary", &held),
            Refusal::ExpirationTooFar { expiration, now } => Self::thrown(EXPIRATION, "")
                .with("trx.expiration", &expiration)
                .with("now", &now)
                .with("max_til_exp", &MAX_EXPIRATION_SECONDS),
            Refusal::Expired { expiration, now } => {
                Self::thrown(EXPIRATION, "").with("now", &now).with("trx.exp", &expiration)
            }
            Refusal::FundsForFee { balance, fee } => assertion(
                "acnt.balance >= fee: Account does not have sufficient funds for transaction fee.",
            )
            .with("balance", &balance)
            .with("fee", &fee),
            Refusal::Funds { account, amount, balance } => assertion(
                "available >= -delta: Account ${acc} does not have sufficient funds for balance \
                 adjustment. Required: ${r}, Available: ${a}",
            )
            .with("acc", &account)
            .with("r", &Asset { units: -amount.units, ..amount })
            .with("a", &balance),
            Refusal::UnknownAccount(_) => Self::foreign(UNKNOWN_KEY, ""),
            Refusal::NameTaken(_) => Self::foreign(NOT_UNIQUE, ""),
            Refusal::CreationFee { paid, due } => assertion(
                "o.fee == wso.median_props.account_creation_fee: Must pay the exact account \
                 creation fee. paid: ${p} fee: ${f}",
            )
            .with("p", &paid)
            .with("f", &due),
            Refusal::UnknownDelegate { role, account, delegate } => assertion(
                "a != nullptr: New ${ac} authority on account ${aa} references non-existing \
                 account ${aref}",
            )
            .with("aref", &delegate)
            .with("ac", &role.to_string().as_str())
            .with("aa", &account),
            Refusal::PasswordInMemo(role) => Self::thrown(
                PLUGIN,
                &format!(
                    "Detected private {role} key in memo field. You should change your {role} keys."
                ),
            ),
            Refusal::CustomDataTooLong => assertion(
                "o.json.length() <= BLURT_CUSTOM_OP_DATA_MAX_LENGTH: Operation JSON must be less \
                 than ${bytes} bytes.",
            )
            .with("bytes", &MAX_CUSTOM_DATA_BYTES),
            Refusal::TooManyCustomOperations(account) => Self::thrown(
                PLUGIN,
                "Account ${a} already submitted ${n} custom json operation(s) this block.",
            )
            .with("a", &account)
            .with("n", &MAX_CUSTOM_OPERATIONS),
            Refusal::OwnerChangedRecently => assertion(
                "_db.head_block_time() - account_auth.last_owner_update > \
                 BLURT_OWNER_UPDATE_LIMIT: Owner authority can only be updated once an hour.",
            ),
            Refusal::UnknownPost { author, permlink } => {
                Self::foreign(UNKNOWN_KEY, "").with("author", &author).with("permlink", &permlink)
            }
            Refusal::Stake(fault) => fault.into(),
            Refusal::Deprecated => assertion("false: custom_binary_operation is deprecated"),
            Refusal::Disabled => assertion("false: This operation is disable since hard fork 2."),
            Refusal::NotModelled(_) => assertion(&refusal.to_string()),
        }
    }
}

impl From<Malformed> for RpcError {
    fn from(fault: Malformed) -> Self {
        assertion(match fault {
            Malformed::Json(error) => return error.into(),
            Malformed::Name(name) => {
                return assertion("is_valid_account_name( name ): Account name ${n} is invalid")
                    .with("n", &name);
            }
            Malformed::NotUtf8 | Malformed::AuthorityTooLarge => {
                return assertion(&fault.to_string());
            }
            Malformed::TooLarge => {
                "fc::raw::pack_size(trx) <= (get_dynamic_global_properties().maximum_block_size - \
                 256): "
            }
            Malformed::NoOperations => {
                "operations.size() > 0: A transaction must have at least one operation"
            }
            Malformed::WrongAsset => {
                "amount.symbol.is_vesting() == false: Transfer of vesting is not allowed."
            }
            Malformed::NotPositive => {
                "amount.amount > 0: Cannot transfer a negative amount (aka: stealing)"
            }
            Malformed::WithdrawalNotVests => {
                "is_asset_type( vesting_shares, VESTS_SYMBOL): Amount must be VESTS"
            }
            Malformed::DelegationToSelf => {
                "delegator != delegatee: You cannot delegate VESTS to yourself"
            }
            Malformed::DelegationNotVests => {
                "is_asset_type( vesting_shares, VESTS_SYMBOL ): Delegation must be VESTS"
            }
            Malformed::DelegationNegative => {
                "vesting_shares >= asset( 0, VESTS_SYMBOL ): Delegation cannot be negative"
            }
            Malformed::ClaimNotIn(Symbol::Vests) => {
                "is_asset_type( reward_vests, VESTS_SYMBOL ): Reward Steem must be VESTS"
            }
            Malformed::ClaimNotIn(_) => {
                "is_asset_type( reward_blurt, BLURT_SYMBOL ): Reward Steem must be BLURT"
            }
            Malformed::ClaimNegative(Symbol::Vests) => {
                "reward_vests.amount >= 0: Cannot claim a negative amount"
            }
            Malformed::ClaimNegative(_) => {
                "reward_blurt.amount >= 0: Cannot claim a negative amount"
            }
            Malformed::ClaimEmpty => {
                "reward_blurt.amount > 0 || reward_vests.amount > 0: Must claim something."
            }
            Malformed::MemoTooLong => "memo.size() < BLURT_MAX_MEMO_SIZE: Memo is too large",
            Malformed::NoAccounts => {
                "(required_auths.size() + required_posting_auths.size()) > 0: at least one account \
                 must be specified"
            }
        })
    }
}

impl From<StakeError> for RpcError {
    fn from(fault: StakeError) -> Self {
        match fault {
            StakeError::Unavailable { account, required, available } => assertion(
                "available_shares >= op.vesting_shares: Account ${acc} does not have enough mana \
                 to delegate. required: ${r} available: ${a}",
            )
            .with("acc", &account)
            .with("r", &required)
            .with("a", &available),
            StakeError::DelegationTooSmall(least) => assertion(
                "op.vesting_shares >= min_delegation: Account must delegate a minimum of ${v}",
            )
            .with("v", &least),
            StakeError::IncreaseTooSmall(least) => assertion(
                "delta >= min_update: Steem Power increase is not enough of a difference. \
                 min_update: ${min}",
            )
            .with("min", &least),
            StakeError::DecreaseTooSmall(least) => assertion(
                "delta >= min_update: Steem Power decrease is not enough of a difference. \
                 min_update: ${min}",
            )
            .with("min", &least),
            StakeError::RemainderTooSmall(least) => assertion(
                "op.vesting_shares >= min_delegation: Delegation must be removed or leave minimum \
                 delegation amount of ${v}",
            )
            .with("v", &least),
            StakeError::NegativeWithdrawal { account, vests } => assertion(
                "o.vesting_shares.amount >= 0: Cannot withdraw negative VESTS. account: \
                 ${account}, vests:${vests}",
            )
            .with("account", &account)
            .with("vests", &vests),
            StakeError::WithdrawalTooLarge => assertion(
                "account.vesting_shares - account.delegated_vesting_shares >= o.vesting_shares: \
                 Account does not have sufficient Steem Power for withdraw.",
            ),
            StakeError::NotPoweringDown => assertion(
                "account.vesting_withdraw_rate.amount != 0: This operation would not change the \
                 vesting withdraw rate.",
            ),
            StakeError::SameRate => assertion(
                "account.vesting_withdraw_rate != new_vesting_withdraw_rate: This operation would \
                 not change the vesting withdraw rate.",
            ),
            StakeError::ClaimTooLarge { claimed, held } => assertion(match held.symbol {
                Symbol::Vests => {
                    "op.reward_vests <= acnt.reward_vesting_balance: Cannot claim that much VESTS. \
                     Claim: ${c} Actual: ${a}"
                }
                _ => {
                    "op.reward_blurt <= acnt.reward_blurt_balance: Cannot claim that much BLURT. \
                     Claim: ${c} Actual: ${a}"
                }
            })
            .with("c", &claimed)
            .with("a", &held),
        }
    }
}

impl From<SignatureError> for RpcError {
    fn from(fault: SignatureError) -> Self {
        match fault {
            SignatureError::Unrecoverable => {
                Self::thrown(UNSPECIFIED, "unable to reconstruct public key from signature")
            }
            SignatureError::NotCanonical => {
                assertion("is_canonical( c, canon_type ): signature is not canonical")
            }
            SignatureError::Duplicate => Self::thrown(SIGNED_TWICE, "Duplicate Signature detected"),
        }
    }
}

impl From<AuthorityError> for RpcError {
    fn from(fault: AuthorityError) -> Self {
        match fault {
            AuthorityError::Missing(role, account) => match role {
                Role::Owner => Self::thrown(NO_OWNER, "Missing Owner Authority ${id}"),
                Role::Active => Self::thrown(NO_ACTIVE, "Missing Active Authority ${id}"),
                Role::Posting | Role::Memo => {
                    Self::thrown(NO_POSTING, "Missing Posting Authority ${id}")
                }
            }
            .with("id", &account),
            AuthorityError::MissingOther => Self::thrown(NO_OTHER, "Missing Authority"),
            AuthorityError::UnknownAccount(_) => Self::foreign(UNKNOWN_KEY, ""),
            AuthorityError::MixedRoles => assertion("required_active.size() == 0: "),
            AuthorityError::IrrelevantSignature => {
                Self::thrown(IRRELEVANT, "Unnecessary signature(s) detected")
            }
        }
    }
}

impl From<BlockError> for RpcError {
    fn from(error: BlockError) -> Self {
        match error {
            BlockError::Refused(refusal) => refusal.into(),
            other => assertion(&other.to_string()),
        }
    }
}
