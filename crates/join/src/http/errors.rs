//! The one place where the desk's refusals get a status and a stable code.

use gangway_web::{Error, StatusCode};

use crate::DeskError;

impl From<DeskError> for Error {
    fn from(error: DeskError) -> Self {
        let unavailable = |code| Self::new(StatusCode::SERVICE_UNAVAILABLE, code);
        match error {
            DeskError::NameTaken => Self::new(StatusCode::CONFLICT, "username_taken"),
            DeskError::NameReserved => Self::new(StatusCode::CONFLICT, "username_reserved"),
            DeskError::NoOrder => Self::new(StatusCode::NOT_FOUND, "order_not_found"),
            DeskError::BadProof => Self::new(StatusCode::FORBIDDEN, "invalid_proof"),
            DeskError::RailOff => Self::bad_request("unsupported_rail"),
            DeskError::NotRenamable => Self::new(StatusCode::CONFLICT, "not_renamable"),
            DeskError::Busy => Self::new(StatusCode::TOO_MANY_REQUESTS, "capacity"),
            DeskError::OverShare => Self::new(StatusCode::TOO_MANY_REQUESTS, "unpaid_orders"),
            DeskError::RailClosed(cause) => unavailable("rail_unavailable").caused_by(cause),
            DeskError::Chain(cause) => unavailable("chain_unavailable").caused_by(cause),
            DeskError::Database(cause) => cause.into(),
        }
    }
}
