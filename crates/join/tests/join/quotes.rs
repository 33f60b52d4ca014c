//! What an account costs, and when none is sold.

use gangway_core::config::Config;
use gangway_core::test_on_both_databases;
use gangway_core::testing::TestDatabase;
use gangway_graphene::Asset;
use gangway_join::{OrderError, Rail, Settings};

use crate::world::{World, blurt};

async fn is_sold(world: &World, name: &str, rail: Rail) -> bool {
    let newcomer = world.open(name).await.unwrap();
    match world.orders().choose_rail(&newcomer.token, rail).await {
        Err(OrderError::RailClosed(_)) => false,
        other => other.map(|_| true).unwrap(),
    }
}

#[tokio::test]
async fn a_quote_rounds_up_and_outlives_a_change_of_price() {
    let prices = [("PRICE_BLURT", "0.00201"), ("PRICE_HIVE", "0.21")];
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &prices).await;
    let (carol, in_hive) = world.order_by("carol", Rail::HIVE).await;
    assert_eq!(in_hive.amount.to_string(), "2.872 HIVE");
    assert_eq!(world.choose(&carol, Rail::PAYPAL).await.amount.to_string(), "0.61 USD");

    world.env = world.env.clone().with("PRICE_HIVE", "0.1");
    world.crash().await;
    assert_eq!(world.offer(Rail::HIVE).await.price.unwrap().to_string(), "6.030 HIVE");
    assert_eq!(world.choose(&carol, Rail::HIVE).await, in_hive);
    world.follow(&in_hive).await;
    world.assert_completes(&carol, blurt(200)).await;
    world.assert_books_balance().await;
}

#[tokio::test]
async fn a_providers_minimum_raises_the_starting_balance_before_anything_is_paid() {
    let mut world =
        World::with_every_rail(TestDatabase::sqlite(), &[("PRICE_BLURT", "0.0009")]).await;
    let raised = Asset::blurt(455_555);
    let offer = world.offer(Rail::CARD).await;
    assert_eq!(
        (offer.price.unwrap().to_string(), offer.starting_balance),
        ("0.50 USD".into(), raised)
    );
    assert_eq!(world.offer(Rail::LIGHTNING).await.starting_balance, blurt(200));

    let (carol, payment) = world.order_by("carol", Rail::CARD).await;
    assert_eq!(payment.starting_balance, raised);
    world.follow(&payment).await;
    world.wait(1).await;
    world.assert_completes(&carol, raised).await;
    world.assert_books_balance().await;
}

#[tokio::test]
async fn a_rail_without_a_price_is_closed_and_blurt_stays_open() {
    let unanswered = [
        ("PRICE_HIVE", ""),
        ("PRICE_SOURCES", "coingecko"),
        ("COINGECKO_URL", "http://127.0.0.1:1"),
    ];
    let world = World::with_every_rail(TestDatabase::sqlite(), &unanswered).await;
    let offer = world.offer(Rail::HIVE).await;
    assert_eq!((offer.is_available, offer.price), (false, None));
    assert!(offer.trouble.unwrap().starts_with("HIVE has no price"));
    assert!(!is_sold(&world, "carol", Rail::HIVE).await);
    assert!(
        is_sold(&world, "dave", Rail::BLURT).await && is_sold(&world, "erin", Rail::STEEM).await
    );
}

#[tokio::test]
async fn a_rail_that_lacks_its_settings_stops_the_boot_by_name() {
    let world = World::new(TestDatabase::sqlite()).await;
    let mut config =
        Config::new(world.env.clone().with("ACTIVATED_PAYMENT_RAILS", "blurt, hive, card"));
    let settings = Settings::read(&mut config);
    let faults = config.finish(settings).unwrap_err().to_string();
    for key in ["HIVE_PAYMENT_ACCOUNT", "HIVE_RPC_NODES", "PRICE_HIVE", "PRICE_BLURT", "STRIPE_"] {
        assert!(faults.contains(key), "{key} is not in {faults}");
    }
}

test_on_both_databases! {
    async fn open_orders_reserve_their_blurt_once_however_many_rails_they_try(store: TestDatabase) {
        let settings = [("BLURT_STARTING_BALANCE", "399900"), ("REVERSIBLE_RAILS_DAILY_CAP", "1000000")];
        let mut world = World::with_every_rail(store, &settings).await;
        let (carol, _) = world.order_by("carol", Rail::HIVE).await;
        assert!(is_sold(&world, "dave", Rail::CARD).await);
        assert!(!is_sold(&world, "erin", Rail::LIGHTNING).await && !world.offer(Rail::BLURT).await.is_available);
        world.choose(&carol, Rail::STEEM).await;
        world.choose(&carol, Rail::PAYPAL).await;
        assert!(world.has_alerted("JOIN-LOW-FUNDS"));

        world.assert_books_balance().await;
        assert!(is_sold(&world, "erin", Rail::LIGHTNING).await);
    }

    async fn cards_and_paypal_share_a_daily_cap(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[("REVERSIBLE_RAILS_DAILY_CAP", "600")]).await;
        let (carol, payment) = world.order_by("carol", Rail::CARD).await;
        world.follow(&payment).await;
        world.wait(1).await;
        world.assert_completes(&carol, blurt(200)).await;
        let (dave, _) = world.order_by("dave", Rail::PAYPAL).await;
        world.choose(&dave, Rail::CARD).await;
        assert!(!is_sold(&world, "erin", Rail::CARD).await && !world.offer(Rail::PAYPAL).await.is_available);
        assert!(is_sold(&world, "fred", Rail::LIGHTNING).await);

        world.assert_books_balance().await;
        assert!(is_sold(&world, "gina", Rail::CARD).await && !is_sold(&world, "hugo", Rail::CARD).await);
        world.skip(24 * 3_600);
        world.assert_books_balance().await;
        assert!(is_sold(&world, "ines", Rail::CARD).await && is_sold(&world, "jack", Rail::CARD).await);
    }
}
