//! An owner removes the posting delegation, and the console counts those who have not.

use std::time::Duration;

use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_core::worker::LeasedWorker;
use gangway_devnet::{Devnet, Fork};
use gangway_graphene::operations::{AccountUpdate, Transfer};
use gangway_graphene::{Asset, Authority, ChainTime, Operation, Role, Transaction};
use gangway_join::DelegationWatch;
use serde_json::{Value, json};

use crate::console::serve;
use crate::site::{Site, Visitor};
use crate::world::{World, blurt, secret};

const REMOVE: &str = "/api/delegation/remove";

fn own_posting(name: &str) -> Authority {
    Authority::of_key(secret(name, Role::Posting).public_key())
}

fn set_posting(name: &str, posting: Authority) -> Operation {
    AccountUpdate { account: name.into(), posting: Some(posting), ..Default::default() }.into()
}

/// Signs with the active key, as a wallet would.
fn in_a_wallet(chain: &Devnet, name: &str, operation: Operation) {
    let head = chain.head();
    let transaction = Transaction::new(head.id, head.time.plus_seconds(60), vec![operation]);
    chain.push(transaction.sign(chain.chain_id(), &[&secret(name, Role::Active)])).unwrap();
}

async fn delegation(visitor: &mut Visitor<'_>, name: &str) -> Value {
    visitor.get(&format!("/api/delegation?username={name}")).await.1
}

/// The request that a browser makes of `removal`, if it signs `operation` with the key for `role`.
fn signed(removal: &Value, operation: Operation, role: Role) -> Value {
    let number = |name: &str| u32::try_from(removal[name].as_u64().unwrap()).unwrap();
    let transaction = Transaction {
        ref_block_num: number("refBlockNum").try_into().unwrap(),
        ref_block_prefix: number("refBlockPrefix"),
        expiration: ChainTime::from_unix(number("expiration")),
        operations: vec![operation],
        extensions: vec![],
    };
    let digest = transaction.signing_digest(removal["chainId"].as_str().unwrap().parse().unwrap());
    json!({
        "username": "nadia", "signature": secret("nadia", role).sign(digest).to_string(),
        "refBlockNum": removal["refBlockNum"], "refBlockPrefix": removal["refBlockPrefix"],
        "expiration": removal["expiration"],
    })
}

/// Makes blocks until the delegation of nadia has `status`.
async fn reach(site: &Site, status: &str) -> Value {
    for _ in 0..2_000 {
        site.cluster.produce();
        let delegation = delegation(&mut site.visitor(), "nadia").await;
        if delegation["status"] == status {
            return delegation;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("the delegation never became {status}");
}

async fn pay_for_nadia(site: &Site) {
    let order = site.visitor().order("nadia").await;
    let memo = order["reference"].as_str().unwrap();
    site.cluster.devnet.transfer("alice", "join", blurt(300), memo).unwrap();
}

fn updates(chain: &Devnet) -> usize {
    let operations = chain.operations();
    operations.iter().filter(|it| matches!(it.operation, Operation::AccountUpdate(_))).count()
}

#[tokio::test]
async fn only_the_owner_removes_it_once_the_referral_is_final_and_nothing_else_changes() {
    let site = Site::start().await;
    let (chain, mut visitor) = (&site.cluster.devnet, site.visitor());
    assert_eq!(delegation(&mut visitor, "nadia").await, json!({"status": "no_account"}));
    assert_eq!(visitor.get("/api/delegation?username=No!").await.0, 400);
    pay_for_nadia(&site).await;

    reach(&site, "waiting").await;
    let early = json!({
        "chainId": chain.chain_id().to_string(), "refBlockNum": 0, "refBlockPrefix": 0, "expiration": 0,
    });
    let early = signed(&early, set_posting("nadia", own_posting("nadia")), Role::Active);
    assert_eq!(visitor.post(REMOVE, early).await, (409, json!({"error": "referral_pending"})));
    reach(&site, "active").await;

    // She has since let an app post for her, and that must outlive the removal.
    let wanted = own_posting("nadia").with_delegate("bob".into());
    in_a_wallet(chain, "nadia", set_posting("nadia", wanted.clone().with_delegate("join".into())));
    let removal = reach(&site, "active").await["removal"].take();
    assert_eq!(removal["posting"]["accounts"], json!([["bob", 1]]));

    let refused = (403, json!({"error": "invalid_proof"}));
    let right = set_posting("nadia", wanted.clone());
    for (operation, role) in
        [(right.clone(), Role::Posting), (set_posting("nadia", own_posting("nadia")), Role::Active)]
    {
        assert_eq!(visitor.post(REMOVE, signed(&removal, operation, role)).await, refused);
    }

    let request = signed(&removal, right, Role::Active);
    let removing = json!({"status": "removing"});
    for _ in 0..2 {
        assert_eq!(visitor.post(REMOVE, request.clone()).await, (200, removing.clone()));
    }
    site.cluster.produce();
    assert_eq!(delegation(&mut visitor, "nadia").await, removing);
    reach(&site, "removed").await;
    let last = chain.operations().pop().unwrap();
    assert_eq!(last.operation, set_posting("nadia", wanted));
    assert!(last.block <= chain.head().last_final);
    assert_eq!(updates(chain), 2);
}

#[tokio::test]
async fn a_removal_that_a_fork_drops_or_that_cannot_be_paid_for_is_not_called_done() {
    let site = Site::start().await;
    let (chain, mut visitor) = (&site.cluster.devnet, site.visitor());
    pay_for_nadia(&site).await;
    let request = async || {
        let removal = reach(&site, "active").await["removal"].take();
        signed(&removal, set_posting("nadia", own_posting("nadia")), Role::Active)
    };

    assert_eq!(visitor.post(REMOVE, request().await).await.0, 200);
    site.cluster.produce();
    assert_eq!(delegation(&mut visitor, "nadia").await["status"], "removing");
    chain.fork(Fork::of_depth(1).discarding()).unwrap();
    assert_eq!(delegation(&mut visitor, "nadia").await["status"], "active");

    let mut all = Transfer { from: "nadia".into(), to: "bob".into(), ..Transfer::default() };
    all.amount =
        Asset::blurt(chain.balance("nadia").unwrap().units - chain.fees().fee_for(1, 110).units);
    in_a_wallet(chain, "nadia", all.into());
    assert_eq!(visitor.post(REMOVE, request().await).await, (409, json!({"error": "no_funds"})));
}

test_on_both_databases! {
    async fn the_console_counts_those_who_still_delegate_however_they_removed_it(store: TestDatabase) {
        let mut world = World::new(store).await;
        let mut watch = DelegationWatch::new(world.join());
        let before = world.requests();
        watch.step(&world.process.fence).await.unwrap();
        assert_eq!(world.requests(), before);

        for name in ["carol", "dave", "erin"] {
            world.paid_order(name).await;
            world.run_until_idle().await;
        }
        world.order("unpaid").await;
        watch.step(&world.process.fence).await.unwrap();
        in_a_wallet(&world.chain, "carol", set_posting("carol", own_posting("carol")));
        world.make_final();
        watch.step(&world.process.fence).await.unwrap();

        let (mut staff, running, _node) = serve(&world).await;
        staff.open("/admin").await.assert_shows(&["Still delegating 2 Of 3 accounts created"]);
        in_a_wallet(&world.chain, "dave", set_posting("dave", own_posting("dave")));
        world.make_final();
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let url = format!("{}/api/delegation?username=dave", running.public_origin());
        assert!(client.get(url).send().await.unwrap().text().await.unwrap().contains("removed"));
        staff.open("/admin").await.assert_shows(&["Still delegating 1 Of 3 accounts created"]);
    }
}
