//! The three ways to sort the book, and an index for each.
//!
//! A cursor holds the sort key of the last row, not an offset. So adding or removing other orders
//! does not shift the next page.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use gangway_core::Timestamp;
use serde::{Deserialize, Serialize};

use super::Slot;
use super::entry::BookEntry;
use crate::features::reviews::reputation::Stars;
use crate::protocol::wire::Time;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Sort {
    #[default]
    Recent,
    Rating,
    Trades,
}

/// Sorts the best order first: by rank, then by account and permlink.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key<Name>(pub(super) Rank, Name, Name);

/// The owner's rating or trades, then the time of the update. Only orders of one block can tie.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank(Reverse<Merit>, Reverse<i64>);

type Merit = (Option<Stars>, u32);
pub(super) type SortPosition = Key<Arc<str>>;

impl Sort {
    pub(super) const ALL: [Self; 3] = [Self::Recent, Self::Rating, Self::Trades];

    pub(super) fn key(self, entry: &BookEntry) -> Key<&str> {
        let (listing, rating) = (&entry.listing, entry.reputation().rating.weighted_rating);
        let merit = self.merit(rating, self.count(entry));
        Key::new(merit, listing.updated_at, &listing.id.account, &listing.id.permlink)
    }

    fn count(self, entry: &BookEntry) -> u32 {
        let reputation = entry.reputation();
        if self == Self::Trades { reputation.trades } else { reputation.rating.count }
    }

    fn merit(self, rating: Option<Stars>, count: u32) -> Merit {
        match self {
            Self::Recent => (None, 0),
            Self::Rating => (rating, count),
            Self::Trades => (None, count),
        }
    }
}

impl<Name> Key<Name> {
    fn new(merit: Merit, updated_at: Timestamp, account: Name, permlink: Name) -> Self {
        Self(Rank(Reverse(merit), Reverse(updated_at.as_millisecond())), account, permlink)
    }
}

impl SortPosition {
    pub(super) fn of(entry: &BookEntry, sort: Sort) -> Self {
        BookCursor::of(entry, sort).position()
    }

    pub(super) fn precedes(&self, entry: &BookEntry, sort: Sort) -> bool {
        Key(self.0, &*self.1, &*self.2) < sort.key(entry)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct BookCursor {
    #[serde(rename = "u")]
    updated_at: Time,
    #[serde(rename = "a")]
    account: Arc<str>,
    #[serde(rename = "p")]
    permlink: Arc<str>,
    #[serde(rename = "s", default)]
    pub sort: Sort,
    #[serde(rename = "c", default)]
    count: Option<u32>,
    #[serde(rename = "r", default)]
    rating: Option<Stars>,
}

impl BookCursor {
    pub(super) fn of(entry: &BookEntry, sort: Sort) -> Self {
        Self {
            updated_at: Time(entry.listing.updated_at),
            account: entry.listing.id.account.clone(),
            permlink: entry.listing.id.permlink.clone(),
            sort,
            count: Some(sort.count(entry)),
            rating: entry.reputation().rating.weighted_rating,
        }
    }

    pub(super) fn position(&self) -> SortPosition {
        let merit = self.sort.merit(self.rating, self.count.unwrap_or(0));
        Key::new(merit, self.updated_at.0, self.account.clone(), self.permlink.clone())
    }
}

/// A run that grows longer than this is split in two. Tests use short runs, as their books are
/// small.
const LONGEST_RUN: usize = if cfg!(test) { 4 } else { 128 };

#[derive(Default)]
pub(super) struct SortIndex {
    /// The slots in order, in short runs that are never empty. Unlike a tree, runs let a long walk
    /// read memory sequentially.
    runs: Vec<Run>,
    /// Each slot's rank, so that slots can be sorted without reading their orders.
    ranks: Vec<Rank>,
}

/// Sorted positions, and the slot of each.
#[derive(Default)]
struct Run {
    positions: Vec<SortPosition>,
    slots: Vec<Slot>,
}

impl SortIndex {
    pub(super) fn insert(&mut self, position: SortPosition, slot: Slot) {
        self.ranks.resize(self.ranks.len().max(slot + 1), Rank::default());
        self.ranks[slot] = position.0;
        let (index, at) = self.find(|it| *it < position);
        if self.runs.is_empty() {
            self.runs.push(Run::default());
        }
        let Run { positions, slots } = &mut self.runs[index];
        positions.insert(at, position);
        slots.insert(at, slot);
        if slots.len() > LONGEST_RUN {
            let half = slots.len() / 2;
            let rest = Run { positions: positions.split_off(half), slots: slots.split_off(half) };
            positions.shrink_to_fit();
            self.runs.insert(index + 1, rest);
        }
    }

    /// `position` must have been inserted.
    pub(super) fn remove(&mut self, position: &SortPosition) {
        let (index, at) = self.find(|it| it < position);
        let Run { positions, slots } = &mut self.runs[index];
        positions.remove(at);
        slots.remove(at);
        if slots.is_empty() {
            self.runs.remove(index);
        }
    }

    /// Every slot past `after`, best first, a run at a time.
    pub(super) fn walk(
        &self,
        after: Option<&SortPosition>,
    ) -> impl Iterator<Item = &[Slot]> + use<'_> {
        let (index, mut at) = after.map_or((0, 0), |after| self.find(|it| it <= after));
        self.runs[index..].iter().map(move |run| &run.slots[std::mem::take(&mut at)..])
    }

    /// Every slot up to and including `through`, worst first.
    pub(super) fn walk_back(&self, through: &SortPosition) -> impl Iterator<Item = Slot> + use<'_> {
        let (index, at) = self.find(|it| it <= through);
        let whole = self.runs[..index].iter().flat_map(|run| &run.slots);
        let part = self.runs.get(index).into_iter().flat_map(move |run| &run.slots[..at]);
        whole.chain(part).rev().copied()
    }

    /// The slots that were updated at `since` or later. It is for the index of [`Sort::Recent`].
    pub(super) fn updated_since(&self, since: Timestamp) -> impl Iterator<Item = Slot> + use<'_> {
        let oldest = Rank(Reverse::default(), Reverse(since.as_millisecond()));
        self.walk(None).flatten().copied().take_while(move |&slot| self.ranks[slot] <= oldest)
    }

    /// The `slots` that rank no better than `after`, best first. Ties come in any order.
    pub(super) fn sort(
        &self,
        slots: &FixedBitSet,
        after: Option<&SortPosition>,
    ) -> impl Iterator<Item = (Rank, Slot)> + use<> {
        let ranked = slots.ones().map(|slot| (self.ranks[slot], slot));
        let ahead = ranked.filter(|(rank, _)| after.is_none_or(|after| after.0 <= *rank));
        let mut heap: BinaryHeap<_> = ahead.map(Reverse).collect();
        std::iter::from_fn(move || heap.pop().map(|best| best.0))
    }

    /// The run, and the offset in it, of the first position for which `is_before` is false.
    fn find(&self, is_before: impl Fn(&SortPosition) -> bool) -> (usize, usize) {
        let Some((_, all_but_last)) = self.runs.split_last() else { return (0, 0) };
        let index =
            all_but_last.partition_point(|run| run.positions.last().is_some_and(&is_before));
        (index, self.runs[index].positions.partition_point(is_before))
    }
}
