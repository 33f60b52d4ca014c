//! The relay's sign-ups, a host that only sponsors, and the names that no one can have.

use futures_util::future::join_all;
use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_devnet::Genesis;
use gangway_graphene::{Asset, Authority, Role};
use gangway_join::*;

use crate::restore::restore_after;
use crate::world::{Record, World, blurt, is_provision, keys, secret};

async fn sign_up(world: &World, name: &str, daily_ceiling: u32) -> Result<SignUp, OrderError> {
    let terms = SignUpTerms { starting_balance: blurt(2), daily_ceiling };
    world.join().sign_up(&name.parse().unwrap(), keys(name), terms).await
}

fn made_with(funding: Asset) -> Record {
    Record { creators: vec!["join".into()], fundings: vec![funding], referrals: vec![] }
}

test_on_both_databases! {
    async fn a_sign_up_is_one_transaction_with_no_delegate_and_is_alike_when_repeated(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let first = sign_up(&world, "carol", 1).await.unwrap();
        assert!(first.is_new);
        assert_eq!(world.availability("carol").await, Availability::Reserved(Hold::Paid));
        assert!(matches!(world.open("carol").await, Err(OrderError::NameReserved)));
        world.crash().await;
        world.run_until_idle().await;

        let again = sign_up(&world, "carol", 1).await.unwrap();
        assert_eq!((again.reference, again.is_new), (first.reference, false));
        let SignUpState::Included(id, block) = again.state else { panic!("{again:?}") };
        let transactions = world.chain.block(block).unwrap().transactions;
        assert_eq!(transactions.iter().find(|it| it.id() == id).unwrap().transaction.operations.len(), 2);
        assert_eq!(world.record("carol"), made_with(blurt(2)));
        let posting = world.chain.account("carol").unwrap().profile.authorities.posting.clone();
        assert_eq!(posting, Authority::of_key(secret("carol", Role::Posting).public_key()));
        assert_eq!(world.assert_books_balance().await.flows.sign_ups, blurt(102));
    }

    async fn a_crowd_gets_no_more_than_the_ceiling_until_the_next_day(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let outcomes = join_all(["carol", "david", "erika", "frank"].map(|it| sign_up(&world, it, 2))).await;
        let refused = outcomes.iter().filter(|it| matches!(it, Err(OrderError::OverBudget)));
        assert_eq!((refused.count(), world.join().sign_ups_today().await.unwrap()), (2, 2));
        world.run_until_idle().await;
        world.skip(24 * 3_600);
        world.run(40).await;
        assert!(sign_up(&world, "gerda", 2).await.unwrap().is_new);
    }
}

#[tokio::test]
async fn a_sign_up_whose_name_is_taken_uses_nothing_up_and_funds_no_stranger() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    world.chain.withhold(is_provision);
    sign_up(&world, "carol", 1).await.unwrap();
    world.chain.create_account("bob", "carol").unwrap();
    world.run_until_idle().await;
    world.chain.release();
    let lost = world.join().find_sign_up(&"carol".parse().unwrap(), keys("carol")).await.unwrap();
    assert_eq!(lost.unwrap().state, SignUpState::Failed(Outcome::NameTaken));
    assert_eq!(world.record("carol").fundings, []);
    assert!(!world.has_alerted("JOIN-INCIDENT"));
    assert!(sign_up(&world, "david", 1).await.unwrap().is_new);
}

#[tokio::test]
async fn a_restored_backup_counts_the_sign_ups_that_it_has_no_record_of() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    restore_after(&mut world, async |world| {
        sign_up(world, "carol", 1).await.unwrap();
        world.run_until_idle().await;
    })
    .await;
    // The backup does not know yet that the ceiling is reached.
    sign_up(&world, "david", 1).await.unwrap();
    world.assert_books_balance().await;
    assert_eq!(
        (world.record("carol"), world.record("david")),
        (made_with(blurt(2)), Record::default())
    );
    assert!(!sign_up(&world, "carol", 1).await.unwrap().is_new);
    assert!(matches!(sign_up(&world, "erika", 1).await, Err(OrderError::OverBudget)));
}

#[tokio::test]
async fn sponsoring_keeps_to_the_funds_and_to_a_pause() {
    let world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    let spare = world.chain.balance("join").unwrap().units - blurt(150).units;
    world.chain.transfer("join", "bob", Asset::blurt(spare), "").unwrap();
    world.make_final();
    world.admin().pause("").await.unwrap();
    assert!(matches!(sign_up(&world, "carol", 9).await, Err(OrderError::Paused)));
    world.admin().resume().await.unwrap();
    sign_up(&world, "carol", 9).await.unwrap();
    assert!(matches!(sign_up(&world, "david", 9).await, Err(OrderError::OutOfFunds)));
    assert!(world.has_alerted("JOIN-LOW-FUNDS"));
}

#[tokio::test]
async fn a_host_that_only_sponsors_needs_no_posting_key_and_holds_no_transfer() {
    let settings = [
        ("ACTIVATED_PAYMENT_RAILS", "none"),
        ("BLURT_PROVISIONING_ACCOUNT_POSTING_KEY", ""),
        ("BLURT_MAX_OVERPAYMENT", ""),
    ];
    let mut world = World::with(TestDatabase::sqlite(), Genesis::default(), &settings).await;
    assert!(matches!(world.open("erika").await, Err(OrderError::RailOff)));
    sign_up(&world, "carol", 9).await.unwrap();
    let code = world.admin().invite(InvitationTerms::default()).await.unwrap().remove(0).code;
    world.orders().redeem(&code, &"david".parse().unwrap(), keys("david")).await.unwrap();
    world.step().await;
    world.chain.transfer("alice", "join", blurt(50), "a listing fee").unwrap();
    world.run_until_idle().await;
    assert_eq!(
        (world.record("carol"), world.record("david")),
        (made_with(blurt(2)), made_with(blurt(200)))
    );
    assert!(
        world.chain.account("david").unwrap().profile.authorities.posting.account_auths.is_empty()
    );
    assert_eq!((world.payments().await, world.alerts.recent().len()), (vec![], 0));
}

#[tokio::test]
async fn no_one_gets_a_name_that_imitates_ours_or_is_on_the_list() {
    let settings =
        [("RESERVED_NAMES", "@Admin, blurt*, *scam*"), ("PROTECTED_ACCOUNTS", "@Treasury")];
    let world = World::with(TestDatabase::sqlite(), Genesis::default(), &settings).await;
    let refused = "joiin join.support join-help my-join j0in jo1n joln jion j-o-i-n join2 join2024 \
        joinsupport realjoin treasuri tresury trea5ury admin blurtpay noscammer";
    for name in refused.split(' ') {
        assert_eq!(world.availability(name).await, Availability::NotAllowed, "{name}");
        assert!(matches!(world.open(name).await, Err(OrderError::NameNotAllowed)), "{name}");
        assert!(
            matches!(sign_up(&world, name, 9).await, Err(OrderError::NameNotAllowed)),
            "{name}"
        );
    }
    for name in "john joan coin joiner joint enjoin admins myblurt treasurer".split(' ') {
        assert_eq!(world.availability(name).await, Availability::Available, "{name}");
    }
}
