//! An operator, or the newcomer, makes held money buy its account after all.

use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_join::{OrderError, Outcome, Rail, Review, Status};

use crate::world::{
    Newcomer, Record, World, back_to, blurt, is_provision, is_referral, keys, refusal, secret,
};

async fn name_lost(world: &mut World, name: &str) -> Newcomer {
    let newcomer = world.order(name).await;
    world.pay(&newcomer, blurt(300));
    world.chain.create_account("bob", name).unwrap();
    world.run_until_idle().await;
    assert!(world.view(&newcomer).await.can_rename);
    newcomer
}

test_on_both_databases! {
    async fn a_reviewed_payment_is_accepted_at_what_it_is_worth(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let carol = world.order("carol").await;
        world.pay(&carol, blurt(100));
        world.pay(&carol, blurt(150));
        let (dave, _) = world.order_by("dave", Rail::HIVE).await;
        world.send(Rail::HIVE, "6.000 HIVE", dave.reference);
        world.wait(31).await;
        world.run_until_idle().await;
        assert_eq!(world.view(&carol).await.review, Some(Review::Underpaid));

        for (newcomer, worth) in [(carol, 250), (dave, 600)] {
            let order = newcomer.reference.to_string();
            assert_eq!(world.admin().accept(&order, None).await.unwrap(), blurt(worth));
            assert!(refusal(world.admin().accept(&order, None).await).contains("holds no payment"));
            world.assert_completes(&newcomer, blurt(worth - 100)).await;
        }
        world.assert_books_balance().await;
    }

    async fn an_asset_that_has_no_quote_is_worth_what_the_operator_says_within_bounds(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let (carol, _) = world.order_by("carol", Rail::HIVE).await;
        world.send(Rail::HIVE, "0.600 HBD", carol.reference);
        world.finalize().await;
        let (admin, id) = (world.admin(), world.held().await.remove(0));
        for (worth, why) in [(None, "Say what 0.600 HBD is worth"), (Some(99), "creation fee"), (Some(351), "350.000 BLURT")] {
            assert!(refusal(admin.accept(&id, worth.map(blurt)).await).contains(why));
        }
        admin.accept(&id.to_lowercase(), Some(blurt(300))).await.unwrap();
        world.assert_completes(&carol, blurt(200)).await;

        world.pay(&carol, blurt(300));
        world.assert_books_balance().await;
        assert!(refusal(admin.accept(&world.held().await[0], None).await).contains("has its account"));
    }

    async fn a_late_payment_is_not_accepted_while_another_order_has_its_name(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let carol = world.order("carol").await;
        world.assert_books_balance().await;
        let name = "carol".parse().unwrap();
        world.pay(&carol, blurt(300));
        world.wait(16).await;
        world.run_until_idle().await;
        let rival = world.orders().open_order(&name, keys("rival"), None, None).await.unwrap();
        let order = carol.reference.to_string();
        assert!(refusal(world.admin().accept(&order, None).await).contains("Another order for @carol"));

        world.orders().abandon(&rival.token).await.unwrap();
        world.admin().accept(&order, None).await.unwrap();
        world.assert_books_balance().await;
        assert_eq!(world.record("carol").fundings, [blurt(200)]);
    }

    async fn an_unmatched_transfer_is_attached_and_then_counts_as_any_other(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let carol = world.order("carol").await;
        world.send(Rail::BLURT, "120.000 BLURT", "carol");
        world.send(Rail::BLURT, "180.000 BLURT", "");
        world.wait(31).await;
        world.run_until_idle().await;
        let (admin, held) = (world.admin(), world.held().await);
        assert!(refusal(admin.accept(&held[0], None).await).contains("Attach it"));
        assert!(!admin.attach(&held[0], carol.reference).await.unwrap());
        assert_eq!(world.view(&carol).await.review, Some(Review::Underpaid));
        assert!(refusal(admin.attach(&held[0], carol.reference).await).contains("belongs to"));
        assert!(admin.attach(&held[1], carol.reference).await.unwrap());
        world.assert_completes(&carol, blurt(200)).await;
        world.assert_books_balance().await;
    }

    async fn an_action_that_would_only_strand_money_is_refused(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let (carol, dave) = (world.paid_order("carol").await, world.order("dave").await);
        world.send(Rail::BLURT, "300.000 BLURT", "for someone");
        world.pay(&dave, blurt(900));
        let erin = name_lost(&mut world, "erin").await;
        let (admin, held) = (world.admin(), world.held().await);
        assert!(refusal(admin.attach(&held[0], carol.reference).await).contains("has its account"));
        assert!(refusal(admin.accept(&held[1], Some(blurt(100))).await).contains("900.000 BLURT"));
        assert!(refusal(admin.accept(&erin.reference.to_string(), None).await).contains("pick another"));
        assert_eq!(world.held().await, held);
    }

    async fn a_failed_step_is_tried_again(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[("PROVISIONING_MAX_ATTEMPTS", "1")]).await;
        let carol = world.order("carol").await;
        assert!(refusal(world.admin().retry(carol.reference).await).contains("No step"));
        world.pay(&carol, blurt(300));
        for (is_lost, step) in [(is_provision as fn(&_) -> bool, 0), (is_referral, 2)] {
            world.chain.withhold(is_lost);
            world.run_until_idle().await;
            assert_eq!(world.provisioning(&carol).await.operations[step].incident, Some(Outcome::AttemptsExhausted));
            world.chain.discard_pending();
            world.chain.release();
            world.admin().retry(carol.reference).await.unwrap();
            assert!(refusal(world.admin().retry(carol.reference).await).contains("No step"));
        }
        world.assert_completes(&carol, blurt(200)).await;
        world.assert_books_balance().await;
    }

    async fn someone_whose_name_was_taken_picks_another_and_pays_nothing(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let carol = name_lost(&mut world, "carol").await;
        assert!(refusal(world.admin().retry(carol.reference).await).contains("pick another"));
        let dave = world.order("dave").await;
        let orders = world.orders().clone();
        let rename = async |token, name: &str| orders.rename(token, &name.parse().unwrap(), keys(name)).await;
        assert!(matches!(rename(&dave.token, "david").await, Err(OrderError::NotRenamable)));
        assert!(matches!(rename(&carol.token, "bob").await, Err(OrderError::NameTaken)));
        assert!(matches!(rename(&carol.token, "dave").await, Err(OrderError::NameReserved)));

        // A month later, with the backup file alone.
        world.skip(31 * 24 * 3_600);
        world.run_until_idle().await;
        assert!(matches!(rename(&carol.token, "caroline").await, Err(OrderError::NoOrder)));
        let owner = secret("carol", gangway_graphene::Role::Owner).public_key();
        let token = orders.resume(&"carol".parse().unwrap(), owner, world.cluster.clock.now()).await.unwrap().token;
        assert_eq!(rename(&token, "caroline").await.unwrap().view.status, Status::Settled);
        assert!(matches!(rename(&token, "carolyn").await, Err(OrderError::NotRenamable)));

        let caroline = Newcomer { name: "caroline".into(), token, reference: carol.reference };
        world.assert_completes(&caroline, blurt(200)).await;
        assert_eq!(world.record("carol").fundings, []);
        assert_eq!(world.payments().await, ["completing consumed"]);
        world.assert_books_balance().await;
    }

    async fn accept_and_refund_pressed_together_have_one_outcome(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let names = ["one", "two", "three", "four"];
        for name in names {
            world.pay(&world.order(name).await, blurt(400));
        }
        world.finalize().await;
        let mut is_accepted = Vec::new();
        for (place, id) in world.held().await.into_iter().enumerate() {
            let (first, second, same) = (world.admin(), world.admin(), id.clone());
            let accept = async move { first.accept(&id, None).await.is_ok() };
            let refund = tokio::spawn(async move { second.refund(&same, back_to("bob")).await.is_ok() });
            if place % 2 == 1 {
                tokio::task::yield_now().await;
            }
            let (accepted, refunded) = (accept.await, refund.await.unwrap());
            assert_ne!(accepted, refunded);
            is_accepted.push(accepted);
        }
        world.assert_books_balance().await;
        assert_eq!(names.map(|name| world.record(name) != Record::default()), *is_accepted);
        assert_eq!(world.sent_to("bob").len(), is_accepted.iter().filter(|it| !**it).count());
    }

    async fn a_rename_and_a_refund_together_have_one_outcome(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let carol = name_lost(&mut world, "carol").await;
        let (admin, name, order) = (world.admin(), "caroline".parse().unwrap(), carol.reference.to_string());
        let (renamed, refunded) = tokio::join!(
            world.orders().rename(&carol.token, &name, keys("caroline")),
            admin.refund(&order, back_to("alice")),
        );
        assert_ne!(renamed.is_ok(), refunded.is_ok());
        world.assert_books_balance().await;
        assert_eq!(world.record("caroline").fundings.len() + world.sent_to("alice").len(), 1);
    }
}

#[tokio::test]
async fn a_payment_is_not_accepted_for_a_name_that_has_an_account() {
    let mut world = World::new(TestDatabase::sqlite()).await;
    let carol = world.order("carol").await;
    world.pay(&carol, blurt(400));
    world.finalize().await;
    world.chain.create_account("bob", "carol").unwrap();
    world.finalize().await;
    let why = refusal(world.admin().accept(&carol.reference.to_string(), None).await);
    assert!(why.contains("@carol already has an account"), "{why}");
    assert_eq!(world.payments().await, ["overpaid held"]);
}
