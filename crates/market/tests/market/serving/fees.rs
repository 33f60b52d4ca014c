//! Fees in BTC and XMR, the quote, and the operator's earnings.

use std::time::Duration;

use gangway_core::config::{Config, Env};
use gangway_core::testing::TestDatabase;
use gangway_core::{sql, test_on_both_databases};
use gangway_devnet::key;
use gangway_graphene::operations::Transfer;
use gangway_graphene::{Asset, Operation, Role};
use gangway_market::{Digest, Settings};
use serde_json::{Value, json};

use super::client::{Client, explorers_are_heard, open_tables, until};
use super::discovery::bid;
use super::outside::{Outside, Reply};
use super::town::{Town, column};
use crate::world::{World, offer};

const ADDRESS: &str = "bc1qours";

/// A town whose Market asks three Bitcoin explorers, two of which must agree, for 1,000 satoshis.
struct Rig {
    town: Town,
    outside: Outside,
    env: Env,
}

/// The transaction that pays for the order with this permlink.
fn tx_id(permlink: &str) -> String {
    format!("{:0>64}", const_hex::encode(permlink))
}

fn paying(permlink: &str, satoshis: u64, is_confirmed: bool) -> Reply {
    let outputs = [(ADDRESS, 1), ("bc1qchange", 5_000), (ADDRESS, satoshis - 1)]
        .map(|(address, value)| json!({"scriptpubkey_address": address, "value": value}));
    let status = json!({"confirmed": is_confirmed});
    Reply::Json(json!({"txid": tx_id(permlink).to_uppercase(), "vout": outputs, "status": status}))
}

impl Rig {
    async fn new(store: TestDatabase) -> Self {
        let (town, outside) = (Town::new(store).await, Outside::start().await);
        let explorers = ["/a", "/b", "/c"].map(|path| outside.url(path)).join(",");
        let env = (town.env().with("MARKET_BTC_EXPLORER_URLS", explorers))
            .with("MARKET_BTC_MIN_SUCCESSFUL_RESPONSES", 2)
            .with("MARKET_BTC_FEE_ADDRESS", ADDRESS)
            .with("MARKET_BTC_FEE_SATOSHIS", 1_000)
            .with("MARKET_FX_FEED_ENABLED", false);
        Self { town, outside, env }
    }

    async fn serve(&self) -> Client {
        let client = self.town.serve_with(self.env.clone()).await;
        self.town.settle(&client).await;
        client
    }

    fn place(&self, owner: &str, permlink: &str) {
        let fee = json!({"fee_method": "btc", "external_tx_id": tx_id(permlink)});
        self.town.post(owner, "order", offer(permlink, fee));
    }

    fn answer(&self, explorer: &str, permlink: &str, reply: Reply) {
        self.outside.reply(&format!("/{explorer}/tx/{}", tx_id(permlink)), reply);
    }

    fn pay(&self, permlink: &str, satoshis: u64, is_confirmed: bool) {
        for explorer in ["a", "b", "c"] {
            self.answer(explorer, permlink, paying(permlink, satoshis, is_confirmed));
        }
    }

    async fn rest(&self) {
        explorers_are_heard(&self.town.store, self.town.cluster.clock.now()).await;
    }

    async fn digest(&self, store: &TestDatabase) -> String {
        let settings = Settings::read(&mut Config::new(self.env.clone())).unwrap();
        Digest::of(&open_tables(store).await, &settings).await.unwrap().digest
    }

    /// The digest of a second instance that reads the whole chain now, once it is `expected`.
    async fn assert_a_later_sync_reaches(&self, expected: &str) {
        let (store, clock) = (TestDatabase::sqlite(), self.town.cluster.clock.clock());
        let late = Client::start(self.env.clone(), &store, clock).await;
        self.town.settle(&late).await;
        let settings = Settings::read(&mut Config::new(self.env.clone())).unwrap();
        let db = open_tables(&store).await;
        let agrees =
            async || Digest::of(&db, &settings).await.is_ok_and(|it| it.digest == expected);
        until("the same digest", agrees).await;
    }
}

/// Each order's fee status, by its permlink.
async fn statuses(client: &Client, owner: &str) -> Value {
    let orders = client.json(&format!("/v1/orders/{owner}")).await;
    let pair = |it: &Value| (it["permlink"].as_str().unwrap().to_owned(), it["fee_status"].clone());
    orders["items"].as_array().unwrap().iter().map(pair).collect()
}

test_on_both_databases! {
    async fn a_fee_that_confirms_later_lists_its_order_with_no_new_block(store: TestDatabase) {
        let rig = Rig::new(store).await;
        let client = rig.serve().await;
        let mut stream = client.listen("/v1/orderbook/stream").await;
        assert_eq!(stream.next().await["event"], "snapshot");
        rig.pay("slow", 850, false);
        rig.place("ann", "slow");
        rig.town.settle(&client).await;
        rig.rest().await;
        assert_eq!(statuses(&client, "ann").await, json!({"slow": "pending_external"}));
        let pending = rig.digest(&rig.town.store).await;
        let feed = async || column(&client.json("/rss/orderbook.json").await, "id");
        assert_eq!(feed().await, json!([]));

        rig.pay("slow", 850, true);
        rig.town.cluster.clock.advance(Duration::from_secs(5));
        let event = stream.next().await;
        assert_eq!([&event["event"], &event["data"]["permlink"]], ["order_upserted", "slow"]);
        assert_eq!(column(&client.json("/v1/orderbook").await, "permlink"), json!(["slow"]));
        assert_eq!(feed().await, json!(["morphit:order:ann:slow"]));
        let verified = rig.digest(&rig.town.store).await;
        assert_ne!(verified, pending);
        rig.assert_a_later_sync_reaches(&verified).await;
    }

    async fn a_review_that_found_the_fee_pending_is_judged_again(store: TestDatabase) {
        let rig = Rig::new(store).await;
        rig.place("ann", "cited");
        rig.town.cluster.produce();
        rig.town.get_acquainted("ben", "ann", "cited");
        rig.town.post("ben", "feedback", json!({"subject": "ann", "rating": 5, "order_permlink": "cited"}));
        let client = rig.serve().await;
        rig.rest().await;
        let reviews = async || client.json("/v1/accounts/ann/feedback").await["summary"]["count"].clone();
        assert_eq!(reviews().await, 0);

        rig.pay("cited", 1_000, true);
        rig.town.cluster.clock.advance(Duration::from_secs(5));
        until("the review", async || reviews().await == 1).await;
        assert_eq!(statuses(&client, "ann").await, json!({"cited": "verified"}));
        rig.assert_a_later_sync_reaches(&rig.digest(&rig.town.store).await).await;
    }

    async fn a_bid_that_found_the_fee_pending_counts_only_if_the_fee_was_paid(store: TestDatabase) {
        let rig = Rig::new(store).await;
        for permlink in ["paid", "short"] {
            rig.place("ann", permlink);
            rig.town.cluster.produce();
            bid(&rig.town, &[(permlink, 300)]);
        }
        let client = rig.serve().await;
        rig.rest().await;
        let bids = async || client.json("/v1/orderbook/featured/bids?account=ann").await["bids"].take();
        assert_eq!(bids().await, json!([]));

        rig.pay("paid", 1_000, true);
        rig.pay("short", 849, true);
        rig.town.cluster.clock.advance(Duration::from_secs(5));
        rig.rest().await;
        assert_eq!(statuses(&client, "ann").await, json!({"paid": "verified", "short": "underpaid"}));
        let bids = bids().await;
        assert_eq!(json!([bids[0]["order_permlink"], bids[0]["is_visible"], bids[1]]), json!(["paid", true, null]));
        rig.assert_a_later_sync_reaches(&rig.digest(&rig.town.store).await).await;
    }

    async fn an_answer_overrules_the_attestations_that_came_before_it(store: TestDatabase) {
        let rig = Rig::new(store).await;
        rig.place("ann", "short");
        for attestor in ["ben", "cat"] {
            rig.town.post(attestor, "order", offer("free", json!({"fee_method": "waived_first_buy"})));
            rig.town.list(attestor, "loyal", json!({}));
            rig.town.post(attestor, "fee_attest", json!({"order_account": "ann", "order_permlink": "short"}));
        }
        let client = rig.serve().await;
        rig.rest().await;
        assert_eq!(statuses(&client, "ann").await["short"], "verified_by_attestation");

        rig.pay("short", 849, true);
        rig.town.cluster.clock.advance(Duration::from_secs(5));
        until("the answer", async || statuses(&client, "ann").await["short"] == "underpaid").await;
        rig.assert_a_later_sync_reaches(&rig.digest(&rig.town.store).await).await;
    }

    async fn a_rebuild_reads_the_answers_from_the_log_and_judges_them_anew(store: TestDatabase) {
        let mut rig = Rig::new(store).await;
        for (permlink, satoshis) in [("enough", 850), ("short", 849)] {
            rig.pay(permlink, satoshis, true);
            rig.place("ann", permlink);
        }
        let client = rig.serve().await;
        rig.rest().await;
        assert_eq!(statuses(&client, "ann").await, json!({"enough": "verified", "short": "underpaid"}));
        let (digest, original) = (rig.digest(&rig.town.store).await, rig.env.clone());
        client.running.shutdown().await;

        for (key, value, expected) in [
            ("MARKET_BTC_FEE_SATOSHIS", "999", ["verified"; 2]),
            ("MARKET_BTC_FEE_ADDRESS", "bc1qother", ["pending_external"; 2]),
            ("MARKET_BTC_FEE_ADDRESS", "BC1QOURS", ["verified", "underpaid"]),
        ] {
            rig.env = original.clone().with("MARKET_BTC_EXPLORER_URLS", "none").with(key, value);
            let client = rig.serve().await;
            assert_eq!(statuses(&client, "ann").await, json!({"enough": expected[0], "short": expected[1]}));
            client.running.shutdown().await;
        }
        assert_eq!(rig.digest(&rig.town.store).await, digest);
    }
}

#[tokio::test]
async fn two_explorers_must_agree_and_a_silent_one_holds_nothing_up() {
    let rig = Rig::new(TestDatabase::sqlite()).await;
    let paid = |permlink, satoshis| paying(permlink, satoshis, true);
    for (permlink, replies) in [
        ("agreed", [Reply::Silence, paid("agreed", 900), paid("agreed", 900)]),
        ("alone", [paid("alone", 900), Reply::Unavailable, paid("another", 900)]),
        ("disputed", [paid("disputed", 900), paid("disputed", 901), paid("disputed", 902)]),
        ("unsure", [paid("unsure", 900), paying("unsure", 900, false), Reply::Unavailable]),
        ("little", [paying("little", 9, false), paying("little", 9, false), paid("little", 900)]),
    ] {
        ["a", "b", "c"].into_iter().zip(replies).for_each(|(at, it)| rig.answer(at, permlink, it));
        rig.place("ann", permlink);
    }
    let client = rig.serve().await;
    rig.rest().await;
    let pending = "pending_external";
    let expected = json!({
        "agreed": "verified", "alone": pending, "disputed": pending, "unsure": pending,
        "little": "underpaid",
    });
    assert_eq!(statuses(&client, "ann").await, expected);
}

#[tokio::test]
async fn a_pending_fee_is_asked_about_less_and_less_often_and_not_for_ever_once_its_order_is_closed()
 {
    let rig = Rig::new(TestDatabase::sqlite()).await;
    for permlink in ["open", "closed"] {
        rig.place("ann", permlink);
    }
    rig.town.post("ann", "order_cancel", json!({"permlink": "closed"}));
    rig.town.cluster.finalize();
    let client = rig.town.serve_with(rig.env.clone()).await;
    let asked = |permlink| rig.outside.requests(&format!("/a/tx/{}", tx_id(permlink)));
    until("the first question", async || asked("open") == 1).await;
    let mut counts = Vec::new();
    for _ in 0..6 {
        rig.rest().await;
        counts.push(asked("open"));
        rig.town.cluster.clock.advance(Duration::from_secs(5));
    }
    assert_eq!((counts, asked("closed")), (vec![1, 2, 2, 3, 3, 3], 3));

    rig.rest().await;
    let db = open_tables(&rig.town.store).await;
    let mut tx = db.write().await.unwrap();
    tx.execute(sql!("UPDATE market_fee_inquiries SET attempts = 30")).await.unwrap();
    tx.commit().await.unwrap();
    let before = asked("open");
    rig.town.wait(Duration::from_hours(24));
    rig.town.settle(&client).await;
    rig.rest().await;
    assert_eq!((asked("open"), asked("closed")), (before + 1, before));
}

#[tokio::test]
async fn a_fee_that_confirms_after_its_order_has_closed_counts_as_it_does_on_a_later_sync() {
    let rig = Rig::new(TestDatabase::sqlite()).await;
    rig.pay("quick", 1_000, false);
    rig.place("ann", "quick");
    rig.town.post("ann", "order_complete", json!({"permlink": "quick"}));
    let client = rig.serve().await;
    rig.rest().await;

    rig.pay("quick", 1_000, true);
    rig.town.cluster.clock.advance(Duration::from_secs(5));
    rig.rest().await;
    assert_eq!(statuses(&client, "ann").await, json!({"quick": "verified"}));
    rig.assert_a_later_sync_reaches(&rig.digest(&rig.town.store).await).await;
}

#[tokio::test]
async fn the_digest_says_that_answers_await_their_rebuild() {
    let rig = Rig::new(TestDatabase::sqlite()).await;
    rig.serve().await.running.shutdown().await;
    let db = open_tables(&rig.town.store).await;
    let mut tx = db.write().await.unwrap();
    tx.execute(sql!("UPDATE market_cursor SET derived_with = 'an earlier log'")).await.unwrap();
    tx.commit().await.unwrap();
    let settings = Settings::read(&mut Config::new(rig.env.clone())).unwrap();
    let complaint = Digest::of(&db, &settings).await.unwrap_err().to_string();
    assert!(complaint.starts_with("explorers' answers have just been logged"), "{complaint}");
}

#[tokio::test]
async fn verbose_health_shows_a_failing_explorer_without_its_path() {
    let mut rig = Rig::new(TestDatabase::sqlite()).await;
    rig.env = rig.env.with("MARKET_VERBOSE_HEALTH", true);
    rig.answer("b", "open", Reply::Unavailable);
    rig.place("ann", "open");
    let client = rig.serve().await;
    rig.rest().await;
    let explorers = client.json("/v1/health?verbose=1").await["diagnostics"]["explorers"].take();
    let (list, origin) = (json!({"items": explorers}), rig.outside.url(""));
    assert_eq!(column(&list, "consecutive_failures"), json!([0, 1, 0]));
    assert_eq!(column(&list, "url"), json!([origin, origin, origin]));
}

#[tokio::test]
async fn the_quote_is_never_less_than_a_release_demands() {
    let town = Town::new(TestDatabase::sqlite()).await;
    let official_key = key("morphit", Role::Posting).public_key();
    let env = town.env().with("MARKET_FEE_BASE_BLURT", 85);
    let client = town.serve_with(env.with("MARKET_OFFICIAL_POSTING_PUBKEY", official_key)).await;
    for (base, quoted) in [(10, 85.0), (100, 85.0), (101, 101.0)] {
        let treasury = json!({"blurt": {"base": base}});
        let release = json!({"version": "1.0.0", "hash_manifest": {}, "treasury": treasury});
        town.post("morphit", "release", release);
        town.settle(&client).await;
        assert_eq!(client.json("/v1/listing-fee").await["base_fee_blurt"], quoted);
    }
}

#[tokio::test]
async fn the_waiver_s_floor_follows_the_built_in_rates_unless_the_feed_is_off() {
    let mut world = World::new(1);
    let free = |fiat, amount: f64| {
        offer(
            "free",
            json!({"fee_method": "waived_first_buy", "fiat_currency": fiat, "amount_min": amount}),
        )
    };
    world.send("alice", "order", free("JPY", 149.0));
    world.send("bob", "order", free("EUR", 0.92));
    world.send("join", "order", free("XYZ", 1.0));
    world.send("join", "order_replace", free("XYZ", 0.99));
    world.send("bob", "order_replace", free("EUR", 0.95));
    let verdicts = async |world: &World| {
        let store = TestDatabase::sqlite();
        world.index(&store).await.verdicts().await
    };
    let (low, lowered) = ("waiver_requires_min_usd", "replace_below_waiver_floor");
    world.env = world.env.with("MARKET_FX_FEED_ENABLED", true);
    assert_eq!(verdicts(&world).await, [low, "applied", "applied", lowered, "applied"]);
    world.env = world.env.with("MARKET_FX_FEED_ENABLED", false);
    assert_eq!(verdicts(&world).await, ["applied", low, "applied", lowered, "target_not_found"]);
}

test_on_both_databases! {
    async fn only_the_first_paid_order_of_a_transaction_earns_once_the_tag_is_registered(store: TestDatabase) {
        let mut world = World::new(1);
        world.env = world.env.with("MARKET_INSTANCE_OPERATOR_TAG", "shop").with("MARKET_FEE_BASE_BLURT", 1);
        let place = |orders: &[(&str, &str, i64)]| {
            let operations = orders.iter().flat_map(|&(permlink, tag, units)| {
                let payload = offer(permlink, json!({"operator_tag": tag})).to_string();
                let mut order = crate::world::op("alice", "order", payload);
                std::mem::swap(&mut order.required_auths, &mut order.required_posting_auths);
                let memo = format!("morphit-fee:{permlink}").into();
                let fee = Transfer { from: "alice".into(), to: "morphit-fees".into(), amount: Asset::blurt(units), memo };
                [Operation::from(order), fee.into()]
            });
            world.chain.devnet.push(world.chain.devnet.sign(operations.collect())).unwrap();
        };
        world.send("bob", "operator_register", json!({"tag": "shop", "display_name": "Shop"}));
        place(&[("too-early", "shop", 9_000)]);
        world.chain.produce();
        place(&[("short", "shop", 1), ("first", "shop", 9_005), ("second", "shop", 9_000)]);
        place(&[("theirs", "other", 9_000), ("ours", "shop", 9_004)]);
        let index = world.index(&store).await;
        assert_eq!(index.verdicts().await, ["applied"; 7]);
        let earned = sql!("SELECT account, units FROM market_earnings ORDER BY trx_in_block");
        assert_eq!(json!(index.all::<(String, i64)>(earned).await), json!([["bob", 8_104], ["bob", 8_104]]));
    }
}
