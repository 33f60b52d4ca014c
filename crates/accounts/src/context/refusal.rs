//! The HTTP errors that several flows share, and the mapping from the errors of the layers below.

use std::fmt::Display;
use std::str::FromStr;

use gangway_web::{Error, StatusCode};

use crate::model::account::InvalidTransition;
use crate::store::{self, MaybeConflict, StoreError};

pub(crate) const STEP_UP_REQUIRED: &str = "step_up_required";
const TRY_AGAIN: &str = "try_again";

/// Parses what someone typed into `field`.
pub(crate) fn parse<T: FromStr<Err: Display>>(field: &str, text: &str) -> Result<T, Error> {
    text.parse().map_err(|why| invalid(field, why))
}

/// As [`parse`], for a field that may be left empty.
pub(crate) fn parse_optional<T>(field: &str, text: &str) -> Result<Option<T>, Error>
where
    T: FromStr<Err: Display>,
{
    (!text.trim().is_empty()).then(|| parse(field, text)).transpose()
}

pub(crate) fn invalid(field: &str, why: impl Display) -> Error {
    Error::bad_request("invalid_field").message(why.to_string()).with("field", field)
}

pub(crate) fn conflict(code: &'static str, why: impl Into<String>) -> Error {
    Error::new(StatusCode::CONFLICT, code).message(why)
}

pub(crate) fn denied(code: &'static str, why: &str) -> Error {
    Error::new(StatusCode::FORBIDDEN, code).message(why)
}

pub(crate) fn unproven(code: &'static str, why: &str) -> Error {
    Error::new(StatusCode::UNAUTHORIZED, code).message(why)
}

pub(crate) fn forbidden() -> Error {
    denied("forbidden", "Your role does not allow this.")
}

pub(crate) fn wrong_password() -> Error {
    denied("wrong_password", "That is not your password.")
}

pub(crate) fn wrong_code() -> Error {
    denied("wrong_code", "That code is wrong, used or too old.")
}

pub(crate) fn bad_token() -> Error {
    unproven(
        "invalid_token",
        "This link or step has expired, or has been used. Please start again.",
    )
}

impl From<InvalidTransition> for Error {
    fn from(InvalidTransition { from, to }: InvalidTransition) -> Self {
        conflict("invalid_transition", format!("An account that is {from} cannot become {to}."))
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Conflict => {
                conflict(TRY_AGAIN, "Something else changed at the same moment. Please try again.")
            }
            StoreError::Failed(error) => error.into(),
        }
    }
}

impl MaybeConflict for Error {
    fn is_conflict(&self) -> bool {
        self.code() == TRY_AGAIN
    }
}

/// [`store::retrying`], for an attempt that can also refuse the request.
pub(crate) async fn retrying<T, F>(attempt: impl Fn() -> F) -> Result<T, Error>
where
    F: Future<Output = Result<T, Error>>,
{
    store::retrying(attempt).await
}
