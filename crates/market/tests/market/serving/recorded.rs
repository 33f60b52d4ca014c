//! The first corpus gives the recorded answer to every request, and the recorded events at every
//! step.

mod compare;
mod second;
mod stand_ins;
mod upgrade;

use std::collections::HashMap;
use std::sync::Arc;

use gangway_chain::Pool;
use gangway_core::config::Config;
use gangway_core::testing::TestDatabase;
use gangway_core::{Clock, ManualClock, Random, test_on_both_databases};
use gangway_market::{Feed, Indexer, Settings};
use gangway_testkit::{Replay, json, lines};
use gangway_web::Context;
use reqwest::Response;
use serde_json::Value;

use self::compare::{difference, entries, head_difference, items, text};
use super::client::{Client, open_tables};

/// These follow the clock too, but ours stands where the recording's did.
const NOT_VOLATILE_HERE: &str = "reputation_score";

fn clock_at(setting: &str) -> ManualClock {
    ManualClock::new(text(&json("morphit/conformance/config.json")[setting]).parse().unwrap())
}

async fn serve(node: &Arc<Replay>, store: &TestDatabase, clock: &ManualClock) -> Client {
    let env = Replay::morphit_env().with("BLURT_RPC_NODES", node.serve().await);
    Client::start(env, store, clock.clock()).await
}

fn assert_head(reply: &Response, recorded: &Value) {
    assert_eq!(head_difference(reply, recorded), None, "{}", recorded["name"]);
}

fn volatile(fields: &[&str]) -> Value {
    serde_json::json!({ "volatile": fields })
}

async fn assert_answers(client: &Client, recorded: impl IntoIterator<Item = Value>) {
    let (mut asked, mut differences) = (0, Vec::new());
    for line in recorded {
        let mut request =
            client.request(text(&line["method"]).parse().unwrap(), text(&line["path"]));
        for (name, value) in entries(&line["request_headers"]) {
            request = request.header(name, text(value));
        }
        let reply = request.send().await.unwrap();
        assert_head(&reply, &line);

        let free = items(&line["volatile"]).map(text).filter(|name| *name != NOT_VOLATILE_HERE);
        let free: Vec<_> = free.chain((line["status"] != 200).then_some("message")).collect();
        let body = reply.bytes().await.unwrap();
        let body =
            if body.is_empty() { Value::Null } else { serde_json::from_slice(&body).unwrap() };
        let found = difference(&body, &line["body"], &volatile(&free));
        differences.extend(found.map(|found| format!("{}: body{found}", line["name"])));
        asked += 1;
    }
    assert!(asked > 0 && differences.is_empty(), "{}", differences.join("\n"));
}

async fn force_sweep(node: &Arc<Replay>, store: &TestDatabase, clock: Clock) {
    let db = open_tables(store).await;
    let settings = Settings::read(&mut Config::new(Replay::morphit_env())).unwrap();
    let pool = Arc::new(Pool::new(settings.pool.clone(), node.clone(), clock.clone()));
    let context = Context::new(db, clock, Random::system()).unwrap();
    Indexer::new(settings, pool, Feed::default(), &context).force_sweep().await.unwrap();
    context.db.close().await;
}

test_on_both_databases! {
    async fn every_request_is_answered_as_recorded(store: TestDatabase) {
        let (node, clock) = (Replay::morphit(), clock_at("recorded_at"));
        let client = serve(&node, &store, &clock).await;
        client.reaches(node.last_block(), node.last_block()).await;
        let recorded = lines("morphit/conformance/http.jsonl");
        assert_answers(&client, recorded.clone()).await;

        for mut line in recorded.into_iter().filter(|line| line.get("body_after").is_some()) {
            clock.set(text(&line["valid_until"]).parse().unwrap());
            line["body"] = line["body_after"].take();
            let after = client.json(text(&line["path"])).await;
            assert_eq!(difference(&after, &line["body"], &volatile(&[NOT_VOLATILE_HERE])), None);
        }
    }

    async fn fresh_requests_are_answered_as_recorded_after_a_sweep(store: TestDatabase) {
        let (node, clock) = (Replay::morphit(), clock_at("fresh_recorded_at"));
        let client = serve(&node, &store, &clock).await;
        client.reaches(node.last_block(), node.last_block()).await;
        // A restart would fetch the placeholders' keys, which the recording lacks. The stream ends
        // once the book shows the sweep.
        let mut book = client.listen("/v1/orderbook/stream").await;
        force_sweep(&node, &store, clock.clock()).await;
        while !book.next().await.is_null() {}
        assert_answers(&client, lines("morphit/conformance/http-fresh.jsonl")).await;
    }

    async fn every_stream_sends_the_recorded_events(store: TestDatabase) {
        let recorded = json("morphit/conformance/sse.json");
        let steps = recorded["steps"].as_array().unwrap();
        let reach = |step: &Value| {
            ["head", "irreversible"].map(|key| u32::try_from(step[key].as_u64().unwrap()).unwrap())
        };
        let (node, [head, last_final]) = (Replay::morphit(), reach(&steps[0]));
        node.move_to(head, last_final);
        let client = serve(&node, &store, &clock_at("recorded_at")).await;
        client.reaches(last_final, head).await;

        let mut listeners = HashMap::new();
        for stream in recorded["streams"].as_array().unwrap() {
            let listener = client.listen(text(&stream["path"])).await;
            assert_head(&listener.reply, stream);
            listeners.insert(text(&stream["name"]), listener);
        }
        for step in steps {
            let [head, last_final] = reach(step);
            node.move_to(head, last_final);
            client.reaches(last_final, head).await;
            for (&name, listener) in &mut listeners {
                for event in step["events"][name].as_array().into_iter().flatten() {
                    let found = difference(&listener.next().await, event, &volatile(&["directory_updated_at"]));
                    assert_eq!(found, None, "{name}, at {}", step["note"]);
                }
                assert_eq!(listener.stray().await, None, "{name}, at {}", step["note"]);
            }
        }
    }
}
