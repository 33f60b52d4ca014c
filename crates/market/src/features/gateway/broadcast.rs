//! Hands a transaction that a browser has signed to the chain.
//!
//! Nothing here signs, or checks a signature. It takes only the operations that Morphit's client
//! sends, so the instance cannot be used to change an account's keys.

use std::sync::Arc;

use gangway_web::axum::body::Bytes;
use gangway_web::utoipa::{self, ToSchema};
use gangway_web::{ClientAddress, Error, Route, State, TypedJson};
use serde::Serialize;
use serde_json::{Map, Value};

use super::{Gateway, json_object, refusal};
use crate::protocol::http;
use crate::protocol::query::invalid;
use crate::protocol::text::{is_lower_alphanumeric, is_made_of, utf16_len};

const OPERATIONS: [&str; 8] = [
    "custom_json",
    "transfer",
    "comment",
    "comment_options",
    "vote",
    "claim_reward_balance",
    "transfer_to_vesting",
    "withdraw_vesting",
];

pub(super) fn route() -> Route<Arc<Gateway>> {
    http::post("/v1/broadcast", broadcast)
        .summary("Sends a signed transaction, and waits for its block")
}

#[derive(Serialize, ToSchema)]
#[schema(as = market::Included)]
struct Included {
    /// This block is not final yet.
    block_num: u32,
    trx_id: String,
}

/// It is refused during the first catch-up. The client cannot learn the listing fee then, and would
/// pay too little.
async fn broadcast(
    State(gateway): State<Arc<Gateway>>,
    visitor: ClientAddress,
    body: Bytes,
) -> Result<TypedJson<Included>, Error> {
    let transaction = checked(json_object(&body)?.remove("trx").unwrap_or_default())?;
    gateway.market.ensure_caught_up()?;
    gateway.wait_for_turn(visitor).await?;
    let receipt = gateway.relay.broadcast(&transaction).await.map_err(refusal)?;
    gateway.replies.clear();
    Ok(TypedJson(Included { block_num: receipt.block, trx_id: receipt.id }))
}

/// A transaction's field, its rule in words, and the test of that rule.
type Rule = (&'static str, &'static str, fn(Option<&Value>) -> bool);

const RULES: [Rule; 6] = [
    ("ref_block_num", "an integer from 0", is_count),
    ("ref_block_prefix", "an integer from 0", is_count),
    ("expiration", "a time", |time| {
        time.and_then(Value::as_str).is_some_and(|time| (1..=40).contains(&utf16_len(time)))
    }),
    ("operations", "1 to 10 of the operations that Morphit sends", |operations| {
        is_list(operations, 10, is_allowed)
    }),
    ("extensions", "a list", |extensions| extensions.is_none_or(Value::is_array)),
    ("signatures", "1 to 8 signatures in hex", |signatures| {
        is_list(signatures, 8, |signature| {
            signature.as_str().is_some_and(|it| is_made_of(it, 1..=200, |c| c.is_ascii_hexdigit()))
        })
    }),
];

/// Returns the transaction without any other fields.
pub(crate) fn checked(sent: Value) -> Result<Value, Error> {
    let mut kept = Map::new();
    for (field, rule, holds) in RULES {
        if !holds(sent.get(field)) {
            return Err(invalid(&format!("trx.{field}"), rule));
        }
        kept.extend(sent.get(field).map(|value| (field.to_owned(), value.clone())));
    }
    Ok(kept.into())
}

fn is_count(value: Option<&Value>) -> bool {
    value.and_then(Value::as_f64).is_some_and(|number| number >= 0.0 && number.fract() == 0.0)
}

fn is_list(value: Option<&Value>, most: usize, test: fn(&Value) -> bool) -> bool {
    let items = value.and_then(Value::as_array);
    items.is_some_and(|items| (1..=most).contains(&items.len()) && items.iter().all(test))
}

fn is_allowed(operation: &Value) -> bool {
    let Some([Value::String(name), body @ Value::Object(_)]) =
        operation.as_array().map(Vec::as_slice)
    else {
        return false;
    };
    let kind = body["id"].as_str().and_then(|id| id.strip_prefix("morphit_"));
    let is_kind = |kind| is_made_of(kind, 1.., |c| is_lower_alphanumeric(c) || c == '_');
    OPERATIONS.contains(&name.as_str()) && (name != "custom_json" || kind.is_some_and(is_kind))
}
