//! Compares a response with a recorded one, by the rules that the corpora state.

use std::collections::BTreeSet;

use reqwest::Response;
use serde_json::{Value, json};

use crate::serving::client::header;

/// A recording has this in place of any string that is not empty.
const FREE_TEXT: &str = "(free text)";

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

pub(super) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub(super) fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Where two values first differ. `rules` may have a line's `volatile`, `near` and `unordered`.
pub(super) fn difference(ours: &Value, theirs: &Value, rules: &Value) -> Option<String> {
    let is_same = match (ours, theirs) {
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            let within = |(at, (a, b))| Some(format!("[{at}]{}", difference(a, b, rules)?));
            return a.iter().zip(b).enumerate().find_map(within);
        }
        (Value::Object(a), Value::Object(b)) => {
            let mut keys = a.keys().chain(b.keys());
            return keys.find_map(|key| match (a.get(key), b.get(key)) {
                (Some(a), Some(b)) => {
                    Some(format!(".{key}{}", field_difference(key, a, b, rules)?))
                }
                (Some(_), None) => Some(format!(".{key} was not recorded")),
                (None, _) => Some(format!(".{key} is missing")),
            });
        }
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            let (a, b) = (a.as_f64().unwrap(), b.as_f64().unwrap());
            (a - b).abs() <= b.abs() * 1e-9
        }
        (Value::String(a), _) if theirs == FREE_TEXT => !a.is_empty(),
        _ => ours == theirs,
    };
    let [ours, theirs] = [ours, theirs].map(Value::to_string);
    (!is_same).then(|| format!(" is {ours:.400}, but was recorded as {theirs:.400}"))
}

fn field_difference(key: &str, ours: &Value, theirs: &Value, rules: &Value) -> Option<String> {
    let is_listed = |rule: &str| items(&rules[rule]).any(|name| name == key);
    let drift = ours.as_f64().zip(theirs.as_f64()).map(|(a, b)| (a - b).abs());
    let is_near = drift.zip(rules["near"][key].as_f64()).is_some_and(|(drift, most)| drift <= most);
    if is_listed("volatile") || is_near {
        return None;
    }
    if is_listed("unordered") && items(ours).count() == items(theirs).count() {
        let mut unmatched = Vec::from_iter(items(ours));
        return items(theirs).find_map(|wanted| {
            let found = unmatched.iter().position(|it| difference(it, wanted, rules).is_none());
            found.map(|at| unmatched.remove(at)).is_none().then(|| format!(" lacks {wanted}"))
        });
    }
    difference(ours, theirs, rules)
}

/// Where the status or the headers of `reply` first differ from those of a recorded `line`.
pub(super) fn head_difference(reply: &Response, line: &Value) -> Option<String> {
    let status = reply.status().as_u16();
    if status != line["status"] {
        return Some(format!("the status is {status}, but was recorded as {}", line["status"]));
    }
    let directives = |list: &str| BTreeSet::from_iter(list.split(", ").map(str::to_owned));
    let recorded = entries(&line["headers"]).map(|(name, _)| name.as_str());
    recorded.chain(["access-control-allow-origin", "vary"]).find_map(|name| {
        let (ours, theirs) = (header(reply, name), line["headers"][name].as_str());
        let is_same = match name {
            "content-type" if matches!(status, 204 | 304) => true,
            "etag" => ours.is_some(),
            "cache-control" => ours.map(directives) == theirs.map(directives),
            _ => ours == theirs,
        };
        (!is_same).then(|| format!("{name} is {ours:?}, but was recorded as {theirs:?}"))
    })
}

/// An XML document as a list of its tags, each with its attributes and the text that follows it.
pub(super) fn xml(document: &str) -> Value {
    let tags = document.split('<').skip(1).map(|part| {
        let (tag, text) = part.split_once('>').expect("a tag ends");
        let (name, attributes) = tag.split_once(' ').unwrap_or((tag, ""));
        json!({name: unescaped(text.trim()), "attributes": unescaped(attributes)})
    });
    tags.collect()
}

fn unescaped(text: &str) -> String {
    let mut parts = text.split('&');
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (entity, rest) = part.split_once(';').expect("an entity ends");
        plain.push(match entity {
            "lt" => '<',
            "gt" => '>',
            "amp" => '&',
            "quot" => '"',
            "apos" => '\'',
            _ => char::from_u32(entity[1..].parse().expect("a known entity")).unwrap(),
        });
        plain.push_str(rest);
    }
    plain
}
