//! Hive and Steem, whose blocks cannot be proven, and what is read alike on all three chains.

use std::sync::Arc;

use gangway_chain::*;
use gangway_core::config::Config;
use gangway_devnet::{Cover, Genesis, Outage};
use gangway_graphene::operations::{Transfer, TransferToVesting};
use gangway_graphene::{Asset, Network};
use gangway_testkit::{Cluster, Clusters};

use crate::start_on;

fn one(network: Network) -> Asset {
    Asset { units: 1_000, symbol: network.coin() }
}

fn transfers(blocks: &[Block]) -> Vec<String> {
    let all = blocks.iter().flat_map(Block::transfers);
    all.map(|it| format!("{} {}", it.transfer.amount, it.transfer.memo)).collect()
}

#[tokio::test]
async fn only_transfers_are_given_however_close_finality_is() {
    for (network, finality_lag, expected) in [
        (Network::Hive, 0, ["1.000 HIVE coin", "0.005 HBD dollars"]),
        (Network::Hive, 1, ["1.000 HIVE coin", "0.005 HBD dollars"]),
        (Network::Steem, 17, ["1.000 STEEM coin", "0.005 SBD dollars"]),
    ] {
        let (cluster, pool) = start_on(3, Genesis { finality_lag, ..Genesis::of(network) });
        let mut cursor = pool.final_position(&pool.heads().await.unwrap()).await.unwrap().id;
        cluster.nodes[0].lag(1);
        let (devnet, amount) = (&cluster.devnet, one(network));
        let dollars = Asset { units: 5, symbol: network.dollar().unwrap() };
        let paid = devnet.transfer("alice", "join", amount, "coin").unwrap();
        devnet.send(TransferToVesting { from: "alice".into(), to: "join".into(), amount }).unwrap();
        devnet.transfer("alice", "join", dollars, "dollars").unwrap();
        cluster.nodes[1].omit(paid, Cover::TrueHeader);

        let (mut follower, mut seen) = (Follower::new(20), Vec::new());
        for _ in 0..finality_lag + 3 {
            cluster.produce();
            // With one node behind and one lying, the newest block has no quorum for its content.
            let Ok(progress) = follower.poll(&pool, cursor).await else { continue };
            seen.extend(transfers(progress.finalized));
            cursor = progress.finalized.last().map_or(cursor, |block| block.id);
        }
        assert_eq!(seen, expected, "{network}, {finality_lag} behind");
        assert_eq!(cursor.number(), devnet.head().last_final);
    }
}

#[tokio::test]
async fn each_chain_has_its_own_pool_and_balances() {
    let clock = Cluster::new(0, Genesis::default()).clock.clone();
    let each = Network::ALL.map(|network| Cluster::on(clock.clone(), 2, Genesis::of(network)));
    let clusters = Arc::new(Clusters(each.into()));
    for (cluster, network) in clusters.0.iter().zip(Network::ALL) {
        let settings = PoolSettings::read(&mut Config::new(clusters.env()), network);
        let pool = Pool::new(settings, clusters.clone(), clock.clock());
        cluster.devnet.transfer("alice", "join", one(network), "").unwrap();
        clusters.produce();

        let join = "join".parse().unwrap();
        let balances = pool.balances(&join).await.unwrap().unwrap();
        assert_eq!(balances.coin, Asset { units: 1_000_001_000, symbol: network.coin() });
        let dollars = network.dollar().map(|symbol| Asset { units: 1_000_000_000, symbol });
        assert_eq!(balances.dollars, dollars);
        assert_eq!(pool.balances(&"nobody".parse().unwrap()).await, Ok(None));

        cluster.nodes[0].lag(1);
        assert_eq!(pool.balances(&join).await, Err(ChainError::Undecided("an account's balances")));
    }
}

async fn read_to_end(scan: &mut Scan, pool: &Pool) -> Vec<Block> {
    let mut blocks = Vec::new();
    for _ in 0..20 {
        blocks.extend(scan.read(pool).await.unwrap_or_default());
    }
    assert!(scan.is_done());
    blocks
}

#[tokio::test]
async fn a_scan_gives_exactly_its_range_whatever_one_node_invents() {
    for network in Network::ALL {
        for cover in [Cover::TrueHeader, Cover::ForgedBranch] {
            let (cluster, pool) = start_on(3, Genesis::of(network));
            let pay = |memo| {
                cluster.devnet.transfer("alice", "join", one(network), memo).unwrap();
                cluster.finalize()
            };
            let [_, first, last, _] = ["before", "first", "last", "after"].map(pay);
            let (from, to, amount) = ("bob".into(), "join".into(), one(network));
            let forged = Transfer { from, to, amount, memo: "forged".into() };
            cluster.nodes[1].invent(first, cluster.devnet.sign(vec![forged.into()]), cover);

            let mut scan =
                Scan::of(first..=last, Filter::transactions(BlockTransaction::has_transfer));
            let blocks = read_to_end(&mut scan, &pool).await;
            assert!(blocks.iter().map(Block::number).eq(first..=last));
            assert_eq!(
                transfers(&blocks),
                ["first", "last"].map(|memo| format!("{amount} {memo}"))
            );
        }
    }
}

#[tokio::test]
async fn a_scan_waits_for_finality_and_keeps_its_place_through_an_outage() {
    let (cluster, pool) = start_on(2, Genesis::of(Network::Hive));
    let head = cluster.devnet.head();
    let mut scan = Scan::of(0..=head.number, Filter::everything());
    assert_eq!(scan.read(&pool).await.unwrap().last().unwrap().number(), head.last_final);
    assert_eq!(scan.read(&pool).await, Ok(Vec::new()));

    cluster.finalize();
    cluster.nodes[0].fail(Outage::Down);
    assert!(matches!(scan.read(&pool).await, Err(ChainError::NoQuorum { .. })));
    assert_eq!(scan.remaining(), head.number..=head.number);
    cluster.nodes[0].heal();
    assert_eq!(read_to_end(&mut scan, &pool).await[0].id, head.id);
}

#[tokio::test]
async fn a_scan_from_a_remembered_block_must_descend_from_it() {
    let (cluster, pool) = start_on(2, Genesis::of(Network::Steem));
    let mut cursor = cluster.devnet.head().id;
    let last = cluster.finalize();
    assert_eq!(
        read_to_end(&mut Scan::after(cursor, last, Filter::everything()), &pool).await.len(),
        1
    );
    cursor.0[19] ^= 1;
    let outcome = Scan::after(cursor, last, Filter::everything()).read(&pool).await;
    assert_eq!(outcome, Err(ChainError::Diverged(cursor.number())));
}
