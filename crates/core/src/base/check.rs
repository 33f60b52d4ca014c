//! One line of `doctor`'s table.

use std::fmt::Display;

/// Something that was examined, and how it stands. Its words must hold no secret.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Check {
    /// What was examined: a setting's key, or a few words.
    pub subject: String,
    /// What was found.
    pub finding: String,
    /// Whether that will do.
    pub verdict: Verdict,
}

/// How a [`Check`] came out. Whatever is not well carries its remedy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// All is well.
    Pass,
    /// It could not be examined, since something before it failed.
    Skipped,
    /// The service runs, but should not stay this way.
    Warning {
        /// What to do.
        remedy: String,
    },
    /// The service cannot start, or cannot do its job.
    Failure {
        /// What to do.
        remedy: String,
    },
}

impl Check {
    /// All is well.
    pub fn pass(subject: impl Display, finding: impl Display) -> Self {
        Self::new(subject, finding, Verdict::Pass)
    }

    /// It could not be examined.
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
