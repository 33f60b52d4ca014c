//! The corpus gives the recorded answer to every request, and the recorded events at every step.

use std::collections::HashMap;
use std::sync::Arc;

use gangway_chain::Pool;
use gangway_core::config::Config;
use gangway_core::db::{Access, Database, DatabaseUrl};
use gangway_core::testing::TestDatabase;
use gangway_core::{Clock, ManualClock, Random, test_on_both_databases};
use gangway_market::{Feed, Indexer, Settings};
use gangway_testkit::{Replay, json, lines};
use gangway_web::Context;
use reqwest::Response;
use serde_json::Value;

use super::client::{Client, header};

/// These follow the clock too, but ours stands where the recording's did.
const NOT_VOLATILE_HERE: &str = "reputation_score";

fn clock_at(setting: &str) -> ManualClock {
    ManualClock::new(text(&json("morphit/conformance/config.json")[setting]).parse().unwrap())
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

async fn serve(node: &Arc<Replay>, store: &TestDatabase, clock: &ManualClock) -> Client {
    let env = Replay::morphit_env().with("BLURT_RPC_NODES", node.serve().await);
    Client::start(env, store, clock.clock()).await
}

/// Where two values first differ. `4` equals `4.0`, and a volatile field need only be there.
fn difference(ours: &Value, theirs: &Value, volatile: &[&str]) -> Option<String> {
    match (ours, theirs) {
        (Value::Number(a), Value::Number(b)) if a.as_f64() == b.as_f64() => None,
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            let within = |(at, (a, b))| Some(format!("[{at}]{}", difference(a, b, volatile)?));
            a.iter().zip(b).enumerate().find_map(within)
        }
        (Value::Object(a), Value::Object(b))
            if a.len() == b.len() && a.keys().all(|key| b.contains_key(key)) =>
        {
            let mut stable = a.keys().filter(|key| !volatile.contains(&key.as_str()));
            stable
                .find_map(|key| Some(format!(".{key}{}", difference(&a[key], &b[key], volatile)?)))
        }
        _ => (ours != theirs).then(|| format!(" is {ours}, but was recorded as {theirs}")),
    }
}

fn assert_head(reply: &Response, recorded: &Value) {
    let name = &recorded["name"];
    assert_eq!(reply.status().as_u16(), recorded["status"], "{name}");
    for (key, value) in entries(&recorded["headers"]) {
        if !(reply.status() == 204 && key == "content-type") {
            assert_eq!(header(reply, key), value.as_str(), "{name}: {key}");
        }
    }
    for key in ["access-control-allow-origin", "vary"] {
        assert_eq!(header(reply, key), recorded["headers"][key].as_str(), "{name}: {key}");
    }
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

        let volatile = line["volatile"].as_array().into_iter().flatten().map(text);
        let volatile = volatile.filter(|name| *name != NOT_VOLATILE_HERE);
        let volatile: Vec<_> =
            volatile.chain((line["status"] != 200).then_some("message")).collect();
        let body = reply.bytes().await.unwrap();
        let body =
            if body.is_empty() { Value::Null } else { serde_json::from_slice(&body).unwrap() };
        let found = difference(&body, &line["body"], &volatile);
        differences.extend(found.map(|found| format!("{}: body{found}", line["name"])));
        asked += 1;
    }
    assert!(asked > 0 && differences.is_empty(), "{}", differences.join("\n"));
}

async fn force_sweep(node: &Arc<Replay>, store: &TestDatabase, clock: Clock) {
    let url: DatabaseUrl = store.url().parse().unwrap();
    let url = url.file_for("market").unwrap_or(url);
    let db = Database::open(&url, Access::Guest, &[]).await.unwrap();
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
            assert_eq!(difference(&after, &line["body"], &[NOT_VOLATILE_HERE]), None);
        }
    }

    async fn fresh_requests_are_answered_as_recorded_after_a_sweep(store: TestDatabase) {
        let (node, clock) = (Replay::morphit(), clock_at("fresh_recorded_at"));
        let client = serve(&node, &store, &clock).await;
        client.reaches(node.last_block(), node.last_block()).await;
        client.running.shutdown().await;
        force_sweep(&node, &store, clock.clock()).await;
        let client = serve(&node, &store, &clock).await;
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
                    let found = difference(&listener.next().await, event, &["directory_updated_at"]);
                    assert_eq!(found, None, "{name}, at {}", step["note"]);
                }
                assert_eq!(listener.stray().await, None, "{name}, at {}", step["note"]);
            }
        }
    }
}
