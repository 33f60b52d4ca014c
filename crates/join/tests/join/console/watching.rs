//! The overview, the search and the lists hide no one's money.

use gangway_core::testing::TestDatabase;
use gangway_core::{sql, test_on_both_databases};
use gangway_devnet::Fork;
use gangway_graphene::Asset;
use gangway_graphene::operations::{Transfer, TransferToSavings};
use gangway_join::{OrderError, Rail, RefundOrder};
use gangway_testkit::{Doorman, Operator};
use gangway_web::Role;

use super::{ORDERS, serve};
use crate::world::{World, back_to, blurt};

const HELD: &str = "/admin/join/held";

test_on_both_databases! {
    async fn the_overview_is_not_clear_while_funds_are_low_or_money_waits(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let carol = world.order("carol").await;
        world.pay(&carol, blurt(280));
        world.finalize().await;
        world.follow(&world.choose(&carol, Rail::CARD).await).await;
        world.wait(1).await;
        world.run_until_idle().await;
        let (mut staff, _running, _node) = serve(&world).await;
        staff.open("/admin").await.assert_shows(&["1 stray payment is held"]);

        let spare = Asset::blurt(world.chain.balance("join").unwrap().units - 1_000_000);
        world.chain.transfer("join", "bob", spare, "").unwrap();
        world.cluster.finalize();
        let overview = staff.open("/admin").await;
        overview.assert_shows(&["The funds cover only 2 more accounts", &world.cluster.clock.now().strftime("Read at %T UTC").to_string()]);
        overview.assert_hides(&["All clear"]);
    }

    async fn a_payment_is_found_by_whatever_its_payer_or_an_alert_knows(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        world.chain.transfer("bob", "join", blurt(7), "For my Cousin Vinny").unwrap();
        world.assert_books_balance().await;
        let id = world.held().await.remove(0);
        world.send(Rail::BLURT, "8.000 BLURT", "");
        world.assert_books_balance().await;
        world.admin().refund(&world.held().await[1], back_to("alice")).await.unwrap();
        world.run_until_idle().await;
        let refund = world.chain.operations().pop().unwrap().transaction.to_string();
        let (mut staff, _running, _node) = serve(&world).await;

        for query in ["%40Bob", &id, &format!("{}.", id.to_lowercase()), "cousin+vinny"] {
            let found = staff.open(&format!("{ORDERS}?q={query}")).await;
            found.assert_shows(&["7.000 BLURT"]);
            found.assert_hides(&["8.000 BLURT"]);
        }
        staff.open(&format!("{ORDERS}?q={refund}")).await.assert_shows(&["8.000 BLURT Refunded"]);
        let unread = world.send(Rail::BLURT, "9.000 BLURT", "just sent");
        let block = world.cluster.produce();
        staff.open(&format!("{ORDERS}?q={unread}")).await.assert_shows(&[
            &format!("BLURT block {}", gangway_web::console::grouped(block)),
            "9.000 BLURT @alice @join just sent",
        ]);
    }

    async fn refunded_money_does_not_count_as_paid(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let (carol, instructions) = world.order_by("carol", Rail::CARD).await;
        world.follow(&instructions).await;
        world.chain.create_account("bob", "carol").unwrap();
        world.paid_order("dave").await;
        world.wait(1).await;
        world.run_until_idle().await;
        world.admin().refund(&carol.reference.to_string(), RefundOrder::ThroughProvider).await.unwrap();
        let (mut staff, _running, _node) = serve(&world).await;

        let conversion = staff.open("/admin/join/conversion").await;
        conversion.assert_shows(&["Paid for orders 300 BLURT", "Paid in full 50% went on 1"]);
        assert_eq!(conversion.between(": Opened ", "<")[29], "2, Paid 1");
        staff.open("/admin/join/referrers").await.assert_shows(&["@join 2 1 50%"]);
    }
}

#[tokio::test]
async fn the_timeline_shows_a_payment_that_a_fork_dropped() {
    let mut world = World::new(TestDatabase::sqlite()).await;
    let carol = world.order("carol").await;
    let dropped = world.pay(&carol, blurt(301));
    world.run(1).await;
    world.chain.fork(Fork::of_depth(1).discarding()).unwrap();
    world.run(2).await;
    world.pay(&carol, blurt(300));
    world.run(1).await;
    world.run_until_idle().await;
    let (mut staff, _running, _node) = serve(&world).await;

    let story = staff.open(&format!("{ORDERS}/{}", carol.reference)).await;
    story.assert_shows(&[&dropped.to_string()]);
    assert_eq!(story.text().matches("Payment dropped by a fork").count(), 1);
    story.assert_hides(&["standing", "completing"]);
}

test_on_both_databases! {
    async fn dust_is_folded_away_and_hides_no_payment(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let carol = world.paid_order("carol").await;
        world.send(Rail::BLURT, "300.000 BLURT", "mistyped");
        world.send(Rail::HIVE, "2.000 HIVE", "mistyped too");
        world.run(1).await;
        let dust = |memo: String| Transfer { from: "bob".into(), to: "join".into(), amount: Asset::blurt(1), memo: memo.into() }.into();
        let memos = (0..120).map(|n| if n % 2 == 0 { format!("advert {n}") } else { carol.reference.to_string() });
        world.chain.push(world.chain.sign(memos.map(dust).collect())).unwrap();
        let (from, to) = ("bob".into(), "join".into());
        let memo = carol.reference.to_string().into();
        world.chain.send(TransferToSavings { from, to, amount: blurt(44), memo }).unwrap();
        world.assert_books_balance().await;
        let (mut staff, running, _node) = serve(&world).await;

        staff.open("/admin").await.assert_shows(&["2 stray payments are held", "1 transfer arrived that cannot pay"]);
        let held = staff.open(HELD).await;
        held.assert_shows(&["300.000 BLURT No matching order", "120 transfers of dust", "Money that cannot pay", "44.000 BLURT @bob @join"]);
        held.assert_hides(&["0.001 BLURT", "Dismiss all"]);
        let in_hive = staff.open(&format!("{HELD}?show=waiting&rail=HIVE&reason=unmatched")).await;
        in_hive.assert_shows(&["2.000 HIVE"]);
        in_hive.assert_hides(&["300.000 BLURT"]);
        staff.open(&format!("{HELD}?rail=&reason=late")).await.assert_shows(&["No payments here"]);
        staff.open(&format!("{HELD}?show=dust")).await.assert_shows(&["0.001 BLURT Dust"]);
        let story = staff.open(&format!("{ORDERS}/{}", carol.reference)).await;
        story.assert_shows(&["@carol Complete", "More dust names this order", "Money arrived that cannot pay"]);
        assert_eq!(story.text().matches("Payment final").count(), 1);

        let mut admin = Operator::new(running.public_origin(), Role::Admin, "default");
        let (list, dismiss) = (admin.open(HELD).await, format!("{HELD}/dismiss"));
        assert_eq!(staff.submit(&held, &dismiss).await.status, 403);
        admin.submit(&list, &dismiss).await.assert_hides(&["of dust"]);
        let savings = list.between(r#"name="id" value=""#, "\"")[0];
        admin.submit_with(&list, &dismiss, &[("id", savings)]).await.assert_hides(&["cannot pay"]);
        staff.open(&format!("{HELD}?show=dismissed")).await.assert_shows(&["0.001 BLURT Dust"]);
        staff.open("/admin/join/books").await.assert_shows(&["300.120 BLURT", "balanced through block"]);
    }

    async fn a_buyers_request_waits_for_an_operator_until_it_is_closed(store: TestDatabase) {
        let world = World::new(store).await;
        let carol = world.order("carol").await;
        world.orders().leave_request(&carol.token, "I paid <b>twice", "carol@example.org").await.unwrap();
        let (mut staff, running, _node) = serve(&world).await;
        staff.open("/admin").await.assert_shows(&["1 buyer has left a request"]);

        let mut admin = Operator::new(running.public_origin(), Role::Admin, "default");
        let list = admin.open("/admin/join/requests").await;
        list.assert_shows(&["@carol I paid &#60;b&#62;twice Contact: carol@example.org"]);
        let close = format!("/admin/join/requests/{}/close", carol.reference);
        admin.submit(&list, &close).await.assert_shows(&["No request is open"]);
        let story = staff.open(&format!("{ORDERS}/{}", carol.reference)).await;
        story.assert_shows(&["I paid", "Request closed", &format!("By {}", Doorman::NAME_OF_USER)]);
        staff.open("/admin").await.assert_hides(&["left a request"]);
    }

    async fn a_pause_gives_no_new_quote_and_honours_the_old_ones(store: TestDatabase) {
        let mut world = World::new(store).await;
        let (carol, dave) = (world.order("carol").await, world.open("dave").await.unwrap());
        assert!(world.admin().pause("moving house").await.unwrap());
        assert!(!world.admin().pause("again").await.unwrap());
        world.crash().await;
        let offer = world.join().offers().await.unwrap().remove(0);
        assert!(offer.is_paused() && !offer.is_available);
        let refused = world.orders().choose_rail(&dave.token, Rail::BLURT).await;
        assert!(matches!(refused, Err(OrderError::RailClosed(_))));
        world.pay(&carol, blurt(300));
        world.assert_completes(&carol, blurt(200)).await;

        let (mut staff, running, _node) = serve(&world).await;
        let overview = staff.open("/admin").await;
        overview.assert_shows(&["The sales are paused", "moving house"]);
        overview.assert_hides(&["no payments are taken"]);
        let mut admin = Operator::new(running.public_origin(), Role::SuperAdmin, "default");
        let switch = admin.open("/admin/join/pause").await;
        let resumed = admin.submit_with(&switch, "/admin/join/pause", &[("pause", "false")]).await;
        resumed.assert_shows(&["The sales have resumed", "Pause the sales"]);
        resumed.assert_hides(&["The sales are paused"]);
    }
}

#[tokio::test]
async fn a_card_payer_is_not_mailed_and_is_refunded_only_through_the_books() {
    let mail = [("SMTP_URL", "smtp://127.0.0.1:1"), ("MAIL_FROM", "join@example.org")];
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &mail).await;
    let (carol, instructions) = world.order_by("carol", Rail::CARD).await;
    world.follow(&instructions).await;
    world.wait(1).await;
    world.run_until_idle().await;
    let (_, running, _node) = serve(&world).await;
    let mut tx = running.context().db.read().await.unwrap();
    let mails = sql!("SELECT COUNT(*) FROM core_outbox WHERE channel = 'email'");
    assert_eq!(tx.one::<u64>(mails).await.unwrap(), 0);
    let ids = sql!("SELECT checkout, id FROM pay_payments");
    let (checkout, payment): (String, String) = tx.one(ids).await.unwrap();
    drop(tx);

    let mut admin = Operator::new(running.public_origin(), Role::SuperAdmin, "default");
    let page = admin.open(&format!("/admin/pay/{checkout}")).await;
    page.assert_hides(&["payer@example.com", "/refund/"]);
    assert!(page.body.contains(&format!("{ORDERS}/{}", carol.reference)));
    let (path, form) =
        (format!("{}/refund/{payment}", page.path), admin.open("/admin/join/pause").await);
    let fields = [("amount", "0.10"), ("known_refunds", "0")];
    assert_eq!(admin.submit_with(&form, &path, &fields).await.status, 409);
}
