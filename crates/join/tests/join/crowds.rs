//! Many clients at once: unpaid orders give way to a newcomer, and names are looked up together.

use futures_util::future::join_all;
use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_devnet::Genesis;
use gangway_graphene::AccountName;
use gangway_join::{Availability, Client, OrderError, Rail, Status, Token};

use crate::dust::spray;
use crate::funds::world_with;
use crate::shares::{open, quote};
use crate::world::{Newcomer, Record, World, blurt};

/// The default, which the other tests turn off.
const PACED: (&str, &str) = ("RPC_MAX_REQUESTS_PER_SEC", "10");

async fn newcomer(world: &World, name: &str, token: Token) -> Newcomer {
    let reference = world.orders().current(&token).await.unwrap().unwrap().reference;
    Newcomer { name: name.into(), token, reference }
}

/// An order of `client` that has its instructions.
async fn order_of(world: &World, client: &str, name: &str, rail: Rail) -> Newcomer {
    newcomer(world, name, quote(world, client, name, rail).await.unwrap()).await
}

async fn is_displaced(world: &World, newcomer: &Newcomer) -> bool {
    world.count(newcomer, "order.withdrawn").await == 1
}

async fn check(world: &World, client: &str, name: &str) -> Result<Availability, OrderError> {
    let name: AccountName = name.parse().unwrap();
    world.orders().serving(Client::named(client)).availability(&name).await
}

fn lookups(world: &World) -> usize {
    world.cluster.nodes.iter().map(|it| it.calls("condenser_api.get_accounts")).max().unwrap()
}

/// Each of twenty clients opens the orders numbered `numbers`, and asks how to pay each.
async fn hoard(world: &World, numbers: std::ops::Range<u32>) {
    for number in numbers {
        let hoarders = (0..20).map(async |client| {
            let name = format!("spam-{client}-{number}");
            quote(world, &format!("hoarder {client}"), &name, Rail::BLURT).await
        });
        for refusal in join_all(hoarders).await.into_iter().filter_map(Result::err) {
            assert!(
                matches!(refusal, OrderError::OverQuota | OrderError::RailClosed(_)),
                "{refusal}"
            );
        }
    }
}

test_on_both_databases! {
    async fn twenty_clients_with_unpaid_orders_close_no_rail_to_a_newcomer(store: TestDatabase) {
        let mut world = world_with(store, 3_010, &[]).await;
        hoard(&world, 0..4).await;
        assert!(world.join().offers().await.unwrap()[0].is_available);
        assert_eq!(check(&world, "home", "carol").await.unwrap(), Availability::Available);
        // She has started over once, so this is not her first order.
        let first = quote(&world, "home", "caro", Rail::BLURT).await.unwrap();
        world.orders().abandon(&first).await.unwrap();
        let carol = order_of(&world, "home", "carol", Rail::BLURT).await;
        hoard(&world, 4..6).await;
        assert!(!is_displaced(&world, &carol).await);
        world.pay(&carol, blurt(300));
        world.assert_completes(&carol, blurt(200)).await;
    }

    async fn the_busiest_client_gives_way_first_and_then_an_order_ten_minutes_old(store: TestDatabase) {
        let mut world = world_with(store, 901, &[]).await;
        let oldest = order_of(&world, "one", "oldest", Rail::BLURT).await;
        world.wait(1).await;
        let younger = order_of(&world, "two", "younger", Rail::BLURT).await;
        let of_busy = order_of(&world, "busy", "of-busy", Rail::BLURT).await;
        open(world.orders(), "busy", "another").await.unwrap();

        order_of(&world, "three", "carol", Rail::BLURT).await;
        assert!(is_displaced(&world, &of_busy).await);
        assert_eq!(world.availability("of-busy").await, Availability::Available);
        let dave = open(world.orders(), "four", "dave").await.unwrap();
        world.wait(8).await;
        let refusal = world.orders().choose_rail(&dave, Rail::BLURT).await;
        assert!(matches!(refusal, Err(OrderError::RailClosed(_))));

        world.wait(2).await;
        world.orders().choose_rail(&dave, Rail::BLURT).await.unwrap();
        assert!(is_displaced(&world, &oldest).await && !is_displaced(&world, &younger).await);
    }

    async fn a_newcomer_takes_the_place_of_a_busier_clients_order(store: TestDatabase) {
        let world = World::with(store, Genesis::default(), &[("MAX_OPEN_ORDERS", "4")]).await;
        for (client, name) in [("busy", "one"), ("busy", "two"), ("calm", "three"), ("quiet", "four")] {
            open(world.orders(), client, name).await.unwrap();
        }
        open(world.orders(), "home", "carol").await.unwrap();
        open(world.orders(), "work", "dave").await.unwrap();
        assert!(matches!(open(world.orders(), "late", "erin").await, Err(OrderError::Busy)));
        assert_eq!(world.availability("one").await, Availability::Available);
        assert_ne!(world.availability("three").await, Availability::Available);
    }
}

#[tokio::test]
async fn an_order_with_a_payment_seen_is_not_displaced_but_dust_protects_none() {
    let mut world = world_with(TestDatabase::sqlite(), 901, &[]).await;
    let [part, seen, dusted] =
        [world.order("part").await, world.order("seen").await, world.order("dusted").await];
    world.pay(&part, blurt(100));
    spray(&world, 2, dusted.reference);
    world.finalize().await;
    world.wait(10).await;
    world.pay(&seen, blurt(300));
    spray(&world, 2, dusted.reference);
    world.run(1).await;

    world.order("carol").await;
    assert!(is_displaced(&world, &dusted).await);
    let refusal = quote(&world, "home", "dave", Rail::BLURT).await;
    assert!(matches!(refusal, Err(OrderError::RailClosed(_))));
}

test_on_both_databases! {
    async fn token_payments_on_every_order_close_no_rail(store: TestDatabase) {
        let mut world = world_with(store, 901, &[]).await;
        let mut held = Vec::new();
        for name in ["one", "two", "three"] {
            held.push(order_of(&world, name, name, Rail::BLURT).await);
            world.wait(1).await;
        }
        world.pay(&held[0], blurt(1));
        world.pay(&held[1], blurt(1));
        world.wait(10).await;
        // A transfer that is not final yet protects no more than a final one.
        world.pay(&held[0], blurt(2));
        spray(&world, 1, held[1].reference);
        world.run(1).await;

        order_of(&world, "home", "carol", Rail::BLURT).await;
        assert!(is_displaced(&world, &held[2]).await && !is_displaced(&world, &held[0]).await);
        order_of(&world, "work", "dave", Rail::BLURT).await;
        order_of(&world, "school", "erin", Rail::BLURT).await;

        // What was sent still counts, if the rest comes in time.
        world.pay(&held[0], blurt(297));
        world.assert_completes(&held[0], blurt(200)).await;
    }

    async fn parts_protect_one_order_of_a_client_and_the_whole_price_protects_any(store: TestDatabase) {
        let mut world = world_with(store, 601, &[]).await;
        let first = order_of(&world, "busy", "first", Rail::BLURT).await;
        world.pay(&first, blurt(200));
        world.run_until_idle().await;
        let part = order_of(&world, "busy", "part", Rail::BLURT).await;
        world.pay(&part, blurt(200));
        world.finalize().await;
        let whole = order_of(&world, "home", "whole", Rail::BLURT).await;
        world.pay(&whole, blurt(1));
        world.wait(10).await;
        world.pay(&whole, blurt(9));
        world.pay(&whole, blurt(290));
        world.run(1).await;

        order_of(&world, "work", "carol", Rail::BLURT).await;
        assert!(is_displaced(&world, &part).await);
        let refusal = quote(&world, "school", "dave", Rail::BLURT).await;
        assert!(matches!(refusal, Err(OrderError::RailClosed(_))));
    }
}

#[tokio::test]
async fn a_displaced_order_that_is_paid_settles_only_within_the_funds() {
    for (collector, is_settled) in [("join", true), ("bob", false)] {
        let settings = [("BLURT_PAYMENT_ACCOUNT", collector)];
        let mut world = world_with(TestDatabase::sqlite(), 302, &settings).await;
        let slow = world.order("slow").await;
        world.wait(10).await;
        let carol = world.order("carol").await;
        for buyer in [&slow, &carol] {
            world
                .chain
                .transfer("alice", collector, blurt(300), &buyer.reference.to_string())
                .unwrap();
        }
        world.assert_completes(&carol, blurt(200)).await;
        assert_eq!(world.record("slow") != Record::default(), is_settled);
        assert_eq!(world.payments().await[0] == "no_room held", !is_settled);
    }
}

#[tokio::test]
async fn a_displaced_order_that_is_paid_does_not_take_a_name_from_its_next_buyer() {
    let mut world = world_with(TestDatabase::sqlite(), 302, &[]).await;
    let slow = world.order("carol").await;
    world.wait(10).await;
    world.order("dave").await;
    let name = "carol".parse().unwrap();
    world.orders().open_order(&name, crate::world::keys("another"), None, None).await.unwrap();
    world.pay(&slow, blurt(300));
    world.finalize().await;
    assert_eq!(world.payments().await, ["no_room held"]);
}

#[tokio::test]
async fn a_displaced_checkout_is_closed_and_never_takes_the_cap_beyond_its_limit() {
    let cap = [("REVERSIBLE_RAILS_DAILY_CAP", "600")];
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &cap).await;
    let by_blurt = world.order("by-blurt").await;
    let mut slow = Vec::new();
    for name in ["unpaid", "paid"] {
        let (buyer, instructions) = world.order_by(name, Rail::CARD).await;
        slow.push((buyer, instructions.checkout_url.unwrap()));
        world.wait(1).await;
    }
    world.wait(10).await;
    let (carol, of_carol) = world.order_by("carol", Rail::PAYPAL).await;
    let (dave, of_dave) = world.order_by("dave", Rail::CARD).await;
    assert!(!is_displaced(&world, &by_blurt).await);

    // One buyer pays in the moment before the checkout is closed.
    world.provider(Rail::CARD).pay(&slow[1].1).await;
    world.step().await;
    assert!(!world.provider(Rail::CARD).is_open(&slow[0].1));
    assert_eq!(world.payments().await, ["no_room held"]);
    assert_eq!(world.view(&slow[1].0).await.status, Status::PaymentRecorded);

    let held = world.held().await.remove(0);
    let refusal = world.orders().use_payment(&slow[1].0.token, &held).await;
    assert!(matches!(refusal, Err(OrderError::RailClosed(_))), "{refusal:?}");
    assert!(crate::world::refusal(world.admin().accept(&held, None).await).contains("cap"));
    world.follow(&of_carol).await;
    world.follow(&of_dave).await;
    world.wait(1).await;
    for buyer in [carol, dave] {
        world.assert_completes(&buyer, blurt(200)).await;
    }
}

#[tokio::test]
async fn an_order_whose_name_is_taken_stops_asking_for_money() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    let (carol, instructions) = world.order_by("carol", Rail::CARD).await;
    world.chain.create_account("bob", "carol").unwrap();
    world.run(2).await;
    assert!(!world.provider(Rail::CARD).is_open(&instructions.checkout_url.unwrap()));
    assert_eq!(world.count(&carol, "order.withdrawn").await, 1);
}

#[tokio::test]
async fn a_rush_of_two_hundred_loses_none_and_takes_few_requests() {
    let world = World::with(TestDatabase::sqlite(), Genesis::default(), &[PACED]).await;
    let (names, before) =
        (Vec::from_iter((0..200).map(|it| format!("rush-{it}"))), lookups(&world));
    for answer in join_all(names.iter().map(|name| check(&world, name, name))).await {
        assert_eq!(answer.unwrap(), Availability::Available);
    }
    let tokens = join_all(names.iter().map(|name| open(world.orders(), name, name))).await;
    let tokens: Vec<_> = tokens.into_iter().map(Result::unwrap).collect();
    for view in join_all(tokens.iter().map(|it| world.orders().choose_rail(it, Rail::BLURT))).await
    {
        assert!(view.unwrap().payment.is_some());
    }
    assert!(lookups(&world) - before <= 25, "{} requests", lookups(&world) - before);
}

#[tokio::test]
async fn twenty_clients_that_check_names_as_fast_as_they_may_refuse_no_one_else() {
    let world = World::with(TestDatabase::sqlite(), Genesis::default(), &[PACED]).await;
    let before = lookups(&world);
    let spam = (0..20 * 60).map(async |number| {
        check(&world, &format!("hoarder {}", number % 20), &format!("spam-{number}")).await
    });
    let (_, carol) = tokio::join!(join_all(spam), async {
        check(&world, "home", "carol").await?;
        quote(&world, "home", "carol", Rail::BLURT).await
    });
    carol.unwrap();
    assert!(lookups(&world) - before <= 25, "{} requests", lookups(&world) - before);
}

#[tokio::test]
async fn one_client_has_a_limit_and_a_free_name_is_remembered_for_advice_alone() {
    let world = World::new(TestDatabase::sqlite()).await;
    for number in 0..200 {
        check(&world, "hoarder", &format!("spam-{number}")).await.unwrap();
    }
    assert!(matches!(check(&world, "hoarder", "carol").await, Err(OrderError::Busy)));
    check(&world, "home", "carol").await.unwrap();

    let before = lookups(&world);
    world.chain.create_account("bob", "carol").unwrap();
    assert_eq!(check(&world, "work", "carol").await.unwrap(), Availability::Available);
    assert_eq!(lookups(&world), before);
    assert!(matches!(world.open("carol").await, Err(OrderError::NameTaken)));
}
