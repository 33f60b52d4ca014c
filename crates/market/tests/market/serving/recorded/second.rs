//! The second corpus and its variants: every verdict, stream event and response.
//!
//! A run lists all its differences. To work on some routes alone, name the starts of their lines:
//! `CORPUS_LINES=feed,bids cargo test --test market recorded::second`. The verdicts are named
//! `verdict/<op id>`, and the streams `stream/<name>`.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use gangway_core::config::Env;
use gangway_core::testing::TestDatabase;
use gangway_core::{ManualClock, sql, test_on_both_databases};
use gangway_testkit::{Replay, bytes, json, lines};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::compare::{difference, entries, head_difference, items, text, xml};
use super::stand_ins::{CORPUS, StandIns};
use crate::serving::client::{Client, Listener, explorers_are_heard, header, open_tables};

/// How long an answer that follows an outside service may take to become the recorded one.
const SETTLING: Duration = Duration::from_secs(20);

/// Changes a recorded line where Market departs from the reference on purpose.
fn with_departures(variant: &str, mut line: Value) -> Value {
    // The recorded quotes for BLURT and BTC would be underpaid, so Market quotes the fees in force.
    // In the main run, a release has doubled them.
    if line["name"] == "listing-fee" && matches!(variant, "" | "average") {
        let (blurt, satoshis) = if variant.is_empty() { (250.0, 884) } else { (125.0, 442) };
        let quote = &mut line["body"];
        let [per_blurt, per_btc] =
            ["blurt_price_fiat", "btc_price_fiat"].map(|key| quote[key].as_f64().unwrap());
        quote["base_fee_blurt"] = json!(blurt);
        quote["base_fee_fiat"] = json!(blurt * per_blurt);
        quote["base_fee_blurt_live"] = json!(false);
        quote["btc_fee_satoshis"] = json!(satoshis);
        quote["btc_fee_fiat"] = json!(f64::from(satoshis) / 1e8 * per_btc);
        quote["btc_fee_live"] = json!(false);
    }
    line
}

/// A fresh Market that replays the main run or one variant.
pub(super) struct Run {
    pub client: Client,
    pub stand_ins: Arc<StandIns>,
    pub env: Env,
    variant: &'static str,
    pub last_block: u32,
    /// The recorded verdicts, by block, transaction and op.
    verdicts: BTreeMap<[u32; 3], Value>,
    /// The `ETag` and the `next_cursor` of each line that was sent.
    earlier: HashMap<String, (Option<String>, Value)>,
    differences: Vec<String>,
}

fn number(value: &Value) -> u32 {
    value.as_u64().unwrap().try_into().unwrap()
}

fn is_chosen(name: &str) -> bool {
    let chosen = std::env::var("CORPUS_LINES").ok();
    chosen.is_none_or(|starts| starts.split(',').any(|start| name.starts_with(start)))
}

impl Run {
    /// Starts the variant with this name, or the main run if the name is empty. The node shows
    /// blocks through `block`, or else through the run's last one.
    pub(super) async fn start(
        variant: &'static str,
        store: &TestDatabase,
        block: Option<u32>,
    ) -> Self {
        let variants = json(&format!("{CORPUS}/variants.json"));
        let changes = items(&variants).find(|it| it["name"] == variant).unwrap_or(&Value::Null);
        let mut config = json(&format!("{CORPUS}/config.json"));
        for (name, value) in entries(&changes["config"]) {
            config[name] = value.clone();
        }
        let stand_ins = StandIns::start(&changes["down"]).await;
        let settings = Replay::settings_of(&config).into_iter();
        let env = settings.map(|(key, it)| (key, it.replace("{outside}", &stand_ins.outside_url)));
        let env = Env::from_iter(env).with("BLURT_RPC_NODES", &stand_ins.node_url);

        let mut verdicts = lines(&format!("{CORPUS}/verdicts.jsonl"));
        if !variant.is_empty() {
            // This file may be empty.
            let differing = bytes(&format!("{CORPUS}/verdicts-{variant}.jsonl"));
            let differing = serde_json::Deserializer::from_slice(&differing).into_iter::<Value>();
            verdicts.extend(differing.map(Result::unwrap));
        }
        let place =
            |it: &Value| ["block_num", "trx_in_block", "op_in_trx"].map(|key| number(&it[key]));
        let verdicts = verdicts.into_iter().map(|verdict| (place(&verdict), verdict)).collect();

        let last_block = number(&config["last_block"]);
        let block = block.unwrap_or(last_block);
        stand_ins.chain.move_to(block, block);
        let clock = ManualClock::new(text(&config["recorded_at"]).parse().unwrap());
        let client = Client::start(env.clone(), store, clock.clock()).await;
        client.reaches(block, block).await;
        explorers_are_heard(store, clock.now()).await;
        let (earlier, differences) = Default::default();
        Self { client, stand_ins, env, variant, last_block, verdicts, earlier, differences }
    }

    /// Compares the verdicts through `block`. Some wait for an explorer's answer.
    pub(super) async fn check_verdicts(&mut self, store: &TestDatabase, block: u32) {
        let (db, deadline) = (open_tables(store).await, Instant::now() + SETTLING);
        let found = loop {
            let logged = sql!(
                "SELECT block, trx_in_block, op_in_trx, status, reason FROM market_log
                 WHERE status IS NOT NULL"
            );
            let logged: Vec<(u32, u32, u32, String, Option<String>)> =
                db.read().await.unwrap().all(logged).await.unwrap();
            let ours = logged.into_iter().map(|it| ([it.0, it.1, it.2], json!([it.3, it.4])));
            let found = self.verdict_differences(ours.collect(), block);
            if found.is_empty() || Instant::now() > deadline {
                break found;
            }
            sleep(Duration::from_millis(100)).await;
        };
        db.close().await;
        self.differences.extend(found);
    }

    fn verdict_differences(&self, mut ours: BTreeMap<[u32; 3], Value>, block: u32) -> Vec<String> {
        let mut found = Vec::new();
        for (place, theirs) in self.verdicts.range(..[block + 1, 0, 0]) {
            let ours = ours.remove(place).unwrap_or_default();
            let takes_any_reason = theirs.get("outside").is_some()
                || theirs["reason"].as_str().is_some_and(|it| it.starts_with("handler_threw"));
            if ours[0] != theirs["status"] || (ours[1] != theirs["reason"] && !takes_any_reason) {
                found.push(format!("verdict/{}: {ours} for {theirs}", text(&theirs["op_id"])));
            }
        }
        found.extend(ours.keys().map(|place| format!("verdict/unrecorded: at {place:?}")));
        found.retain(|line| is_chosen(line));
        found
    }

    async fn check_streams(&mut self, steps: &Value) {
        let mut listeners = BTreeMap::<String, Listener>::new();
        for step in items(steps) {
            let (head, last_final) = (number(&step["head"]), number(&step["irreversible"]));
            self.stand_ins.chain.move_to(head, last_final);
            self.client.reaches(last_final, head).await;
            for stream in items(&step["open"]) {
                let name = format!("stream/{}", text(&stream["name"]));
                let reply = self.client.get(text(&stream["path"])).await;
                match head_difference(&reply, stream) {
                    Some(found) => self.note(&name, &found),
                    None => {
                        _ = listeners.insert(text(&stream["name"]).to_owned(), Listener::new(reply))
                    }
                }
            }
            self.check_lines(items(&step["requests"]).cloned()).await;
            for (name, listener) in &mut listeners {
                let mut expected = Vec::from_iter(items(&step["events"][name]).cloned());
                let is_closed = items(&step["closed"]).any(|it| it == name);
                expected.extend(is_closed.then_some(Value::Null));
                let mut heard = Vec::new();
                for _ in &expected {
                    heard.extend(timeout(SETTLING, listener.next()).await);
                }
                if !is_closed {
                    heard.extend(listener.stray().await);
                }
                if let Some(found) = difference(&heard.into(), &expected.into(), &Value::Null) {
                    self.note(&format!("stream/{name}"), &format!("at {}: {found}", step["note"]));
                }
            }
            listeners.retain(|name, _| !items(&step["closed"]).any(|it| it == name));
        }
    }

    pub(super) async fn check_lines(&mut self, recorded: impl IntoIterator<Item = Value>) {
        let deadline = Instant::now() + SETTLING;
        for line in recorded {
            let line = with_departures(self.variant, line);
            self.stand_ins.is_node_down.fetch_or(line["node_down"] == true, SeqCst);
            if !is_chosen(text(&line["name"])) {
                continue;
            }
            let mut found = self.send(&line).await;
            while found.is_some() && line["settle"] == true && Instant::now() < deadline {
                sleep(Duration::from_millis(100)).await;
                found = self.send(&line).await;
            }
            found.iter().for_each(|found| self.note(text(&line["name"]), found));
        }
    }

    /// Sends a line's request, and says where the response first differs.
    async fn send(&mut self, line: &Value) -> Option<String> {
        let mut path = text(&line["path"]).to_owned();
        if let Some(name) = line["cursor_from"].as_str() {
            let (start, _) = path.split_once("cursor=").unwrap();
            path = format!("{start}cursor={}", self.earlier[name].1.as_str().unwrap_or_default());
        }
        let mut request = self.client.request(text(&line["method"]).parse().unwrap(), &path);
        let mut headers = BTreeMap::new();
        if let Some(body) = line["request_body"].as_str() {
            request = request.body(body.to_owned());
            headers.insert("content-type", "application/json");
        }
        headers.extend((line["chunked"] == true).then_some(("transfer-encoding", "chunked")));
        let tag = line["etag_from"].as_str().and_then(|name| self.earlier[name].0.as_deref());
        headers.extend(tag.map(|tag| ("if-none-match", tag)));
        headers.extend(entries(&line["request_headers"]).map(|(name, it)| (&**name, text(it))));
        let request = headers.into_iter().fold(request, |all, (name, it)| all.header(name, it));

        let broadcasts = self.stand_ins.broadcasts.load(SeqCst);
        let reply = request.send().await.unwrap();
        let (head, tag) =
            (head_difference(&reply, line), header(&reply, "etag").map(str::to_owned));
        let (mut ours, theirs) = (body_of(reply).await, &line["body"]);
        self.earlier.insert(text(&line["name"]).to_owned(), (tag, ours["next_cursor"].clone()));

        let is_relayed = self.stand_ins.broadcasts.load(SeqCst) > broadcasts;
        let message = ours["message"].as_str().unwrap_or_default();
        if let Some(head) = head {
            Some(format!("{head} ({message})"))
        } else if line["relayed"].as_bool().is_some_and(|expected| expected != is_relayed) {
            Some(format!("relayed is {is_relayed}"))
        } else if line["message_has"].as_str().is_some_and(|part| !message.contains(part)) {
            Some(format!("the message {message:?} lacks {}", line["message_has"]))
        } else {
            if ours["next_cursor"].is_string() && theirs["next_cursor"].is_string() {
                ours["next_cursor"] = theirs["next_cursor"].clone();
            }
            let theirs = theirs.as_str().map_or_else(|| theirs.clone(), xml);
            difference(&ours, &theirs, line).map(|found| format!("body{found}"))
        }
    }

    fn note(&mut self, name: &str, found: &str) {
        self.differences.extend(is_chosen(name).then(|| format!("{name}: {found}")));
    }

    pub(super) fn assert_no_differences(&self) {
        let (count, list) = (self.differences.len(), self.differences.join("\n"));
        assert!(count == 0, "{count} differences:\n{list}");
    }
}

/// A body as a value: JSON as it is, a stream as its events, and XML as its tags.
async fn body_of(reply: reqwest::Response) -> Value {
    let media_type = header(&reply, "content-type").unwrap_or_default().to_owned();
    if media_type == "text/event-stream" {
        let (mut listener, mut events) = (Listener::new(reply), Vec::new());
        while let event @ Value::Object(_) = listener.next().await {
            events.push(event);
        }
        return events.into();
    }
    match reply.text().await.unwrap() {
        body if body.is_empty() => Value::Null,
        body if media_type.contains("xml") => xml(&body),
        body => serde_json::from_str(&body).unwrap_or(body.into()),
    }
}

test_on_both_databases! {
    async fn the_main_run_replays_as_recorded(store: TestDatabase) {
        let steps = &json(&format!("{CORPUS}/sse.json"))["steps"];
        let first = number(&steps[0]["irreversible"]);
        let mut run = Run::start("", &store, Some(first)).await;
        run.check_verdicts(&store, first).await;
        run.check_streams(steps).await;
        if run.differences.iter().all(|found| !found.starts_with("verdict/")) {
            run.check_verdicts(&store, run.last_block).await;
        }
        run.check_lines(lines(&format!("{CORPUS}/http.jsonl"))).await;
        run.assert_no_differences();
    }

    async fn the_variant_without_branding_or_feeds_replays_as_recorded(store: TestDatabase) {
        replay_variant("bare", &store).await;
    }

    async fn the_variant_with_an_outage_replays_as_recorded(store: TestDatabase) {
        replay_variant("outage", &store).await;
    }

    async fn the_variant_in_euros_replays_as_recorded(store: TestDatabase) {
        replay_variant("euro", &store).await;
    }

    async fn the_variant_with_averaged_prices_replays_as_recorded(store: TestDatabase) {
        replay_variant("average", &store).await;
    }
}

async fn replay_variant(variant: &'static str, store: &TestDatabase) {
    let mut run = Run::start(variant, store, None).await;
    run.check_verdicts(store, run.last_block).await;
    run.check_lines(lines(&format!("{CORPUS}/http-{variant}.jsonl"))).await;
    run.assert_no_differences();
}

#[test]
fn no_variant_is_left_out() {
    let variants = json(&format!("{CORPUS}/variants.json"));
    let names = Vec::from_iter(items(&variants).map(|variant| text(&variant["name"])));
    assert_eq!(names, ["bare", "outage", "euro", "average"]);
}
