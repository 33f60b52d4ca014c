//! Changing an env file, and leaving the rest of it as its author wrote it.

use std::io;
use std::path::Path;

use super::{Env, Faults, env_file, text_file};

/// The lines of an env file. It does not print, since they hold secrets.
#[derive(Default)]
pub struct Draft {
    lines: Vec<String>,
}

impl Draft {
    /// The file at `path`, or `None` if there is none. One that `serve` could not read is refused.
    pub fn read(path: &Path) -> Result<Option<Self>, Faults> {
        let text = match text_file::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            text => text.map_err(|why| Faults::of(&path.display().to_string(), why))?,
        };
        env_file::parse(&text).map_err(|faults| faults.in_file(path))?;
        Ok(Some(Self { lines: text.lines().map(str::to_owned).collect() }))
    }

    /// The settings as they now stand.
    pub fn env(&self) -> Result<Env, Faults> {
        env_file::parse(&self.text())
    }

    /// Whether a line sets `key`, if only to nothing.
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
                let comment = env_file::comment(old).trim();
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
    env_file::assignment(line).is_some_and(|(name, _)| name == key)
}
