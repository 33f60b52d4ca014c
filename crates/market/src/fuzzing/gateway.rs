//! The gateway passes on only what it has checked: no operation that could change an account's
//! keys, no parameters that could end their list, and no bundle that could end its event.

use std::convert::Infallible;

use futures_util::{FutureExt, stream};
use gangway_web::IntoResponse;
use gangway_web::axum::body::to_bytes;
use gangway_web::axum::response::Sse;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::features::gateway::{broadcast, pairing, reads};

/// Takes the bytes as the body of a broadcast, of a read, and of a pairing's delivery.
pub fn gateway(bytes: &[u8]) {
    let Ok(body) = serde_json::from_slice::<Value>(bytes) else { return };
    if let Ok(kept) = broadcast::checked(body["trx"].clone()) {
        check_transaction(&kept, &body["trx"]);
    }
    if let Some(params) = reads::compact_params(&body["params"]) {
        let values: Vec<&RawValue> = serde_json::from_str(&params).unwrap();
        assert_eq!(values.len(), body["params"].as_array().map_or(0, Vec::len));
    }
    if let Ok(bundle) = pairing::read_bundle(body["pid"].as_str().unwrap_or_default(), bytes) {
        assert_eq!(serde_json::from_str::<Value>(&as_received(&bundle)).unwrap(), body);
    }
}

fn check_transaction(kept: &Value, sent: &Value) {
    // A field that is changed or dropped would void the signatures.
    let signed = ["ref_block_num", "ref_block_prefix", "expiration", "operations", "extensions"];
    assert!(signed.iter().chain(&["signatures"]).all(|field| kept.get(field) == sent.get(field)));
    assert_eq!(kept.as_object().unwrap().len(), 5 + usize::from(sent.get("extensions").is_some()));
    for operation in kept["operations"].as_array().unwrap() {
        let (name, id) = (operation[0].as_str().unwrap(), operation[1]["id"].as_str());
        assert!(!name.contains("account"), "{name}");
        assert!(name != "custom_json" || id.unwrap().starts_with("morphit_"));
    }
}

/// The data that a browser's `EventSource` gets, after a check that it comes in one event.
fn as_received(bundle: &str) -> String {
    let events = stream::iter([Ok::<_, Infallible>(pairing::bundle_event(bundle))]);
    let sent = to_bytes(Sse::new(events).into_response().into_body(), usize::MAX);
    let sent = sent.now_or_never().unwrap().unwrap();
    let sent = str::from_utf8(&sent).unwrap().replace("\r\n", "\n").replace('\r', "\n");
    let lines = sent.strip_prefix("event: bundle\n").unwrap().strip_suffix("\n\n").unwrap();
    lines.split('\n').map(|line| line.strip_prefix("data:").unwrap()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const OPERATIONS: &str = concat!(
        r#"(\["(vote|custom_json|account_update)",\{"id":"(morphit_chat_v1|follow)"\}\],){0,2}"#,
        r#"\["transfer",\{\}\]"#,
    );
    const PARAMS: &str = r#"\[((1e3|null|\["a"\]|"(\\"|\\u2028|[\]},é]){0,3}"),){0,4}0\]"#;

    proptest! {
        #[test]
        fn a_transaction_is_passed_on_as_it_was_signed(
            operations in OPERATIONS,
            more in r#"("(extensions|other)":(\[\]|1),)?"#,
        ) {
            gateway(format!(
                r#"{{"trx": {{{more} "ref_block_num": 1, "ref_block_prefix": 2, "expiration": "soon",
                "operations": [{operations}], "signatures": ["1f"]}}}}"#
            ).as_bytes());
        }

        #[test]
        fn parameters_stay_one_list(params in PARAMS) {
            gateway(format!(r#"{{"params": {params}}}"#).as_bytes());
        }

        #[test]
        fn a_bundle_arrives_whole_in_one_event([a, b, c] in ["[ \r\n]{0,3}"; 3]) {
            gateway(format!(r#"{a}{{"pid": "1",{b}"data": "é\n"}}{c}"#).as_bytes());
        }
    }
}
