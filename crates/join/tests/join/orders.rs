//! Who holds a name, and who may open an order.

use futures_util::future::join_all;
use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_devnet::Genesis;
use gangway_graphene::Role;
use gangway_join::{Availability, Hold, OrderAccess, OrderError, Rail, Status, Token};

use crate::world::{World, blurt, keys, secret};

/// Asks for `carol` with the keys of `keys_of`.
async fn ask(
    world: &World,
    keys_of: &str,
    held: Option<&Token>,
) -> Result<OrderAccess, OrderError> {
    world.orders().open_order(&"carol".parse().unwrap(), keys(keys_of), None, held).await
}

async fn resume(world: &World, role: Role) -> Result<OrderAccess, OrderError> {
    let signer = secret("carol", role).public_key();
    world.orders().resume(&"carol".parse().unwrap(), signer, world.cluster.clock.now()).await
}

test_on_both_databases! {
    async fn the_same_name_and_keys_resume_one_order_under_a_new_token(store: TestDatabase) {
        let world = World::new(store).await;
        let first = world.order("carol").await;
        let instructions = world.view(&first).await.payment;
        let again = ask(&world, "carol", None).await.unwrap();
        assert_eq!((again.view.reference, again.view.payment), (first.reference, instructions.clone()));
        assert_eq!(world.orders().current(&first.token).await.unwrap(), None);

        world.set_creation_fee(blurt(150));
        world.cluster.produce();
        let view = world.orders().choose_rail(&again.token, Rail::BLURT).await.unwrap();
        assert_eq!(view.payment, instructions);
    }

    async fn of_many_who_race_for_a_name_one_gets_it(store: TestDatabase) {
        let world = World::new(store).await;
        let rivals: Vec<_> = (0..8).map(|rival| format!("rival-{rival}")).collect();
        let outcomes = join_all(rivals.iter().map(|rival| ask(&world, rival, None))).await;
        let losers = outcomes.iter().filter(|it| matches!(it, Err(OrderError::NameReserved)));
        assert_eq!((outcomes.iter().flatten().count(), losers.count()), (1, 7));
    }

    async fn new_keys_replace_ones_own_order_only_before_its_instructions(store: TestDatabase) {
        let world = World::new(store).await;
        let first = world.open("carol").await.unwrap();
        let second = ask(&world, "second", Some(&first.token)).await.unwrap();
        assert_ne!(second.view.reference, first.reference);
        assert!(matches!(world.orders().choose_rail(&first.token, Rail::BLURT).await, Err(OrderError::NoOrder)));

        world.orders().choose_rail(&second.token, Rail::BLURT).await.unwrap();
        assert!(matches!(ask(&world, "third", Some(&second.token)).await, Err(OrderError::NameReserved)));
    }

    async fn a_name_on_chain_is_refused_up_to_the_moment_of_the_instructions(store: TestDatabase) {
        let world = World::new(store).await;
        assert!(matches!(world.open("alice").await, Err(OrderError::NameTaken)));
        let carol = world.open("carol").await.unwrap();
        world.chain.create_account("bob", "carol").unwrap();
        assert!(matches!(world.orders().choose_rail(&carol.token, Rail::BLURT).await, Err(OrderError::NameTaken)));
        assert_eq!(world.availability("carol").await, Availability::Taken);
    }

    async fn once_paid_an_order_takes_its_cookie_or_its_owner_key(store: TestDatabase) {
        let mut world = World::new(store).await;
        let mut carol = world.order("carol").await;
        world.pay(&carol, blurt(300));
        world.run(1).await;
        assert!(matches!(ask(&world, "carol", None).await, Err(OrderError::NameReserved)));
        carol.token = ask(&world, "carol", Some(&carol.token)).await.unwrap().token;
        world.assert_completes(&carol, blurt(200)).await;
        assert!(matches!(ask(&world, "carol", None).await, Err(OrderError::NameTaken)));

        world.skip((30 * 24 + 1) * 3_600);
        assert_eq!(world.orders().current(&carol.token).await.unwrap(), None);
        assert!(matches!(ask(&world, "carol", Some(&carol.token)).await, Err(OrderError::NameTaken)));
        assert!(matches!(resume(&world, Role::Active).await, Err(OrderError::BadProof)));
        carol.token = resume(&world, Role::Owner).await.unwrap().token;
        assert_eq!(world.view(&carol).await.status, Status::Settled);
        assert!(matches!(resume(&world, Role::Owner).await, Err(OrderError::BadProof)), "a replay");
    }

    async fn a_refunded_order_lets_go_of_its_name_and_its_backup_shows_the_refund(store: TestDatabase) {
        let mut world = World::new(store).await;
        world.paid_order("carol").await;
        world.set_creation_fee(blurt(400));
        world.skip(30 * 60);
        world.run_until_idle().await;
        assert_eq!(world.availability("carol").await, Availability::Reserved(Hold::Paid));

        world.refund_held().await;
        assert_eq!(resume(&world, Role::Owner).await.unwrap().view.refunds.len(), 1);
        assert_eq!(ask(&world, "carol", None).await.unwrap().view.status, Status::AwaitingPayment);
    }

    async fn abandoning_frees_a_name_only_if_no_payment_can_come(store: TestDatabase) {
        let mut world = World::new(store).await;
        let unbound = world.open("carol").await.unwrap();
        assert_eq!(world.orders().abandon(&unbound.token).await.unwrap(), None);
        assert_eq!(world.availability("carol").await, Availability::Available);

        let carol = world.order("carol").await;
        let deadline = world.view(&carol).await.expires_at;
        assert_eq!(world.orders().abandon(&carol.token).await.unwrap(), Some(Hold::Until(deadline)));
        world.pay(&carol, blurt(300));
        world.run(1).await;
        assert_eq!(world.orders().abandon(&carol.token).await.unwrap(), Some(Hold::Paid));
        world.assert_completes(&carol, blurt(200)).await;
    }

    async fn an_order_without_instructions_ends_at_its_deadline(store: TestDatabase) {
        let world = World::with(store, Genesis::default(), &[("MAX_OPEN_ORDERS", "1")]).await;
        let carol = world.open("carol").await.unwrap();
        assert!(matches!(world.open("dave").await, Err(OrderError::Busy)));
        world.skip(30 * 60 - 3);
        world.cluster.produce();
        assert!(matches!(world.orders().choose_rail(&carol.token, Rail::BLURT).await, Err(OrderError::NoOrder)));
        assert_ne!(world.open("carol").await.unwrap().reference, carol.reference);
    }

    async fn a_database_stays_on_its_chain(store: TestDatabase) {
        let mut world = World::new(store).await;
        world.order("carol").await;
        world.env = world.env.clone().with("BLURT_CHAIN_ID", "ab".repeat(32));
        world.crash().await;
        let refusal = world.join().preflight().await.unwrap_err().to_string();
        assert!(refusal.starts_with("BLURT_CHAIN_ID: this database holds orders of"), "{refusal}");
    }
}
