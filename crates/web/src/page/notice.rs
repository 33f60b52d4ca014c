//! The kernel's own page: an error, a missing page, or being offline.

use std::sync::Arc;

use askama::Template;
use axum::http::{HeaderMap, StatusCode};
use gangway_core::Id;
use gangway_core::brand::Brand;
use gangway_core::config::{Env, Secret};

use crate::Declaration;
use crate::error::Details;

/// The headers that an error page may show in dev. Any other may be a credential.
const PLAIN_HEADERS: [&str; 7] =
    ["accept", "accept-language", "content-length", "content-type", "host", "origin", "user-agent"];

#[derive(Template)]
#[template(path = "notice.html")]
pub(super) struct Notice<'a> {
    brand: &'a Brand,
    style: &'a str,
    heading: &'a str,
    advice: &'a str,
    /// The error code and request id, for the visitor to give to support.
    reference: Option<String>,
    pub(super) diagnosis: Option<Diagnosis>,
}

/// The details of a failure, which are shown only in dev.
pub(super) struct Diagnosis {
    cause: String,
    route: String,
    headers: Vec<(String, String)>,
}

impl<'a> Notice<'a> {
    pub(super) fn error(brand: &'a Brand, style: &'a str, error: &'a Details, id: Id) -> Self {
        let (usual_heading, advice) = match error.status {
            StatusCode::NOT_FOUND => ("Page not found", "The link may be old, or mistyped."),
            StatusCode::TOO_MANY_REQUESTS => ("Too many requests", "Wait a little, then reload."),
            status if status.is_server_error() => {
                ("Something went wrong", "The fault is ours. Please try again in a moment.")
            }
            _ => (error.message.as_str(), ""),
        };
        let has_own_words = error.status.canonical_reason() != Some(&error.message);
        let mut reference = format!("Error {}: {}", error.status.as_u16(), error.code);
        if error.cause.is_some() {
            reference += &format!(", request {id}");
        }
        let heading = if has_own_words { &error.message } else { usual_heading };
        Self { brand, style, heading, advice, reference: Some(reference), diagnosis: None }
    }

    pub(super) fn offline(brand: &'a Brand, style: &'a str) -> Self {
        let (heading, advice) =
            ("You are offline", "Check your connection, then reload this page.");
        Self { brand, style, heading, advice, reference: None, diagnosis: None }
    }
}

impl Diagnosis {
    pub(super) fn new(
        scrubber: &Scrubber,
        cause: &str,
        route: &Declaration,
        request: &HeaderMap,
    ) -> Self {
        let headers = request.iter().map(|(name, value)| {
            let value = value.to_str().ok().filter(|_| PLAIN_HEADERS.contains(&name.as_str()));
            (name.to_string(), value.unwrap_or(HIDDEN).to_owned())
        });
        let route = format!("{} {}", route.method, route.path);
        Self { cause: scrubber.scrub(cause), route, headers: headers.collect() }
    }
}

const HIDDEN: &str = "[hidden]";

const SECRET_WORDS: [&str; 9] =
    ["auth", "cookie", "key", "pass", "pepper", "secret", "token", "webhook", "wif"];
/// A shorter value, such as `true`, is likelier to be an ordinary word.
const MIN_SECRET_BYTES: usize = 6;

/// Takes secrets out of an error's text before a page shows it: the values of secret settings, and
/// whatever is labelled as one. It hides too much rather than too little.
#[derive(Clone, Debug)]
pub(super) struct Scrubber {
    known: Arc<[Secret]>,
}

impl Scrubber {
    pub(super) fn new(env: &Env) -> Self {
        let password = |text| Some(url::Url::parse(text).ok()?.password()?.to_owned());
        let secrets = env.iter().filter_map(|(key, value)| match looks_secret(key) {
            true => Some(value.to_owned()),
            false => password(value),
        });
        Self { known: secrets.filter(|it| it.len() >= MIN_SECRET_BYTES).map(Secret::new).collect() }
    }

    pub(super) fn scrub(&self, text: &str) -> String {
        let hide = |text: String, secret: &Secret| text.replace(secret.expose(), HIDDEN);
        let text = self.known.iter().fold(text.to_owned(), hide);
        hide_labelled(&text.split_inclusive(char::is_whitespace).map(hide_user).collect::<String>())
    }
}

fn looks_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    SECRET_WORDS.iter().any(|word| name.contains(word))
}

/// `scheme://user:password@host`.
fn hide_user(word: &str) -> String {
    let parts =
        word.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?)));
    parts.map_or(word.to_owned(), |(scheme, (_, host))| format!("{scheme}://{HIDDEN}@{host}"))
}

/// `token=…`, `password: …` and `"secret": "…"`.
fn hide_labelled(mut rest: &str) -> String {
    let mut kept = String::new();
    while let Some(at) = rest.find(['=', ':']) {
        let label = rest[..at].trim_end_matches([' ', '"', '\'']);
        let mut words = label.rsplit(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
        kept += &rest[..=at];
        rest = &rest[at + 1..];
        if words.next().is_some_and(looks_secret) {
            let value = rest.trim_start();
            kept += &rest[..rest.len() - value.len()];
            kept += HIDDEN;
            rest = &value[value_length(value)..];
        }
    }
    kept + rest
}

fn value_length(text: &str) -> usize {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let is_end = |c| {
        is_quoted ^= c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        !is_quoted && matches!(c, ',' | '&' | '}' | '\n')
    };
    text.find(is_end).unwrap_or(text.len())
}
