//! An explorer's reply counts only for the transaction that was asked about, and only with its
//! outputs to our address.

use serde_json::{Value, json};

use crate::features::fees::explorers::{Question, read_bitcoin, read_monero};

/// Takes the bytes as a reply of each kind of explorer, about the transaction that they name.
pub fn explorers(bytes: &[u8]) {
    let Ok(body) = serde_json::from_slice::<Value>(bytes) else { return };
    let tx_id = body["txid"].as_str().or(body["data"]["tx_hash"].as_str());
    let address = body["vout"][0]["scriptpubkey_address"].as_str().unwrap_or("ours");
    let asked = Question { tx_id: tx_id.unwrap_or_default(), address, proof: "" };
    let other = format!("{}0", asked.tx_id);

    let bitcoin = |address| json!({ "scriptpubkey_address": address, "value": 7 });
    let monero = |is_ours| json!({ "match": is_ours, "amount": 7 });
    let readers = [read_bitcoin, read_monero];
    let kinds = [
        ("/txid", "/vout", bitcoin(address), bitcoin(&format!("{address}0"))),
        ("/data/tx_hash", "/data/outputs", monero(true), monero(false)),
    ];
    for (read, (id, outputs, ours, theirs)) in readers.into_iter().zip(kinds) {
        let Some((paid, is_confirmed)) = read(&body, asked) else { continue };
        assert!(paid >= 0);
        if body.pointer(id).is_some_and(|id| id == asked.tx_id) {
            assert_eq!(read(&body, Question { tx_id: &other, ..asked }), None);
        }
        let mut longer = body.clone();
        if let Some(Value::Array(outputs)) = longer.pointer_mut(outputs) {
            outputs.extend([ours, theirs]);
            outputs.reverse();
            assert_eq!(read(&longer, asked), Some((paid.saturating_add(7), is_confirmed)));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const AMOUNT: &str = r#"-?[1-9][0-9]{0,19}|"[0-9]{0,20}"|1\.5|null"#;

    proptest! {
        #[test]
        fn only_our_outputs_count([first, second] in [AMOUNT; 2], is_confirmed: bool) {
            explorers(format!(
                r#"{{"txid": "ab", "status": {{"confirmed": {is_confirmed}}}, "vout": [
                {{"scriptpubkey_address": "bc1", "value": {first}}},
                {{"scriptpubkey_address": "bc1", "value": {second}}}]}}"#
            ).as_bytes());
            explorers(format!(
                r#"{{"status": "success", "data": {{"tx_hash": "ab", "tx_confirmations": {first},
                "outputs": [{{"match": true, "amount": {second}}}]}}}}"#
            ).as_bytes());
        }
    }
}
