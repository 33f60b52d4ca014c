//! How a node words each reason to refuse a transaction or a block.

use gangway_graphene::{Asset, AuthorityError, Role, SignatureError};

use super::errors::{ASSERT, Kind, RpcError};
use crate::rules::{MAX_CUSTOM_DATA_BYTES, MAX_CUSTOM_OPERATIONS, MAX_EXPIRATION_SECONDS};
use crate::{BlockError, Malformed, Refusal};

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
            Malformed::MemoTooLong => "memo.size() < BLURT_MAX_MEMO_SIZE: Memo is too large",
            Malformed::NoAccounts => {
                "(required_auths.size() + required_posting_auths.size()) > 0: at least one account \
                 must be specified"
            }
        })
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
