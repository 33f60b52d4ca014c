//! What a configuration is refused for.

use std::fmt::{self, Display};
use std::path::Path;

/// Everything that is wrong with a configuration.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Faults(pub(super) Vec<(String, String)>);

impl Faults {
    /// Each fault's key and reason, in the order found.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, why)| (key.as_str(), why.as_str()))
    }

    pub(super) fn of(key: &str, why: impl Display) -> Self {
        Self(vec![(key.to_owned(), why.to_string())])
    }

    pub(super) fn in_file(self, path: &Path) -> Self {
        let place = |(key, why)| (format!("{key} in {}", path.display()), why);
        Self(self.0.into_iter().map(place).collect())
    }

    pub(super) fn push(&mut self, key: &str, why: impl Display) {
        let fault = (key.to_owned(), why.to_string());
        // Two apps may read the same key.
        if !self.0.contains(&fault) {
            self.0.push(fault);
        }
    }
}

impl Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let faults: Vec<_> = self.iter().map(|(key, why)| format!("{key}: {why}")).collect();
        f.write_str(&faults.join("; "))
    }
}

impl std::error::Error for Faults {}
