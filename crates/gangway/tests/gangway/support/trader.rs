//! What bob does on the marketplace.

use gangway_devnet::Devnet;
use gangway_graphene::Asset;
use gangway_graphene::operations::{CustomJson, Transfer};
use serde_json::{Value, json};

const TREASURY: &str = "morphit-fees";

pub(crate) fn post_to_market(devnet: &Devnet, kind: &str, payload: &Value) {
    let required_posting_auths = ["bob".into()].into();
    devnet.send(CustomJson { required_posting_auths, ..op(kind, payload) }).unwrap();
}

/// The first call also makes the account that takes the fee.
pub(crate) fn list_an_order(devnet: &Devnet, permlink: &str) {
    if devnet.account(TREASURY).is_none() {
        devnet.send(devnet.account_creation("alice", TREASURY)).unwrap();
    }
    let order = json!({
        "permlink": permlink, "side": "sell", "asset": "BTC", "fiat_currency": "EUR",
        "price_model": {"kind": "spread", "percent": 1}, "payment_methods": ["sepa"],
    });
    let order = CustomJson { required_auths: ["bob".into()].into(), ..op("order", &order) };
    let memo = format!("morphit-fee:{permlink}").as_str().into();
    let fee =
        Transfer { from: "bob".into(), to: TREASURY.into(), amount: Asset::blurt(200_000), memo };
    devnet.push(devnet.sign(vec![order.into(), fee.into()])).unwrap();
}

fn op(kind: &str, payload: &Value) -> CustomJson {
    let id = format!("morphit_{kind}_v1").as_str().into();
    CustomJson { id, json: payload.to_string().as_str().into(), ..CustomJson::default() }
}
