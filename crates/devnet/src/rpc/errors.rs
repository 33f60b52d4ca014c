//! The shape of a node's errors, and those of its API layer.
//!
//! Clients tell errors apart by their codes and format strings, so these are a real node's.

use std::fmt;

use gangway_graphene::json::Writer;
use gangway_graphene::{
    Asset, AssetError, AuthorityError, Dialect, KeyError, Role, SignatureError, SignedTransaction,
    Symbol, TimeError, ToJson,
};

use crate::lax_json::Json;
use crate::rules::{MAX_CUSTOM_DATA_BYTES, MAX_CUSTOM_OPERATIONS, MAX_EXPIRATION_SECONDS};
use crate::{BlockError, JsonError, Malformed, Refusal, StakeError};

const SERVER_ERROR: i64 = -32_000;
const NO_METHOD: i64 = -32_002;
const FAILED_CHECK: i64 = -32_003;
const BAD_ENVELOPE: i64 = -32_600;

/// An exception's code, name and message.
#[derive(Clone, Copy, Debug)]
struct Kind(u32, &'static str, &'static str);

const ASSERT: Kind = Kind(10, "assert_exception", "Assert Exception");
const BAD_CAST: Kind = Kind(7, "bad_cast_exception", "Bad Cast");
const PARSE: Kind = Kind(4, "parse_error_exception", "Parse Error");
const END_OF_FILE: Kind = Kind(11, "eof_exception", "End Of File");
const BAD_TIME: Kind = Kind(
    13,
    "N5boost10wrapexceptINS_16bad_lexical_castEEE",
    "bad lexical cast: source type value could not be interpreted as target",
);

#[derive(Debug, thiserror::Error)]
#[error("{}", self.message())]
pub(super) struct RpcError {
    code: i64,
    /// The whole message, or the format of an exception's.
    text: String,
    kind: Option<Kind>,
    /// Values as JSON, by the names that the format knows them by.
    data: Vec<(&'static str, Vec<u8>)>,
    /// The transaction as JSON.
    echo: Option<Vec<u8>>,
}

impl RpcError {
    fn plain(code: i64, message: &str) -> Self {
        Self { code, text: message.into(), kind: None, data: Vec::new(), echo: None }
    }

    fn thrown(kind: Kind, format: &str) -> Self {
        Self { kind: Some(kind), ..Self::plain(SERVER_ERROR, format) }
    }

    /// An exception of the C++ library, which a node passes on.
    fn foreign(kind: Kind, context: &str) -> Self {
        Self::thrown(kind, &format!("${{what}}: {context}")).with("what", &kind.2)
    }

    pub(super) fn with(mut self, name: &'static str, value: &impl ToJson) -> Self {
        self.data.push((name, value.to_json(Dialect::Typed)));
        self
    }

    /// Adds the transaction to the error. A real node repeats it with its memo, which a client must
    /// keep out of logs.
    pub(super) fn echoing(self, transaction: &SignedTransaction) -> Self {
        Self { echo: Some(transaction.to_json(Dialect::Typed)), ..self }
    }

    pub(super) fn bad_envelope(message: &str) -> Self {
        Self::plain(BAD_ENVELOPE, message)
    }

    pub(super) fn empty_batch() -> Self {
        Self::plain(SERVER_ERROR, "Array is invalid")
    }

    pub(super) fn database_busy() -> Self {
        Self::plain(FAILED_CHECK, "Unable to acquire database lock")
    }

    pub(super) fn failed_check(format: &str) -> Self {
        Self { code: FAILED_CHECK, ..Self::thrown(ASSERT, format) }
    }

    fn no_method(format: &str) -> Self {
        Self { code: NO_METHOD, ..Self::thrown(ASSERT, format) }
    }

    pub(super) fn method_without_api() -> Self {
        Self::no_method("v.size() == 2: method specification invalid. Should be api.method")
    }

    pub(super) fn unknown_api(api: &str) -> Self {
        Self::no_method("api_itr != _registered_apis.end(): Could not find API ${api}")
            .with("api", &api)
    }

    pub(super) fn unknown_method(method: &str) -> Self {
        Self::no_method("method_itr != api_itr->second.end(): Could not find method ${method}")
            .with("method", &method)
    }

    pub(super) fn argument_count(wanted: usize, given: usize) -> Self {
        Self::failed_check(&format!("args.size() == {wanted}: Expected #s argument(s), was ${{n}}"))
            .with("n", &u32::try_from(given).unwrap_or(u32::MAX))
    }

    pub(super) fn not_an_array(given: &Json) -> Self {
        Self::bad_cast(given, "Array")
    }

    pub(super) fn not_an_object(given: &Json) -> Self {
        Self::thrown(BAD_CAST, "Invalid cast from type '${type}' to Object")
            .with("type", &given.type_name())
    }

    pub(super) fn bad_cast(given: &Json, wanted: &str) -> Self {
        Self::thrown(BAD_CAST, &format!("Invalid cast from ${{type}} to {wanted}"))
            .with("type", &given.type_name())
    }

    pub(super) fn unreadable_body(error: JsonError) -> Self {
        match error {
            JsonError::Empty => Self::thrown(END_OF_FILE, "stringstream"),
            other => other.into(),
        }
    }

    fn message(&self) -> String {
        let Some(Kind(_, _, summary)) = self.kind else { return self.text.clone() };
        let detail = self.data.iter().fold(self.text.clone(), |text, (name, json)| {
            let value = serde_json::from_slice::<String>(json)
                .unwrap_or_else(|_| String::from_utf8_lossy(json).into());
            text.replace(&format!("${{{name}}}"), &value)
        });
        format!("{summary}:{detail}")
    }
}

impl serde::de::Error for RpcError {
    /// Serde keeps only the text of an error, so the cause is recognized by that text.
    fn custom<T: fmt::Display>(cause: T) -> Self {
        let text = cause.to_string();
        let is = |cause: &dyn std::error::Error| text.starts_with(&cause.to_string());
        if is(&KeyError::Prefix) {
            Self::failed_check("base58str.substr( 0, prefix_len ) == prefix: ")
        } else if is(&KeyError::Checksum) {
            Self::failed_check(
                "fc::ripemd160::hash( key_data.data, key_data.size() )._hash[0] == bin_key.check: ",
            )
        } else if is(&AssetError::Precision(3)) {
            Self::failed_check("decimals == 3: Incorrect decimal places")
        } else if is(&AssetError::Symbol) {
            Self::failed_check("false: Cannot parse asset symbol")
        } else if is(&TimeError) {
            Self::foreign(BAD_TIME, "unable to convert ISO-formatted string to fc::time_point_sec")
        } else if let Some(rest) = text.strip_prefix("unknown Operation `") {
            Self::failed_check("itr != to_full_tag.end(): Invalid operation name: ${n}")
                .with("n", &rest.split('`').next().unwrap_or_default())
        } else {
            Self::thrown(BAD_CAST, "${cause}").with("cause", &text.as_str())
        }
    }
}

impl From<JsonError> for RpcError {
    fn from(error: JsonError) -> Self {
        match error {
            JsonError::Empty | JsonError::Trailing => {
                Self::thrown(ASSERT, "fc::json::is_valid(json): JSON Metadata not valid JSON")
            }
            JsonError::Unfinished => {
                let cause =
                    "11 eof_exception: End Of File\nstringstream\n    {}\n    sstream.cpp:109 peek";
                Self::thrown(PARSE, "Unexpected EOF: ${e}").with("e", &cause)
            }
            JsonError::Expected { wanted, found } => {
                Self::thrown(PARSE, &format!("Expected '{wanted}' but read '${{char}}'"))
                    .with("char", &found.to_string().as_str())
            }
            JsonError::Unexpected(byte) => {
                Self::thrown(PARSE, "Unexpected char '${c}'").with("c", &byte)
            }
            JsonError::Overflow => Self::thrown(PARSE, "Couldn't parse uint64_t"),
            JsonError::TooDeep => Self::thrown(PARSE, &error.to_string()),
        }
    }
}

impl ToJson for RpcError {
    fn write_json(&self, out: &mut Writer) {
        out.object(|error| {
            error.member("code", &self.code).member("message", &self.message().as_str());
            let Some(Kind(code, name, message)) = self.kind else { return };
            let echo = self.echo.clone().map(|transaction| [("trx", transaction)]);
            let thrown = Frame { format: &self.text, data: &self.data };
            let rethrown = echo.as_ref().map(|data| Frame { format: "", data });
            error.member_with("data", |out| {
                out.object(|exception| {
                    exception
                        .member("code", &code)
                        .member("name", &name)
                        .member("message", &message)
                        .member_with("stack", |out| {
                            out.array([thrown].into_iter().chain(rethrown))
                        });
                })
            });
        });
    }
}

/// One entry of an exception's stack.
struct Frame<'a> {
    format: &'a str,
    data: &'a [(&'static str, Vec<u8>)],
}

impl ToJson for Frame<'_> {
    fn write_json(&self, out: &mut Writer) {
        out.object(|frame| {
            frame
                .member_with("context", |out| out.raw(br#"{"level":"error","file":"devnet"}"#))
                .member("format", &self.format)
                .member_with("data", |out| {
                    out.object(|data| {
                        for (name, json) in self.data {
                            data.member_with(name, |out| out.raw(json));
                        }
                    })
                });
        });
    }
}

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
