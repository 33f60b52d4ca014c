//! Which of a deployment's three lives a process is in.

use std::fmt;
use std::str::FromStr;

use super::Config;

/// `APP_ENV`. Left unset it is `Prod`, so that nothing is shown or relaxed by accident.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Environment {
    /// A developer's own computer: assets reload from disk, and error pages show their cause.
    Dev,
    /// A rehearsal of production, with data and secrets of its own.
    Stage,
    /// The real thing.
    #[default]
    Prod,
}

impl Environment {
    /// The setting's name.
    pub const KEY: &str = "APP_ENV";
    /// All three, in the order that a change travels.
    pub const ALL: [Self; 3] = [Self::Dev, Self::Stage, Self::Prod];

    /// Reads `APP_ENV`.
    pub fn read(config: &mut Config) -> Self {
        config.or(Self::KEY, Self::Prod)
    }

    /// `dev`, `stage` or `prod`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Dev => "dev",
            Self::Stage => "stage",
            Self::Prod => "prod",
        }
    }
}

impl FromStr for Environment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match &*text.to_ascii_lowercase() {
            "dev" | "development" => Ok(Self::Dev),
            "stage" | "staging" => Ok(Self::Stage),
            "prod" | "production" => Ok(Self::Prod),
            _ => Err("must be dev, stage or prod"),
        }
    }
}

impl fmt::Display for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
