//! Why a service refuses to start.

use std::fmt::Display;

use gangway_core::config::Faults;
use gangway_core::db::{DbError, OpenError};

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
