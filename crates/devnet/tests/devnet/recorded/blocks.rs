//! Recorded blocks go in, and must come out as the real node served them.

use serde_json::json;

use super::*;

#[test]
fn blocks_are_served_as_recorded_in_both_dialects() {
    let node = replayed().node();
    for block in lines("chain/blocks.jsonl") {
        let number = &block["block_num"];
        let get = |method, params| {
            let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
            ask(&node, &json!({"request": request}))["result"].take()
        };
        assert_eq!(get("condenser_api.get_block", json!([number])), block["condenser_api"]);
        let typed = get("block_api.get_block", json!({"block_num": number}));
        assert_eq!(typed["block"], block["block_api"]);
    }
}
