//! Which nodes the pool asks, and what it makes of a broadcast.

use std::time::Duration;

use gangway_chain::{BroadcastError, ChainError, Pace, Refusal};
use gangway_devnet::{Outage, key};
use gangway_graphene::{ChainId, Role};

use crate::start;

#[tokio::test]
async fn a_node_on_another_chain_is_asked_nothing_else() {
    let (cluster, pool) = start(2);
    cluster.nodes[1].report_chain_id(ChainId::MAINNET);
    let error = pool.check().await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "1 of the 2 nodes needed answered: http://127.0.0.1:2: it is on another chain than the one expected"
    );
    assert_eq!(cluster.nodes[1].calls("condenser_api.get_config"), cluster.nodes[1].requests());
    assert!(pool.trouble().is_some());
}

#[tokio::test]
async fn a_failing_node_is_asked_ever_less_often_and_taken_back() {
    let (cluster, pool) = start(3);
    cluster.nodes[0].fail(Outage::BadGateway);
    for _ in 0..120 {
        cluster.clock.advance(Duration::from_secs(1));
        pool.heads().await.unwrap();
    }
    // Two at once, and then after 1, 2, 4, 8, 16, 30 and 30 s.
    assert_eq!(cluster.nodes[0].requests(), 9);

    cluster.nodes[0].heal();
    cluster.nodes[1].fail(Outage::Down);
    cluster.clock.advance(Duration::from_secs(30));
    pool.heads().await.unwrap();
}

#[tokio::test]
async fn heads_are_current_only_within_30_seconds_of_our_clock() {
    let (cluster, pool) = start(2);
    let (heads, now) = (pool.heads().await.unwrap(), cluster.clock.now());
    let [near, far] = [30, 31].map(Duration::from_secs);
    assert!(heads.are_current(now + near) && heads.are_current(now - near));
    assert!(!heads.are_current(now + far) && !heads.are_current(now - far));

    cluster.nodes[0].lag(11);
    assert!(!pool.heads().await.unwrap().are_current(now));
    assert!(pool.trouble().is_some());
}

#[tokio::test]
async fn a_broadcast_gets_past_a_node_that_sits_on_it() {
    let (cluster, pool) = start(2);
    let signed = cluster.devnet.sign(vec![cluster.devnet.account_creation("join", "carol")]);
    cluster.nodes[0].swallow_broadcasts(1);
    assert_eq!(pool.broadcast(&signed).await, Ok(()));
    assert_eq!(cluster.devnet.pending(), std::slice::from_ref(&signed));
    assert_eq!(pool.broadcast(&signed).await, Ok(()), "a duplicate counts as accepted");
}

#[tokio::test]
async fn a_lost_reply_is_unknown_and_a_refusal_is_named() {
    let (cluster, pool) = start(1);
    let create = || cluster.devnet.sign(vec![cluster.devnet.account_creation("join", "carol")]);
    cluster.nodes[0].drop_broadcast_replies(1);
    assert_eq!(pool.broadcast(&create()).await, Err(BroadcastError::Unknown));
    assert_eq!(pool.broadcast(&create()).await, Err(BroadcastError::Refused(Refusal::NameTaken)));
    assert!(pool.trouble().is_none(), "a refusal is no fault of the node's");
}

#[tokio::test]
async fn a_keys_reach_follows_delegations() {
    let (cluster, pool) = start(2);
    let delegate = |it: &mut gangway_graphene::AccountAuthorities| {
        it.active.account_auths.insert("bob".into(), 1);
        it.owner.weight_threshold = 2;
        it.owner.key_auths.insert(key("bob", Role::Active).public_key(), 1);
    };
    cluster.devnet.update_authorities("join", delegate).unwrap();
    let reach_of = async |account: &str| {
        pool.reach_of(key("bob", Role::Active).public_key(), &account.parse().unwrap()).await
    };
    let reach = reach_of("join").await.unwrap().unwrap();
    assert_eq!((reach.meets, reach.listed_in), (vec![Role::Active], vec![Role::Owner]));
    assert_eq!(reach_of("nobody").await, Ok::<_, ChainError>(None));
}

#[test]
fn a_pace_foretells_the_wait_that_it_gives_however_long() {
    let (pace, now) = (Pace::new(60, 1), jiff::Timestamp::from_second(1_000).unwrap());
    let patience = Duration::from_mins(2);
    for seconds in 0..100 {
        assert_eq!(pace.next_turn_in(now), Duration::from_secs(seconds));
        assert_eq!(pace.take(now, patience), Some(Duration::from_secs(seconds)));
    }
    let set_back = now - Duration::from_hours(1);
    assert_eq!(pace.next_turn_in(set_back), Duration::from_secs(100));
    assert_eq!(pace.take(set_back, patience), Some(Duration::from_secs(100)));
}

#[test]
fn a_pace_allows_a_burst_and_then_its_rate() {
    let (pace, now) = (Pace::new(600, 3), jiff::Timestamp::from_second(1_000).unwrap());
    let patience = Duration::from_millis(200);
    let waits: Vec<_> = (0..6).map(|_| pace.take(now, patience).map(|it| it.as_millis())).collect();
    assert_eq!(waits, [Some(0), Some(0), Some(0), Some(100), Some(200), None]);
    assert_eq!(pace.take(now + Duration::from_secs(1), Duration::ZERO), Some(Duration::ZERO));

    let unlimited = Pace::new(0, 0);
    assert!((0..100).all(|_| unlimited.take(now, Duration::ZERO) == Some(Duration::ZERO)));
    let set_back = now - Duration::from_hours(1);
    assert_eq!(unlimited.take(set_back, patience), Some(Duration::ZERO));
}
