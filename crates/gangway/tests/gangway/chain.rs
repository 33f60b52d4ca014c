//! `gangway chain transfers`.

use gangway_devnet::{Devnet, Genesis, Server};
use gangway_graphene::Asset;
use serde_json::{Value, json};

use crate::support::{Process, gangway, now};

fn transfers(node: &Server, rest: &str) -> Process {
    let mut command = gangway(&["chain", "transfers", "--node", &node.url()]);
    Process::spawn(command.args(rest.split(' ')).env("RPC_MAX_REQUESTS_PER_SEC", "0"))
}

fn lines(process: &Process) -> Vec<Value> {
    process.stdout().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[tokio::test]
async fn each_transfer_is_one_line_and_a_range_past_the_head_says_where_it_stopped() {
    let devnet = Devnet::start(Genesis::default(), now());
    devnet.transfer("alice", "join", Asset::blurt(1), "").unwrap();
    let id = devnet.transfer("alice", "bob", Asset::blurt(1_500), "two\nlines \"é\"").unwrap();
    let block = devnet.produce_block(now()).number();
    (block..150).for_each(|_| _ = devnet.produce_block(now()));
    let node = devnet.node();
    node.refuse_batches();
    let node = Server::bind(node, 0).await.unwrap();

    let mut bobs = transfers(&node, "--from 1 --to 150 --account bob");
    assert!(bobs.exit().await.success(), "{}", bobs.stderr());
    let expected = json!({
        "block": block, "trx": 1, "op": 0, "trx_id": id,
        "from": "alice", "to": "bob", "amount": "1.500 BLURT", "memo": "two\nlines \"é\"",
    });
    assert_eq!(lines(&bobs), [expected]);

    let mut too_far = transfers(&node, "--from 10 --to 4294967295");
    assert!(!too_far.exit().await.success());
    assert_eq!(lines(&too_far).len(), 2);
    assert!(too_far.stderr().contains("it does not have block 151"), "{}", too_far.stderr());

    let mut backwards = transfers(&node, "--from 5 --to 4");
    assert!(backwards.refusal().await.contains("--to 4 is before --from 5"));
}
