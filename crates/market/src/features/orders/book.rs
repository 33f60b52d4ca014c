//! The order book in memory, ready to be filtered, ranked and serialized.
//!
//! It is a cache of the tables, which [`update`] changes a few orders at a time. A page costs about
//! the same however many orders there are:
//!
//! - Each order has a slot, and the [`TermIndex`] gives the slots that may match a filter.
//! - If there are many candidates, a walk along the [`SortIndex`] soon finds a page of them. If
//!   there are few, they are sorted. The walk is tried first, for about the cost of the sort.
//! - Only the best candidates are read, since each read is likely to miss the CPU's cache.

mod entry;
mod filter;
mod load;
mod ranking;
mod terms;
#[cfg(test)]
mod tests;
pub(super) mod update;

use std::collections::HashMap;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use gangway_core::Timestamp;
use parking_lot::RwLock;

pub(crate) use self::entry::{BookEntry, BookRow, OrderId, View};
use self::entry::{ListedOrder, Owner, OwnerFacts};
pub(crate) use self::filter::{Filter, MAX_MIN_TRADES, Side, fold_case, fold_method};
pub(crate) use self::load::{read_rows, rows};
pub(crate) use self::ranking::{BookCursor, Sort};
use self::ranking::{SortIndex, SortPosition};
use self::terms::TermIndex;
use crate::protocol::query::Page;
use crate::protocol::wire::Fields;

/// Sorting one candidate costs about as much as this many steps of a walk.
const STEPS_PER_CANDIDATE: usize = 16;

type Slot = usize;

/// The order book, and the last block that it shows whole.
#[derive(Default)]
pub(crate) struct BookCache {
    pub block: u32,
    pub book: Book,
}

#[derive(Default)]
pub(crate) struct Book {
    entries: Vec<Option<BookEntry>>,
    vacant: Vec<Slot>,
    traders: HashMap<Arc<str>, Trader>,
    terms: TermIndex,
    sort_indexes: [SortIndex; Sort::ALL.len()],
    /// Orders that were cancelled or completed in a block that is not final, and until when.
    withdrawn: HashMap<OrderId, Timestamp>,
    /// Goes up with every change.
    pub revision: u64,
}

/// An account that has orders in the book.
struct Trader {
    owner: Arc<Owner>,
    slots_by_permlink: HashMap<Arc<str>, Slot>,
}

impl Book {
    /// Adds or updates a trader. Returns the orders that still show the old record, and so must be
    /// [put](Self::put) again.
    fn set_owner(&mut self, facts: OwnerFacts) -> Vec<Arc<ListedOrder>> {
        let OwnerFacts { account, record, profile } = facts;
        let Some(trader) = self.traders.get_mut(&account) else {
            let owner = Arc::new(Owner { record, profile: Arc::new(RwLock::new(profile)) });
            self.traders.insert(account, Trader { owner, slots_by_permlink: HashMap::new() });
            return Vec::new();
        };
        let is_outdated = trader.owner.record != record;
        if is_outdated {
            trader.owner = Arc::new(Owner { record, profile: trader.owner.profile.clone() });
        }
        self.set_profile(&account, profile);
        let outdated = self.slots_of(&account).take_while(|_| is_outdated);
        outdated.filter_map(|slot| Some(self.at(slot)?.listing.clone())).collect()
    }

    /// Replaces the profile that all of a trader's orders share.
    fn set_profile(&mut self, account: &str, profile: Fields) {
        if let Some(trader) = self.traders.get(account) {
            *trader.owner.profile.write() = profile;
            self.revision += 1;
        }
    }

    /// Adds or replaces an order. Its owner must have been [set](Self::set_owner).
    fn put(&mut self, listing: Arc<ListedOrder>) {
        let Some(trader) = self.traders.get_mut(&listing.id.account) else { return };
        let unused = || {
            self.vacant.pop().unwrap_or_else(|| {
                self.entries.push(None);
                self.entries.len() - 1
            })
        };
        let permlink = listing.id.permlink.clone();
        let slot = *trader.slots_by_permlink.entry(permlink).or_insert_with(unused);
        let entry = BookEntry { listing, owner: trader.owner.clone() };
        if self.at(slot).is_some_and(|old| old.is_same_as(&entry)) {
            return;
        }
        self.clear(slot);
        self.terms.insert(slot, filter::terms_of(&entry));
        for sort in Sort::ALL {
            self.sort_indexes[sort as usize].insert(SortPosition::of(&entry, sort), slot);
        }
        self.entries[slot] = Some(entry);
    }

    /// Removes an order. A trader goes with their last one.
    fn remove(&mut self, id: &OrderId) {
        let Some(trader) = self.traders.get_mut(&id.account) else { return };
        let slot = trader.slots_by_permlink.remove(&id.permlink);
        if trader.slots_by_permlink.is_empty() {
            self.traders.remove(&id.account);
        }
        if let Some(slot) = slot {
            self.clear(slot);
            self.vacant.push(slot);
        }
    }

    fn clear(&mut self, slot: Slot) {
        self.revision += 1;
        let Some(entry) = self.entries[slot].take() else { return };
        self.terms.remove(slot, filter::terms_of(&entry));
        for sort in Sort::ALL {
            self.sort_indexes[sort as usize].remove(&SortPosition::of(&entry, sort));
        }
    }

    /// Keeps an order from the filters that [ask for it](Filter::hides_withdrawn), until `until`.
    pub(super) fn withdraw(&mut self, id: OrderId, until: Timestamp) {
        self.revision += u64::from(self.get(&id.account, &id.permlink).is_some());
        self.withdrawn.insert(id, until);
    }

    pub(super) fn is_withdrawn(&self, entry: &BookEntry, now: Timestamp) -> bool {
        self.withdrawn.get(&entry.listing.id).is_some_and(|&until| until > now)
    }

    pub(crate) fn get(&self, account: &str, permlink: &str) -> Option<&BookEntry> {
        self.at(*self.traders.get(account)?.slots_by_permlink.get(permlink)?)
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
    ) -> Page<BookEntry, BookCursor> {
        let (index, after) = (&self.sort_indexes[sort as usize], after.map(BookCursor::position));
        let matching = |slot| self.matching(slot, filter, now);
        let cut = |found: Vec<&BookEntry>| {
            let entries = found.into_iter().take(limit + 1).cloned().collect();
            Page::cut(entries, limit, |last| BookCursor::of(last, sort))
        };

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
        cut(found)
    }

    /// The cursor of the page before the one that `cursor` starts. `None` if that is the first.
    pub(crate) fn cursor_before(
        &self,
        filter: &Filter,
        cursor: &BookCursor,
        limit: usize,
        now: Timestamp,
    ) -> Option<BookCursor> {
        let candidates = self.candidates(filter);
        self.sort_indexes[cursor.sort as usize]
            .walk_back(&cursor.position())
            .filter(|&slot| candidates.as_ref().is_none_or(|it| it.contains(slot)))
            .filter_map(|slot| self.matching(slot, filter, now))
            .nth(limit)
            .map(|entry| BookCursor::of(entry, cursor.sort))
    }

    fn matching(&self, slot: Slot, filter: &Filter, now: Timestamp) -> Option<&BookEntry> {
        let is_hidden = |entry| filter.hides_withdrawn && self.is_withdrawn(entry, now);
        self.at(slot).filter(|entry| filter.matches(entry, now) && !is_hidden(entry))
    }

    /// A superset of the slots that match, or `None` if the filter allows every order.
    fn candidates(&self, filter: &Filter) -> Option<FixedBitSet> {
        if let Some(account) = &filter.account {
            return Some(self.slots_of(account).collect());
        }
        let recent = &self.sort_indexes[Sort::Recent as usize];
        let fresh = filter.updated_since.map(|since| recent.updated_since(since).collect());
        let clauses = filter.clauses();
        let by_clause = clauses.iter().map(|clause| self.terms.find(clause));
        by_clause.chain(fresh).reduce(|mut all, next| {
            all.intersect_with(&next);
            all
        })
    }

    fn slots_of(&self, account: &str) -> impl Iterator<Item = Slot> + use<'_> {
        self.traders.get(account).into_iter().flat_map(|it| it.slots_by_permlink.values().copied())
    }

    fn at(&self, slot: Slot) -> Option<&BookEntry> {
        self.entries[slot].as_ref()
    }
}
