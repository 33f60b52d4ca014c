//! Where other indexers depend on when they synced, and this one does not.

use std::time::Duration;

use gangway_core::testing::TestDatabase;
use gangway_core::{sql, test_on_both_databases};
use gangway_devnet::{Cover, Outage, key};
use gangway_graphene::{Asset, Authority, Role};
use serde_json::{Value, json};

use crate::world::{World, offer, op};

fn release(version: &str, treasury: Value) -> Value {
    json!({"version": version, "hash_manifest": {}, "treasury": treasury})
}

/// Alice completes five orders with Bob.
fn trade_five_times(world: &World) {
    world.talk("bob", "alice");
    for permlink in ["a", "b", "c", "d", "e"] {
        world.send("alice", "order", offer(permlink, json!({})));
        world.send("alice", "order_complete", json!({"permlink": permlink, "counterparty": "bob"}));
        world.chain.produce();
    }
}

test_on_both_databases! {
    async fn an_expiry_is_held_against_its_block_and_not_the_clock(store: TestDatabase) {
        let world = World::new(1);
        for (permlink, beyond) in [("just", 0), ("over", 1)] {
            let expiry = world.chain.time().plus_seconds(3 + 365 * 86_400 + beyond).timestamp();
            world.send("alice", "order", offer(permlink, json!({"expires_at": expiry})));
        }
        world.chain.produce();
        world.skip_hours(1_000);
        assert_eq!(world.index(&store).await.verdicts().await, ["applied", "expires_at_too_far_future"]);
    }

    async fn a_release_is_valid_if_the_configured_key_signed_it(store: TestDatabase) {
        let (world, official_key) = (World::new(1), key("morphit", Role::Posting).public_key());
        let devnet = &world.chain.devnet;
        let send_signed = |account: &str, version, key| {
            let sent = op(account, "release", release(version, json!(null)).to_string());
            let unsigned = devnet.sign(vec![sent.into()]).transaction;
            devnet.push(unsigned.sign(devnet.chain_id(), &[&key])).unwrap();
        };
        devnet.update_authorities("bob", |it| it.posting = Authority::of_key(official_key)).unwrap();
        send_signed("morphit", "1.0.0", key("morphit", Role::Posting));
        send_signed("morphit", "2.0.0", key("morphit", Role::Active));
        send_signed("bob", "3.0.0", key("morphit", Role::Posting));
        world.chain.produce();
        let new_key = key("other", Role::Posting).public_key();
        devnet.update_authorities("morphit", |it| it.posting = Authority::of_key(new_key)).unwrap();

        let index = world.index(&store).await;
        let validity = sql!("SELECT is_valid FROM market_releases ORDER BY version");
        assert_eq!(index.all::<bool>(validity).await, [true, false, false]);
    }

    async fn a_treasury_is_in_force_from_the_next_block(store: TestDatabase) {
        let world = World::new(1);
        world.send("alice", "release", release("9.0.0", json!({"blurt": {"base": 1}})));
        world.chain.produce();
        world.send("morphit", "release", release("1.0.0", json!({"blurt": {"base": 10}})));
        world.pay_for_order("alice", "same-block", 10);
        world.chain.produce();
        world.pay_for_order("bob", "next-block", 10);
        let mut index = world.index(&store).await;
        assert_eq!(index.fee_statuses().await, ["underpaid", "verified"]);

        // A newer treasury that names no base gives the configured one back.
        world.send("morphit", "release", release("1.0.1", json!({})));
        world.chain.produce();
        world.pay_for_order("bob", "later", 10);
        world.settle(&mut index).await;
        assert_eq!(index.fee_statuses().await, ["underpaid", "verified", "underpaid"]);
    }

    async fn flags_are_swept_after_each_1200th_block(store: TestDatabase) {
        let world = World::new(1);
        trade_five_times(&world);
        world.produce_until_final(1_199);
        let mut index = world.start(&store).await;
        index.catch_up().await;
        assert_eq!((index.status().indexed_block, index.flag_kinds().await), (1_199, vec![]));

        // The window ends at the block's time, however much later the block is read.
        world.skip_hours(24 * 40);
        index.catch_up().await;
        assert_eq!(index.status().indexed_block, 1_200);
        assert_eq!(index.flag_kinds().await, ["trade_concentration"]);
    }

    async fn a_sweep_sees_nothing_older_than_its_window(store: TestDatabase) {
        let world = World::new(1);
        trade_five_times(&world);
        world.skip_hours(24 * 30);
        world.produce_until_final(1_200);
        assert_eq!(world.index(&store).await.flag_kinds().await, [""; 0]);
    }

    async fn related_accounts_are_flagged_without_a_sweep(store: TestDatabase) {
        let world = World::new(1);
        for name in ["twin-one", "twin-two"] {
            world.chain.devnet.create_account("join", name).unwrap();
            world.chain.devnet.transfer("join", name, Asset::blurt(500_000), "").unwrap();
        }
        world.talk("twin-one", "twin-two");
        let index = world.index(&store).await;
        assert_eq!(index.all::<String>(sql!("SELECT kind FROM market_flags")).await, ["related"; 2]);
    }

    async fn a_restart_fills_no_key_and_retries_no_registration(store: TestDatabase) {
        let world = World::new(1);
        world.send("alice", "order", offer("free", json!({"fee_method": "waived_first_buy"})));
        for account in ["alice", "bob"] {
            world.send(account, "operator_register", json!({"tag": "shop", "display_name": "Shop"}));
        }
        let before = world.index(&store).await;
        let digest = before.digest().await;
        before.context.db.close().await;

        let mut index = world.start(&store).await;
        index.catch_up().await;
        assert_eq!(index.verdicts().await, ["applied", "applied", "tag_already_claimed"]);
        let keys = sql!("SELECT posting_pubkey FROM market_accounts WHERE name = 'alice'");
        assert_eq!(index.all::<Option<String>>(keys).await, [None]);
        assert_eq!(index.digest().await, digest);
    }

    async fn no_payload_stops_the_indexer(store: TestDatabase) {
        let world = World::new(1);
        let deep = format!(r#"{{"json_metadata":{{"short_bio":{}{}}}}}"#, "[".repeat(4_000), "]".repeat(4_000));
        let cases: [(&[u8], _); 7] = [
            (br#"{"display_name":"a\u0000b"}"#, "malformed_json"),
            (br#"{"ignored":"\ud800"}"#, "malformed_json"),
            (b"{\"display_name\":\"\xff\xfe\"}", "malformed_json"),
            (br#"{"display_name":"a",}"#, "malformed_json"),
            (br#"{"display_name":"\\u0000"}"#, "applied"),
            (br#"{"json_metadata":{"nostr_url":1e999}}"#, "applied"),
            (deep.as_bytes(), "applied"),
        ];
        // A stock node would relay few of these, but a witness may put them in a block.
        let block = world.chain.produce();
        for (payload, _) in cases {
            let signed = world.chain.devnet.sign(vec![op("alice", "profile", payload).into()]);
            world.chain.nodes[0].invent(block, signed, Cover::ForgedBranch);
        }
        let index = world.index(&store).await;
        assert_eq!(index.verdicts().await, cases.map(|(_, verdict)| verdict));
        let payloads = sql!("SELECT payload FROM market_log ORDER BY trx_in_block");
        assert_eq!(index.all::<Vec<u8>>(payloads).await, cases.map(|(payload, _)| payload));
        assert_eq!(index.digest().await, {
            let other = TestDatabase::sqlite();
            let mut on_sqlite = world.start(&other).await;
            on_sqlite.catch_up().await;
            on_sqlite.digest().await
        });
    }

    async fn an_origin_too_long_for_an_index_is_listed_once(store: TestDatabase) {
        let world = World::new(1);
        let letter = |at: u32| match at % 20 {
            19 => '.',
            _ => char::from_u32(0x4e00 + at * at * 31 % 20_000).unwrap(),
        };
        let origin = format!("https://{}example", String::from_iter((0..2_000).map(letter)));
        for account in ["alice", "bob"] {
            let registration = json!({"tag": account, "display_name": "Shop", "origin": origin});
            world.send(account, "operator_register", registration);
        }
        let index = world.index(&store).await;
        let listed = sql!("SELECT operator_account FROM market_instances WHERE length(origin) > 4000");
        assert_eq!(index.all::<String>(listed).await, ["alice"]);
    }

    async fn the_digest_changes_with_the_state_and_not_with_the_block(store: TestDatabase) {
        let world = World::new(1);
        let mut index = world.index(&store).await;
        let before = index.digest().await;
        world.settle(&mut index).await;
        let later = index.digest().await;
        assert!(later.block > before.block);
        assert_eq!(later.digest, before.digest);

        world.send("bob", "profile", json!({"display_name": "Bob"}));
        world.settle(&mut index).await;
        assert_ne!(index.digest().await.digest, before.digest);
    }

    async fn an_op_without_a_handler_is_logged_without_a_verdict(store: TestDatabase) {
        let world = World::new(1);
        world.send("alice", "unheard_of", json!({"blob": "aGk="}));
        let index = world.index(&store).await;
        let logged = index.all::<(Vec<u8>, Option<String>)>(sql!("SELECT payload, status FROM market_log"));
        assert_eq!(logged.await, [(br#"{"blob":"aGk="}"#.to_vec(), None)]);
    }

    async fn new_settings_rebuild_the_tables_from_the_log(store: TestDatabase) {
        let mut world = World::new(1);
        world.pay_for_order("alice", "cheap", 10);
        world.send("bob", "order", offer("doge", json!({"asset": "DOGE"})));
        let before = world.index(&store).await;
        assert_eq!(before.fee_statuses().await, ["underpaid", "missing"]);
        before.context.db.close().await;

        world.env = world.env.with("MARKET_FEE_BASE_BLURT", 10).with("MARKET_DISABLED_ASSETS", "doge");
        world.chain.nodes[0].fail(Outage::Down);
        let mut index = world.start(&store).await;
        assert!(index.indexer.advance(None).await.is_err());
        assert_eq!(index.fee_statuses().await, ["verified"]);
        assert_eq!(index.verdicts().await, ["applied", "asset_disabled_on_instance"]);
        assert_eq!(index.status().generation, before.status().generation + 1);
    }

    async fn a_closed_order_raises_the_fee_for_a_day(store: TestDatabase) {
        let world = World::new(1);
        for permlink in ["a", "b", "c"] {
            world.pay_for_order("alice", permlink, 125);
            world.send("alice", "order_cancel", json!({"permlink": permlink}));
            world.chain.produce();
        }
        let mut index = world.index(&store).await;
        for (permlink, wait) in [("d", 23), ("e", 1)] {
            world.chain.clock.advance(Duration::from_hours(wait));
            world.chain.produce();
            world.pay_for_order("alice", permlink, 125);
            world.chain.produce();
        }
        world.settle(&mut index).await;
        assert_eq!(index.fee_statuses().await[3..], ["underpaid", "verified"]);
    }

    async fn the_steady_phase_wants_an_attestor_both_loyal_and_old(store: TestDatabase) {
        let mut world = World::new(1);
        world.env = (world.env.with("MARKET_ATTESTATION_PHASE", "steady"))
            .with("MARKET_EXTERNAL_FEE_METHODS", "btc");
        let attest = |who| world.send(who, "fee_attest", json!({"order_account": "join", "order_permlink": "btc"}));
        world.send("join", "order", offer("btc", json!({"fee_method": "btc", "external_tx_id": "a".repeat(64)})));
        for who in ["alice", "bob"] {
            world.send(who, "order", offer("free", json!({"fee_method": "waived_first_buy"})));
        }
        world.pay_for_order("alice", "paid", 125);
        attest("alice");
        world.chain.produce();
        world.skip_hours(24 * 30);
        attest("bob");
        attest("alice");
        let verdicts = world.index(&store).await.verdicts().await;
        assert_eq!(verdicts[4..], ["attestor_young_account", "attestor_insufficient_loyalty", "applied"]);
    }
}
