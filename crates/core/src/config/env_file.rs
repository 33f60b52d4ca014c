//! The env file's syntax. Values are literal: `$` and `\` mean nothing, so a generated secret or a
//! Windows path arrives as written. A fault never quotes its line, which may hold a secret.

use std::collections::BTreeMap;

use super::{Env, Faults};

pub(super) fn parse(text: &str) -> Result<Env, Faults> {
    parse_past_repeats(text)?.without_repeats()
}

/// A repeated key still has a value, its first, so the settings can be checked for other faults.
/// Any other bad line would show there as a missing key.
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

pub(super) fn assignment(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once('=')?;
    let ([key] | ["export", key]) = key.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_').then_some((key, value))
}

/// What follows the value in the text after a `=`, with the space before it.
pub(super) fn comment(text: &str) -> &str {
    unquote(text).map_or("", |(_, comment)| comment)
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
