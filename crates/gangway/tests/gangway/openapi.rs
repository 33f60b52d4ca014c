//! `/openapi.json` with every app on. It is committed, so that a change to the API shows in the
//! diff, and the browser's types are generated from the committed copy.

use std::{env, fs};

use serde_json::{Value, json};

use crate::support::{Process, client, gangway};

const SNAPSHOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/snapshots/openapi.json");

/// The document as it is served, apart from its port and its `version`, which is a hash of the
/// rest.
async fn served_document() -> Value {
    let mut demo = Process::spawn(&mut gangway(&["demo", "--port", "0", "--devnet-port", "0"]));
    let origin = demo.printed("The demo is at").await;
    let response = client().get(format!("{origin}/openapi.json")).send().await.unwrap();
    let warnings = demo.stderr();
    assert!(!warnings.contains("the same name in /openapi.json"), "{warnings}");
    let text = response.text().await.unwrap().replace(&origin, "http://localhost:4000");
    let mut document: Value = serde_json::from_str(&text).unwrap();
    document["info"]["version"] = "snapshot".into();
    document.sort_all_objects();
    document
}

/// Indents JSON, but keeps each short value on one line, so that the snapshot is easy to read.
fn layout(value: &Value, indent: &str) -> String {
    let (inner, compact) = (format!("{indent} "), value.to_string());
    let field = |(key, value)| format!("{inner}{}: {}", json!(key), layout(value, &inner));
    let item = |value| format!("{inner}{}", layout(value, &inner));
    let (open, lines, close) = match value {
        _ if compact.len() <= 120 => return compact,
        Value::Object(fields) => ('{', Vec::from_iter(fields.iter().map(field)), '}'),
        Value::Array(items) => ('[', Vec::from_iter(items.iter().map(item)), ']'),
        _ => return compact,
    };
    format!("{open}\n{}\n{indent}{close}", lines.join(",\n"))
}

#[tokio::test]
async fn the_openapi_document_matches_its_snapshot() {
    let served = served_document().await;
    for path in ["/api/orders", "/v1/orderbook", "/v1/auth/session", "/v1/pay/checkouts/{id}"] {
        assert!(served["paths"].get(path).is_some(), "the app that serves {path} is off");
    }
    let served = layout(&served, "") + "\n";
    if env::var_os("GANGWAY_UPDATE_SNAPSHOT").is_some() {
        fs::write(SNAPSHOT, &served).unwrap();
    }

    assert!(
        served == fs::read_to_string(SNAPSHOT).unwrap(),
        "The API has changed. Run `cargo xtask openapi`, and check the diff."
    );
}
