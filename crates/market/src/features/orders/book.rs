//! The order book in memory, ready to be filtered, ranked and serialized.
//!
//! It is a cache of the tables, and is updated one trader at a time. A page costs about the same
//! however many orders there are:
//!
//! - Each order has a slot, and each [`Term`] has the set of slots that match it. Intersecting a
//!   few sets gives the candidates for a filter.
//! - If there are many candidates, a walk along the [`SortIndex`] soon finds a page of them. If
//!   there are few, they are sorted. The walk is tried first, for about the cost of the sort.
//! - Only the best candidates are read, since each read is likely to miss the CPU's cache.

pub(super) mod entry;
mod filter;
mod ranking;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use gangway_core::Timestamp;

use self::entry::Trader;
pub(crate) use self::entry::{BookEntry, View};
pub(crate) use self::filter::{Filter, MAX_MIN_TRADES, Side, fold_case, fold_method};
use self::filter::{Slots, Term};
pub(crate) use self::ranking::{BookCursor, Sort};
use self::ranking::{SortIndex, SortPosition};
use crate::protocol::query::Page;

/// Sorting one candidate costs about as much as this many steps of a walk.
const STEPS_PER_CANDIDATE: usize = 16;

type Slot = usize;

/// The order book, and the last block that it shows.
#[derive(Default)]
pub(crate) struct BookCache {
    pub block: u32,
    pub book: Book,
}

#[derive(Default)]
pub(crate) struct Book {
    entries: Vec<Option<BookEntry>>,
    vacant: Vec<Slot>,
    slots_by_owner: HashMap<Arc<str>, Vec<Slot>>,
    /// Keyed by a term's hash. A collision only adds candidates, which are all checked.
    slots_by_term: HashMap<u64, Slots>,
    hasher: RandomState,
    sort_indexes: [SortIndex; Sort::ALL.len()],
}

impl Book {
    /// Adds the orders of a trader who has none in the book.
    fn add(&mut self, trader: Trader) {
        for entry in trader.into_entries() {
            let slot = self.vacant.pop().unwrap_or_else(|| {
                self.entries.push(None);
                self.entries.len() - 1
            });
            for term in Term::all_of(&entry) {
                self.slots_by_term.entry(self.hasher.hash_one(term)).or_default().insert(slot);
            }
            for sort in Sort::ALL {
                self.sort_indexes[sort as usize].insert(SortPosition::of(&entry, sort), slot);
            }
            self.slots_by_owner.entry(entry.listing.account.clone()).or_default().push(slot);
            self.entries[slot] = Some(entry);
        }
    }

    fn remove(&mut self, account: &str) {
        for slot in self.slots_by_owner.remove(account).unwrap_or_default() {
            let Some(entry) = self.entries[slot].take() else { continue };
            for term in Term::all_of(&entry).map(|term| self.hasher.hash_one(term)) {
                let Some(slots) = self.slots_by_term.get_mut(&term) else { continue };
                slots.remove(slot);
                if slots.is_empty() {
                    self.slots_by_term.remove(&term);
                }
            }
            for sort in Sort::ALL {
                self.sort_indexes[sort as usize].remove(&SortPosition::of(&entry, sort));
            }
            self.vacant.push(slot);
        }
    }

    /// The owners of expired orders. No page shows those orders, but they still use memory.
    pub(crate) fn owners_of_expired(&self, now: Timestamp) -> impl Iterator<Item = &str> {
        let listings = self.entries.iter().flatten().map(|entry| &entry.listing);
        listings.filter(move |it| it.is_expired(now)).map(|it| &*it.account)
    }

    pub(crate) fn get(&self, account: &str, permlink: &str) -> Option<&BookEntry> {
        self.entries_of(account).find(|it| *it.listing.permlink == *permlink)
    }

    pub(crate) fn owners(&self) -> impl Iterator<Item = &str> {
        self.slots_by_owner.keys().map(|account| &**account)
    }

    /// Every order, the most recently updated first.
    pub(crate) fn recent(&self) -> impl Iterator<Item = &BookEntry> {
        self.sort_indexes[Sort::Recent as usize]
            .walk(None)
            .flatten()
            .filter_map(|&slot| self.at(slot))
    }

    /// The first `limit` matches that rank after `after`.
    pub(crate) fn page(
        &self,
        filter: &Filter,
        sort: Sort,
        after: Option<&BookCursor>,
        limit: usize,
        now: Timestamp,
    ) -> Page<&BookEntry, BookCursor> {
        let (index, after) = (&self.sort_indexes[sort as usize], after.map(BookCursor::position));
        let matching = |slot| self.at(slot).filter(|entry| filter.matches(entry, now));
        let cut = |found| Page::cut(found, limit, |last: &&BookEntry| BookCursor::of(last, sort));

        let Some(candidates) = self.candidates(filter) else {
            let ranked = index.walk(after.as_ref()).flatten().copied();
            return cut(ranked.filter_map(matching).take(limit + 1).collect());
        };
        let (count, mut found) = (candidates.count_ones(..), Vec::new());
        let mut steps = count * STEPS_PER_CANDIDATE;
        // Walk only if these steps would find a full page when the candidates are evenly spread.
        if steps.saturating_mul(count) > limit * self.entries.len() {
            for run in index.walk(after.as_ref()) {
                let met = run.iter().copied().filter(|&slot| candidates.contains(slot));
                found.extend(met.filter_map(matching).take(limit + 1 - found.len()));
                steps = steps.saturating_sub(run.len());
                if found.len() > limit || steps == 0 {
                    break;
                }
            }
            if found.len() > limit || steps > 0 {
                return cut(found);
            }
            found.clear();
        }

        let is_ahead =
            |entry: &&BookEntry| after.as_ref().is_none_or(|it| it.precedes(entry, sort));
        for (rank, slot) in index.sort(&candidates, after.as_ref()) {
            // Ties are broken by name, so collect every order that ties with the last one.
            if found.get(limit).is_some_and(|last| sort.key(last).0 < rank) {
                break;
            }
            found.extend(matching(slot).filter(is_ahead));
        }
        found.sort_unstable_by_key(|entry| sort.key(entry));
        found.truncate(limit + 1);
        cut(found)
    }

    /// A superset of the slots that match, or `None` if the filter allows every order.
    fn candidates(&self, filter: &Filter) -> Option<FixedBitSet> {
        if let Some(account) = &filter.account {
            return Some(
                self.slots_by_owner.get(&**account).into_iter().flatten().copied().collect(),
            );
        }
        let with_any_of = |terms: &Vec<Term>| {
            let mut found = FixedBitSet::with_capacity(self.entries.len());
            let sets =
                terms.iter().filter_map(|it| self.slots_by_term.get(&self.hasher.hash_one(it)));
            sets.for_each(|slots| slots.add_to(&mut found));
            found
        };
        filter.clauses().iter().map(with_any_of).reduce(|mut all, next| {
            all.intersect_with(&next);
            all
        })
    }

    fn entries_of(&self, account: &str) -> impl Iterator<Item = &BookEntry> + use<'_> {
        self.slots_by_owner.get(account).into_iter().flatten().filter_map(|&slot| self.at(slot))
    }

    fn at(&self, slot: Slot) -> Option<&BookEntry> {
        self.entries[slot].as_ref()
    }
}

/// A change to the book, which is prepared under a read lock and then applied at once. It holds
/// only what differs, so reloading every trader does not need memory for a second book.
pub(crate) struct Revision {
    outdated: HashSet<String>,
    fresh: Vec<Trader>,
}

impl Revision {
    /// Starts a revision that removes the orders of `accounts`, unless they are
    /// [found](Self::found).
    pub(crate) fn of(accounts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { outdated: accounts.into_iter().map(Into::into).collect(), fresh: Vec::new() }
    }

    /// Notes how `traders` differ from `book`, which must not change until this is applied.
    pub(crate) fn found(&mut self, traders: Vec<Trader>, book: &Book) {
        for mut trader in traders {
            let entries: Vec<_> = book.entries_of(&trader.account).collect();
            if trader.share_with(&entries) {
                self.outdated.remove(&trader.account);
            } else {
                self.fresh.push(trader);
            }
        }
    }

    pub(crate) fn apply(self, book: &mut Book) {
        self.outdated.iter().for_each(|account| book.remove(account));
        self.fresh.into_iter().for_each(|trader| book.add(trader));
    }
}
