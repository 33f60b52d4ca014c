//! The shape of a node's errors, and those of its API layer.
//!
//! Clients tell errors apart by their codes and format strings, so these are a real node's.

use std::fmt;

use gangway_graphene::json::Writer;
use gangway_graphene::{
    AssetError, Dialect, KeyError, SignedTransaction, TimeError, ToJson, TransactionId,
};

use crate::JsonError;
use crate::lax_json::Json;

const SERVER_ERROR: i64 = -32_000;
const NO_METHOD: i64 = -32_002;
const FAILED_CHECK: i64 = -32_003;
const BAD_ENVELOPE: i64 = -32_600;

/// An exception's code, name and message.
#[derive(Clone, Copy, Debug)]
pub(super) struct Kind(pub(super) u32, pub(super) &'static str, pub(super) &'static str);

pub(super) const ASSERT: Kind = Kind(10, "assert_exception", "Assert Exception");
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

    pub(super) fn thrown(kind: Kind, format: &str) -> Self {
        Self { kind: Some(kind), ..Self::plain(SERVER_ERROR, format) }
    }

    /// An exception of the C++ library, which a node passes on.
    pub(super) fn foreign(kind: Kind, context: &str) -> Self {
        Self::thrown(kind, &format!("${{what}}: {context}")).with("what", &kind.2)
    }

    pub(super) fn with(mut self, name: &'static str, value: &impl ToJson) -> Self {
        self.data.push((name, value.to_json(Dialect::Typed)));
        self
    }

    /// A real refusal repeats the transaction, memo and all, which a client must keep out of logs.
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

    pub(super) fn not_digits() -> Self {
        JsonError::Overflow.into()
    }

    pub(super) fn pending_transaction() -> Self {
        Self::failed_check("blk->transactions.size() > itr->trx_in_block: ")
    }

    pub(super) fn unknown_transaction(id: TransactionId) -> Self {
        Self::failed_check("false: Unknown Transaction ${t}").with("t", &id)
    }

    pub(super) fn untyped_operation() -> Self {
        Self::failed_check("v.is_object(): Input data have to treated as object.")
    }

    pub(super) fn already_awaited() -> Self {
        Self::failed_check(
            "_callbacks.find( txid ) == _callbacks.end(): Transaction is a duplicate",
        )
    }

    pub(super) fn unreadable_body(error: JsonError) -> Self {
        match error {
            JsonError::Empty => Self::thrown(END_OF_FILE, "stringstream"),
            other => other.into(),
        }
    }

    /// Serde keeps only the text of an error, so that is what tells the causes apart.
    fn unreadable_argument(text: &str) -> Self {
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
            Self::thrown(BAD_CAST, "${cause}").with("cause", &text)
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
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Self::unreadable_argument(&cause.to_string())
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
