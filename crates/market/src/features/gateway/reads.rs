//! Reads of the chain's present state. Results pass through as a node served them.
//!
//! A client checks keys and signatures against some of them, and a quorum must agree on those.
//! Otherwise one node could put its own key in a stranger's chat.

use std::collections::BTreeSet;
use std::sync::Arc;

use gangway_core::values;
use gangway_web::axum::body::Bytes;
use gangway_web::axum::http::Uri;
use gangway_web::axum::http::header::CONTENT_TYPE;
use gangway_web::utoipa::{self, IntoParams, ToSchema};
use gangway_web::{ClientAddress, Error, IntoResponse, Path, Response, Route, State, StatusCode};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::cache::Moment;
use super::{Gateway, bad_gateway, json_object, refusal};
use crate::protocol::http::{self, Header, NO_STORE, cache_control};
use crate::protocol::json::Document;
use crate::protocol::query::{self, Params, invalid, optional};
use crate::protocol::text::{is_base58, is_made_of, utf16_len};

const SETTLED: Header = cache_control("public, max-age=60, stale-while-revalidate=600");
const CHANGING: Header = cache_control("public, max-age=2");
const KEYS: Header = cache_control("public, max-age=30, stale-while-revalidate=120");
const HISTORY: Header = cache_control("public, max-age=5, stale-while-revalidate=15");

/// A history can be many megabytes, so only a few are read at once.
pub(super) const HISTORIES_AT_ONCE: usize = 4;

pub(super) fn routes() -> [Route<Arc<Gateway>>; 8] {
    [
        http::lookup("/v1/chain/block/{num}", block).summary("A block"),
        http::lookup("/v1/chain/tx/{id}", transaction).summary("A transaction"),
        http::lookup("/v1/chain/properties", properties).summary("The chain's head and totals"),
        http::lookup("/v1/account/{account}/keys", keys).summary("An account's public keys"),
        http::lookup("/v1/account/{account}/balance", balance).summary("An account's balances"),
        http::lookup("/v1/account/{account}/history", history)
            .query::<Window>()
            .summary("An account's operations"),
        http::post("/v1/chain/condenser", condenser).summary("One of six calls that only read"),
        http::post("/v1/chain/key-references", key_references)
            .summary("The accounts that have these keys"),
    ]
    .map(|route| route.reply::<PassedOn>())
}

/// An object whose members are as the nodes give them.
#[derive(ToSchema)]
#[schema(as = market::PassedOn)]
struct PassedOn {}

/// The calls that a visitor may make.
#[derive(Clone, Copy, PartialEq, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
enum Method {
    #[strum(serialize = "get_accounts")]
    Accounts,
    #[strum(serialize = "get_account_history")]
    AccountHistory,
    #[strum(serialize = "get_dynamic_global_properties")]
    DynamicGlobalProperties,
    #[strum(serialize = "get_block")]
    Block,
    #[strum(serialize = "get_transaction")]
    Transaction,
    #[strum(serialize = "get_key_references")]
    KeyReferences,
}

/// Whose word a result is taken on.
#[derive(Clone, Copy, Debug)]
enum Trust {
    OneNode,
    /// A quorum agrees on what this selects.
    Quorum(fn(Value) -> Value),
}

const KEY_FIELDS: [&str; 5] = ["name", "owner", "active", "posting", "memo_key"];

/// Balances are left out, because nodes differ on them while a transfer spreads.
const ON_KEYS: Trust = Trust::Quorum(|accounts| match accounts {
    Value::Array(accounts) => accounts.iter().map(|account| pick(account, &KEY_FIELDS)).collect(),
    other => other,
});
const ON_WHAT_IS_SIGNED: Trust = Trust::Quorum(|transaction| {
    let signed = ["ref_block_num", "ref_block_prefix", "expiration", "operations", "extensions"];
    json!([pick(&transaction, &signed), transaction["signatures"], transaction["block_num"]])
});
const ON_ALL: Trust = Trust::Quorum(|result| result);

fn pick(object: &Value, fields: &[&str]) -> Value {
    fields.iter().map(|&field| (field, object[field].clone())).collect()
}

fn parse(result: &RawValue) -> Value {
    serde_json::from_str(result.get()).unwrap_or_default()
}

/// One call to the nodes.
struct Call {
    method: Method,
    params: String,
    trust: Trust,
}

impl Method {
    fn with(self, params: Value) -> Call {
        Call { method: self, params: params.to_string(), trust: Trust::OneNode }
    }
}

impl Call {
    fn agreed(self, trust: Trust) -> Self {
        Self { trust, ..self }
    }
}

impl Gateway {
    /// The body that `shape` makes of the result of `call`. It is shared with all who give the same
    /// `purpose` and call during this block.
    async fn ask(
        &self,
        visitor: ClientAddress,
        purpose: &str,
        Call { method, params, trust }: Call,
        shape: impl AsyncFnOnce(&RawValue) -> Result<String, Error>,
    ) -> Result<Bytes, Error> {
        self.market.ensure_caught_up()?;
        let name: &str = method.into();
        let fetch = async {
            self.wait_for_turn(visitor).await?;
            let _place = match method {
                Method::AccountHistory => self.histories.acquire().await.ok(),
                _ => None,
            };
            let result = match trust {
                Trust::OneNode => self.relay.read(name, &params).await,
                Trust::Quorum(view) => {
                    self.relay.read_agreed(name, &params, |result| view(parse(result))).await
                }
            };
            shape(&result.map_err(refusal)?).await
        };
        self.replies.get(format!("{purpose} {name} {params}"), self.moment(), fetch).await
    }

    /// The body `{"<field>": result}`. If `missing` is given, a null result is a 404 with that
    /// text.
    async fn pass_on(
        &self,
        visitor: ClientAddress,
        field: &str,
        call: Call,
        missing: Option<&str>,
    ) -> Result<Bytes, Error> {
        let wrap = async |result: &RawValue| match missing.filter(|_| result.get() == "null") {
            Some(missing) => Err(Error::not_found().message(missing)),
            None => Ok(format!(r#"{{"{field}":{result}}}"#)),
        };
        self.ask(visitor, field, call, wrap).await
    }

    async fn properties(&self, visitor: ClientAddress) -> Result<Bytes, Error> {
        let call = Method::DynamicGlobalProperties.with(json!([]));
        self.pass_on(visitor, "properties", call, None).await
    }

    fn moment(&self) -> Moment {
        let market = &self.market;
        let status = *market.feed.status().borrow();
        Moment {
            head: status.head_block.filter(|_| !status.is_cut_off),
            now: market.clock.now(),
            block_interval: market.settings.poll_interval(&market.pool),
        }
    }
}

fn respond(cache: Header, body: Bytes) -> Response {
    (cache, [(CONTENT_TYPE, "application/json")], body).into_response()
}

async fn block(
    State(gateway): State<Arc<Gateway>>,
    visitor: ClientAddress,
    Path(number): Path<String>,
) -> Result<Response, Error> {
    const MISSING: &str = "The chain has no such block.";
    let number = query::whole_number(&number).filter(|&number| number >= 1);
    let number = number.ok_or_else(|| invalid("A block's number", "an integer from 1"))?;
    // A node would cut a larger number to 32 bits, and serve another block.
    let number = u32::try_from(number).map_err(|_| Error::not_found().message(MISSING))?;
    let call = Method::Block.with(json!([number]));
    Ok(respond(SETTLED, gateway.pass_on(visitor, "block", call, Some(MISSING)).await?))
}

async fn transaction(
    State(gateway): State<Arc<Gateway>>,
    visitor: ClientAddress,
    Path(id): Path<String>,
) -> Result<Response, Error> {
    if !is_made_of(&id, 40..=40, |c| c.is_ascii_hexdigit()) {
        return Err(invalid("A transaction's id", "40 hex digits"));
    }
    let (call, missing) =
        (Method::Transaction.with(json!([id])), "The chain has no such transaction.");
    Ok(respond(SETTLED, gateway.pass_on(visitor, "tx", call, Some(missing)).await?))
}

async fn properties(
    State(gateway): State<Arc<Gateway>>,
    visitor: ClientAddress,
) -> Result<Response, Error> {
    Ok(respond(CHANGING, gateway.properties(visitor).await?))
}

async fn keys(
    State(gateway): State<Arc<Gateway>>,
    visitor: ClientAddress,
    Path(name): Path<String>,
) -> Result<Response, Error> {
    let call = Method::Accounts.with(json!([[query::account(&name)?]])).agreed(ON_KEYS);
    let shape = async |result: &RawValue| {
        let account = only_account(result)?;
        let has_keys = |role: &str| account[role]["key_auths"].is_array();
        if !["owner", "active", "posting"].into_iter().all(has_keys)
            || !account["memo_key"].is_string()
        {
            return Err(incomplete());
        }
        Ok(json!({ "account": pick(&account, &KEY_FIELDS) }).to_string())
    };
    Ok(respond(KEYS, gateway.ask(visitor, "keys", call, shape).await?))
}

async fn balance(
    State(gateway): State<Arc<Gateway>>,
    visitor: ClientAddress,
    Path(name): Path<String>,
) -> Result<Response, Error> {
    let call = Method::Accounts.with(json!([[query::account(&name)?]]));
    let shape = async |result: &RawValue| {
        let account = only_account(result)?;
        let chain = gateway.properties(visitor).await?;
        let chain: Value = serde_json::from_slice(&chain).map_err(|_| incomplete())?;
        Ok(wallet(&account, &chain["properties"]).ok_or_else(incomplete)?.to_string())
    };
    Ok(respond(CHANGING, gateway.ask(visitor, "balance", call, shape).await?))
}

fn only_account(result: &RawValue) -> Result<Value, Error> {
    let Value::Array(accounts) = parse(result) else { return Err(incomplete()) };
    let account = accounts.into_iter().next().filter(|account| !account.is_null());
    account.ok_or_else(|| Error::not_found().message("The chain has no such account."))
}

fn incomplete() -> Error {
    bad_gateway("The node's answer is incomplete.")
}

/// What the client's wallet shows. Returns `None` if an amount that it needs is missing.
fn wallet(account: &Value, chain: &Value) -> Option<Value> {
    const NO_VESTS: &str = "0.000000 VESTS";
    const NO_BLURT: &str = "0.000 BLURT";
    const OWN: [&str; 2] = ["balance", "vesting_shares"];
    const TOTALS: [&str; 3] =
        ["current_supply", "total_vesting_fund_blurt", "total_vesting_shares"];

    let mut needed = OWN.iter().map(|it| &account[it]).chain(TOTALS.iter().map(|it| &chain[it]));
    needed.all(Value::is_string).then_some(())?;
    let as_given = ["name", "voting_manabar", "voting_power", "last_vote_time"];
    let mut shown = pick(account, &[&as_given[..], &OWN].concat());
    shown["posting_pub"] = account["posting"]["key_auths"][0][0].clone();
    for (field, default) in [
        ("received_vesting_shares", NO_VESTS),
        ("delegated_vesting_shares", NO_VESTS),
        ("reward_vesting_balance", NO_VESTS),
        ("vesting_withdraw_rate", NO_VESTS),
        ("reward_blurt_balance", NO_BLURT),
        ("reward_vesting_blurt", NO_BLURT),
        ("next_vesting_withdrawal", "1970-01-01T00:00:00"),
        ("to_withdraw", "0"),
        ("withdrawn", "0"),
    ] {
        shown[field] = match &account[field] {
            Value::Null => default.into(),
            Value::Number(number) => number.to_string().into(),
            given => given.clone(),
        };
    }
    let totals = pick(chain, &[&["head_block_number"][..], &TOTALS].concat());
    Some(json!({ "account": shown, "dgp": totals }))
}

#[derive(Deserialize, IntoParams)]
struct Window {
    /// The number of the newest entry to return. The default, -1, is the newest that there is.
    from: Option<String>,
    /// How many entries, from 1 to 10000. The default is 1000.
    limit: Option<String>,
}

async fn history(
    State(gateway): State<Arc<Gateway>>,
    visitor: ClientAddress,
    Path(name): Path<String>,
    uri: Uri,
) -> Result<Response, Error> {
    let (name, window) = (query::account(&name)?, Params::of(&uri).reversed().read::<Window>()?);
    let from = |text: &str| query::whole_number(text).filter(|&from| from >= -1);
    let from = optional("from", &window.from, "an integer from -1", from)?.unwrap_or(-1);
    let limit = |text: &str| query::integer(text, 1..=10_000).map(i64::from);
    let limit = optional("limit", &window.limit, "an integer from 1 to 10000", limit)?;
    let limit =
        limit.unwrap_or(1_000).min(if from < 0 { i64::MAX } else { from.saturating_add(1) });

    let shape = async |entries: &RawValue| match entries.get().starts_with('[') {
        true => Ok(format!(r#"{{"entries":{entries}}}"#)),
        false => Err(incomplete()),
    };
    let call = Method::AccountHistory.with(json!([name, from, limit]));
    let page = match gateway.ask(visitor, "history", call, shape).await {
        // A Blurt node refuses a limit above `from`, so the oldest page is asked for again from one
        // entry later.
        Err(error) if limit - 1 == from && error.status() == StatusCode::BAD_GATEWAY => {
            let without_the_later = async |entries: &RawValue| {
                let mut entries: Vec<(i64, &RawValue)> =
                    serde_json::from_str(entries.get()).map_err(|_| incomplete())?;
                entries.retain(|&(number, _)| number <= from);
                Ok(json!({ "entries": entries }).to_string())
            };
            let call = Method::AccountHistory.with(json!([name, limit, limit]));
            gateway.ask(visitor, "oldest history", call, without_the_later).await
        }
        page => page,
    };
    Ok(respond(HISTORY, page?))
}

async fn condenser(
    State(gateway): State<Arc<Gateway>>,
    visitor: ClientAddress,
    body: Bytes,
) -> Result<Response, Error> {
    let body = Value::from(json_object(&body)?);
    let method = body["method"].as_str().and_then(|name| name.parse().ok());
    let allowed = || format!("one of {}", <Method as strum::VariantNames>::VARIANTS.join(", "));
    let method: Method = method.ok_or_else(|| invalid("method", allowed()))?;
    let params = compact_params(&body["params"]);
    let params = params.ok_or_else(|| invalid("params", "at most 4 values, in 2048 characters"))?;
    let trust = match method {
        Method::Accounts => ON_KEYS,
        Method::Transaction => ON_WHAT_IS_SIGNED,
        Method::KeyReferences => ON_ALL,
        Method::AccountHistory | Method::DynamicGlobalProperties | Method::Block => Trust::OneNode,
    };
    let call = Call { method, params, trust };
    Ok(respond(NO_STORE, gateway.pass_on(visitor, "result", call, None).await?))
}

/// A visitor's parameters as the text that the nodes get, if they are within the limits.
pub(crate) fn compact_params(sent: &Value) -> Option<String> {
    let params = match sent {
        Value::Null => Some("[]".to_owned()),
        Value::Array(items) if items.len() <= 4 => {
            Document::parse(&sent.to_string()).map(|params| params.root().compact())
        }
        _ => None,
    };
    params.filter(|params| utf16_len(params) <= 2_048)
}

/// Joins what a quorum of nodes says with our own records, since a node may lack an index of keys.
async fn key_references(
    State(gateway): State<Arc<Gateway>>,
    visitor: ClientAddress,
    body: Bytes,
) -> Result<Response, Error> {
    let is_key =
        |key: &String| key.strip_prefix("BLT").is_some_and(|it| is_made_of(it, 40..=60, is_base58));
    let keys = json_object(&body)?.remove("keys").and_then(|keys| Vec::deserialize(keys).ok());
    let keys =
        keys.filter(|keys: &Vec<String>| (1..=8).contains(&keys.len()) && keys.iter().all(is_key));
    let keys = keys.ok_or_else(|| invalid("keys", "a list of 1 to 8 public keys"))?;

    let call = Method::KeyReferences.with(json!([keys])).agreed(ON_ALL);
    let as_served = async |result: &RawValue| Ok(result.to_string());
    let on_chain: Vec<Vec<String>> = match gateway.ask(visitor, "holders", call, as_served).await {
        Ok(served) => serde_json::from_slice(&served).unwrap_or_default(),
        Err(error) if error.status() == StatusCode::BAD_GATEWAY => Vec::new(),
        Err(error) => return Err(error),
    };
    let select = "WITH wanted AS (VALUES {rows})
        SELECT name FROM market_accounts JOIN wanted ON posting_pubkey = column1
        UNION ALL SELECT fetched_for FROM market_fetched_keys JOIN wanted ON fetched_key = column1
        LIMIT 1000";
    let rows = keys.iter().map(|key| values![key]).collect();
    let on_record: Vec<String> = gateway.market.read().await?.all_for(select, rows).await?;
    let accounts: BTreeSet<_> = on_chain.into_iter().flatten().chain(on_record).collect();
    Ok(respond(NO_STORE, json!({ "accounts": accounts }).to_string().into()))
}
