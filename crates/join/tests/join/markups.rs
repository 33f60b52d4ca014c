//! The surcharge and the margin are charged, shown and booked, and buy no BLURT on any path.

use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_join::{Rail, RefundOrder, Review};
use serde::Serialize;
use serde_json::{Value, json};

use crate::console::serve;
use crate::restore::restore_after;
use crate::site::Site;
use crate::world::{World, blurt, refusal};

/// An account of 300 BLURT then costs 330 BLURT, 3.572 HIVE, 0.93 USD by card and 1.13 by PayPal.
const MARKUPS: [(&str, &str); 5] = [
    ("SURCHARGE_CARD", ""),
    ("SURCHARGE_PAYPAL", ""),
    ("MARGIN_BLURT", "10%"),
    ("SURCHARGE_HIVE", "2% + 0.1"),
    ("MARGIN_HIVE", "0.4 HIVE"),
];

/// The named members of `value`'s JSON on one line, with a dash for one that is absent.
fn members(value: impl Serialize, names: &[&str]) -> String {
    let json = json!(value);
    Vec::from_iter(names.iter().map(|name| json[name].as_str().unwrap_or("-"))).join(", ")
}

fn bill(payment: impl Serialize) -> String {
    members(payment, &["subtotal", "margin", "surcharge", "amount"])
}

/// What each rail consumed, and the margin and the surcharge in that.
async fn booked(world: &mut World) -> Vec<String> {
    let takings = world.assert_books_balance().await.takings;
    takings.iter().map(|it| members(it, &["consumed", "margin", "surcharge"])).collect()
}

test_on_both_databases! {
    async fn an_exact_payment_buys_the_same_account_on_every_rail(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &MARKUPS).await;
        for (rail, expected) in [
            (Rail::BLURT, "300.000 BLURT, 30.000 BLURT, -, 330.000 BLURT"),
            (Rail::HIVE, "3.000 HIVE, 0.400 HIVE, 0.172 HIVE, 3.572 HIVE"),
            (Rail::CARD, "0.60 USD, -, 0.33 USD, 0.93 USD"),
            (Rail::PAYPAL, "0.60 USD, -, 0.53 USD, 1.13 USD"),
            (Rail::LIGHTNING, "-, -, -, 0.60 USD"),
        ] {
            let (newcomer, payment) = world.order_by(&format!("by-{}", rail.as_str().to_lowercase()), rail).await;
            assert_eq!(bill(&payment), expected);
            world.follow(&payment).await;
            world.wait(1).await;
            world.assert_completes(&newcomer, blurt(200)).await;
        }
        assert_eq!(booked(&mut world).await, [
            "330.000 BLURT, 30.000 BLURT, 0.000 BLURT",
            "0.93 USD, 0.00 USD, 0.33 USD",
            "3.572 HIVE, 0.400 HIVE, 0.172 HIVE",
            "0.60 USD, 0.00 USD, 0.00 USD",
            "1.13 USD, 0.00 USD, 0.53 USD",
        ]);
    }

    async fn orders_stored_before_the_migration_have_none(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        let carol = world.paid_order("carol").await;
        world.assert_completes(&carol, blurt(200)).await;
        let (dave, payment) = world.order_by("dave", Rail::CARD).await;
        world.env = MARKUPS.iter().fold(world.env.clone(), |env, &(key, value)| env.with(key, value));
        world.migrate_again_from(6).await;

        assert_eq!(bill(world.view(&dave).await.payment), "-, -, -, 0.60 USD");
        world.follow(&payment).await;
        world.wait(1).await;
        world.assert_completes(&dave, blurt(200)).await;
        assert_eq!(
            booked(&mut world).await,
            ["300.000 BLURT, 0.000 BLURT, 0.000 BLURT", "0.60 USD, 0.00 USD, 0.00 USD"]
        );
    }

    async fn the_console_and_its_export_show_them(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &MARKUPS).await;
        let (carol, _) = world.order_by("carol", Rail::HIVE).await;
        world.send(Rail::HIVE, "0.100 HIVE", carol.reference);
        world.send(Rail::HIVE, "3.472 HIVE", carol.reference);
        world.assert_completes(&carol, blurt(200)).await;
        // The books and the order outlive the rail's settings.
        world.env = world.env.clone().with("ACTIVATED_PAYMENT_RAILS", "BLURT").with("PUBLIC_ORIGIN", "");
        let (mut staff, _running, _node) = serve(&world).await;

        staff.open("/admin").await.assert_shows(&["330.000 BLURT, including a margin of 30.000 BLURT"]);
        let order = staff.open(&format!("/admin/join/orders/{}", carol.reference)).await;
        order.assert_shows(&["Including a surcharge of 0.172 HIVE and a margin of 0.400 HIVE"]);
        let books = staff.open("/admin/join/books").await;
        books.assert_shows(&["Surcharges Margins", "HIVE 3.572 HIVE 0.172 HIVE 0.400 HIVE"]);
        let export = staff.open("/admin/join/orders.csv").await.body;
        assert!(export.contains(",campaign,surcharge,margin,asset\r\n"), "{export}");
        assert!(export.ends_with(",HIVE,300.000,\"join\",\"onboarding\",0.172,0.400,HIVE\r\n"), "{export}");
    }
}

#[tokio::test]
async fn the_api_and_the_first_page_show_them_before_a_rail_is_chosen() {
    let site = Site::with(&[("MARGIN_BLURT", "10%"), ("SURCHARGE_BLURT", "1,5 blurt")]).await;
    let mut visitor = site.visitor();
    let offer: Value = json!({"blurt": {
        "available": true, "startingBalance": "200.000 BLURT", "price": "331.500 BLURT",
        "subtotal": "300.000 BLURT", "margin": "30.000 BLURT", "surcharge": "1.500 BLURT",
    }});
    assert_eq!(visitor.get("/api/payment/capability").await, (200, offer));
    let page = visitor.request("GET", "/").send().await.unwrap().text().await.unwrap();
    for line in [
        "Service fee</dt><dd data-amount>30.000 BLURT",
        "Payment fee</dt><dd data-amount>1.500 BLURT",
    ] {
        assert!(page.contains(line), "{line}");
    }
    let payment = visitor.order("carol").await["payment"].take();
    assert_eq!(bill(payment), "300.000 BLURT, 30.000 BLURT, 1.500 BLURT, 331.500 BLURT");
}

#[tokio::test]
async fn an_overpayment_adds_only_its_excess_to_the_balance() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &MARKUPS).await;
    let (carol, dave) = (world.order("carol").await, world.order("dave").await);
    let (erin, _) = world.order_by("erin", Rail::HIVE).await;
    world.pay(&carol, blurt(380));
    world.pay(&dave, blurt(381));
    world.send(Rail::HIVE, "4.072 HIVE", erin.reference);
    world.assert_completes(&carol, blurt(250)).await;
    world.assert_completes(&erin, blurt(250)).await;

    assert_eq!(world.view(&dave).await.review, Some(Review::Overpaid));
    world.admin().accept(&dave.reference.to_string(), None).await.unwrap();
    world.assert_completes(&dave, blurt(251)).await;
    assert_eq!(
        booked(&mut world).await,
        ["761.000 BLURT, 60.000 BLURT, 0.000 BLURT", "4.072 HIVE, 0.400 HIVE, 0.172 HIVE"]
    );
}

#[tokio::test]
async fn a_short_payment_that_is_accepted_pays_them_first() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &MARKUPS).await;
    let carol = world.order("carol").await;
    world.pay(&carol, blurt(300));
    let (dave, daves) = world.order_by("dave", Rail::CARD).await;
    world.provider(Rail::CARD).pay_amount(&daves.checkout_url.unwrap(), "0.83").await;
    let (erin, erins) = world.order_by("erin", Rail::CARD).await;
    world.provider(Rail::CARD).pay_amount(&erins.checkout_url.unwrap(), "0.50").await;
    world.assert_books_balance().await;

    let admin = world.admin();
    assert_eq!(admin.accept(&carol.reference.to_string(), None).await.unwrap(), blurt(270));
    assert_eq!(admin.accept(&dave.reference.to_string(), None).await.unwrap(), blurt(250));
    let why = refusal(admin.accept(&erin.reference.to_string(), None).await);
    assert!(why.starts_with("85.000 BLURT does not cover the creation fee"), "{why}");
    world.assert_completes(&carol, blurt(170)).await;
    world.assert_completes(&dave, blurt(150)).await;
    assert_eq!(
        booked(&mut world).await,
        ["300.000 BLURT, 30.000 BLURT, 0.000 BLURT", "0.83 USD, 0.00 USD, 0.33 USD"]
    );
}

#[tokio::test]
async fn a_shortfall_that_the_operator_makes_up_comes_out_of_the_booked_margin() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &MARKUPS).await;
    let carol = world.order("carol").await;
    world.pay(&carol, blurt(310));
    world.assert_books_balance().await;

    let (admin, order) = (world.admin(), carol.reference.to_string());
    assert!(refusal(admin.accept(&order, Some(blurt(279))).await).contains("280.000 BLURT"));
    admin.accept(&order, Some(blurt(300))).await.unwrap();
    world.assert_completes(&carol, blurt(200)).await;
    assert_eq!(booked(&mut world).await, ["310.000 BLURT, 10.000 BLURT, 0.000 BLURT"]);
}

#[tokio::test]
async fn of_a_providers_minimum_only_what_they_leave_raises_the_balance() {
    let settings = [("SURCHARGE_CARD", ""), ("MARGIN_CARD", "0.02 USD"), ("PRICE_BLURT", "0.0004")];
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &settings).await;
    let (carol, payment) = world.order_by("carol", Rail::CARD).await;
    assert_eq!(bill(&payment), "0.16 USD, 0.02 USD, 0.32 USD, 0.50 USD");
    assert_eq!(payment.starting_balance, blurt(300));
    world.follow(&payment).await;
    world.wait(1).await;
    world.assert_completes(&carol, blurt(300)).await;
}

#[tokio::test]
async fn an_open_order_keeps_its_bill_when_the_settings_change() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    let (carol, payment) = world.order_by("carol", Rail::BLURT).await;
    world.env = world.env.clone().with("MARGIN_BLURT", "10%");
    world.crash().await;
    assert_eq!(world.offer(Rail::BLURT).await.price, Some(blurt(330).into()));
    assert_eq!(world.choose(&carol, Rail::BLURT).await, payment);
    world.follow(&payment).await;
    world.assert_completes(&carol, blurt(200)).await;
    assert_eq!(booked(&mut world).await, ["300.000 BLURT, 0.000 BLURT, 0.000 BLURT"]);
}

#[tokio::test]
async fn a_refund_returns_them_and_the_books_keep_none() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &MARKUPS).await;
    let (carol, payment) = world.order_by("carol", Rail::CARD).await;
    world.follow(&payment).await;
    world.chain.create_account("bob", "carol").unwrap();
    world.wait(1).await;
    world.run_until_idle().await;
    let order = carol.reference.to_string();
    world.admin().refund(&order, RefundOrder::ThroughProvider).await.unwrap();
    assert_eq!(booked(&mut world).await, ["0.00 USD, 0.00 USD, 0.00 USD"]);
    assert_eq!(world.provider(Rail::CARD).refunds()[0].amount, "0.93 USD");
}

#[tokio::test]
async fn a_restored_backup_that_has_the_quote_books_them_once() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &MARKUPS).await;
    let carol = world.order("carol").await;
    restore_after(&mut world, async |world| {
        world.pay(&carol, blurt(330));
        world.assert_completes(&carol, blurt(200)).await;
    })
    .await;
    assert_eq!(booked(&mut world).await, ["330.000 BLURT, 30.000 BLURT, 0.000 BLURT"]);
    assert_eq!(world.record("carol").fundings, [blurt(200)]);
}

#[tokio::test]
async fn a_restored_backup_that_lost_the_quote_still_keeps_the_margin() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &MARKUPS).await;
    world.assert_books_balance().await;
    let (funded, unfunded) =
        (world.open("carol").await.unwrap(), world.open("dave").await.unwrap());
    restore_after(&mut world, async |world| {
        world.follow(&world.choose(&funded, Rail::BLURT).await).await;
        // Join is never idle while an order is open, so this waits for the account alone.
        for _ in 0..4 {
            world.finalize().await;
        }
        assert_eq!(world.record("carol").fundings, [blurt(200)]);
        world.follow(&world.choose(&unfunded, Rail::BLURT).await).await;
    })
    .await;
    world.wait(16).await;
    world.run_until_idle().await;

    let admin = world.admin();
    admin.accept(&funded.reference.to_string(), Some(blurt(300))).await.unwrap();
    assert_eq!(admin.accept(&unfunded.reference.to_string(), None).await.unwrap(), blurt(300));
    assert_eq!(booked(&mut world).await, ["660.000 BLURT, 60.000 BLURT, 0.000 BLURT"]);
    assert_eq!(["carol", "dave"].map(|name| world.record(name).fundings), [[blurt(200)]; 2]);
}
