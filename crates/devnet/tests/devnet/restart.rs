//! A devnet with a data folder.

use std::fs;
use std::time::Duration;

use gangway_devnet::{Fork, Producer, StoreError, key};
use gangway_graphene::operations::CustomJson;
use gangway_graphene::{Authority, ChainTime, FeeSchedule, Network, Role};
use serde_json::json;
use tempfile::TempDir;

use crate::support::*;

fn open(folder: &TempDir, now: ChainTime) -> Result<Producer, StoreError> {
    Producer::open(Network::Blurt, Duration::from_millis(100), Some(folder.path()), now)
}

#[test]
fn blocks_accounts_and_fees_come_back_and_the_next_block_has_the_present_time() {
    let folder = TempDir::new().unwrap();
    let mut producer = open(&folder, START).unwrap();
    let before = producer.devnet().clone();
    before.create_account("join", "carol").unwrap();
    producer.step(START).unwrap();
    before.set_fees(FeeSchedule { account_creation_fee: ONE, ..before.fees() });
    before.create_account("join", "dave").unwrap();
    before.transfer("alice", "carol", ONE, "line\nbreak \u{1} é").unwrap();
    let (required_auths, id) = (["bob".into()].into(), vec![0xff].into());
    before
        .send(CustomJson { required_auths, id, json: "{}".into(), ..Default::default() })
        .unwrap();
    producer.step(START).unwrap();
    drop(producer);

    let next_day = START.plus_seconds(86_400);
    let after = open(&folder, next_day).unwrap().devnet().clone();
    assert_eq!(after.block(after.head().number).unwrap().header.previous, before.head().id);
    assert_eq!((after.head().time, after.fees()), (next_day, before.fees()));
    assert_eq!((after.operations().len(), after.operations()), (4, before.operations()));
    assert_eq!(after.balance("carol"), Some(ONE));
}

/// Release 0.1.0 made this folder. It let `temp` be created, paid and given two new owner keys in
/// a row, and took a vote on a post that does not exist.
#[test]
fn a_folder_of_the_first_release_opens_whole() {
    let folder = TempDir::new().unwrap();
    let stored = include_str!("../fixtures/0.1.0/blocks.jsonl");
    fs::write(folder.path().join("blocks.jsonl"), stored).unwrap();
    let devnet = open(&folder, START).unwrap().devnet().clone();

    let names: Vec<_> = devnet.operations().iter().map(|it| it.operation.name()).collect();
    assert_eq!(names, ["account_create", "transfer", "account_update", "account_update", "vote"]);
    assert_eq!(devnet.head().number as usize, stored.lines().count() + 1);
    assert_eq!(devnet.balance("temp").unwrap().to_string(), "9.850 BLURT");
    let active = &devnet.account("temp").unwrap().profile.authorities.active;
    assert_eq!(*active, Authority::of_key(key("temp", Role::Active).public_key()));
}

#[test]
fn a_fork_is_saved_too() {
    let folder = TempDir::new().unwrap();
    let mut producer = open(&folder, START).unwrap();
    producer.devnet().transfer("alice", "bob", ONE, "").unwrap();
    producer.step(START).unwrap();
    producer.devnet().fork(Fork::of_depth(2).discarding()).unwrap();
    producer.step(START).unwrap();
    drop(producer);

    assert_eq!(open(&folder, START).unwrap().devnet().balance("bob"), Some(RICH));
}

#[test]
fn a_half_written_block_is_dropped_and_other_damage_is_named() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("blocks.jsonl");
    let head = open(&folder, START).unwrap().devnet().head();
    let text = fs::read_to_string(&file).unwrap();

    fs::write(&file, &text[..text.len() - 20]).unwrap();
    for number in [head.number, head.number + 1] {
        assert_eq!(open(&folder, START).unwrap().devnet().head().number, number);
    }

    let damaged = text.replacen("witness-0", "witness-9", 1);
    fs::write(&file, &damaged).unwrap();
    assert!(matches!(open(&folder, START), Err(StoreError::Damaged { line: 2, .. })));
    assert_eq!(fs::read_to_string(&file).unwrap(), damaged);
}

#[test]
fn one_folder_serves_one_devnet() {
    let folder = TempDir::new().unwrap();
    let _first = open(&folder, START).unwrap();
    assert!(matches!(open(&folder, START), Err(StoreError::InUse { .. })));
}

#[test]
fn the_reported_interval_is_the_cadence_rounded_up() {
    for (millis, seconds) in [(100, 1), (1_000, 1), (1_001, 2), (3_000, 3)] {
        let producer =
            Producer::open(Network::Blurt, Duration::from_millis(millis), None, START).unwrap();
        let config = call(&producer.devnet().node(), "condenser_api.get_config", json!([]));
        assert_eq!(config["BLURT_BLOCK_INTERVAL"], seconds);
    }
}
