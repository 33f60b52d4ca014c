//! Buyers settle their own cases: they use a held payment, take it back, or leave a request.

use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_graphene::Role;
use gangway_join::{OrderError, PaymentOutcome, Rail, RefundState, View};

use crate::funds::world_with;
use crate::restore::restore_after;
use crate::world::{HOSTED, Newcomer, Record, World, blurt, keys, secret};

/// An order whose `payments` to `collector` came after its deadline, and their ids.
async fn paid_late(
    world: &mut World,
    name: &str,
    (rail, collector): (Rail, &str),
    payments: &[&str],
) -> (Newcomer, Vec<String>) {
    let (buyer, _) = world.order_by(name, rail).await;
    let earlier = world.held().await;
    world.wait(30).await;
    world.run(4).await;
    for amount in payments {
        let (chain, memo) = (&world.cluster_of(rail).devnet, buyer.reference.to_string());
        chain.transfer("alice", collector, amount.parse().unwrap(), &memo).unwrap();
    }
    world.finalize().await;
    (buyer, world.held().await.into_iter().filter(|it| !earlier.contains(it)).collect())
}

async fn late(world: &mut World, name: &str, amount: &str) -> (Newcomer, String) {
    let (buyer, mut ids) = paid_late(world, name, (Rail::BLURT, "join"), &[amount]).await;
    (buyer, ids.remove(0))
}

/// Asks for a refund with a fresh challenge that the key of `role` has signed.
async fn refund_as(
    world: &World,
    role: Role,
    buyer: &Newcomer,
    id: &str,
) -> Result<View, OrderError> {
    world.skip(1);
    let (signer, now) = (secret(&buyer.name, role).public_key(), world.cluster.clock.clock().now());
    world.orders().refund_payment(&buyer.token, id, signer, now).await
}

async fn refund(world: &World, buyer: &Newcomer, id: &str) -> Result<View, OrderError> {
    refund_as(world, Role::Owner, buyer, id).await
}

#[track_caller]
fn assert_not_offered(outcome: Result<View, OrderError>) {
    assert!(matches!(outcome, Err(OrderError::NotOffered)), "{outcome:?}");
}

test_on_both_databases! {
    async fn a_late_payment_is_used_once(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let (carol, id) = late(&mut world, "carol", "300.000 BLURT").await;
        let (used, refunded) =
            tokio::join!(world.orders().use_payment(&carol.token, &id), refund(&world, &carol, &id));
        assert_ne!(used.is_ok(), refunded.is_ok());

        let (dave, id) = late(&mut world, "dave", "310.000 BLURT").await;
        assert_not_offered(world.orders().use_payment(&carol.token, &id).await);
        let line = world.view(&dave).await.statement.payments.remove(0);
        assert_eq!((line.outcome, line.can_use), (PaymentOutcome::Late, true));
        world.orders().use_payment(&dave.token, &id).await.unwrap();
        assert_not_offered(world.orders().use_payment(&dave.token, &id).await);
        assert_not_offered(refund(&world, &dave, &id).await);
        world.assert_completes(&dave, blurt(210)).await;
        world.assert_books_balance().await;
    }

    async fn blurt_goes_back_to_its_sender_and_costs_us_nothing(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let before = world.chain.balance("join");
        let (carol, id) = late(&mut world, "carol", "300.000 BLURT").await;
        let refusal = refund_as(&world, Role::Posting, &carol, &id).await;
        assert!(matches!(refusal, Err(OrderError::BadProof)));

        let offer = world.view(&carol).await.statement.payments.remove(0).refund_offer.unwrap();
        refund(&world, &carol, &id).await.unwrap();
        assert_not_offered(refund(&world, &carol, &id).await);
        world.run_until_idle().await;
        let [(sent, _)] = world.sent_to("alice")[..] else { panic!("one refund is sent") };
        assert_eq!(offer.amount, sent);
        assert!((299_000..300_000).contains(&sent.units), "{sent}");
        assert_eq!(world.chain.balance("join"), before);
        assert_eq!(world.view(&carol).await.refunds[0].status, RefundState::Done);
        world.assert_books_balance().await;
    }

    async fn a_request_reaches_the_operator_and_stays_out_of_the_ledger(store: TestDatabase) {
        let world = World::new(store).await;
        let (carol, dave) = (world.order("carol").await, world.open("dave").await.unwrap());
        let leave = |message| world.orders().leave_request(&carol.token, message, "carol@example.org");
        let (long, key) = ("é".repeat(1_001), format!("key: {}", secret("carol", Role::Owner).to_wif()));
        for message in [" \r\n", &long, &key] {
            assert!(matches!(leave(message).await, Err(OrderError::BadRequest(_))));
        }
        assert_not_offered(world.orders().leave_request(&dave.token, "Hello", "").await);
        assert!(!world.has_alerted("JOIN-BUYER-REQUEST"));

        leave("I forgot the memo").await.unwrap();
        leave("I forgot the memo.\r\nIt came from\0alice").await.unwrap();
        assert!(world.has_alerted("JOIN-BUYER-REQUEST"));
        assert_eq!(world.count(&carol, "request.left").await, 1);
        let mut tx = world.process.db.read().await.unwrap();
        let stored: Vec<String> = tx.all(gangway_core::sql!("SELECT message FROM join_requests")).await.unwrap();
        assert_eq!(stored, ["I forgot the memo.\nIt came from alice"]);
        let told = (world.ledger().read(&mut tx, 0, 100).await.unwrap(), world.alerts.recent());
        assert!(!format!("{told:?}").contains("example.org"));
    }
}

#[tokio::test]
async fn late_payments_must_cover_todays_price_alone_or_together() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    let parts = ["1.000 HIVE", "2.000 HIVE"];
    let (carol, ids) = paid_late(&mut world, "carol", (Rail::HIVE, "join"), &parts).await;
    assert_not_offered(refund(&world, &carol, &ids[0]).await);
    world.set_creation_fee(blurt(101));
    world.run(1).await;
    assert_not_offered(world.orders().use_payment(&carol.token, &ids[0]).await);

    // The price falls so far that they would buy too much, so the order's own quote applies.
    world.set_creation_fee(blurt(10));
    world.run(1).await;
    world.orders().use_payment(&carol.token, &ids[0]).await.unwrap();
    world.assert_completes(&carol, blurt(290)).await;
    assert_eq!(world.held().await, [""; 0]);
}

#[tokio::test]
async fn a_late_payment_needs_its_name_and_the_funds() {
    let settings = [("BLURT_PAYMENT_ACCOUNT", "bob")];
    let mut world = world_with(TestDatabase::sqlite(), 302, &settings).await;
    let (carol, ids) =
        paid_late(&mut world, "carol", (Rail::BLURT, "bob"), &["300.000 BLURT"]).await;
    let use_it = async |world: &World| world.orders().use_payment(&carol.token, &ids[0]).await;

    let name = "carol".parse().unwrap();
    let rival = world.orders().open_order(&name, keys("another"), None, None).await.unwrap();
    assert!(matches!(use_it(&world).await, Err(OrderError::NameReserved)));
    world.orders().abandon(&rival.token).await.unwrap();
    world.order("dave").await;
    assert!(matches!(use_it(&world).await, Err(OrderError::RailClosed(_))));
    world.chain.create_account("bob", "carol").unwrap();
    assert!(matches!(use_it(&world).await, Err(OrderError::NameTaken)));
    assert_eq!(world.payments().await, ["late held"]);
}

#[tokio::test]
async fn using_a_late_payment_withdraws_the_buyers_own_newer_order() {
    let mut world = World::new(TestDatabase::sqlite()).await;
    let (carol, id) = late(&mut world, "carol", "300.000 BLURT").await;
    let name = "carol".parse().unwrap();
    let newer = world.orders().open_order(&name, keys("carol"), None, None).await.unwrap();
    world.orders().use_payment(&carol.token, &id).await.unwrap();
    assert!(world.orders().choose_rail(&newer.token, Rail::BLURT).await.is_err());
    world.assert_completes(&carol, blurt(200)).await;
}

#[tokio::test]
async fn no_refund_is_offered_of_too_little_or_of_a_part_that_still_counts() {
    let mut world = World::new(TestDatabase::sqlite()).await;
    let (carol, id) = late(&mut world, "carol", "1.000 BLURT").await;
    assert_not_offered(refund(&world, &carol, &id).await);

    let dave = world.order("dave").await;
    world.pay(&dave, blurt(100));
    world.finalize().await;
    let part = world.held().await.remove(1);
    assert_not_offered(refund(&world, &dave, &part).await);
    world.run_until_idle().await;
    refund(&world, &dave, &part).await.unwrap();
}

#[tokio::test]
async fn one_proof_gives_one_refund() {
    let mut world = World::new(TestDatabase::sqlite()).await;
    let amounts = ["10.000 BLURT", "20.000 BLURT"];
    let (carol, ids) = paid_late(&mut world, "carol", (Rail::BLURT, "join"), &amounts).await;
    let (signer, now) =
        (secret("carol", Role::Owner).public_key(), world.cluster.clock.clock().now());
    let refund = |id| world.orders().refund_payment(&carol.token, id, signer, now);
    refund(&ids[0]).await.unwrap();
    assert!(matches!(refund(&ids[1]).await, Err(OrderError::BadProof)));
}

#[tokio::test]
async fn a_providers_payment_goes_back_less_the_fee_that_the_provider_keeps() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    for (rail, sent) in HOSTED.into_iter().zip(["0.28 USD", "0.08 USD", "0.59 USD"]) {
        let (buyer, instructions) = world.order_by(&rail.as_str().to_lowercase(), rail).await;
        world.follow(&instructions).await;
        world.chain.create_account("bob", &buyer.name).unwrap();
        world.wait(1).await;
        world.run_until_idle().await;
        let id = world.held().await.remove(0);
        let shown = refund(&world, &buyer, &id).await.unwrap().refunds.remove(0);
        assert_eq!(shown.amount.to_string(), sent);
        world.wait(1).await;
        let made = world.provider(rail).refunds();
        assert_eq!(Vec::from_iter(made.iter().map(|it| &it.amount)), [sent]);
        assert!(!world.view(&buyer).await.can_rename);
    }
    world.assert_books_balance().await;
}

#[tokio::test]
async fn refunds_cannot_move_the_funds_to_a_separate_collector() {
    let settings = [("BLURT_PAYMENT_ACCOUNT", "bob")];
    let mut world = world_with(TestDatabase::sqlite(), 3_010, &settings).await;
    let amounts = ["298.000 BLURT", "299.000 BLURT", "300.000 BLURT"];
    let (carol, ids) = paid_late(&mut world, "carol", (Rail::BLURT, "bob"), &amounts).await;
    refund(&world, &carol, &ids[0]).await.unwrap();
    refund(&world, &carol, &ids[1]).await.unwrap();
    assert!(matches!(refund(&world, &carol, &ids[2]).await, Err(OrderError::RailClosed(_))));
}

#[tokio::test]
async fn nothing_is_offered_for_a_payment_from_before_a_restore() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    let amounts = ["300.000 BLURT", "301.000 BLURT"];
    let (carol, ids) = paid_late(&mut world, "carol", (Rail::BLURT, "join"), &amounts).await;
    restore_after(&mut world, async |world| {
        refund(world, &carol, &ids[0]).await.unwrap();
        world.run_until_idle().await;
    })
    .await;
    gangway_core::restore::mark(&world.process.db).await.unwrap();
    assert_not_offered(refund(&world, &carol, &ids[0]).await);
    world.run_until_idle().await;
    assert_eq!(world.payments().await, ["late refunded", "late held"]);
    assert_eq!(world.view(&carol).await.refunds[0].amount, world.sent_to("alice")[0].0);
    let line = world.view(&carol).await.statement.payments.remove(1);
    assert_eq!((line.can_use, line.refund_offer), (false, None));
    assert_not_offered(refund(&world, &carol, &ids[1]).await);
    assert_not_offered(world.orders().use_payment(&carol.token, &ids[1]).await);
    assert_eq!(world.record("carol"), Record::default());

    let (dave, id) = late(&mut world, "dave", "300.000 BLURT").await;
    refund(&world, &dave, &id).await.unwrap();
    world.assert_books_balance().await;
}

#[tokio::test]
async fn a_payment_from_after_a_restore_is_the_buyers_to_settle_on_an_older_order_too() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    let (carol, old) = late(&mut world, "carol", "200.000 BLURT").await;
    gangway_core::restore::mark(&world.process.db).await.unwrap();
    world.run_until_idle().await;
    let pay = async |world: &mut World, amount| {
        world.pay(&carol, blurt(amount));
        world.finalize().await;
        world.orders().visit(&carol.token).await.unwrap();
        world.run(3).await;
    };
    pay(&mut world, 100).await;
    pay(&mut world, 310).await;

    let lines = world.view(&carol).await.statement.payments;
    let offers = Vec::from_iter(lines.iter().map(|it| (it.can_use, it.refund_offer.is_some())));
    assert_eq!(offers, [(false, false), (false, true), (true, true)]);
    refund(&world, &carol, &lines[2].id).await.unwrap();
    // Together with the older payment, it would cover the price.
    assert_not_offered(world.orders().use_payment(&carol.token, &lines[1].id).await);
    assert_not_offered(refund(&world, &carol, &old).await);
    pay(&mut world, 200).await;
    world.orders().use_payment(&carol.token, &lines[1].id).await.unwrap();
    world.assert_completes(&carol, blurt(200)).await;
    assert_eq!(world.held().await, [old]);
    world.assert_books_balance().await;
}
