//! A deployment's environment (development, staging or production), and its four services.

use std::str::FromStr;

use super::Config;

crate::settings! {
    pub const ENVIRONMENT_KEYS;
    /// dev, stage or prod. In dev, error pages show their cause and only this computer is served.
    pub APP_ENV: Environment = "prod";
}

/// `APP_ENV`. The default is `Prod`, so that nothing is shown or relaxed by accident.
#[gangway_core::word_enum]
#[derive(Default)]
#[strum(ascii_case_insensitive, parse_err_ty = String, parse_err_fn = unknown)]
pub enum Environment {
    /// A developer's own computer: assets reload from disk, and error pages show their cause.
    #[strum(to_string = "dev", serialize = "development")]
    Dev,
    /// A copy of production for testing, with its own data and secrets.
    #[strum(to_string = "stage", serialize = "staging")]
    Stage,
    /// Production.
    #[default]
    #[strum(to_string = "prod", serialize = "production")]
    Prod,
}

impl Environment {
    /// The setting's name.
    pub const KEY: &str = APP_ENV.key.name;

    /// Reads `APP_ENV`.
    pub fn read(config: &mut Config) -> Self {
        APP_ENV.read(config)
    }
}

fn unknown(_: &str) -> String {
    "must be dev, stage or prod".to_owned()
}

/// A group of routes that one process may serve alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
#[derive(strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Service {
    /// Public pages.
    Website,
    /// Pages for people who have signed in.
    Webapp,
    /// The operator's pages.
    Admin,
    /// JSON and streams.
    Api,
}

impl Service {
    /// All four.
    pub const ALL: [Self; 4] = [Self::Website, Self::Webapp, Self::Admin, Self::Api];

    /// Its name in `--services` and `customer.json`.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl FromStr for Service {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let named = |service: &Self| service.name().eq_ignore_ascii_case(text.trim());
        Self::ALL.into_iter().find(named).ok_or("must be website, webapp, admin or api")
    }
}
