//! A buyer who comes back: to an order that has ended, or with one of several backups.

use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_graphene::operations::TransferToSavings;
use gangway_graphene::{Asset, Role};
use gangway_join::{OrderAccess, OrderError, PaymentOutcome, Rail, Status, Withdrawal};

use crate::world::{Newcomer, World, blurt, keys, secret};

async fn resume(world: &World, name: &str) -> Result<OrderAccess, OrderError> {
    world.skip(1);
    let signer = secret(name, Role::Owner).public_key();
    world.orders().resume(&name.parse().unwrap(), signer, world.cluster.clock.now()).await
}

fn holder(access: OrderAccess) -> Newcomer {
    let OrderAccess { view, token, .. } = access;
    Newcomer { name: view.username.to_string(), reference: view.reference, token }
}

test_on_both_databases! {
    async fn a_return_finds_a_late_payment_at_once_and_denies_none_before(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let (carol, instructions) = world.order_by("carol", Rail::HIVE).await;
        world.wait(31).await;
        world.run_until_idle().await;
        world.follow(&instructions).await;
        world.finalize().await;
        world.wait(1).await;
        let view = world.view(&carol).await;
        assert_eq!((view.status, view.checking), (Status::Expired, true));

        let carol = holder(resume(&world, "carol").await.unwrap());
        world.run(3).await;
        let view = world.view(&carol).await;
        assert_eq!((view.reference, view.statement.payments[0].outcome), (instructions.memo, PaymentOutcome::Late));
    }

    async fn a_visit_finds_a_payment_on_a_chain_that_the_order_did_not_name(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let carol = world.order("carol").await;
        world.wait(1).await;
        world.send(Rail::HIVE, "3.000 HIVE", carol.reference);
        world.finalize().await;
        assert_eq!(world.view(&carol).await.statement.payments, []);

        world.orders().visit(&carol.token).await.unwrap();
        world.run(3).await;
        let line = world.view(&carol).await.statement.payments.remove(0);
        assert_eq!((line.outcome, line.can_use), (PaymentOutcome::Uninvited, true));
    }

    async fn a_transfer_that_cannot_pay_shows_until_an_operator_has_dealt_with_it(store: TestDatabase) {
        let mut world = World::new(store).await;
        let old = world.order("carol").await;
        for amount in [Asset::blurt(1), blurt(300)] {
            let (from, to, memo) = ("bob".into(), "join".into(), old.reference.to_string().into());
            world.chain.send(TransferToSavings { from, to, amount, memo }).unwrap();
        }
        world.run_until_idle().await;
        let lines = world.view(&old).await.statement.payments;
        let [line] = &lines[..] else { panic!("{lines:?}") };
        assert_eq!((line.outcome.as_str(), line.amount), ("savings", blurt(300).into()));
        assert_eq!((line.can_use, &line.refund_offer), (false, &None));
        let new = holder(world.orders().renew(&old.token).await.unwrap());
        assert_eq!(world.view(&new).await.other_orders[0].reference, old.reference);

        world.admin().dismiss(&line.id).await.unwrap();
        assert_eq!(world.view(&old).await.statement.payments[0].outcome.as_str(), "dismissed");
        assert_eq!(world.view(&new).await.other_orders, []);
    }

    async fn visits_cost_the_nodes_one_check_and_end_the_doubt(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        // With no history, each check would read blocks.
        for rail in [Rail::BLURT, Rail::HIVE, Rail::STEEM] {
            let amount = format!("0.001 {rail}").parse().unwrap();
            world.cluster_of(rail).devnet.transfer("join", "bob", amount, "").unwrap();
        }
        let carol = world.order("carol").await;
        world.wait(31).await;
        world.run_until_idle().await;
        world.wait(1).await;
        assert!(world.orders().visit(&carol.token).await.unwrap().unwrap().checking);
        world.run(3).await;
        assert!(!world.view(&carol).await.checking);

        world.run_until_idle().await;
        world.orders().visit(&carol.token).await.unwrap();
        world.step().await;
        world.step().await;
        let before = world.requests();
        for _ in 0..20 {
            world.orders().visit(&carol.token).await.unwrap();
            world.step().await;
        }
        assert_eq!(world.requests(), before);
    }

    async fn a_renewed_order_points_to_a_payment_for_the_old_one(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let old = world.order("carol").await;
        assert!(matches!(world.orders().renew(&old.token).await, Err(OrderError::NotRenewable)));
        world.wait(31).await;
        world.finalize().await;
        let new = holder(world.orders().renew(&old.token).await.unwrap());
        world.choose(&new, Rail::BLURT).await;
        assert_eq!(resume(&world, "carol").await.unwrap().view.reference, new.reference);

        world.pay(&old, blurt(300));
        world.finalize().await;
        let found = resume(&world, "carol").await.unwrap();
        assert_eq!(found.view.reference, old.reference);
        let others = world.orders().renew(&found.token).await.unwrap().view.other_orders;
        assert_eq!(Vec::from_iter(others.iter().map(|it| (it.reference, it.is_paid))), [(old.reference, true)]);
    }

    async fn a_card_works_again_after_starting_over_and_the_old_memo_still_counts(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let (old, _) = world.order_by("carol", Rail::CARD).await;
        world.choose(&old, Rail::BLURT).await;
        world.orders().abandon(&old.token).await.unwrap();
        let new = holder(resume(&world, "carol").await.unwrap());
        world.choose(&new, Rail::CARD).await;
        world.orders().abandon(&new.token).await.unwrap();
        world.run(2).await;

        let new = world.open("carol").await.unwrap();
        assert!(world.choose(&new, Rail::CARD).await.checkout_url.is_some());
        world.pay(&old, blurt(300));
        world.run(1).await;
        let found = resume(&world, "carol").await.unwrap();
        assert_eq!((found.view.reference, found.view.withdrawal), (old.reference, Some(Withdrawal::Replaced)));
        let old = holder(found);
        world.assert_completes(&old, blurt(200)).await;
        let view = world.view(&new).await;
        assert_eq!((view.status, view.payment.unwrap().checkout_url), (Status::Expired, None));
    }

    async fn every_backup_of_a_renamed_order_opens_it(store: TestDatabase) {
        let mut world = World::new(store).await;
        let carol = world.paid_order("carol").await;
        let add = async |world: &World, name: &str| {
            world.orders().add_backup(&carol.token, &name.parse().unwrap(), keys(name)).await
        };
        assert!(matches!(add(&world, "early").await, Err(OrderError::NotRenamable)));
        world.chain.create_account("bob", "carol").unwrap();
        world.run_until_idle().await;
        for number in 0..25 {
            add(&world, &format!("try-{number}")).await.unwrap();
        }
        assert!(matches!(resume(&world, "try-0").await, Err(OrderError::BadProof)));

        let found = resume(&world, "try-23").await.unwrap();
        assert!(found.view.can_rename);
        world.orders().rename(&found.token, &"try-23".parse().unwrap(), keys("try-23")).await.unwrap();
        for name in ["carol", "try-23", "try-24"] {
            let view = resume(&world, name).await.unwrap().view;
            assert_eq!((view.reference, view.username.as_str()), (carol.reference, "try-23"));
        }
    }

    async fn dust_is_folded_and_each_real_payment_shows(store: TestDatabase) {
        let mut world = World::new(store).await;
        let carol = world.paid_order("carol").await;
        for number in 0..1_100 {
            let memo = format!("{}{}", carol.reference, " ".repeat(number % 100));
            world.chain.transfer("bob", "join", Asset::blurt(1), &memo).unwrap();
            if number % 100 == 99 {
                world.cluster.produce();
            }
        }
        world.pay(&carol, blurt(300));
        world.finalize().await;

        let view = world.view(&carol).await;
        let outcomes = Vec::from_iter(view.statement.payments.iter().map(|it| it.outcome));
        assert_eq!(outcomes, [PaymentOutcome::Used, PaymentOutcome::Repeated]);
        let dust = view.statement.dust[0];
        assert_eq!((dust.count, dust.amount, view.statement.more_dust), (1_000, blurt(1).into(), true));
        assert!(serde_json::to_string(&view).unwrap().len() < 3_000);
    }
}
