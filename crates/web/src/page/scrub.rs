//! Takes secrets out of an error's text before a page shows it: the values of secret settings, and
//! whatever is labelled as one. It hides too much rather than too little.

use std::sync::Arc;

use gangway_core::config::{Env, Secret};

pub(super) const HIDDEN: &str = "[hidden]";

const SECRET_WORDS: [&str; 9] =
    ["auth", "cookie", "key", "pass", "pepper", "secret", "token", "webhook", "wif"];
/// A shorter value, such as `true`, is likelier to be an ordinary word.
const MIN_SECRET_BYTES: usize = 6;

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
