//! Compares the book with a plain scan and sort, on seeded books that keep changing.

use gangway_core::Random;
use serde_json::json;

use super::entry::{Profile, Record};
use super::*;
use crate::features::orders::Order;
use crate::features::reviews::reputation::{Rating, Reputation};
use crate::protocol::wire::{Raw, Time};

const ASSETS: [&str; 4] = ["BTC", "XMR", "BLURT", "BARTER"];
const FIATS: [&str; 3] = ["EUR", "USD", "NGN"];
const REGIONS: [&str; 6] = ["Berlin", "ZÜRICH", "North - Berwick", "大阪", "İzmir", ""];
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

    fn trader(&self, account: &str) -> (OwnerFacts, Vec<ListedOrder>) {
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
        let reviews: Vec<_> =
            (0..self.below(3)).map(|_| (self.below(5) + 1, self.time())).collect();
        let reputation = Reputation {
            rating: Rating::of(reviews.into_iter()),
            trades: self.pick(&[0, 0, 0, 1, 4, 150]),
        };
        let listings = (0..self.below(4)).map(|number| ListedOrder::new(&order(number), None));
        let (record, profile) =
            (Record::new(reputation, None, None), Fields::of(&Profile::default()));
        (OwnerFacts { account: account.into(), record, profile }, listings.collect())
    }

    fn filter(&self) -> Filter {
        let some = |choices: &[&'static str]| {
            [self.maybe(choices), self.maybe(choices)].into_iter().flatten()
        };
        Filter {
            asset: self.maybe(&ASSETS),
            side: self.maybe(&[Side::Buy, Side::Sell]),
            fiats: some(&FIATS).map(str::to_owned).collect(),
            region: self
                .maybe(&[
                    "E", "ber", "erl", "zürich", "阪", "iz", "berlick", "zuri", "- b", "\u{301}",
                ])
                .map(fold_case),
            methods: some(&["Cash", "sepa", "PAY_xmr", "wis", "a"]).map(fold_method).collect(),
            min_trades: self.maybe(&[1, 4, 5, 100]).unwrap_or(0),
            updated_since: (self.below(4) == 0).then(|| self.time()),
            is_loose: self.below(2) == 0,
            ..Filter::default()
        }
    }
}

/// Makes the book show exactly these orders of their owner.
fn replace(book: &mut Book, (owner, listings): (OwnerFacts, Vec<ListedOrder>)) {
    let (account, kept) = (owner.account.clone(), listings.len());
    book.set_owner(owner).into_iter().for_each(|listing| book.put(listing));
    listings.into_iter().for_each(|listing| book.put(listing.into()));
    (kept..4).for_each(|number| book.remove(&OrderId::new(&account, &format!("order-{number}"))));
}

#[test]
fn pages_hold_exactly_what_a_scan_and_a_sort_would_give() {
    let (dice, now) = (Dice(Random::seeded(4)), Timestamp::from_second(10).unwrap());
    let (mut book, mut compared) = (Book::default(), 0);
    for round in 0..1_200 {
        let account = format!("trader-{}", dice.below(120));
        replace(&mut book, dice.trader(&account));

        let (filter, sort, limit) = (dice.filter(), dice.pick(&Sort::ALL), dice.pick(&[1, 3, 50]));
        let matches = book.entries.iter().flatten().filter(|entry| filter.matches(entry, now));
        let mut expected: Vec<_> = matches.collect();
        expected.sort_by_key(|entry| sort.key(entry));
        let expected: Vec<_> = expected.iter().map(|entry| entry.listing.id.clone()).collect();

        let (mut paged, mut after) = (Vec::new(), None);
        while paged.is_empty() || after.is_some() {
            let page = book.page(&filter, sort, after.as_ref(), limit, now);
            assert_eq!(page.next.is_some(), paged.len() + limit < expected.len(), "round {round}");
            if page.items.is_empty() {
                break;
            }
            paged.extend(page.items.iter().map(|entry| entry.listing.id.clone()));
            if let Some(next) = &page.next {
                let before = book.cursor_before(&filter, next, limit, now);
                assert_eq!(json!(before), json!(after), "round {round}");
            }
            after = page.next;
        }
        assert_eq!(paged, expected, "round {round}: {filter:?} by {sort:?}");
        compared += expected.len();
    }
    assert!(compared > 10_000, "the filters matched only {compared} orders");

    let ids: Vec<_> = book.recent().map(|entry| entry.listing.id.clone()).collect();
    ids.iter().for_each(|id| book.remove(id));
    assert!(book.terms.is_empty() && book.traders.is_empty());
    assert!(book.sort_indexes.iter().all(|index| index.walk(None).count() == 0));
    assert_eq!(book.vacant.len(), book.entries.len());
}

#[test]
fn a_new_profile_shows_on_every_order_and_moves_none() {
    let trader = || {
        let mut traders = (0..).map(|seed| Dice(Random::seeded(seed)).trader("ann"));
        traders.find(|(_, listings)| listings.len() == 3).unwrap()
    };
    let mut book = Book::default();
    replace(&mut book, trader());
    let before: Vec<_> = book.recent().cloned().collect();

    let profile = Fields::of(&json!({"display_name": "Anna"}));
    assert!(book.set_owner(OwnerFacts { profile, ..trader().0 }).is_empty());
    for (old, new) in before.into_iter().zip(book.recent()) {
        assert!(Arc::ptr_eq(&old.listing, &new.listing) && old.is_same_as(new));
        let mut json = Vec::new();
        BookRow::new(old, |_| None).unwrap().write(&mut json, View::Book, Timestamp::UNIX_EPOCH);
        assert!(String::from_utf8(json).unwrap().contains(r#""display_name":"Anna""#));
    }
}
