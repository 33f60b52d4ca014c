//! Classifies a node's refusal.
//!
//! The outer code says little, and the message can quote the transaction, so a memo could imitate
//! any error there. Only the inner code and the first stack frame are read.

use gangway_graphene::Text;
use serde::Deserialize;
use serde::de::IgnoredAny;

/// Why a node refused. No refusal proves whether a transaction is on chain: a "duplicate" one may
/// be only pending, and an "expired" one may be included.
#[gangway_core::word_enum]
#[non_exhaustive]
pub enum Refusal {
    Duplicate,
    Expired,
    ExpirationTooFar,
    Tapos,
    MissingAuthority,
    IrrelevantSignature,
    DuplicateSignature,
    UnknownAccount,
    NameTaken,
    CreationFee,
    FundsForFee,
    Funds,
    CustomOpLimit,
    Lock,
    Invalid,
    UnknownMethod,
    Unrecognized,
}

/// What a refusal says about sending the same bytes again.
#[gangway_core::word_enum]
pub enum RefusalClass {
    /// The node has them already.
    Duplicate,
    /// They will be refused again.
    Deterministic,
    /// They may pass later, or on a node that is further ahead.
    Transient,
    /// Nothing is known; a proxy may have passed them on.
    Uncertain,
}

impl Refusal {
    pub fn class(self) -> RefusalClass {
        match self {
            Self::Duplicate => RefusalClass::Duplicate,
            Self::Expired
            | Self::MissingAuthority
            | Self::IrrelevantSignature
            | Self::DuplicateSignature
            | Self::NameTaken
            | Self::CreationFee
            | Self::Invalid => RefusalClass::Deterministic,
            Self::ExpirationTooFar
            | Self::Tapos
            | Self::UnknownAccount
            | Self::FundsForFee
            | Self::Funds
            | Self::CustomOpLimit
            | Self::Lock => RefusalClass::Transient,
            Self::UnknownMethod | Self::Unrecognized => RefusalClass::Uncertain,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct ErrorReply {
    code: i64,
    pub message: Text,
    data: Option<Exception>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Exception {
    code: Option<i64>,
    stack: Vec<Frame>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Frame {
    format: Text,
    data: Option<FrameData>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FrameData {
    what: Text,
    max_til_exp: Option<IgnoredAny>,
}

impl ErrorReply {
    pub(crate) fn classify(self) -> Refusal {
        if matches!(self.code, -32002 | -32601) {
            return Refusal::UnknownMethod;
        }
        let Some(exception) = self.data else {
            let is_lock = self.message == "Unable to acquire database lock";
            return if is_lock { Refusal::Lock } else { Refusal::Unrecognized };
        };
        let frame = exception.stack.into_iter().next().unwrap_or_default();
        let data = frame.data.unwrap_or_default();
        let (format, what) = (frame.format.to_string(), data.what.to_string());
        match exception.code {
            Some(10) if format.contains("Duplicate transaction check failed") => Refusal::Duplicate,
            Some(10) if format.contains("Transaction is a duplicate") => Refusal::Duplicate,
            Some(10) if format.contains("exact account creation fee") => Refusal::CreationFee,
            Some(10) if format.contains("funds for transaction fee") => Refusal::FundsForFee,
            Some(10) if format.contains("funds for balance adjustment") => Refusal::Funds,
            Some(13) if what == "unknown key" => Refusal::UnknownAccount,
            Some(13) if what.contains("uniqueness constraint") => Refusal::NameTaken,
            Some(3_010_000 | 3_020_000 | 3_030_000) => Refusal::MissingAuthority,
            Some(3_050_000) => Refusal::IrrelevantSignature,
            Some(3_060_000) => Refusal::DuplicateSignature,
            Some(4_030_100) if data.max_til_exp.is_some() => Refusal::ExpirationTooFar,
            Some(4_030_100) => Refusal::Expired,
            Some(4_030_200) => Refusal::Tapos,
            Some(4_100_000) if format.contains("already submitted") => Refusal::CustomOpLimit,
            Some(0 | 4 | 7 | 10 | 4_100_000) => Refusal::Invalid,
            _ => Refusal::Unrecognized,
        }
    }
}
