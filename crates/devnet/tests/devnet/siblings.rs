//! The devnet as Hive and as Steem.

use std::time::Duration;

use gangway_devnet::{Devnet, Genesis, Malformed, Producer, Refusal};
use gangway_graphene::operations::{Transfer, TransferToVesting};
use gangway_graphene::{Asset, Network, Symbol};
use tempfile::TempDir;

use crate::support::*;

#[test]
fn both_tokens_move_for_free_and_only_the_coin_can_be_staked() {
    for network in [Network::Hive, Network::Steem] {
        let devnet = Devnet::start(Genesis::of(network), START);
        let [coin, dollar] = [network.coin(), network.dollar().unwrap()];
        let some = |units, symbol| Asset { units, symbol };
        let (from, to) = ("alice".into(), "bob".into());
        let transfer = Transfer { from, to, amount: some(7, dollar), memo: "".into() };
        let request = broadcast_request(&devnet.sign(vec![transfer.into()]));
        assert_eq!(send(&devnet.node(), &request).get("error"), None);
        devnet.transfer("alice", "bob", some(1, coin), "").unwrap();
        let stake = |amount| TransferToVesting { from: "alice".into(), to: "bob".into(), amount };
        devnet.send(stake(some(2, coin))).unwrap();
        tick(&devnet);

        let [alice, bob] = ["alice", "bob"].map(|name| devnet.account(name).unwrap());
        assert_eq!(alice.balance, some(RICH.units - 3, coin));
        assert_eq!((bob.balance, bob.staked), (some(RICH.units + 1, coin), some(2, coin)));
        assert_eq!(bob.dollars, Some(some(RICH.units + 7, dollar)));

        let wrong = Err(Refusal::Malformed(Malformed::WrongAsset));
        assert_eq!(devnet.send(stake(some(2, dollar))), wrong);
        assert_eq!(devnet.transfer("alice", "bob", ONE, ""), wrong);
        let too_much = devnet.transfer("alice", "bob", some(RICH.units - 6, dollar), "");
        assert!(matches!(too_much, Err(Refusal::Funds { .. })));
        assert_eq!(
            devnet.create_account("join", "carol"),
            Err(Refusal::NotModelled("account_create"))
        );
    }
}

#[test]
fn three_chains_share_a_folder_and_each_comes_back() {
    let folder = TempDir::new().unwrap();
    let open = |network| {
        Producer::open(network, Duration::from_secs(1), Some(folder.path()), START).unwrap()
    };
    let before = Network::ALL.map(open).map(|mut producer| {
        let devnet = producer.devnet().clone();
        let tokens: Vec<Symbol> =
            [devnet.network().coin()].into_iter().chain(devnet.network().dollar()).collect();
        for symbol in tokens {
            devnet.transfer("alice", "join", Asset { units: 5, symbol }, "kept").unwrap();
        }
        producer.step(START).unwrap();
        devnet
    });
    for before in before {
        let after = open(before.network()).devnet().clone();
        assert_eq!(after.block(before.head().number).unwrap().id(), before.head().id);
        assert_eq!((after.operations(), after.fees()), (before.operations(), before.fees()));
        assert_eq!(after.balance("join").unwrap().units, RICH.units + 5);
    }
}
