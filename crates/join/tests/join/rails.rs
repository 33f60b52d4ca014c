//! Paying in HIVE and STEEM, and changing one's mind.

use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_devnet::{Fork, Outage};
use gangway_graphene::operations::TransferToVesting;
use gangway_join::{OrderError, Rail, Review, Status};

use crate::world::{HOSTED, Record, World, blurt, check_chains};

test_on_both_databases! {
    async fn every_rail_ends_in_one_account_with_the_same_balance(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let rails = [[Rail::BLURT, Rail::HIVE, Rail::STEEM], HOSTED].concat();
        let mut prices = Vec::new();
        for rail in rails {
            let (newcomer, payment) = world.order_by(&format!("by-{}", rail.as_str().to_lowercase()), rail).await;
            prices.push(payment.amount.to_string());
            world.follow(&payment).await;
            world.wait(1).await;
            world.assert_completes(&newcomer, blurt(200)).await;
        }
        assert_eq!(prices, ["300.000 BLURT", "3.000 HIVE", "4.000 STEEM", "0.60 USD", "0.60 USD", "0.60 USD"]);
        assert_eq!(world.payments().await, ["completing consumed"; 6]);
        let books = world.assert_books_balance().await;
        assert_eq!((books.flows.creation_fees, books.flows.funding), (blurt(600), blurt(1_200)));
        assert!(books.takings.iter().all(|it| it.received == it.consumed), "{books:?}");
    }

    async fn only_a_final_transfer_in_the_quoted_asset_pays(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let (carol, _) = world.order_by("carol", Rail::STEEM).await;
        let steem = world.cluster_of(Rail::STEEM).devnet.clone();
        let power_up = TransferToVesting { from: "alice".into(), to: "join".into(), amount: "4.000 STEEM".parse().unwrap() };
        steem.send(power_up).unwrap();
        world.send(Rail::STEEM, "4.000 STEEM", carol.reference);
        world.run(2).await;
        let view = world.view(&carol).await;
        assert_eq!((view.status, view.detection.unwrap().chain), (Status::PaymentObserved, Rail::STEEM));

        steem.fork(Fork::of_depth(2).discarding()).unwrap();
        world.run(3).await;
        assert_eq!(world.view(&carol).await.status, Status::AwaitingPayment);
        world.send(Rail::STEEM, "4.000 SBD", carol.reference);
        world.finalize().await;
        assert_eq!(world.view(&carol).await.status, Status::AwaitingPayment);
        world.run_until_idle().await;
        assert_eq!(world.view(&carol).await.review, Some(Review::WrongAsset));
        assert_eq!((world.payments().await, world.record("carol")), (vec!["wrong_asset held".into()], Record::default()));
        world.assert_books_balance().await;
    }

    async fn parts_add_up_within_a_rail_and_an_excess_buys_at_the_quoted_rate(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let carol = world.order("carol").await;
        world.pay(&carol, blurt(150));
        world.choose(&carol, Rail::HIVE).await;
        world.send(Rail::HIVE, "1.500 HIVE", carol.reference);
        world.finalize().await;
        assert_eq!(world.view(&carol).await.payment.unwrap().remaining.to_string(), "1.500 HIVE");

        world.send(Rail::HIVE, "1.600 HIVE", carol.reference);
        world.assert_completes(&carol, blurt(210)).await;
        assert_eq!(world.held().await.len(), 1, "the BLURT bought nothing");
        world.assert_books_balance().await;
    }

    async fn a_payment_on_the_earlier_rail_counts_and_one_on_the_second_is_held(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let (carol, in_hive) = world.order_by("carol", Rail::HIVE).await;
        let by_card = world.choose(&carol, Rail::CARD).await;
        let in_steem = world.choose(&carol, Rail::STEEM).await;
        assert_eq!(world.choose(&carol, Rail::CARD).await, by_card, "a quote never changes");
        world.follow(&in_hive).await;
        world.assert_completes(&carol, blurt(200)).await;
        assert_eq!(world.view(&carol).await.payment.unwrap().rail, Rail::HIVE);
        assert!(!world.provider(Rail::CARD).is_open(&by_card.checkout_url.unwrap()));

        world.follow(&in_steem).await;
        world.assert_books_balance().await;
        assert_eq!(world.payments().await, ["completing consumed", "again held"]);
        assert_eq!(world.record("carol").fundings, [blurt(200)]);
    }

    async fn a_short_payment_waits_for_the_other_rails_before_it_goes_to_review(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let carol = world.order("carol").await;
        world.pay(&carol, blurt(10));
        let in_hive = world.choose(&carol, Rail::HIVE).await;
        world.cluster_of(Rail::HIVE).nodes.iter().for_each(|node| node.fail(Outage::Down));
        world.follow(&in_hive).await;
        world.wait(31).await;
        world.run(25).await;
        assert!(world.view(&carol).await.finalizing);

        world.cluster_of(Rail::HIVE).nodes.iter().for_each(|node| node.heal());
        world.wait(1).await;
        world.assert_completes(&carol, blurt(200)).await;
        world.assert_books_balance().await;
    }
}

#[tokio::test]
async fn a_rail_that_is_down_is_shown_as_down_and_holds_up_no_other() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    world.order_by("dave", Rail::HIVE).await;
    world.cluster_of(Rail::HIVE).nodes.iter().for_each(|node| node.fail(Outage::Down));
    world.provider(Rail::PAYPAL).set_down(true);
    world.crash().await;
    world.join().preflight().await.unwrap();
    assert!(
        !world.offer(Rail::HIVE).await.is_available && world.offer(Rail::STEEM).await.is_available
    );

    let carol = world.open("carol").await.unwrap();
    for rail in [Rail::HIVE, Rail::PAYPAL] {
        let refusal = world.orders().choose_rail(&carol.token, rail).await;
        assert!(matches!(refusal, Err(OrderError::RailClosed(_))), "{refusal:?}");
        assert_eq!(world.view(&carol).await.payment, None);
    }
    world.follow(&world.choose(&carol, Rail::STEEM).await).await;
    world.run(70).await;
    assert_eq!(world.record("carol").fundings, [blurt(200)]);

    world.cluster_of(Rail::HIVE).nodes.iter().for_each(|node| node.heal());
    world.wait(1).await;
    check_chains(world.join()).await;
    assert!(world.offer(Rail::HIVE).await.is_available);
    world.assert_books_balance().await;
}

#[tokio::test]
async fn text_that_honest_nodes_serve_differently_stops_no_scan() {
    for rail in [Rail::HIVE, Rail::STEEM] {
        let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
        let cluster = world.cluster_of(rail);
        cluster.nodes[0].cut_text_at_nul();
        cluster.nodes[2].fail(Outage::Down);
        let (chain, dust) = (cluster.devnet.clone(), format!("0.001 {rail}"));
        let to_stranger = || chain.transfer("alice", "bob", dust.parse().unwrap(), "a\0b").unwrap();
        to_stranger();
        world.make_final();

        let (carol, instructions) = world.order_by("carol", rail).await;
        to_stranger();
        world.send(rail, &dust, "for us\0 from a stranger");
        world.follow(&instructions).await;
        world.assert_completes(&carol, blurt(200)).await;
        assert_eq!(world.held().await.len(), 1, "the stranger's transfer to us");
    }
}

#[tokio::test]
async fn a_chain_is_read_only_while_an_order_waits_on_it() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    world.order_by("carol", Rail::HIVE).await;
    let requests = |world: &World| {
        [Rail::BLURT, Rail::HIVE, Rail::STEEM].map(|rail| {
            let nodes = &world.cluster_of(rail).nodes;
            // The order's name is still looked up on Blurt.
            let of_names: usize =
                nodes.iter().map(|it| it.calls("condenser_api.get_accounts")).sum();
            world.cluster_of(rail).requests() - of_names
        })
    };
    let before = requests(&world);
    world.run(20).await;
    let after = requests(&world);
    assert_eq!([0, 1, 2].map(|it| after[it] > before[it]), [false, true, false]);
    world.assert_books_balance().await;
}

#[tokio::test]
async fn no_one_is_told_to_pay_a_collector_that_does_not_exist() {
    let world =
        World::with_every_rail(TestDatabase::sqlite(), &[("HIVE_PAYMENT_ACCOUNT", "nobody")]).await;
    assert!(!world.offer(Rail::HIVE).await.is_available);
    let carol = world.open("carol").await.unwrap();
    assert!(matches!(
        world.orders().choose_rail(&carol.token, Rail::HIVE).await,
        Err(OrderError::RailClosed(_))
    ));
}

#[tokio::test]
async fn an_order_on_a_rail_that_was_turned_off_still_ends() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    let (carol, _) = world.order_by("carol", Rail::HIVE).await;
    world.env = world.env.clone().with("ACTIVATED_PAYMENT_RAILS", "BLURT");
    world.crash().await;
    assert!(matches!(
        world.orders().choose_rail(&carol.token, Rail::STEEM).await,
        Err(OrderError::RailOff)
    ));
    world.assert_books_balance().await;
    assert_eq!(world.availability("carol").await, gangway_join::Availability::Available);
}
