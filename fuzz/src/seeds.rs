//! First inputs, picked from the recordings of real nodes in `../shared` each time a run starts.
//! `seeds.json` has those of a kind that was never recorded.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::Value;

/// Writes what `seed` makes of the recordings into `./corpus`, with the written seeds of `target`.
pub(crate) fn plant(target: &str, seed: fn(&Value) -> Option<String>) {
    let recordings = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared");
    let mut written: BTreeMap<&str, BTreeSet<String>> =
        serde_json::from_str(include_str!("seeds.json")).expect("it has lists of texts");
    let (mut values, mut seeds) = (read(&recordings), written.remove(target).unwrap_or_default());
    while let Some(value) = values.pop() {
        seeds.extend(seed(&value));
        match value {
            Value::Array(items) => values.extend(items),
            Value::Object(members) => values.extend(members.into_values()),
            _ => {}
        }
    }
    eprintln!("{} seeds from seeds.json and {}", seeds.len(), recordings.display());
    for (number, seed) in seeds.iter().enumerate() {
        fs::write(format!("corpus/seed-{number}"), seed).expect("the corpus can be written");
    }
}

/// The JSON values in a file, or in all files under a folder.
fn read(path: &Path) -> Vec<Value> {
    if let Ok(entries) = fs::read_dir(path) {
        return entries.flatten().flat_map(|entry| read(&entry.path())).collect();
    }
    let bytes = fs::read(path).unwrap_or_default();
    serde_json::Deserializer::from_slice(&bytes).into_iter().map_while(Result::ok).collect()
}

pub(crate) fn asset(value: &Value) -> Option<String> {
    let amount = value.get("amount")?;
    Some(amount.as_str().map_or_else(|| amount.to_string(), str::to_owned))
}

pub(crate) fn key(value: &Value) -> Option<String> {
    let members = ["wif", "public_key", "memo_key", "witness_signature", "expiration", "from"];
    members.iter().find_map(|member| Some(value.get(member)?.as_str()?.to_owned()))
}

pub(crate) fn block(value: &Value) -> Option<String> {
    value.get("transactions").map(|_| value.to_string())
}

pub(crate) fn payload(value: &Value) -> Option<String> {
    Some(format!("{} {}", value.get("id")?.as_str()?, value.get("json")?.as_str()?))
}

pub(crate) fn cursor(value: &Value) -> Option<String> {
    match value.get("next_cursor").and_then(Value::as_str) {
        Some(cursor) => String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(cursor).ok()?).ok(),
        None => Some(request(value)?.split_once('?')?.1.to_owned()),
    }
}

/// No cookie was recorded, so the headers of replies stand in, in the form of cookies.
pub(crate) fn cookie(value: &Value) -> Option<String> {
    let headers = value.get("headers")?.as_object()?.iter();
    Some(headers.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("; "))
}

pub(crate) fn request(value: &Value) -> Option<String> {
    let host = || Some(value.as_str()?.strip_prefix("https://")?.split('/').next()?.to_owned());
    value.get("path").and_then(Value::as_str).map(str::to_owned).or_else(host)
}

pub(crate) fn request_body(value: &Value) -> Option<String> {
    Some(value.get("request_body")?.as_str()?.to_owned())
}

/// A reply of an explorer or a price source. Morphit's own replies were recorded with a method.
pub(crate) fn outside_reply(value: &Value) -> Option<String> {
    value.get("path").filter(|_| value.get("method").is_none())?;
    Some(value.get("body")?.to_string())
}
