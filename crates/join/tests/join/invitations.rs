//! An operator's invitations, and the gifts that people buy.

use futures_util::future::join_all;
use gangway_core::testing::TestDatabase;
use gangway_core::{sql, test_on_both_databases};
use gangway_join::InvitationFault::*;
use gangway_join::*;

use crate::restore::restore_after;
use crate::world::{Newcomer, Record, World, back_to, blurt, is_provision, keys, refusal};

async fn invite(world: &World, terms: InvitationTerms) -> IssuedInvitation {
    world.admin().invite(terms).await.unwrap().remove(0)
}

async fn redeem(
    world: &World,
    code: &InvitationCode,
    name: &str,
) -> Result<OrderAccess, OrderError> {
    world.orders().redeem(code, &name.parse().unwrap(), keys(name)).await
}

/// Why the code cannot be used, if it cannot.
async fn fault(world: &World, code: &InvitationCode) -> Option<InvitationFault> {
    match world.orders().invitation(code).await {
        Ok(_) => None,
        Err(OrderError::BadInvitation(fault)) => Some(fault),
        Err(other) => panic!("{other}"),
    }
}

/// A gift that `alice` has paid for, its code, and the provider's page if it has one.
async fn buy_gift(world: &mut World, rail: Rail) -> (Newcomer, InvitationCode, String) {
    let access = world.orders().open_gift(Some(&"alice".parse().unwrap())).await.unwrap();
    let buyer =
        Newcomer { name: "alice".into(), reference: access.view.reference, token: access.token };
    let bill = world.choose(&buyer, rail).await;
    assert!(matches!(
        world.orders().gift_code(&buyer.token, false).await,
        Err(OrderError::NotOffered)
    ));
    world.follow(&bill).await;
    world.wait(2).await;
    world.run_until_idle().await;
    let code = world.orders().gift_code(&buyer.token, false).await.unwrap();
    (buyer, code, bill.checkout_url.unwrap_or_default())
}

async fn deliver_webhooks(world: &World, rail: Rail) {
    for webhook in world.provider(rail).take_webhooks() {
        let (cashier, provider) = (world.join().cashier(), rail.provider().unwrap());
        cashier.receive(provider, &webhook.headers, &webhook.body).await.unwrap();
    }
}

fn referred(funding: i64, referrer: &str, campaign: &str) -> Record {
    let referral = format!(r#"{{"referrer":"{referrer}","campaign":"{campaign}"}}"#);
    Record {
        creators: vec!["join".into()],
        fundings: vec![blurt(funding)],
        referrals: vec![referral],
    }
}

test_on_both_databases! {
    async fn two_who_race_for_the_last_use_get_one_account(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let (balance, referrer) = (Some(blurt(25)), "bob".parse().ok());
        let terms = InvitationTerms { uses: 2, balance, referrer, ..InvitationTerms::default() };
        let code = invite(&world, terms).await.code;
        assert!(matches!(redeem(&world, &code, "alice").await, Err(OrderError::NameTaken)));
        let first = redeem(&world, &code, "carol").await.unwrap().view;
        let race = join_all(["david", "erika"].map(|name| redeem(&world, &code, name))).await;
        let lost = race.iter().filter(|it| matches!(it, Err(OrderError::BadInvitation(UsedUp))));
        assert_eq!(lost.count(), 1);
        assert_eq!(redeem(&world, &code, "carol").await.unwrap().view.reference, first.reference);

        assert_eq!(world.assert_books_balance().await.flows.invitations, blurt(250));
        assert_eq!(world.record("carol"), referred(25, "bob", "invitation"));
        assert_eq!(world.record("david").creators.len() + world.record("erika").creators.len(), 1);
    }

    async fn a_backup_made_during_a_redemption_finishes_it(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let (_, code, _) = buy_gift(&mut world, Rail::CARD).await;
        redeem(&world, &code, "carol").await.unwrap();
        gangway_core::restore::mark(&world.process.db).await.unwrap();
        world.run_until_idle().await;
        assert_eq!(world.record("carol"), referred(200, "alice", "gift"));
    }

    async fn a_gift_on_any_rail_is_held_and_reserved_until_it_is_redeemed(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        for (rail, name) in [(Rail::BLURT, "carol"), (Rail::HIVE, "david"), (Rail::CARD, "erika")] {
            let (buyer, code, _) = buy_gift(&mut world, rail).await;
            let books = world.admin().books(Period::default()).await.unwrap();
            assert_eq!((books.unused_gifts.count, books.unused_gifts.worth), (1, blurt(300)));
            let takings = books.takings.iter().find(|it| it.rail == rail).unwrap();
            assert_eq!(takings.held, takings.received);
            let claimed = world.chain.balance("join").unwrap().units
                - world.join().available_funds().await.unwrap().units;
            assert!((300_000..301_000).contains(&claimed), "{claimed}");

            redeem(&world, &code, name).await.unwrap();
            assert!(refusal(world.admin().refund(&buyer.reference.to_string(), back_to("bob")).await).contains("holds no payment"));
            world.run_until_idle().await;
            assert_eq!(world.record(name), referred(200, "alice", "gift"));
            assert_eq!(world.view(&buyer).await.gift.unwrap().redeemed_by, name.parse().ok());
            assert_eq!(fault(&world, &code).await, Some(UsedUp));
        }
        assert_eq!(world.assert_books_balance().await.unused_gifts.count, 0);
        assert!(!world.has_alerted("JOIN-PAYMENT-HELD"));
    }
}

#[tokio::test]
async fn a_code_is_stored_hashed_is_read_as_pasted_and_ends_when_revoked_or_expired() {
    let world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    let terms = InvitationTerms { count: 2, days: 1, ..InvitationTerms::default() };
    let [one, other] = world.admin().invite(terms).await.unwrap().try_into().unwrap();
    let text = one.code.to_string();
    for pasted in
        [format!(" {}.\n", one.link), text.to_lowercase().replace('-', " ").replace('0', "o")]
    {
        assert_eq!(pasted.parse(), Ok(one.code.clone()));
    }
    let stored = sql!("SELECT code_hash FROM join_invitations");
    let stored: Vec<Vec<u8>> = world.process.db.read().await.unwrap().all(stored).await.unwrap();
    assert_eq!(Vec::from_iter(stored.iter().map(Vec::len)), [32, 32]);
    assert_eq!(fault(&world, &"0".repeat(20).parse().unwrap()).await, Some(Unknown));

    world.admin().revoke_invitation(&one.link).await.unwrap();
    assert!(matches!(
        redeem(&world, &one.code, "carol").await,
        Err(OrderError::BadInvitation(Revoked))
    ));
    assert_eq!(fault(&world, &other.code).await, None);
    world.skip(24 * 3_600);
    assert_eq!(fault(&world, &other.code).await, Some(Expired));
}

#[tokio::test]
async fn a_name_that_is_taken_on_the_way_gives_the_gift_back() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    let (buyer, code, _) = buy_gift(&mut world, Rail::BLURT).await;
    world.chain.withhold(is_provision);
    redeem(&world, &code, "carol").await.unwrap();
    world.chain.create_account("bob", "carol").unwrap();
    world.run_until_idle().await;
    world.chain.release();
    assert_eq!(world.view(&buyer).await.gift.unwrap().status, GiftStatus::Unused);
    redeem(&world, &code, "david").await.unwrap();
    world.assert_books_balance().await;
    assert_eq!(
        (world.record("carol").fundings, world.record("david")),
        (vec![], referred(200, "alice", "gift"))
    );
}

#[tokio::test]
async fn a_new_link_voids_the_old_and_a_refund_voids_the_new() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    for (rail, is_by_buyer) in [(Rail::BLURT, true), (Rail::BLURT, false), (Rail::CARD, true)] {
        let (buyer, old, _) = buy_gift(&mut world, rail).await;
        assert_eq!(world.orders().gift_code(&buyer.token, false).await.unwrap(), old);
        let new = world.orders().gift_code(&buyer.token, true).await.unwrap();
        assert_eq!((fault(&world, &old).await, fault(&world, &new).await), (Some(Unknown), None));

        let payment = &world.view(&buyer).await.statement.payments[0];
        assert_eq!((payment.outcome, payment.can_use), (PaymentOutcome::Gift, false));
        assert!(
            refusal(world.admin().accept(&payment.id, None).await).contains("only be refunded")
        );
        match is_by_buyer {
            true => _ = world.orders().refund_gift(&buyer.token, &payment.id).await.unwrap(),
            false => _ = world.admin().refund(&payment.id, back_to("alice")).await.unwrap(),
        }
        assert_eq!(fault(&world, &new).await, Some(Revoked));
    }
    assert_eq!(world.assert_books_balance().await.unused_gifts.count, 0);
    assert_eq!((world.sent_to("alice").len(), world.provider(Rail::CARD).refunds().len()), (2, 1));
}

#[tokio::test]
async fn a_gift_by_card_counts_against_the_cap_when_bought_and_a_dispute_revokes_it() {
    let cap = [("REVERSIBLE_RAILS_DAILY_CAP", "650")];
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &cap).await;
    let (_, disputed, page) = buy_gift(&mut world, Rail::CARD).await;
    let (_, kept, _) = buy_gift(&mut world, Rail::CARD).await;
    assert!(!world.offer(Rail::CARD).await.is_available);
    redeem(&world, &kept, "carol").await.unwrap();

    world.provider(Rail::CARD).take_webhooks();
    world.provider(Rail::CARD).dispute(&page).await;
    deliver_webhooks(&world, Rail::CARD).await;
    assert_eq!(fault(&world, &disputed).await, Some(Revoked));
    assert_eq!(world.assert_books_balance().await.unused_gifts.count, 0);
    assert_eq!(world.record("carol"), referred(200, "alice", "gift"));
}

#[tokio::test]
async fn a_restored_backup_lets_no_code_be_used_again() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    let (_, gift, _) = buy_gift(&mut world, Rail::BLURT).await;
    let invitation = invite(&world, InvitationTerms::default()).await.code;
    restore_after(&mut world, async |world| {
        redeem(world, &gift, "carol").await.unwrap();
        redeem(world, &invitation, "david").await.unwrap();
        world.run_until_idle().await;
    })
    .await;
    redeem(&world, &gift, "erika").await.unwrap();
    redeem(&world, &invitation, "frank").await.unwrap();
    world.assert_books_balance().await;
    assert_eq!((world.record("erika"), world.record("frank")), Default::default());
    assert_eq!(
        (fault(&world, &gift).await, fault(&world, &invitation).await),
        (Some(UsedUp), Some(UsedUp))
    );
    assert_eq!(world.payments().await, ["gift consumed"]);
}

#[tokio::test]
async fn a_gift_that_a_restore_lost_and_that_was_redeemed_is_not_refunded() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    restore_after(&mut world, async |world| {
        let (_, code, _) = buy_gift(world, Rail::BLURT).await;
        redeem(world, &code, "carol").await.unwrap();
        world.run_until_idle().await;
    })
    .await;
    world.wait(16).await;
    world.run_until_idle().await;
    let [payment] = world.held().await.try_into().unwrap();
    assert!(
        refusal(world.admin().refund(&payment, back_to("alice")).await)
            .contains("Accept the payment")
    );
    world.admin().accept(&payment, Some(blurt(300))).await.unwrap();
    assert_eq!(world.assert_books_balance().await.unused_gifts.count, 0);
    assert_eq!(world.payments().await, ["gift consumed"]);
}

#[tokio::test]
async fn a_gift_whose_payment_was_sent_back_by_hand_is_not_redeemed() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    let (buyer, code, _) = buy_gift(&mut world, Rail::HIVE).await;
    let payment = world.view(&buyer).await.statement.payments.remove(0);
    let (hive, amount) = (&world.cluster_of(Rail::HIVE).devnet, payment.amount.to_string());
    let sent = hive.transfer("join", "alice", amount.parse().unwrap(), "sorry").unwrap();
    world.assert_books_balance().await;

    assert!(matches!(redeem(&world, &code, "carol").await, Err(OrderError::RailClosed(_))));
    assert!(world.has_alerted("JOIN-INCIDENT"));
    world.admin().refund(&payment.id, RefundOrder::MadeByHand(sent)).await.unwrap();
    assert_eq!(fault(&world, &code).await, Some(Revoked));
}

#[tokio::test]
async fn a_backup_made_during_a_redemption_learns_that_the_gift_was_refunded() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    let (buyer, code, _) = buy_gift(&mut world, Rail::CARD).await;
    // The next routine look at the provider is then well after the restore.
    world.wait(22).await;
    redeem(&world, &code, "carol").await.unwrap();
    world.chain.create_account("bob", "carol").unwrap();
    restore_after(&mut world, async |world| {
        world.run_until_idle().await;
        let gift = buyer.reference.to_string();
        world.admin().refund(&gift, RefundOrder::ThroughProvider).await.unwrap();
        world.run(5).await;
    })
    .await;
    gangway_core::restore::mark(&world.process.db).await.unwrap();
    world.run_until_idle().await;
    assert_eq!(world.provider(Rail::CARD).refunds().len(), 1);
    assert_eq!(fault(&world, &code).await, Some(Revoked));
}
