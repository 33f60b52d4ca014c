//! The four services of a deployment.

use std::str::FromStr;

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
