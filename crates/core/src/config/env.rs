//! Where settings come from. Every value is held as a secret, since any of them may be one.
//!
//! In an env file, values are literal: `$` and `\` mean nothing, so a generated secret or a Windows
//! path arrives as written. A fault never quotes its line, which may hold a secret.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fmt, io};

use secrecy::{ExposeSecret, SecretString};

use super::{Faults, Service, text_file};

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
    /// The values of the process's environment that were not taken as they are.
    pub(super) untidy: BTreeMap<String, Untidy>,
}

/// A value of the process's environment that has white space around it, quotes or a comment.
#[derive(Clone, Debug)]
pub(super) enum Untidy {
    /// It was read as an env file would read it. This is what was given.
    Tidied(Secret),
    /// It cannot be read, for this reason. That is a fault only if it is one of our settings.
    Unreadable(&'static str),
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
        let env = match (file, Self::named_file()) {
            (Some(path), _) => Self::from_file("--env-file", path)?.overlaid(path, services)?,
            (None, Some(path)) => Self::from_file(FILE_KEY, &path)?.overlaid(&path, services)?,
            (None, None) => Self::new(),
        };
        Ok(env.under_process_environment())
    }

    /// The process's environment, with no file.
    pub fn of_process() -> Self {
        Self::new().under_process_environment()
    }

    /// The file that `BLURT_ENV_FILE` names.
    pub fn named_file() -> Option<PathBuf> {
        let given = std::env::var_os(FILE_KEY)?;
        let tidied = given.to_str().and_then(|text| tidy(text).ok()).map(PathBuf::from);
        Some(tidied.unwrap_or(given.into())).filter(|path| !path.as_os_str().is_empty())
    }

    fn under_process_environment(mut self) -> Self {
        for (key, given) in std::env::vars_os() {
            let (key, text) = (key.to_string_lossy(), given.to_string_lossy());
            let (value, untidy) = match given.to_str().ok_or("must be UTF-8 text").and_then(tidy) {
                Ok("") => continue,
                Ok(value) => (value, (value != text).then(|| Untidy::Tidied(Secret::new(&*text)))),
                Err(why) => (&*text, Some(Untidy::Unreadable(why))),
            };
            self = self.with(&*key, value);
            self.untidy.extend(untidy.map(|untidy| (key.into_owned(), untidy)));
        }
        self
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
        parse(&text)
    }

    /// Sets `key`, over any value that it had.
    #[must_use]
    pub fn with(mut self, key: impl Into<String>, value: impl ToString) -> Self {
        let key = key.into();
        self.untidy.remove(&key);
        self.values.insert(key, Secret::new(value.to_string()));
        self
    }

    /// The value of `key`.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(Secret::expose).filter(|value| !value.is_empty())
    }

    /// What the process's environment has for `key`, if white space or quotes were taken off it.
    /// Release 0.1.0 kept them, so what it stored may depend on them.
    pub fn before_tidying(&self, key: &str) -> Option<&str> {
        match self.untidy.get(key)? {
            Untidy::Tidied(given) => Some(given.expose()),
            Untidy::Unreadable(_) => None,
        }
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
        let env = parse_past_repeats(&text)?;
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

pub(super) fn parse(text: &str) -> Result<Env, Faults> {
    parse_past_repeats(text)?.without_repeats()
}

/// Parses a file in which keys may be repeated. A repeated key keeps its first value, so the
/// settings can still be checked for other faults. Any other bad line is an error, because its key
/// would be reported as missing.
pub(super) fn parse_past_repeats(text: &str) -> Result<Env, Faults> {
    let mut faults = Faults::default();
    let mut env = Env::new();
    let mut first_seen = BTreeMap::new();
    for (line, number) in text.lines().map(str::trim).zip(1..) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let Some((key, value)) = assignment(line) else {
            faults.push(&format!("env file line {number}"), "must look like KEY=value");
            continue;
        };
        match (*first_seen.entry(key).or_insert(number), unquote(value)) {
            (first, _) if first != number => {
                let why = format!("is set twice, on lines {first} and {number}");
                faults.push(key, &why);
                env.repeats.push(key, why);
            }
            (_, Err(why)) => faults.push(key, why),
            (_, Ok((value, _))) => env = env.with(key, value),
        }
    }
    if faults == env.repeats { Ok(env) } else { Err(faults) }
}

fn assignment(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once('=')?;
    let ([key] | ["export", key]) = key.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_').then_some((key, value))
}

/// Reads a value of the process's environment as an env file would. Kubernetes secrets often end in
/// a newline, and `docker --env-file` passes on quotes and comments.
fn tidy(given: &str) -> Result<&str, &'static str> {
    let given = given.trim_start_matches('\u{feff}').trim();
    match unquote(given)? {
        // It may be a comment from Docker, or a part of the value that a shell has unquoted.
        (_, rest) if !rest.is_empty() && !given.starts_with(['"', '\'']) => {
            Err("has ` #`. Remove it if it starts a comment, or else put the value in quotes")
        }
        (value, _) => Ok(value),
    }
}

/// The value, and its comment.
fn unquote(text: &str) -> Result<(&str, &str), &'static str> {
    let trimmed = text.trim_start();
    let quote = match trimmed.chars().next() {
        Some(quote @ ('"' | '\'')) => quote,
        Some('“' | '”' | '„' | '‘' | '’') => {
            return Err("has curly quotes; use straight ones, or none");
        }
        _ => {
            let comment = [" #", "\t#"].into_iter().filter_map(|mark| text.find(mark)).min();
            let (value, comment) = text.split_at(comment.unwrap_or(text.len()));
            return Ok((value.trim(), comment));
        }
    };
    let (inside, rest) = trimmed[1..].split_once(quote).ok_or("has no closing quote")?;
    match rest.trim_start().chars().next() {
        None | Some('#') => Ok((inside, rest)),
        Some(_) => Err("has text after its closing quote"),
    }
}

/// A spelling of `value` that [`unquote`] reads back, if there is one.
fn quote(value: &str) -> Option<String> {
    let needs_quotes = value.contains([' ', '\t', '#', '"', '\'']);
    let marks = if needs_quotes { ["\"", "'", ""] } else { ["", "\"", "'"] };
    let mut spellings = marks.into_iter().map(|mark| format!("{mark}{value}{mark}"));
    spellings.find(|text| !text.contains(['\n', '\r']) && unquote(text) == Ok((value, "")))
}

/// The lines of an env file. It does not print, since they hold secrets.
#[derive(Default)]
pub struct Draft {
    lines: Vec<String>,
}

impl Draft {
    /// Reads the file at `path`. Returns `None` if it does not exist.
    ///
    /// # Errors
    ///
    /// If the file cannot be read or has a syntax error.
    pub fn read(path: &Path) -> Result<Option<Self>, Faults> {
        let text = match text_file::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            text => text.map_err(|why| Faults::of(&path.display().to_string(), why))?,
        };
        parse(&text).map_err(|faults| faults.in_file(path))?;
        Ok(Some(Self { lines: text.lines().map(str::to_owned).collect() }))
    }

    /// The settings in the edited file.
    ///
    /// # Errors
    ///
    /// If a line has a syntax error, or a key is set twice.
    pub fn env(&self) -> Result<Env, Faults> {
        parse(&self.text())
    }

    /// Whether a line sets `key`, even to an empty value.
    pub fn has(&self, key: &str) -> bool {
        self.lines.iter().any(|line| sets(line, key))
    }

    /// Gives `key` a value, on the line that it has or else on a new one.
    ///
    /// # Errors
    ///
    /// If no line can hold the value, with or without quotes.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), Faults> {
        let why = "cannot be written to an env file: it has a line break, or both kinds of quotes";
        let value = quote(value).ok_or_else(|| Faults::of(key, why))?;
        match self.lines.iter_mut().find(|line| sets(line, key)) {
            Some(line) => {
                let (name, old) = line.split_once('=').unwrap_or_default();
                let comment = unquote(old).map_or("", |(_, comment)| comment.trim());
                *line = format!("{name}={value} {comment}").trim_end().to_owned();
            }
            None => self.push(format!("{key}={value}")),
        }
        Ok(())
    }

    /// Adds a line at the end.
    pub fn push(&mut self, line: impl Into<String>) {
        self.lines.push(line.into());
    }

    /// The whole file.
    pub fn text(&self) -> String {
        self.lines.iter().flat_map(|line| [line, "\n"]).collect()
    }
}

fn sets(line: &str, key: &str) -> bool {
    assignment(line).is_some_and(|(name, _)| name == key)
}

/// Text that never prints, and is wiped when dropped.
#[derive(Clone)]
pub struct Secret(SecretString);

impl Secret {
    /// Wraps `text`.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into().into())
    }

    /// Wraps `text`, unless it has fewer than `min_chars` characters.
    pub fn of_at_least(min_chars: usize, text: &str) -> Result<Self, String> {
        let secret = (text.chars().count() >= min_chars).then(|| Self::new(text));
        secret.ok_or_else(|| format!("must be at least {min_chars} characters long"))
    }

    /// The secret text. Check each call of this for leaks.
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[redacted]")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_written_in_a_spelling_that_reads_back() {
        for value in [r#"pa"ss'word"#, "“curly”", "ends in\u{a0}", "\u{a0}"] {
            let mut draft = Draft::default();
            draft.set("KEY", value).unwrap();
            assert_eq!(draft.env().unwrap().get("KEY"), Some(value));
        }
    }

    #[test]
    fn a_value_that_no_line_can_hold_is_refused() {
        for value in ["a\nOTHER=b", "a\rb", r#"a"b' #c"#] {
            let mut draft = Draft::default();
            assert!(draft.set("KEY", value).is_err());
            assert_eq!(draft.text(), "");
        }
    }
}
