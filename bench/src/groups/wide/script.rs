//! The language of the wide pass's scripts. Each line is an [`Action`], its text, and then any of
//! these clauses, each after ` | `. In all of them, `<name>` stands for a value that was kept.
//!
//! | Clause | Meaning |
//! | --- | --- |
//! | `has TEXT` | The reply must hold this text. |
//! | `keep NAME MARKER` | Keeps the word that follows `MARKER` in the reply. |
//! | `status CODE` | The status that is right, where that is not a success. |
//! | `to PATH` | Where the reply must redirect. |
//! | `once` | A GET is not repeated, because it is long, or only its first reply costs anything. |
//! | `on ENGINE` | Only on this database. |
//! | `with KEY VALUE` | A setting for this command. |
//! | `bearer NAME` | Sends that value as a bearer token. |
//! | `skip REASON` | It is not timed, and the report says why. |

use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    /// `GET`, `POST`, `PUT` or `DELETE`, with a path and perhaps JSON.
    Request(&'static str),
    /// Posts a form, and expects a redirect.
    Form,
    /// Opens a stream, and waits for its first bytes.
    Stream,
    /// Gets each asset, and counts the slowest.
    Assets,
    Run,
    /// Goes on in the named browser, which is new unless it was named before.
    As,
    /// Waits for the first mail to an address.
    Mail,
    /// Keeps, as `code`, what an authenticator app with this URI shows.
    Code,
    /// Stops the service.
    Stop,
}

pub(super) struct Step {
    pub(super) action: Action,
    pub(super) text: &'static str,
    clauses: Vec<(&'static str, &'static str)>,
}

/// # Panics
/// If a line starts with an unknown word.
pub(super) fn parse(script: &'static str) -> Vec<Step> {
    let lines = script.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(Step::parse).collect()
}

/// The first word of `text`, and the rest.
pub(super) fn first_word(text: &str) -> (&str, &str) {
    text.split_once(' ').unwrap_or((text, ""))
}

impl Step {
    fn parse(line: &'static str) -> Self {
        let mut parts = line.split(" | ").map(first_word);
        let (word, text) = parts.next().unwrap_or_default();
        let action = match word {
            "GET" | "POST" | "PUT" | "DELETE" => Action::Request(word),
            "FORM" => Action::Form,
            "STREAM" => Action::Stream,
            "ASSETS" => Action::Assets,
            "RUN" => Action::Run,
            "AS" => Action::As,
            "MAIL" => Action::Mail,
            "CODE" => Action::Code,
            "STOP" => Action::Stop,
            _ => panic!("`{line}` starts with no known action"),
        };
        Self { action, text, clauses: parts.collect() }
    }

    pub(super) fn clauses(&self, name: &str) -> impl Iterator<Item = &'static str> {
        self.clauses.iter().filter(move |(key, _)| *key == name).map(|(_, value)| *value)
    }

    pub(super) fn clause(&self, name: &str) -> Option<&'static str> {
        self.clauses(name).next()
    }

    /// The method and the path, if it is one request.
    pub(super) fn request(&self) -> Option<(&'static str, &'static str)> {
        let method = match self.action {
            Action::Request(method) => method,
            Action::Form => "POST",
            Action::Stream => "GET",
            _ => return None,
        };
        Some((method, first_word(self.text).0))
    }

    pub(super) fn is_timed(&self) -> bool {
        let is_work =
            self.request().is_some() || matches!(self.action, Action::Run | Action::Assets);
        is_work && self.clause("skip").is_none()
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.request(), self.action) {
            (Some((method, path)), _) => write!(f, "{method} {path}"),
            (None, Action::Assets) => f.write_str("GET /assets/*"),
            (None, _) => f.write_str(self.text),
        }
    }
}
