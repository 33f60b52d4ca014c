//! One client's unpaid orders leave everyone else their names, places, funds and rails.

use futures_util::future::join_all;
use gangway_core::testing::TestDatabase;
use gangway_core::{sql, test_on_both_databases};
use gangway_devnet::Genesis;
use gangway_join::{Availability, Client, OrderError, Orders, Rail, Token};
use serde_json::json;

use crate::funds::world_with;
use crate::site::{Site, intent};
use crate::world::{World, blurt, check_chains, keys};

pub(crate) async fn open(orders: &Orders, client: &str, name: &str) -> Result<Token, OrderError> {
    let orders = orders.serving(Client::named(client));
    Ok(orders.open_order(&name.parse().unwrap(), keys(name), None, None).await?.token)
}

pub(crate) async fn quote(
    world: &World,
    client: &str,
    name: &str,
    rail: Rail,
) -> Result<Token, OrderError> {
    let token = open(world.orders(), client, name).await?;
    world.orders().choose_rail(&token, rail).await.map(|_| token)
}

/// Those that were allowed. Any other must have been over its client's share.
#[track_caller]
fn allowed<T>(outcomes: Vec<Result<T, OrderError>>) -> Vec<T> {
    let mut refusals = outcomes.iter().filter_map(|it| it.as_ref().err());
    assert!(refusals.all(|it| matches!(it, OrderError::OverQuota)));
    outcomes.into_iter().flatten().collect()
}

/// Hoards what `rail` sets aside, with six orders at once.
async fn hoard(world: &World, rail: Rail) -> Vec<Token> {
    let names = ["one", "two", "three", "four", "five", "six"];
    allowed(join_all(names.map(|name| quote(world, "hoarder", name, rail))).await)
}

test_on_both_databases! {
    async fn a_client_has_forty_unpaid_orders_an_hour_even_if_it_abandons_them(store: TestDatabase) {
        let world = World::new(store).await;
        let names: Vec<_> = (0..42).map(|number| format!("name-{number}")).collect();
        let opened = join_all(names.iter().map(|name| open(world.orders(), "hoarder", name))).await;
        let tokens = allowed(opened);
        assert_eq!(tokens.len(), 40);
        world.orders().abandon(&tokens[0]).await.unwrap();
        assert!(matches!(open(world.orders(), "hoarder", "carol").await, Err(OrderError::OverQuota)));
        open(world.orders(), "neighbour", "carol").await.unwrap();

        world.skip(3_600);
        world.cluster.produce();
        open(world.orders(), "hoarder", "dave").await.unwrap();
    }

    async fn a_client_leaves_as_many_places_as_it_holds(store: TestDatabase) {
        let world = World::with(store, Genesis::default(), &[("MAX_OPEN_ORDERS", "4")]).await;
        assert_eq!(hoard(&world, Rail::BLURT).await.len(), 2);
        open(world.orders(), "neighbour", "carol").await.unwrap();
        open(world.orders(), "stranger", "dave").await.unwrap();
    }

    async fn a_client_leaves_as_much_of_the_funds_as_it_holds(store: TestDatabase) {
        let world = world_with(store, 1_250, &[]).await;
        assert_eq!(hoard(&world, Rail::BLURT).await.len(), 2);
        assert!(!world.has_alerted("JOIN-LOW-FUNDS"));
        quote(&world, "neighbour", "carol", Rail::BLURT).await.unwrap();
        quote(&world, "stranger", "dave", Rail::BLURT).await.unwrap();
    }

    async fn a_client_takes_the_last_funds_once_a_day(store: TestDatabase) {
        let mut world = world_with(store, 301, &[]).await;
        quote(&world, "hoarder", "carol", Rail::BLURT).await.unwrap();
        world.skip(30 * 60);
        world.run_until_idle().await;
        let again = quote(&world, "hoarder", "dave", Rail::BLURT).await;
        assert!(matches!(again, Err(OrderError::OverQuota)));
        quote(&world, "neighbour", "erin", Rail::BLURT).await.unwrap();
    }

    async fn a_client_cannot_close_cards_and_paypal(store: TestDatabase) {
        let world = World::with_every_rail(store, &[("REVERSIBLE_RAILS_DAILY_CAP", "1200")]).await;
        let hoarded = hoard(&world, Rail::CARD).await;
        assert_eq!(hoarded.len(), 2);
        assert!(world.offer(Rail::CARD).await.is_available);
        quote(&world, "neighbour", "carol", Rail::PAYPAL).await.unwrap();

        world.orders().choose_rail(&hoarded[0], Rail::PAYPAL).await.unwrap();
        let by_lightning = quote(&world, "hoarder", "dave", Rail::LIGHTNING).await.unwrap();
        let by_card = world.orders().choose_rail(&by_lightning, Rail::CARD).await;
        assert!(matches!(by_card, Err(OrderError::OverQuota)));
    }

    async fn a_client_holds_one_name_for_two_hours_a_day(store: TestDatabase) {
        let world = World::new(store).await;
        let pass = |minutes: u64| {
            world.skip(minutes * 60);
            world.cluster.produce();
        };
        for _ in 0..4 {
            open(world.orders(), "hoarder", "carol").await.unwrap();
            pass(30);
        }
        assert!(matches!(open(world.orders(), "hoarder", "carol").await, Err(OrderError::OverQuota)));
        assert_eq!(world.availability("carol").await, Availability::Available);
        open(world.orders(), "hoarder", "dave").await.unwrap();
        pass(22 * 60);
        open(world.orders(), "hoarder", "carol").await.unwrap();
    }

    async fn a_transfer_that_can_no_longer_pay_holds_no_name(store: TestDatabase) {
        let mut world = World::new(store).await;
        let carol = world.order("carol").await;
        world.skip(30 * 60);
        world.run_until_idle().await;
        world.order("dave").await;
        world.pay(&carol, blurt(1));
        world.run(1).await;
        assert_eq!(world.count(&carol, "payment.observed").await, 1);
        assert_eq!(world.availability("carol").await, Availability::Available);
    }

    async fn an_order_counts_and_names_its_client_until_it_is_paid_or_a_day_old(store: TestDatabase) {
        let mut world = World::with(store, Genesis::default(), &[("UNPAID_ORDERS_PER_HOUR", "1")]).await;
        let token = quote(&world, "family", "carol", Rail::BLURT).await.unwrap();
        let memo = world.orders().current(&token).await.unwrap().unwrap().reference.to_string();
        world.chain.transfer("alice", "join", blurt(300), &memo).unwrap();
        world.finalize().await;
        open(world.orders(), "family", "dave").await.unwrap();

        for (hours, remembered) in [(0, 1), (23, 1), (1, 0)] {
            world.skip(hours * 3_600);
            check_chains(world.join()).await;
            let count = sql!("SELECT COUNT(*) FROM join_order_clients");
            let mut tx = world.process.db.read().await.unwrap();
            assert_eq!(tx.one::<u32>(count).await.unwrap(), remembered);
        }
    }
}

#[tokio::test]
async fn instances_on_postgres_share_one_count() {
    let settings = [("UNPAID_ORDERS_PER_HOUR", "3")];
    let world = World::with(TestDatabase::postgres().await, Genesis::default(), &settings).await;
    let other = world.boot_another().await;
    let names = ["one", "two", "three", "four", "five", "six"];
    let asked = names.iter().zip([world.orders(), &other.orders].into_iter().cycle());
    let opened = join_all(asked.map(|(name, orders)| open(orders, "hoarder", name))).await;
    assert_eq!(allowed(opened).len(), 3);
}

#[tokio::test]
async fn where_everyone_shares_an_address_the_operator_can_lift_the_share() {
    let world = world_with(TestDatabase::sqlite(), 1_850, &[("UNPAID_ORDERS_PER_HOUR", "0")]).await;
    assert_eq!(hoard(&world, Rail::BLURT).await.len(), 6);
}

#[tokio::test]
async fn a_client_is_an_address_or_an_ipv6_network_even_with_rate_limits_off() {
    let settings =
        [("RATE_LIMITS", "off"), ("TRUST_PROXY_HEADERS", "true"), ("UNPAID_ORDERS_PER_HOUR", "1")];
    let site = Site::with(&settings).await;
    for (name, address, status) in [
        ("one", "203.0.113.9", 200),
        ("two", "::ffff:203.0.113.9", 429),
        ("three", "203.0.113.10", 200),
        ("four", "2001:db8:1:1::1", 200),
        ("five", "2001:db8:1:ffff::2", 429),
        ("six", "2001:db8:2::1", 200),
        ("seven", "127.0.0.1", 200),
        ("eight", "127.0.0.1", 200),
    ] {
        let mut visitor = site.visitor();
        let request = visitor.request("POST", "/api/orders").header("origin", visitor.origin());
        let request = request.header("x-forwarded-for", address).json(&intent(name));
        let (found, body) = visitor.send(request).await;
        assert_eq!(found, status, "{address}");
        assert!(status == 200 || body == json!({"error": "unpaid_orders"}), "{body}");
    }
}
