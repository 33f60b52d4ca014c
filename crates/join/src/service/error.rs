//! The errors that several services share.

use gangway_chain::ChainError;
use gangway_core::db::DbError;

use crate::domain::InvitationFault;

/// Why a newcomer's request failed. Nothing was changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OrderError {
    #[error("an account of that name exists")]
    NameTaken,
    #[error("another order holds that name")]
    NameReserved,
    #[error("that name imitates an account of the operator's, or is on their list")]
    NameNotAllowed,
    #[error("there is no account of that name")]
    UnknownAccount,
    #[error("the invitation cannot be used: {0}")]
    BadInvitation(InvitationFault),
    #[error("the budget for the day is used up")]
    OverBudget,
    #[error("the funds do not cover it")]
    OutOfFunds,
    #[error("an operator has paused the sales")]
    Paused,
    /// This is also the error for a token that is forged, replaced or too old, so that a caller
    /// cannot tell these apart.
    #[error("there is no such order")]
    NoOrder,
    #[error("the proof matches no order")]
    BadProof,
    #[error("there are too many open orders or requests")]
    Busy,
    #[error("the client's unpaid orders have used up its quota")]
    OverQuota,
    #[error("that rail is not turned on")]
    RailOff,
    #[error("the order has no payment to spend on another name")]
    NotRenamable,
    #[error("the order is still going on, or has lost its name")]
    NotRenewable,
    #[error("the order's page does not offer that for this payment")]
    NotOffered,
    #[error("{0}")]
    BadRequest(&'static str),
    #[error("no payment can be taken now: {0}")]
    RailClosed(String),
    #[error(transparent)]
    Chain(#[from] ChainError),
    #[error(transparent)]
    Database(#[from] DbError),
}

impl From<ChainOrDbError> for OrderError {
    fn from(error: ChainOrDbError) -> Self {
        match error {
            ChainOrDbError::Chain(error) => Self::Chain(error),
            ChainOrDbError::Database(error) => Self::Database(error),
        }
    }
}

/// A failure of the nodes or of the database.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ChainOrDbError {
    /// This uses up no attempt. The same work is tried again at the next poll.
    #[error(transparent)]
    Chain(#[from] ChainError),
    #[error(transparent)]
    Database(#[from] DbError),
}
