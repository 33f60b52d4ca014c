//! Why a newcomer is refused.

use gangway_core::Timestamp;
use gangway_core::db::DbError;

use super::proofs::{Challenge, InviteFault, WorkFault};

#[derive(Debug)]
pub(crate) enum Refusal {
    OriginRequired,
    OriginNotAllowed,
    SignUpsDisabled,
    DailyCeiling {
        resets_at: Timestamp,
    },
    RateLimited,
    InviteRateLimited,
    DailyLimit,
    TooSoon {
        minutes_left: u64,
    },
    OutOfFunds,
    /// Each of these two holds what is wrong.
    MalformedRequest(String),
    MalformedOperation(String),
    /// The client gets a new challenge with it.
    Work(WorkFault, Box<Challenge>),
    Invite(InviteFault),
    /// Each of these three holds the rule that the name breaks.
    NameNotAllowed(&'static str),
    NameHighValue(&'static str),
    NameInSeries(&'static str),
    InvalidKey {
        role: &'static str,
    },
    AlreadyRegistered,
    ChainUnavailable,
    /// The order stands, but no node has taken its transaction yet.
    StillWaiting,
    BroadcastFailed,
    /// Holds the cause, for the log.
    Internal(String),
}

impl From<DbError> for Refusal {
    fn from(error: DbError) -> Self {
        Self::Internal(error.to_string())
    }
}
