//! Each coin is filed in the period of its block, and a period is closed only once it is read.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::TryStreamExt;
use gangway_core::testing::TestDatabase;
use gangway_core::{Timestamp, test_on_both_databases};
use gangway_devnet::Outage;
use gangway_graphene::operations::TransferToSavings;
use gangway_graphene::{Asset, Operation};
use gangway_join::{Books, BooksStatus, Period, Rail};

use crate::restore::restore_after;
use crate::world::{World, back_to, blurt, refusal};

const FEBRUARY: Timestamp = Timestamp::constant(1_801_440_000, 0);
const JANUARY_AND_FEBRUARY: [Period; 2] =
    [Period { from: None, to: Some(FEBRUARY) }, Period { from: Some(FEBRUARY), to: None }];

/// Lets time pass, so that the next block is made this many seconds before February.
fn skip_to(world: &World, seconds_before: i64) {
    let wait = FEBRUARY.as_second() - seconds_before - 3 - world.cluster.clock.now().as_second();
    world.skip(wait.try_into().unwrap());
}

/// Pays on three rails at 23:59:56 on 31 January. Join hears of each payment in February.
async fn paid_at_the_edge(store: TestDatabase) -> World {
    let mut world = World::with_every_rail(store, &[]).await;
    skip_to(&world, 600);
    world.run(30).await;
    let mut bills = Vec::new();
    for (name, rail) in [("carol", Rail::BLURT), ("dave", Rail::HIVE), ("erin", Rail::CARD)] {
        bills.push(world.order_by(name, rail).await.1);
    }
    skip_to(&world, 4);
    for bill in &bills {
        world.follow(bill).await;
    }
    world.make_final();
    world
}

async fn books(world: &World, period: Period) -> Books {
    world.admin().books(period).await.unwrap()
}

fn received(books: &Books) -> Vec<String> {
    books.takings.iter().map(|it| it.received.to_string()).collect()
}

async fn assert_filed_in_january(world: &World) {
    let [january, february] = JANUARY_AND_FEBRUARY;
    let (january, february) = (books(world, january).await, books(world, february).await);
    assert_eq!(received(&january), ["300.000 BLURT", "0.60 USD", "3.000 HIVE"]);
    assert_eq!((received(&february), january.findings, february.findings), Default::default());
}

test_on_both_databases! {
    async fn a_payment_is_filed_by_the_time_of_its_block_or_its_provider(store: TestDatabase) {
        let mut world = paid_at_the_edge(store).await;
        world.assert_books_balance().await;
        assert_filed_in_january(&world).await;
    }

    async fn one_period_opens_where_the_last_one_closed(store: TestDatabase) {
        let mut world = paid_at_the_edge(store).await;
        let whole = world.assert_books_balance().await.balance.unwrap();
        let [january, february] = JANUARY_AND_FEBRUARY;
        let january = books(&world, january).await.balance.unwrap();
        let february = books(&world, february).await.balance.unwrap();
        assert_eq!((january.closing_block, january.on_chain), (february.opening_block, february.opening));
        assert_eq!([january.came_in, january.went_out], [300, 0].map(blurt));
        assert_eq!([february.came_in, february.went_out], [blurt(0), whole.went_out]);
    }
}

#[tokio::test]
async fn a_period_whose_last_blocks_are_unread_is_not_balanced() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    skip_to(&world, 300);
    world.run(30).await;
    skip_to(&world, 4);
    world.send(Rail::HIVE, "5.000 HIVE", "while nothing is open");
    world.make_final();
    world.skip(3_600);
    world.make_final();
    let findings = books(&world, JANUARY_AND_FEBRUARY[0]).await.findings;
    assert!(findings.iter().any(|it| it.starts_with("The HIVE blocks after")), "{findings:?}");

    world.assert_books_balance().await;
    let january = books(&world, JANUARY_AND_FEBRUARY[0]).await;
    assert_eq!((received(&january), january.findings), (vec!["5.000 HIVE".into()], vec![]));
}

/// The export's rows, by the names of their columns.
async fn export(world: &World, period: Period) -> Vec<BTreeMap<String, String>> {
    let file: String = world.admin().export_payments(period).try_collect().await.unwrap();
    let mut lines = file.trim_start_matches('\u{feff}').lines().map(|line| line.split(','));
    let header = lines.next().unwrap();
    let cell = |(name, cell): (&str, &str)| (name.to_owned(), cell.trim_matches('"').to_owned());
    lines.map(|cells| header.clone().zip(cells).map(cell).collect()).collect()
}

/// The sum of `column` over the rows that pass `filter`, in the asset's smallest unit.
fn total(
    rows: &[BTreeMap<String, String>],
    column: &str,
    filter: impl Fn(&BTreeMap<String, String>) -> bool,
) -> i64 {
    let cells = rows.iter().filter(|row| filter(row) && !row[column].is_empty());
    cells.map(|row| row[column].replace('.', "").parse::<i64>().unwrap()).sum()
}

/// What the blocks of `period` on the chain of `rail` send to the collector, top-ups apart.
fn paid_on_chain(world: &World, rail: Rail, period: Period) -> i64 {
    let chain = &world.cluster_of(rail).devnet;
    let amounts = chain.operations().into_iter().filter_map(|included| {
        let time = chain.block(included.block).unwrap().header.timestamp.timestamp();
        let is_within =
            period.from.is_none_or(|it| it <= time) && period.to.is_none_or(|it| time < it);
        match included.operation {
            Operation::Transfer(op) if is_within && op.to == "join" && op.memo != "top-up" => {
                Some(op.amount.units)
            }
            _ => None,
        }
    });
    amounts.sum()
}

test_on_both_databases! {
    async fn the_export_the_books_and_the_chain_agree_to_the_unit_across_a_months_edge(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        skip_to(&world, 600);
        world.run(30).await;
        let (carol, dave) = (world.order("carol").await, world.order("dave").await);
        let (erin, by_card) = world.order_by("erin", Rail::CARD).await;
        let (_, in_hive) = world.order_by("frank", Rail::HIVE).await;
        skip_to(&world, 4);
        world.pay(&carol, Asset::blurt(310_007));
        world.pay(&dave, blurt(500));
        world.follow(&by_card).await;
        world.send(Rail::HIVE, "0.001 HIVE", "=advertising, in January");
        world.send(Rail::BLURT, "1000.000 BLURT", "top-up");
        world.clusters.produce();
        let last_balance_of_january = world.chain.balance("join").unwrap();
        world.skip(1);
        // This block is made at 00:00:00.
        world.pay(&erin, Asset::blurt(280_003));
        world.follow(&in_hive).await;
        world.send(Rail::BLURT, "0.001 BLURT", "advertising, in February");
        world.send(Rail::BLURT, "70.000 BLURT", "top-up");
        world.finalize().await;
        world.admin().refund(&dave.reference.to_string(), back_to("alice")).await.unwrap();
        world.assert_books_balance().await;

        let closings = [last_balance_of_january, world.chain.balance("join").unwrap()];
        let expected = [(4, blurt(1_000)), (3, blurt(70))];
        for ((period, closing), (count, top_ups)) in JANUARY_AND_FEBRUARY.into_iter().zip(closings).zip(expected) {
            let (books, rows) = (books(&world, period).await, export(&world, period).await);
            assert_eq!((books.status, rows.len(), books.flows.top_ups), (BooksStatus::Balanced, count, top_ups));
            assert_eq!(books.balance.map(|it| (it.expected, it.on_chain)), Some((closing, closing)));
            for it in &books.takings {
                let sum = |outcome: &str| {
                    total(&rows, "amount", |row| row["rail"] == it.rail.as_str() && row["outcome"].contains(outcome))
                };
                let booked = [it.received, it.consumed, it.refunded, it.held].map(|it| it.units);
                assert_eq!(["", "consumed", "refunded", "held"].map(sum), booked, "{}", it.rail);
                if it.rail.network().is_some() {
                    assert_eq!(it.received.units, paid_on_chain(&world, it.rail, period));
                }
            }
        }
        let january = export(&world, JANUARY_AND_FEBRUARY[0]).await;
        assert!(january.iter().all(|row| row["time"].starts_with("2027-01-31T23:59:5")));
        let refunded = january.iter().find(|row| row["name"] == "dave").unwrap();
        assert_eq!([&refunded["refund_amount"], &refunded["refund_to"]], ["500.000", "alice"]);
        assert!(world.chain.find(refunded["refund_transaction_id"].parse().unwrap()).is_some());
    }

    async fn payments_that_an_earlier_release_recorded_are_filed_by_their_own_time(store: TestDatabase) {
        let mut world = paid_at_the_edge(store).await;
        world.assert_books_balance().await;
        world.migrate_again_from(8).await;
        world.cluster_of(Rail::HIVE).nodes.iter().for_each(|node| node.fail(Outage::Down));
        let findings = books(&world, JANUARY_AND_FEBRUARY[0]).await.findings;
        assert!(findings.iter().any(|it| it.contains("still being dated")), "{findings:?}");
        world.cluster_of(Rail::HIVE).nodes.iter().for_each(|node| node.heal());
        world.wait(16).await;
        world.run_until_idle().await;
        assert_filed_in_january(&world).await;
    }

    async fn a_move_to_savings_is_booked_with_its_reason_in_its_own_month(store: TestDatabase) {
        let mut world = World::with_every_rail(store, &[]).await;
        skip_to(&world, 300);
        world.run(30).await;
        assert!(refusal(world.admin().book(None, None, "too early").await).contains("nothing to book"));
        skip_to(&world, 4);
        let (from, to) = ("join".into(), "join".into());
        world.chain.send(TransferToSavings { from, to, amount: blurt(10), memo: "".into() }).unwrap();
        world.clusters.produce();
        for _ in 0..2 {
            world.wait(16).await;
            world.run_until_idle().await;
        }
        let before = books(&world, Period::default()).await;
        assert_eq!((before.status, before.findings.len()), (BooksStatus::Different, 1));
        assert!(before.findings[0].contains("by -10.000 BLURT") && world.has_alerted("JOIN-BOOKS-DIFFER"));

        let admin = world.admin();
        assert!(refusal(admin.book(None, None, " \n").await).contains("Give a reason"));
        assert!(refusal(admin.book(None, Some(1), "savings").await).contains("around that block"));
        assert_eq!(admin.book(None, None, "moved to\nsavings").await.unwrap().reason, "moved to savings");
        assert!(refusal(admin.book(None, None, "again").await).contains("nothing to book"));
        world.assert_books_balance().await;
        for (period, booked) in JANUARY_AND_FEBRUARY.into_iter().zip([10, 0]) {
            let books = books(&world, period).await;
            assert_eq!((books.status, books.flows.booked_out), (BooksStatus::Balanced, blurt(booked)));
        }
    }
}

#[tokio::test]
async fn the_current_period_says_how_far_it_was_compared() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    let first = books(&world, Period::default()).await;
    assert_eq!((first.status, first.through_block), (BooksStatus::NotCompared, None));
    world.assert_books_balance().await;
    world.order("waiting").await;
    world.run(3).await;
    let paid_in = world.chain.head().number + 1;
    world.paid_order("carol").await;
    world.step().await;

    let now = books(&world, Period::default()).await;
    assert_eq!((now.status, now.findings), (BooksStatus::Balanced, vec![]));
    assert!(now.through_block.unwrap() < paid_in, "no balance has been read since the payment");
    assert_eq!((now.balance.unwrap().came_in, now.flows.received), (blurt(0), blurt(300)));
}

#[tokio::test]
async fn no_finding_of_a_restore_reads_as_tampering() {
    let mut world = World::with_every_rail(TestDatabase::sqlite(), &[]).await;
    let carol = world.order("carol").await;
    world.send(Rail::BLURT, "20.000 BLURT", "for carol");
    world.finalize().await;
    restore_after(&mut world, async |world| {
        world.admin().attach(&world.held().await[0], carol.reference).await.unwrap();
        world.pay(&carol, blurt(300));
        world.run_until_idle().await;
    })
    .await;
    gangway_core::restore::mark(&world.process.db).await.unwrap();
    let mut told = BTreeSet::new();
    for _ in 0..10 {
        let books = books(&world, Period::default()).await;
        assert_eq!(books.status, BooksStatus::Incomplete, "{:?}", books.findings);
        told.extend(books.findings);
        world.finalize().await;
    }
    assert!(told.iter().any(|it| it.contains("which payment bought the account")), "{told:?}");
    assert!(
        told.iter().all(|it| it.contains("restored backup") || it.contains("not scanned")),
        "{told:?}"
    );
}
