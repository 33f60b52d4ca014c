//! The gateway, where the recordings cannot show it: with several nodes, visitors or instances.

use std::time::Duration;

use futures_util::future::join_all;
use gangway_core::testing::TestDatabase;
use gangway_core::{Clock, test_on_both_databases};
use gangway_devnet::{Node, Outage, Reply, Server, key};
use gangway_graphene::Role;
use gangway_web::axum;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::client::{Client, eventually};
use super::town::Town;

fn posting_key(name: &str) -> String {
    key(name, Role::Posting).public_key().to_string()
}

/// A node that is current, and serves true blocks, but has texts replaced in its other answers.
async fn liar(node: Node, lies: Vec<(String, String)>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let answer = move |request: String| {
        let Reply::Http { body, .. } = node.handle(request.as_bytes()) else { panic!("{request}") };
        let lies = lies.iter().filter(|_| !request.contains("get_block"));
        let truth = String::from_utf8(body).unwrap();
        std::future::ready(lies.fold(truth, |body, (from, to)| body.replace(from, to)))
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    url
}

#[tokio::test]
async fn one_node_cannot_change_what_a_client_trusts_keys_by() {
    let town = Town::new(TestDatabase::sqlite()).await;
    let devnet = &town.cluster.devnet;
    let id =
        devnet.transfer("ann", "ben", gangway_graphene::Asset::blurt(1), "true words").unwrap();
    let lies = [(posting_key("ann"), posting_key("cat"))].into_iter();
    let lies = lies.chain(
        [("true words", "forged"), (r#"[["ann"]]"#, r#"[["cat"]]"#)]
            .map(|(a, b)| (a.into(), b.into())),
    );
    let nodes = [devnet.node(), devnet.node()];
    let honest = [
        Server::bind(nodes[0].clone(), 0).await.unwrap(),
        Server::bind(nodes[1].clone(), 0).await.unwrap(),
    ];
    let urls = [liar(devnet.node(), lies.collect()).await, honest[0].url(), honest[1].url()];
    let client = town.serve_with(town.env().with("BLURT_RPC_NODES", urls.join(","))).await;

    let call = async |method, params: Value| {
        client.post("/v1/chain/condenser", &json!({"method": method, "params": params})).await
    };
    let holders = async || {
        client.post("/v1/chain/key-references", &json!({"keys": [posting_key("ann")]})).await
    };
    // Five calls in each round, so that each is led by every node in turn.
    for _ in 0..3 {
        town.settle(&client).await;
        let keys = client.json("/v1/account/ann/keys").await;
        assert_eq!(keys["account"]["posting"]["key_auths"][0][0], posting_key("ann"));
        let (_, accounts) = call("get_accounts", json!([["ann"]])).await;
        assert_eq!(accounts["result"][0]["posting"], keys["account"]["posting"]);
        let (_, transaction) = call("get_transaction", json!([id])).await;
        assert_eq!(transaction["result"]["operations"][0][1]["memo"], "true words");
        let (_, references) = call("get_key_references", json!([[posting_key("ann")]])).await;
        assert_eq!(references["result"], json!([["ann"]]));
        assert_eq!(holders().await.1["accounts"], json!(["ann"]));
    }

    town.settle(&client).await;
    nodes[1].fail(Outage::Down);
    assert_eq!(client.get("/v1/account/ann/keys").await.status(), 502);
    assert_eq!(call("get_accounts", json!([["ann"]])).await.0, 502);
    assert_eq!(call("get_transaction", json!([id])).await.0, 502);
    assert_eq!(holders().await, (200, json!({"accounts": []})));
}

#[tokio::test]
async fn a_crowd_costs_one_call_in_each_block() {
    let town = Town::new(TestDatabase::sqlite()).await;
    let client = town.serve().await;
    for block in 1..=2 {
        let pages = join_all([(); 50].map(|()| client.json("/v1/account/ann/history"))).await;
        assert!(pages.iter().all(|page| page["entries"].is_array()));
        assert_eq!(town.cluster.nodes[0].calls("condenser_api.get_account_history"), block);
        town.settle(&client).await;
    }
}

#[tokio::test]
async fn one_visitor_leaves_the_nodes_to_other_visitors_and_to_ingestion() {
    let town = Town::new(TestDatabase::sqlite()).await;
    let env = town.env().with("RPC_MAX_REQUESTS_PER_SEC", 10).with("TRUST_PROXY_HEADERS", true);
    let client = Client::start(env, &town.store, Clock::system()).await;
    town.settle(&client).await;
    let ask = async |address: &str, number: u32| {
        let request = client.request(Method::GET, &format!("/v1/account/nobody{number}/balance"));
        request.header("x-forwarded-for", address).send().await.unwrap().status().as_u16()
    };
    let flood = join_all((0..300).map(|number| ask("192.0.2.1", number)));
    let (flood, other, ()) = tokio::join!(flood, ask("192.0.2.2", 0), town.settle(&client));
    assert_eq!(other, 404);
    assert!(flood.iter().filter(|&&status| status == 429).count() > 200, "{flood:?}");
}

#[tokio::test]
async fn one_client_s_calls_to_the_nodes_follow_their_setting() {
    let town = Town::new(TestDatabase::sqlite()).await;
    // The test's clock stands still, so no ration is renewed.
    for (per_minute, answered) in [(1, 10), (6_000, 30)] {
        let client =
            town.serve_with(town.env().with("MARKET_NODE_CALLS_PER_MIN", per_minute)).await;
        town.settle(&client).await;
        let ask = async |number| client.get(&format!("/v1/account/nobody{number}/keys")).await;
        let replies = join_all((0..30).map(ask)).await;
        assert_eq!(replies.iter().filter(|reply| reply.status() == 404).count(), answered);
        client.running.shutdown().await;
    }
}

#[tokio::test]
async fn the_chain_s_fee_is_kept_for_a_day() {
    let town = Town::new(TestDatabase::sqlite()).await;
    let client = town.serve().await;
    let first = client.json("/v1/chain-fee").await;
    assert_eq!(first["source"], "chain");
    for (minutes, is_kept) in [(24 * 60 - 1, true), (1, false)] {
        town.cluster.clock.advance(Duration::from_mins(minutes));
        assert_eq!(client.json("/v1/chain-fee").await == first, is_kept);
    }
}

#[tokio::test]
async fn nothing_is_broadcast_until_the_client_can_learn_the_fee() {
    let town = Town::new(TestDatabase::sqlite()).await;
    town.cluster.nodes[0].fail_calls("block_api.get_block", Outage::Down);
    let client = town.serve_with(town.env().with("MARKET_FEE_RECIPIENT", "cat")).await;
    assert_eq!(client.json("/v1/instance").await["fee_recipient"], "cat");
    let vote = json!({
        "ref_block_num": 1, "ref_block_prefix": 1, "expiration": "2027-01-01T00:00:00",
        "operations": [["vote", {}]], "signatures": ["00"],
    });
    assert_eq!(client.post("/v1/broadcast", &json!({"trx": vote})).await.0, 503);
    assert_eq!(town.cluster.nodes[0].calls("condenser_api.broadcast_transaction_synchronous"), 0);
}

#[tokio::test]
async fn a_nodes_path_is_never_shown() {
    let town = Town::new(TestDatabase::sqlite()).await;
    let node = town.env().get("BLURT_RPC_NODES").unwrap().trim_end_matches('/').to_owned();
    let client = town.serve_with(town.env().with("BLURT_RPC_NODES", format!("{node}/key"))).await;
    for path in ["/v1/rpc-endpoints", "/v1/rpc-endpoints?probe=1"] {
        assert_eq!(client.json(path).await["endpoints"][0]["url"], node);
    }
}

#[tokio::test]
async fn the_apis_limits_follow_their_settings() {
    let town = Town::new(TestDatabase::sqlite()).await;
    let limits = [
        ("RATE_LIMITS", "on"),
        ("MARKET_MAX_BODY_BYTES", "20000"),
        ("MARKET_LIST_RATE_PER_MIN", "1"),
        ("MARKET_RESOURCE_RATE_PER_MIN", "2"),
    ];
    let client = town
        .serve_with(limits.iter().fold(town.env(), |env, (key, value)| env.with(*key, value)))
        .await;
    town.settle(&client).await;
    let padded = |bytes| json!({"method": "get_block", "params": [1], "pad": "x".repeat(bytes)});
    for (bytes, status) in [(19_000, 200), (20_000, 413), (0, 429)] {
        assert_eq!(client.post("/v1/chain/condenser", &padded(bytes)).await.0, status);
    }
    for status in [200, 429] {
        assert_eq!(client.get("/v1/orderbook").await.status(), status);
    }
}

test_on_both_databases! {
    async fn an_old_accounts_key_is_fetched_at_the_next_start_and_outlives_a_rebuild(store: TestDatabase) {
        let town = Town::new(store).await;
        let client = town.serve().await;
        town.post("ann", "order", crate::world::offer("first", json!({"fee_method": "waived_first_buy"})));
        town.settle(&client).await;
        let shown = async |client: &Client| {
            let book = client.get("/v1/orderbook").await.json::<Value>().await.unwrap();
            book["items"][0]["posting_pubkey"].as_str().map(str::to_owned)
        };
        assert_eq!(client.json("/v1/orderbook").await["items"][0]["account"], "ann");
        assert_eq!(shown(&client).await, None);
        client.running.shutdown().await;

        let client = town.serve().await;
        assert_eq!(eventually(async || shown(&client).await).await, posting_key("ann"));
        client.running.shutdown().await;

        town.cluster.nodes[0].fail_calls("condenser_api.get_accounts", Outage::Down);
        town.cluster.nodes[0].fail_calls("condenser_api.get_key_references", Outage::Down);
        let client = town.serve_with(town.env().with("MARKET_DISABLED_ASSETS", "XRP")).await;
        town.settle(&client).await;
        let profiles = client.json("/v1/profiles?accounts=ann").await;
        assert_eq!(profiles["profiles"]["ann"]["posting_pubkey"], posting_key("ann"));
        let keys = json!({"keys": [posting_key("ann")]});
        assert_eq!(client.post("/v1/chain/key-references", &keys).await.1["accounts"], json!(["ann"]));
    }
}

fn mailbox(digit: &str, end: &str) -> String {
    format!("/v1/login-pairing/{}/{end}", digit.repeat(64))
}

#[tokio::test]
async fn on_postgres_two_devices_pair_through_different_instances() {
    let town = Town::new(TestDatabase::postgres().await).await;
    let (one, other) = (town.serve().await, town.serve().await);
    let bundle = json!({"pid": "a".repeat(64), "ciphertext": "c2VjcmV0"});
    let mut waiting = one.listen(&mailbox("a", "wait")).await;
    assert_eq!(other.get(&mailbox("a", "wait")).await.status(), 503);
    assert_eq!(other.post(&mailbox("a", "deliver"), &bundle).await.0, 200);
    assert_eq!(waiting.next().await, json!({"event": "bundle", "data": bundle}));
    assert_eq!(waiting.next().await, Value::Null);

    assert_eq!(one.post(&mailbox("a", "deliver"), &bundle).await.0, 200);
    assert_eq!(other.post(&mailbox("a", "deliver"), &bundle).await.0, 409);
    assert_eq!(other.listen(&mailbox("a", "wait")).await.next().await["data"], bundle);
}

#[tokio::test]
async fn mailboxes_are_limited_and_expire_after_five_minutes() {
    let town = Town::new(TestDatabase::sqlite()).await;
    let client = town.serve().await;
    let bundle = |digit: &str| json!({"pid": digit.repeat(64)});
    let mut waiting = client.listen(&mailbox("a", "wait")).await;
    assert_eq!(client.post(&mailbox("b", "deliver"), &bundle("b")).await.0, 200);
    let mut tx = super::client::open_tables(&town.store).await.write().await.unwrap();
    let fill = gangway_core::sql!(
        "WITH RECURSIVE n (i) AS (SELECT 3 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
         INSERT INTO market_mailboxes (pid, has_waiter, expires_at) SELECT i, 0, $1 FROM n",
        town.cluster.clock.now() + Duration::from_mins(5)
    );
    tx.execute(fill).await.unwrap();
    tx.commit().await.unwrap();
    let (status, refusal) = client.post(&mailbox("c", "deliver"), &bundle("c")).await;
    assert_eq!((status, &refusal["code"]), (503, &json!("rate_limited")));

    town.cluster.clock.advance(Duration::from_mins(5));
    assert_eq!(waiting.next().await, json!({"event": "expired", "data": {}}));
    for free_again in ["b", "c"] {
        assert_eq!(client.post(&mailbox(free_again, "deliver"), &bundle(free_again)).await.0, 200);
    }
}

#[tokio::test]
async fn the_oldest_page_of_a_history_is_served_though_a_node_refuses_its_limit() {
    let town = Town::new(TestDatabase::sqlite()).await;
    for name in ["One", "Two", "Three"] {
        town.post("ann", "profile", json!({"display_name": name}));
    }
    let client = town.serve().await;
    let page = client.json("/v1/account/ann/history?from=2&limit=50").await;
    let numbers = page["entries"].as_array().unwrap().iter().map(|entry| entry[0].clone());
    assert_eq!(numbers.collect::<Value>(), json!([1, 2]));
}
