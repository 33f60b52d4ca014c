//! Every recorded broadcast, byte for byte and in order, on the chain as it then stood.

use gangway_devnet::{Deferred, Reply};
use gangway_graphene::operations::CustomJson;
use gangway_graphene::{Asset, Operation, Role, Transaction};
use gangway_testkit::lines;
use serde_json::{Value, json};

use super::*;
use crate::support::{broadcast_request, devnet, send};

fn head_of(line: &Value) -> u32 {
    read(&line["head_block_number"])
}

/// The TaPoS reference of a request, unless the real node refused it or never looked at it.
fn anchor_of(line: &Value) -> Option<(u16, u32)> {
    let params = &line.get("request")?["params"];
    let transaction = params.get("trx").unwrap_or(&params[0]);
    let anchor = (read(&transaction["ref_block_num"]), read(&transaction["ref_block_prefix"]));
    (line["kind"] != "tapos" && anchor.1 != 1).then_some(anchor)
}

/// Sends what the recorder sent without recording it.
fn send_unrecorded(devnet: &Devnet, signer: &str, role: Role, operations: Vec<Operation>) {
    let head = devnet.head();
    let key = PrivateKey::from_login(signer, role, &format!("throw-away-{signer}"));
    let transaction = Transaction::new(head.id, head.time.plus_seconds(60), operations);
    devnet.push(transaction.sign(ChainId::MAINNET, &[&key])).unwrap();
}

fn custom_json(account: &str, json: &str) -> Operation {
    let required_posting_auths = [account.into()].into();
    let (id, json) = ("probe".into(), json.into());
    CustomJson { required_posting_auths, id, json, ..CustomJson::default() }.into()
}

/// Makes the state that a case needs: transactions that were pending then.
fn prepare(devnet: &Devnet, case: &Value) {
    if case == "custom_json_delegate_revoked" {
        let next = blocks().into_iter().find(|block| block.header.previous == devnet.head().id);
        next.unwrap().transactions.into_iter().for_each(|signed| _ = devnet.push(signed).unwrap());
    }
    if case == "custom_json_sixth_in_one_block" {
        for count in 0..5 {
            let operation = custom_json("bob", &count.to_string());
            send_unrecorded(devnet, "bob", Role::Posting, vec![operation]);
        }
    }
}

/// `depth-three` delegates to `depth-two`, which delegates to `new-user`.
fn delegating_accounts() -> [GenesisAccount; 2] {
    [("depth-two", "new-user"), ("depth-three", "depth-two")].map(|(name, delegate)| {
        let mut account = GenesisAccount::new(name, "unused", Asset::blurt(1_000));
        account.profile.authorities.posting.account_auths.insert(delegate.into(), 1);
        account
    })
}

#[test]
fn every_broadcast_gets_the_recorded_reply_and_lands_in_the_recorded_block() {
    let mut cases = lines("chain/broadcasts.jsonl");
    // The recorder wrote the waiting call down when it returned, after its duplicate.
    let waiting = cases.iter().position(|case| case["name"] == "broadcast_synchronous_ok").unwrap();
    cases.swap(waiting - 1, waiting);

    // Blocks after 81 were not recorded, so ours have other ids than the requests name.
    let foreign_anchors = cases.iter().filter_map(anchor_of).collect();
    let mut genesis = Genesis { foreign_anchors, ..genesis_before_blocks() };
    genesis.accounts.extend(delegating_accounts());
    let devnet = Devnet::new(genesis);
    let node = devnet.node();
    let mut recorded_blocks = blocks().into_iter();
    let mut deferred = Vec::new();

    for case in &cases {
        let (name, time) = (&case["name"], read::<ChainTime>(&case["head_block_time"]));
        while let left @ 1.. = head_of(case) - devnet.head().number {
            match recorded_blocks.next() {
                Some(block) => devnet.push_block(block).unwrap(),
                None => {
                    _ = devnet.produce_block(ChainTime::from_unix(time.unix() - 3 * (left - 1)))
                }
            }
            deferred.retain(|(reply, case): &(Deferred, &Value)| {
                let Some(body) = reply.poll() else { return true };
                assert_same_reply(&parse(&body), &case["response"], &case["name"]);
                false
            });
        }
        assert_eq!(devnet.head().time, time, "{name}");
        prepare(&devnet, name);

        match node.handle(&request_of(case)) {
            Reply::Deferred(reply) => deferred.push((reply, case)),
            Reply::Http { status: 200, body } if case["kind"] == "tapos" => {
                let mut reply = parse(&body);
                // It quotes the id of a block that we made ourselves.
                let data = reply.pointer_mut("/error/data/stack/0/data").unwrap();
                data.as_object_mut().unwrap().remove("tapos_block_summary").unwrap();
                assert_same_reply(&reply, &case["response"], name);
            }
            Reply::Http { status: 200, body } => {
                assert_same_reply(&parse(&body), &case["response"], name);
            }
            other => panic!("{name}: {other:?}"),
        }
    }
    devnet.produce_block(devnet.head().time.plus_seconds(3));

    assert!(deferred.is_empty());
    for case in cases.iter().filter(|case| case["outcome"] == "accepted") {
        let found = devnet.find(read(&case["transaction_id"]));
        assert_eq!(json!(found), case["included_in_block"], "{}", case["name"]);
    }
}

#[test]
fn every_custom_json_text_gets_the_recorded_verdict() {
    for payload in lines("chain/payloads.jsonl") {
        let (devnet, text) = (devnet(), payload["json"].as_str().unwrap());
        let signed = devnet.sign(vec![custom_json("alice", text)]);
        let reply = send(&devnet.node(), &broadcast_request(&signed));

        assert_eq!(reply.get("result").is_some(), payload["node_accepts"], "{text}: {reply}");
        assert_eq!(reply["error"]["data"]["name"], payload["error_name"], "{text}");
        if let Some(real) = payload["error_message"].as_str() {
            assert!(real.starts_with(reply["error"]["message"].as_str().unwrap()), "{text}");
        }
    }
}
