//! Where settings come from. Every value is held as a secret, since any of them may be one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::{Faults, Secret, Service, env_file, text_file};

const FILE_KEY: &str = "BLURT_ENV_FILE";

/// Settings by name, as text. An empty value counts as not set.
#[derive(Clone, Debug, Default)]
pub struct Env {
    values: BTreeMap<String, Secret>,
    /// The base file, then its overlays.
    files: Vec<PathBuf>,
    /// Only these keys are checked for misspellings, because the process's environment also holds
    /// the keys of other programs.
    pub(super) keys_in_files: BTreeSet<String>,
    /// The keys that a file sets twice. A [`Config`](super::Config) starts with these faults.
    pub(super) repeats: Faults,
}

impl Env {
    /// No settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Loads `file`, or else the file that `BLURT_ENV_FILE` names. The process's environment
    /// overrides it. No file is ever searched for.
    ///
    /// # Errors
    ///
    /// If the file cannot be read or has a syntax error.
    pub fn load(file: Option<&Path>) -> Result<Self, Faults> {
        Self::load_for(file, &[])
    }

    /// As [`load`](Self::load), and also applies the overlay file of each of `services`. An overlay
    /// overrides the base file, and the environment overrides both. For `env/prod.env`, the API's
    /// overlay is `env/api/prod.env`. It need not exist.
    ///
    /// # Errors
    ///
    /// If a file cannot be read or has a syntax error, or if two overlays disagree.
    pub fn load_for(file: Option<&Path>, services: &[Service]) -> Result<Self, Faults> {
        let named = std::env::var_os(FILE_KEY).filter(|path| !path.is_empty()).map(PathBuf::from);
        let mut env = match (file, named) {
            (Some(path), _) => Self::from_file("--env-file", path)?.overlaid(path, services)?,
            (None, Some(path)) => Self::from_file(FILE_KEY, &path)?.overlaid(&path, services)?,
            (None, None) => Self::new(),
        };
        for (key, value) in std::env::vars_os().filter(|(_, value)| !value.is_empty()) {
            env = env.with(key.to_string_lossy(), value.to_string_lossy());
        }
        Ok(env)
    }

    /// Reads one file's settings, without the process's environment.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, has a syntax error, or sets a key twice.
    pub fn read_file(path: &Path) -> Result<Self, Faults> {
        Self::from_file("env file", path)?.without_repeats()
    }

    /// Parses the contents of an env file.
    ///
    /// # Errors
    ///
    /// If it is not UTF-8 or UTF-16, has a syntax error, or sets a key twice.
    pub fn parse(bytes: &[u8]) -> Result<Self, Faults> {
        let text = text_file::decode(bytes).map_err(|why| Faults::of("env file", why))?;
        env_file::parse(&text)
    }

    /// Sets `key`, over any value that it had.
    #[must_use]
    pub fn with(mut self, key: impl Into<String>, value: impl ToString) -> Self {
        self.values.insert(key.into(), Secret::new(value.to_string()));
        self
    }

    /// The value of `key`.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(Secret::expose).filter(|value| !value.is_empty())
    }

    /// The files that were read: the base, then its overlays.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Every key with its value. Secrets are among them.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.iter().map(|(key, value)| (key.as_str(), value.expose()))
    }

    pub(super) fn without_repeats(self) -> Result<Self, Faults> {
        if self.repeats.0.is_empty() { Ok(self) } else { Err(self.repeats) }
    }

    fn from_file(named_by: &str, path: &Path) -> Result<Self, Faults> {
        let text = text_file::read(path).map_err(|why| {
            Faults::of(named_by, format!("cannot read {}: {why}", path.display()))
        })?;
        let env = env_file::parse_past_repeats(&text)?;
        Ok(Self {
            keys_in_files: env.values.keys().cloned().collect(),
            files: vec![path.into()],
            ..env
        })
    }

    fn overlaid(mut self, base: &Path, services: &[Service]) -> Result<Self, Faults> {
        let (mut faults, mut set_by) = (Faults::default(), BTreeMap::new());
        for service in services {
            let name = base.file_name().unwrap_or_default();
            let path = base.with_file_name(service.name()).join(name);
            if !path.exists() {
                continue;
            }
            let overlay =
                Self::from_file("overlay", &path).map_err(|faults| faults.in_file(&path))?;
            for (key, value) in
                overlay.values.iter().filter(|(_, value)| !value.expose().is_empty())
            {
                if let Some(other) = set_by.insert(key.clone(), service)
                    && self.get(key) != Some(value.expose())
                {
                    faults.push(key, format!("the overlays of {other} and {service} disagree"));
                }
                self.values.insert(key.clone(), value.clone());
            }
            self.repeats.0.extend(overlay.repeats.in_file(&path).0);
            self.keys_in_files.extend(overlay.keys_in_files);
            self.files.push(path);
        }
        if faults.0.is_empty() { Ok(self) } else { Err(faults) }
    }
}

impl<K: Into<String>, V: ToString> FromIterator<(K, V)> for Env {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        pairs.into_iter().fold(Self::new(), |env, (key, value)| env.with(key, value))
    }
}
