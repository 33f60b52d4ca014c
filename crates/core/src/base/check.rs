//! One line of `doctor`'s table.

use std::fmt::Display;

/// The result of one check. Its text must hold no secret.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Check {
    /// What was examined: a setting's key, or a few words.
    pub subject: String,
    /// What was found.
    pub finding: String,
    /// Whether the finding is acceptable.
    pub verdict: Verdict,
}

/// The outcome of a [`Check`]. A warning or a failure says how to fix it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The check passed.
    Pass,
    /// The check was not run, because an earlier one failed.
    Skipped,
    /// The service runs, but should not stay this way.
    Warning {
        /// How to fix it.
        remedy: String,
    },
    /// The service cannot start, or cannot do its job.
    Failure {
        /// How to fix it.
        remedy: String,
    },
}

impl Check {
    /// A check that passed.
    pub fn pass(subject: impl Display, finding: impl Display) -> Self {
        Self::new(subject, finding, Verdict::Pass)
    }

    /// A check that could not be run.
    pub fn skip(subject: impl Display, reason: impl Display) -> Self {
        Self::new(subject, reason, Verdict::Skipped)
    }

    /// The service runs, but should not stay this way.
    pub fn warn(subject: impl Display, finding: impl Display, remedy: impl Display) -> Self {
        Self::new(subject, finding, Verdict::Warning { remedy: remedy.to_string() })
    }

    /// The service cannot start, or cannot do its job. `doctor` exits with status 1.
    pub fn fail(subject: impl Display, finding: impl Display, remedy: impl Display) -> Self {
        Self::new(subject, finding, Verdict::Failure { remedy: remedy.to_string() })
    }

    fn new(subject: impl Display, finding: impl Display, verdict: Verdict) -> Self {
        Self { subject: subject.to_string(), finding: format!("{finding:#}"), verdict }
    }
}
