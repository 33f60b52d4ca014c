//! Probes of a stand-in instance on loopback, which is the only entry in the directory.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU16, AtomicUsize};

use gangway_chain::Pool;
use gangway_core::testing::TestDatabase;
use gangway_core::{Random, test_on_both_databases};
use gangway_devnet::Genesis;
use gangway_testkit::Cluster;
use gangway_web::axum::http::Uri;
use gangway_web::axum::{self, Router};
use gangway_web::{Context, Json as Reply, StatusCode};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;

use super::*;
use crate::MIGRATIONS;
use crate::features::operators;
use crate::log::feed::Feed;
use crate::settings::Settings;

/// A well-formed `/v1/instance` of Bob's, with `changes` laid over it.
fn about(changes: Value) -> Value {
    let mut about = json!({"relay_account": "bob", "alt_networks": {}});
    about.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    about
}

struct Peer {
    port: u16,
    status: AtomicU16,
    requests: AtomicUsize,
}

impl Peer {
    async fn start() -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let peer = Arc::new(Self { port, status: 200.into(), requests: 0.into() });
        let shared = peer.clone();
        let answer = move |uri: Uri| async move {
            shared.requests.fetch_add(1, SeqCst);
            let body = match uri.path() {
                "/v1/health" => json!({"status": "ok", "indexed_block": 90, "lag_blocks": 17}),
                _ => about(
                    json!({"name": "Peer\0", "tagline": 7, "contact_url": "javascript:alert(1)"}),
                ),
            };
            (StatusCode::from_u16(shared.status.load(SeqCst)).unwrap(), Reply(body))
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
        peer
    }
}

struct Rig {
    cluster: Arc<Cluster>,
    context: Context,
    prober: Prober,
}

impl Rig {
    async fn listing(store: &TestDatabase, origin: &str, may_call: fn(IpAddr) -> bool) -> Self {
        let cluster = Cluster::new(1, Genesis::default());
        let (db, clock) = (store.open(&[MIGRATIONS]).await, cluster.clock.clock());
        let mut tx = db.write().await.unwrap();
        tx.execute(sql!("DELETE FROM market_instances")).await.unwrap();
        tx.execute(sql!(
            "INSERT INTO market_instances (origin, operator_account, registered_at)
             VALUES ($1, 'bob', 0)",
            origin
        ))
        .await
        .unwrap();
        tx.commit().await.unwrap();

        let env = cluster.env().with("MARKET_PUBLIC_ORIGIN", "http://127.0.0.1:1");
        let settings = Settings::read(&mut gangway_core::config::Config::new(env)).unwrap();
        let pool = Arc::new(Pool::new(settings.pool.clone(), cluster.clone(), clock.clone()));
        let context = Context::new(db, clock, Random::seeded(1)).unwrap();
        let market = Arc::new(MarketState::new(&settings, &context, pool, Feed::default()));
        market.version.write().caught_up = true;
        Self { cluster, context, prober: Prober::new(market, may_call).unwrap() }
    }

    /// The directory after `minutes` and one step.
    async fn after(&mut self, minutes: u64) -> Value {
        self.cluster.clock.advance(Duration::from_mins(minutes));
        let mut lease = self.context.lease(Prober::LEASE);
        self.prober.step(&lease.hold().await.unwrap().unwrap()).await.unwrap();
        lease.release().await.unwrap();
        json!(operators::instances(&mut self.context.db.read().await.unwrap()).await.unwrap())
    }
}

fn loopback(address: IpAddr) -> bool {
    address.is_loopback()
}

fn verdict(directory: &Value) -> Value {
    json!([directory[0]["status"], directory[0]["consecutive_failures"]])
}

test_on_both_databases! {
    async fn a_silent_instance_is_tried_hourly_left_out_after_a_week_and_can_return(
        store: TestDatabase
    ) {
        let peer = Peer::start().await;
        let mut rig = Rig::listing(&store, &format!("http://127.0.0.1:{}", peer.port), loopback).await;
        let found = rig.after(0).await;
        assert_eq!(verdict(&found), json!(["quiet", 0]));
        let fields = ["name", "tagline", "contact_url", "indexed_block", "chain_lag_sec"];
        assert_eq!(json!(fields.map(|it| &found[0][it])), json!(["Peer\0", null, null, 90, 51]));

        peer.status.store(502, SeqCst);
        assert_eq!(verdict(&rig.after(10).await), json!(["unreachable", 1]));
        assert_eq!(verdict(&rig.after(59).await), json!(["unreachable", 1]));
        for failures in 2..168 {
            let found = rig.after(60).await;
            assert_eq!(verdict(&found), json!(["unreachable", failures]));
            assert_eq!(found[0]["indexed_block"], 90, "the last answer stays");
        }
        assert_eq!(rig.after(60).await, json!([]));
        peer.status.store(200, SeqCst);
        assert_eq!(verdict(&rig.after(24 * 60).await), json!(["quiet", 0]));
    }

    async fn an_origin_too_long_for_an_index_is_probed_like_any_other(store: TestDatabase) {
        let labels = (0..200_u32).map(|at| const_hex::encode(Sha256::digest(at.to_be_bytes())));
        let origin = format!("http://{}.onion", Vec::from_iter(labels).join("."));
        let mut rig = Rig::listing(&store, &origin, |_| false).await;
        assert_eq!(verdict(&rig.after(0).await), json!(["good", 0]));
    }
}

#[tokio::test]
async fn an_address_that_is_not_public_gets_no_request_by_number_or_by_name() {
    let peer = Peer::start().await;
    for host in ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"] {
        let (store, origin) = (TestDatabase::sqlite(), format!("http://{host}:{}", peer.port));
        let mut rig = Rig::listing(&store, &origin, gangway_core::urls::is_public_address).await;
        assert_eq!(verdict(&rig.after(0).await), json!(["unreachable", 1]), "{host}");
    }
    assert_eq!(peer.requests.load(SeqCst), 0);
    let by_name = format!("http://localhost:{}", peer.port);
    assert!(ProbeClient::new(None, loopback).unwrap().call(&by_name).await.unwrap().has_orderbook);
}

#[tokio::test]
async fn our_own_origin_and_hidden_services_are_judged_without_a_call() {
    let onion = format!("http://{}.onion", "a".repeat(56));
    for (origin, status) in [("http://127.0.0.1:1", "syncing"), (&onion, "good")] {
        let store = TestDatabase::sqlite();
        let mut rig = Rig::listing(&store, origin, |_| false).await;
        assert_eq!(verdict(&rig.after(0).await), json!([status, 0]), "{origin}");
    }
}

#[tokio::test]
async fn an_instance_that_says_too_much_is_not_heard() {
    for (bytes, is_heard, is_named) in
        [(512, true, true), (513, true, false), (256 * 1024, false, false)]
    {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let answer = move || async move { Reply(json!({"name": "n".repeat(bytes)})) };
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
        let answers = ProbeClient::new(None, loopback).unwrap().call(&origin).await.unwrap();
        let name = Report::new(&Value::Null, &answers.about).name;
        assert_eq!((answers.about.is_object(), name.is_some()), (is_heard, is_named));
    }
}

#[test]
fn a_peer_s_branding_is_kept_in_any_script_and_with_any_harmless_contact() {
    let (tagline, contact) = ("市".repeat(200), "mailto:help@example.org");
    let report = Report::new(&Value::Null, &json!({"tagline": tagline, "contact_url": contact}));
    assert_eq!((report.tagline, report.contact_url.as_deref()), (Some(tagline), Some(contact)));
}

#[test]
fn the_first_rule_that_matches_gives_the_status() {
    use Status::{Good, Mismatch, Quiet, Stale, Syncing, Unreachable};

    let status =
        |operator: &str, days: u64, changes: Value, health: Option<Value>, has_orderbook| {
            let listing = Listing {
                origin: String::new(),
                operator_account: operator.to_owned(),
                registered_at: Timestamp::UNIX_EPOCH,
                failures: 0,
                report: Report { indexed_block: Some(90), ..Report::default() },
            };
            let now = Timestamp::UNIX_EPOCH + Duration::from_hours(24 * days);
            let answers = Answers { about: about(changes), health, has_orderbook };
            let found = answers.judge(&listing, &[Some("ours".into()), None], now);
            assert_eq!(found.report.is_none(), found.status.is_failure());
            found.status
        };
    let health = |status, block, lag| {
        Some(json!({"status": status, "indexed_block": block, "lag_blocks": lag}))
    };
    let well = || health("ok", 90, 30);

    for (changes, expected) in [
        (json!({"relay_account": 7}), Unreachable),
        (json!({"alt_networks": null}), Unreachable),
        (json!({"treasury": {"btc": "ours"}}), Unreachable),
        (json!({"relay_account": "morphit-relay"}), Mismatch),
        (json!({"treasury": {"btc": "theirs", "xmr": null}}), Mismatch),
        (json!({"treasury": {"btc": null, "xmr": "theirs"}}), Good),
        (json!({"treasury": {"btc": "ours", "xmr": null}}), Good),
    ] {
        assert_eq!(status("bob", 6, changes.clone(), well(), true), expected, "{changes}");
    }
    assert_eq!(status("morphit", 6, json!({"relay_account": "morphit-relay"}), well(), true), Good);
    for (health, expected) in [
        (None, Unreachable),
        (health("fine", 90, 0), Stale),
        (Some(json!({"status": "ok", "indexed_block": "90", "lag_blocks": 0})), Stale),
        (health("degraded", 90, 0), Stale),
        (health("degraded", 91, 0), Syncing),
        (health("ok", 90, 31), Syncing),
    ] {
        assert_eq!(status("bob", 6, json!({}), health.clone(), true), expected, "{health:?}");
    }
    assert_eq!(status("bob", 7, json!({}), well(), true), Quiet);
    assert_eq!(status("bob", 6, json!({}), well(), false), Quiet);
}
