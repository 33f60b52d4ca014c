//! An [`Error`] fails one request, and a [`Fatal`] stops the start.
//!
//! The client gets an error's stable code, in its route's format. The cause goes only to the log.

use std::convert::Infallible;
use std::fmt::Display;
use std::time::Duration;

use axum::Extension;
use axum::http::StatusCode;
use axum::http::header::RETRY_AFTER;
use axum::response::{IntoResponse, IntoResponseParts, Response, ResponseParts};
use gangway_core::config::Faults;
use gangway_core::db::{DbError, OpenError};
use serde_json::{Map, Value};

/// An error response: a refused request (4xx) or a server failure (5xx).
#[derive(Clone, Debug)]
#[must_use]
pub struct Error(pub(crate) Box<Details>);

#[derive(Clone, Debug)]
pub(crate) struct Details {
    pub(crate) status: StatusCode,
    pub(crate) code: &'static str,
    pub(crate) message: String,
    pub(crate) fields: Map<String, Value>,
    pub(crate) cause: Option<String>,
    /// The label and address of a link on its page.
    pub(crate) way_on: Option<(&'static str, String)>,
    retry_after: Option<Duration>,
}

impl Error {
    pub(crate) const BRIEFLY: Duration = Duration::from_secs(1);

    /// `code` is in snake case, and never changes between releases.
    pub fn new(status: StatusCode, code: &'static str) -> Self {
        let message = status.canonical_reason().unwrap_or("Error").to_owned();
        let (fields, cause, way_on, retry_after) = (Map::new(), None, None, None);
        Self(Box::new(Details { status, code, message, fields, cause, way_on, retry_after }))
    }

    /// 400 with `code`.
    pub fn bad_request(code: &'static str) -> Self {
        Self::new(StatusCode::BAD_REQUEST, code)
    }

    /// 401 `unauthorized`.
    pub fn unauthorized() -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "unauthorized")
    }

    pub(crate) fn busy(code: &'static str) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, code).retry_after(Self::BRIEFLY)
    }

    /// 404 `not_found`.
    pub fn not_found() -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found")
    }

    /// 500 `internal`.
    pub fn internal(cause: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal").caused_by(cause)
    }

    /// Sets the text for a person, which a page or an envelope shows. Raw JSON leaves it out.
    pub fn message(mut self, message: impl Into<String>) -> Self {
        self.0.message = message.into();
        self
    }

    /// Adds a field to the response, beside the code.
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.0.fields.insert(name.to_owned(), value.into());
        self
    }

    /// Sends `Retry-After`, in whole seconds rounded up.
    pub fn retry_after(mut self, wait: Duration) -> Self {
        self.0.retry_after = Some(wait);
        self
    }

    /// Its status.
    pub fn status(&self) -> StatusCode {
        self.0.status
    }

    /// Its stable code.
    pub fn code(&self) -> &'static str {
        self.0.code
    }

    /// Its [`message`](Self::message), which is safe to show.
    pub fn text(&self) -> &str {
        &self.0.message
    }

    /// Logs `cause` when the error is sent.
    pub fn caused_by(mut self, cause: impl Display) -> Self {
        self.0.cause = Some(format!("{cause:#}"));
        self
    }
}

/// For a command or the log. It shows the cause if there is one, and otherwise the message.
impl Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0.cause.as_ref().unwrap_or(&self.0.message))
    }
}

impl std::error::Error for Error {}

impl From<DbError> for Error {
    fn from(error: DbError) -> Self {
        Self::internal(error)
    }
}

impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        Self::internal(error)
    }
}

/// The pipeline writes the body later, because only the pipeline knows the route's format.
impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let seconds = self.0.retry_after.map(|wait| wait.as_millis().div_ceil(1_000).to_string());
        (self.0.status, seconds.map(|it| [(RETRY_AFTER, it)]), Extension(self), ()).into_response()
    }
}

/// Marks a redirect as the refusal of a form: `(Refused, Redirect::to(page))`. As after a status of
/// 400 or more, the form can then be sent again, and what was typed is kept.
#[derive(Clone, Copy, Debug)]
pub struct Refused;

impl IntoResponseParts for Refused {
    type Error = Infallible;

    fn into_response_parts(self, parts: ResponseParts) -> Result<ResponseParts, Infallible> {
        Extension(self).into_response_parts(parts)
    }
}

/// An error that stops the process at start-up. Its message is logged, so it must hold no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Fatal {
    stage: &'static str,
    message: String,
}

impl Fatal {
    /// `CONFIG`: a setting is missing or invalid.
    pub fn config(message: impl Display) -> Self {
        Self { stage: "CONFIG", message: format!("{message:#}") }
    }

    /// `PREFLIGHT`: the settings are valid, but a database, node or provider does not match them.
    pub fn preflight(message: impl Display) -> Self {
        Self { stage: "PREFLIGHT", message: format!("{message:#}") }
    }

    /// `STARTUP`: anything else.
    pub fn startup(message: impl Display) -> Self {
        Self { stage: "STARTUP", message: format!("{message:#}") }
    }

    /// The stable code, without the binary's prefix.
    pub fn stage(&self) -> &'static str {
        self.stage
    }
}

impl From<Faults> for Fatal {
    fn from(faults: Faults) -> Self {
        Self::config(faults)
    }
}

impl From<OpenError> for Fatal {
    fn from(error: OpenError) -> Self {
        Self::preflight(error)
    }
}

impl From<DbError> for Fatal {
    fn from(error: DbError) -> Self {
        Self::startup(error)
    }
}
