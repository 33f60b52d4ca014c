//! Compares the book with a plain scan and sort, on seeded books that keep changing.

use gangway_core::Random;
use serde_json::json;

use super::entry::{ListedOrder, Owner};
use super::*;
use crate::features::orders::Order;
use crate::features::reviews::reputation::{Rating, Reputation};
use crate::protocol::wire::{Raw, Time};

const ASSETS: [&str; 4] = ["BTC", "XMR", "BLURT", "BARTER"];
const FIATS: [&str; 3] = ["EUR", "USD", "NGN"];
const REGIONS: [&str; 6] = ["Berlin", "ZÜRICH", "North Berwick", "大阪", "İzmir", ""];
const METHODS: [&str; 4] = ["Cash", "sepa", "PAY_xmr", "Wise"];

struct Dice(Random);

impl Dice {
    fn below(&self, bound: u8) -> u8 {
        self.0.bytes::<1>()[0] % bound
    }

    fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[usize::from(self.0.bytes::<1>()[0]) % choices.len()]
    }

    fn maybe<T: Copy>(&self, choices: &[T]) -> Option<T> {
        (self.below(3) == 0).then(|| self.pick(choices))
    }

    fn time(&self) -> Timestamp {
        Timestamp::from_second(self.below(20).into()).unwrap()
    }

    fn trader(&self, account: &str) -> Trader {
        let raw = |value| Raw(serde_json::value::to_raw_value(&value).unwrap());
        let order = |number| Order {
            account: account.to_owned(),
            permlink: format!("order-{number}"),
            status: "live".to_owned(),
            side: self.pick(&["buy", "sell"]).to_owned(),
            asset: self.pick(&ASSETS).to_owned(),
            fiat_currency: self.pick(&FIATS).to_owned(),
            amount_min: None,
            amount_max: None,
            price_model: raw(json!({})),
            location_region: Some(self.pick(&REGIONS).to_owned()),
            payment_methods: raw(json!([self.pick(&METHODS), self.pick(&METHODS)])),
            accepted_assets: None,
            specific_barter_title: None,
            terms: None,
            fee_method: "blurt".to_owned(),
            created_at: Time(Timestamp::UNIX_EPOCH),
            updated_at: Time(self.time()),
            expires_at: (self.below(5) == 0).then(|| Time(self.time())),
        };
        let owner = Owner {
            account: account.to_owned(),
            first_trade_at: None,
            posting_pubkey: None,
            display_name: None,
            json_metadata: None,
        };
        let reviews: Vec<_> =
            (0..self.below(3)).map(|_| (self.below(5) + 1, self.time())).collect();
        let reputation = Reputation {
            rating: Rating::of(reviews.into_iter()),
            trades: self.pick(&[0, 0, 0, 1, 4, 150]),
        };
        let listings = (0..self.below(4)).map(|number| ListedOrder::new(&order(number), None));
        Trader::new(&owner, reputation, listings.collect())
    }

    fn filter(&self) -> Filter {
        let some = |choices| [self.maybe(choices), self.maybe(choices)].into_iter().flatten();
        Filter {
            asset: self.maybe(&ASSETS),
            side: self.maybe(&[Side::Buy, Side::Sell]),
            fiats: some(&FIATS).map(str::to_owned).collect(),
            region: self
                .maybe(&["E", "ber", "erl", "zürich", "阪", "iz", "berlick"])
                .map(fold_case),
            methods: some(&METHODS).map(fold_method).collect(),
            min_trades: self.maybe(&[1, 4, 5, 100]).unwrap_or(0),
            ..Filter::default()
        }
    }
}

#[test]
fn pages_hold_exactly_what_a_scan_and_a_sort_would_give() {
    let (dice, now) = (Dice(Random::seeded(4)), Timestamp::from_second(10).unwrap());
    let (mut book, mut compared) = (Book::default(), 0);
    for round in 0..1_000 {
        let account = format!("trader-{}", dice.below(120));
        book.remove(&account);
        book.add(dice.trader(&account));

        let (filter, sort, limit) = (dice.filter(), dice.pick(&Sort::ALL), dice.pick(&[1, 3, 50]));
        let matches = book.entries.iter().flatten().filter(|entry| filter.matches(entry, now));
        let mut expected: Vec<_> = matches.map(|entry| sort.key(entry)).collect();
        expected.sort();

        let (mut paged, mut after) = (Vec::new(), None);
        while paged.is_empty() || after.is_some() {
            let page = book.page(&filter, sort, after.as_ref(), limit, now);
            assert_eq!(page.next.is_some(), paged.len() + limit < expected.len(), "round {round}");
            if page.items.is_empty() {
                break;
            }
            paged.extend(page.items.into_iter().map(|entry| sort.key(entry)));
            after = page.next;
        }
        assert_eq!(paged, expected, "round {round}: {filter:?} by {sort:?}");
        compared += expected.len();
    }
    assert!(compared > 10_000, "the filters matched only {compared} orders");

    (0..120).for_each(|number| book.remove(&format!("trader-{number}")));
    assert!(
        book.slots_by_term.is_empty()
            && book.sort_indexes.iter().all(|it| it.walk(None).count() == 0)
    );
    assert_eq!(book.vacant.len(), book.entries.len());
}

#[test]
fn a_revision_ends_as_a_new_book_would_and_leaves_unchanged_orders_in_place() {
    let traders = |seeds: [u64; 3], count| -> Vec<_> {
        let trader =
            |n: usize| Dice(Random::seeded(seeds[n % 3] + n as u64)).trader(&format!("t{n}"));
        (0..count).map(trader).collect()
    };
    let revise = |book: &mut Book, traders| {
        let mut revision = Revision::of(book.owners());
        revision.found(traders, book);
        revision.apply(book);
    };
    let written = |book: &Book| {
        let (entries, mut json): (Vec<_>, _) = (book.recent().collect(), Vec::new());
        BookEntry::write_all(&entries, &mut json, View::Book, Timestamp::UNIX_EPOCH);
        String::from_utf8(json).unwrap()
    };
    let (mut book, mut new) = (Book::default(), Book::default());
    revise(&mut book, traders([0, 0, 0], 60));
    let before: Vec<_> = book.recent().map(|entry| entry.listing.clone()).collect();
    revise(&mut book, traders([0, 0, 0], 60));
    assert!(before.len() > 60 && before.iter().all(|listing| Arc::strong_count(listing) == 2));

    revise(&mut book, traders([0, 100, 0], 50));
    traders([0, 100, 0], 50).into_iter().for_each(|trader| new.add(trader));
    assert_eq!(written(&book), written(&new));
}
