//! The env file's syntax. Values are literal: `$` and `\` mean nothing, so a generated secret or a
//! Windows path arrives as written. A fault never quotes its line, which may hold a secret.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use super::{Env, Faults, text_file};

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
    pub fn set(&mut self, key: &str, value: &str) {
        let needs_quotes = value.contains([' ', '\t', '#', '"', '\'']);
        let quote = if value.contains('"') { '\'' } else { '"' };
        let value = if needs_quotes { format!("{quote}{value}{quote}") } else { value.to_owned() };
        match self.lines.iter_mut().find(|line| sets(line, key)) {
            Some(line) => {
                let (name, old) = line.split_once('=').unwrap_or_default();
                let comment = unquote(old).map_or("", |(_, comment)| comment.trim());
                *line = format!("{name}={value} {comment}").trim_end().to_owned();
            }
            None => self.push(format!("{key}={value}")),
        }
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
