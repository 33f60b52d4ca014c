//! Which of a deployment's three lives a process is in.

use super::Config;

/// `APP_ENV`. Left unset it is `Prod`, so that nothing is shown or relaxed by accident.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[strum(ascii_case_insensitive, parse_err_ty = String, parse_err_fn = unknown)]
pub enum Environment {
    /// A developer's own computer: assets reload from disk, and error pages show their cause.
    #[strum(to_string = "dev", serialize = "development")]
    Dev,
    /// A rehearsal of production, with data and secrets of its own.
    #[strum(to_string = "stage", serialize = "staging")]
    Stage,
    /// The real thing.
    #[default]
    #[strum(to_string = "prod", serialize = "production")]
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
        self.into()
    }
}

fn unknown(_: &str) -> String {
    "must be dev, stage or prod".to_owned()
}
