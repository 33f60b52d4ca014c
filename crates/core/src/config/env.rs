//! Where settings come from. Every value is held as a secret, since any of them may be one.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::{Faults, Secret, env_file};

const FILE_KEY: &str = "BLURT_ENV_FILE";
const MAX_FILE_BYTES: u64 = 256 * 1024;

/// Settings by name, as text. An empty value counts as not set.
#[derive(Clone, Debug, Default)]
pub struct Env(BTreeMap<String, Secret>);

impl Env {
    /// No settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// The process's environment, laid over `file` or else the file that `BLURT_ENV_FILE` names.
    /// No file is ever searched for.
    pub fn load(file: Option<&Path>) -> Result<Self, Faults> {
        let named = std::env::var_os(FILE_KEY).filter(|path| !path.is_empty()).map(PathBuf::from);
        let mut env = match (file, named) {
            (Some(path), _) => Self::from_file("--env-file", path)?,
            (None, Some(path)) => Self::from_file(FILE_KEY, &path)?,
            (None, None) => Self::new(),
        };
        for (key, value) in std::env::vars_os().filter(|(_, value)| !value.is_empty()) {
            env = env.with(key.to_string_lossy(), value.to_string_lossy());
        }
        Ok(env)
    }

    /// Reads the contents of an env file.
    pub fn parse(bytes: &[u8]) -> Result<Self, Faults> {
        env_file::parse(bytes)
    }

    /// Sets `key`, over any value that it had.
    #[must_use]
    pub fn with(mut self, key: impl Into<String>, value: impl ToString) -> Self {
        self.0.insert(key.into(), Secret::new(value.to_string()));
        self
    }

    /// The value of `key`.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(Secret::expose).filter(|value| !value.is_empty())
    }

    fn from_file(named_by: &str, path: &Path) -> Result<Self, Faults> {
        let bytes = read_bounded(path).map_err(|why| {
            let mut faults = Faults::default();
            faults.push(named_by, format!("cannot read {}: {why}", path.display()));
            faults
        })?;
        Self::parse(&bytes)
    }
}

impl<K: Into<String>, V: ToString> FromIterator<(K, V)> for Env {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        pairs.into_iter().fold(Self::new(), |env, (key, value)| env.with(key, value))
    }
}

fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut file = File::open(path)?.take(MAX_FILE_BYTES + 1);
    file.read_to_end(&mut bytes)?;
    if file.limit() == 0 {
        return Err(io::Error::other(format!("it is over {} KiB", MAX_FILE_BYTES / 1024)));
    }
    Ok(bytes)
}
