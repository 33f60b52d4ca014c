//! Built-in accounts, loose types and rare refusals, from a later chain of the same kind.

use gangway_devnet::PASSWORD;
use gangway_graphene::operations::{AccountUpdate, TransferToVesting};
use gangway_graphene::{Asset, Authority, FeeSchedule, SignedTransaction};
use gangway_testkit::named;
use serde_json::json;

use super::*;
use crate::support::{call, tick};

const EDGES: &str = "chain/edges.jsonl";

fn transaction_of(case: &Value) -> &Value {
    &case["request"]["params"][0]
}

/// The chain as it stood before the first case. Its fee was higher, `alice` had powered up, and
/// one account had just been given the owner key that signs its second change.
fn chain(cases: &[Value]) -> Devnet {
    let number = |value: &Value| value.to_string().trim_matches('"').parse::<u32>().ok();
    let anchor = |it: &Value| {
        Some((number(&it["ref_block_num"])?.try_into().ok()?, number(&it["ref_block_prefix"])?))
    };
    let second_change: SignedTransaction =
        read(transaction_of(&named(EDGES, "update_owner_again")));
    let rich = |name| GenesisAccount::new(name, PASSWORD, Asset::blurt(1_000_000_000));
    let usual = Genesis::default();
    let genesis = Genesis {
        chain_id: ChainId::MAINNET,
        accounts: ["alice", "bob", "carol", "h81ymy"].map(rich).into(),
        fees: FeeSchedule { account_creation_fee: Asset::blurt(150_000), ..usual.fees },
        foreign_anchors: cases.iter().map(transaction_of).filter_map(anchor).collect(),
        ..usual
    };
    let start = ChainTime::from_unix(second_change.transaction.expiration.unix() - 120);
    let devnet = Devnet::start(genesis, start);

    let (alice, amount) = ("alice", Asset::blurt(5_000_000));
    devnet.send(TransferToVesting { from: alice.into(), to: alice.into(), amount }).unwrap();
    let signer = second_change.signers(ChainId::MAINNET).unwrap().pop_first().unwrap();
    let owner = Some(Authority::of_key(signer));
    devnet.send(AccountUpdate { account: "h81ymy".into(), owner, ..Default::default() }).unwrap();
    tick(&devnet);
    devnet
}

#[test]
fn every_edge_gets_the_recorded_reply() {
    // The other two lines are about a socket and about witnesses.
    let cases: Vec<_> = lines(EDGES).into_iter().filter(|it| it["request"].is_object()).collect();
    assert_eq!(cases.len(), lines(EDGES).len() - 2);
    let devnet = chain(&cases);
    let node = devnet.node();
    let first_header = call(&node, "condenser_api.get_block_header", json!([1]));

    for case in &cases {
        let (mut ours, mut real) = (ask(&node, case), case["response"].clone());
        match case["name"].as_str().unwrap() {
            // Both mean block 1, and ours is another.
            "get_block_fraction" | "get_block_above_u32" => {
                assert_eq!(real["result"]["previous"], first_header["previous"]);
                real["result"] = first_header.clone();
            }
            // The economy that funds them is not modelled.
            "built_in_accounts" => {
                for reply in [&mut ours, &mut real] {
                    for account in reply["result"].as_array_mut().unwrap() {
                        for member in ["balance", "vesting_shares", "voting_manabar"] {
                            account[member] = json!(account[member].is_null());
                        }
                    }
                }
            }
            _ => {}
        }
        assert_same_reply(&ours, &real, &case["name"]);
    }

    tick(&devnet);
    assert_eq!(devnet.balance("blurt.dao"), Some(Asset::blurt(1)));
    let newcomer = call(&node, "condenser_api.get_accounts", json!([["j81ymy"]]));
    assert_eq!(newcomer[0]["received_vesting_shares"], "2000.000000 VESTS");
}
