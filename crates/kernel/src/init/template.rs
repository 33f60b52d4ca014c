//! The words of an env file, from the descriptions of its settings.

use gangway_core::config::{Config, Draft, Env, Environment, Key, Source};

use super::Section;
use crate::guards::{has_local_origin, is_generated};
use crate::keys::{ALLOWED_HOSTS, DATABASE_URL, PUBLIC_ORIGIN};
use crate::table::wrap;

const PREFACE: &str = "This file holds secrets: keep it private, and out of version control. A \
    setting that is commented out shows its default. The process's environment overrides any line.";

/// Writes every setting into a new file, and into an old one only those that it cannot do
/// without. Returns the keys, each once.
pub(super) fn complete(draft: &mut Draft, sections: &[Section], given: &Env) -> Vec<Key> {
    let (is_new, earlier) = (draft.text().is_empty(), draft.env().unwrap_or_default());
    let mut written: Vec<Key> = Vec::new();
    if is_new {
        comment(draft, PREFACE);
    }
    for (title, keys) in sections {
        if is_new && !keys.is_empty() {
            draft.push(format!("\n# {:-<78}", format!("---- {title} ")));
        }
        for key in keys {
            if written.iter().any(|other| other.name == key.name) {
                continue;
            }
            written.push(*key);
            let value = given.get(key.name);
            let is_needed = value.is_some() || is_generated(key) || is_missing(key, given);
            if !draft.has(key.name) && (is_new || is_needed) {
                introduce(draft, key, is_needed);
            }
            if let Some(value) = value.filter(|_| earlier.get(key.name).is_none()) {
                draft.set(key.name, value);
            }
        }
    }
    written
}

pub(super) fn is_missing(key: &Key, env: &Env) -> bool {
    let has_stand_in = key.name == DATABASE_URL && env.get("ORDER_STORE_FILE").is_some();
    let is_required =
        key.source == Source::Required || (key.name == ALLOWED_HOSTS && is_public(env));
    is_required && env.get(key.name).is_none() && !has_stand_in
}

/// Whether the site is, or is likely to be, on a host that the default `ALLOWED_HOSTS` lacks.
fn is_public(env: &Env) -> bool {
    match env.get(PUBLIC_ORIGIN) {
        Some(_) => !has_local_origin(env),
        None => Environment::read(&mut Config::new(env.clone())) != Environment::Dev,
    }
}

fn introduce(draft: &mut Draft, Key { name, about, source, .. }: &Key, is_needed: bool) {
    draft.push("");
    let required = if *source == Source::Required { "Required. " } else { "" };
    comment(draft, &format!("{required}{about}"));
    draft.push(match source {
        Source::Optional(default) if !is_needed => format!("#{name}={default}"),
        _ => format!("{name}="),
    });
}

fn comment(draft: &mut Draft, text: &str) {
    wrap(text, 78).into_iter().for_each(|line| draft.push(format!("# {line}")));
}
