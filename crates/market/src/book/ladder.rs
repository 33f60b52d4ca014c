//! The book's slots in the order of one sort.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Bound;

use fixedbitset::FixedBitSet;

use super::ranking::{Place, Rank};
use super::slots::Slot;

#[derive(Default)]
pub(super) struct Ladder {
    slots: BTreeMap<Place, Slot>,
    /// By slot, and side by side, so that thousands can be compared with no order being read.
    ranks: Vec<Rank>,
}

impl Ladder {
    pub(super) fn insert(&mut self, place: Place, slot: Slot) {
        self.ranks.resize(self.ranks.len().max(slot + 1), Rank::default());
        self.ranks[slot] = place.0;
        self.slots.insert(place, slot);
    }

    pub(super) fn remove(&mut self, place: &Place) {
        self.slots.remove(place);
    }

    pub(super) fn len(&self) -> usize {
        self.slots.len()
    }

    /// Every slot past `after`, best first.
    pub(super) fn walk(&self, after: Option<&Place>) -> impl Iterator<Item = Slot> + use<'_> {
        let start = after.map_or(Bound::Unbounded, Bound::Excluded);
        self.slots.range((start, Bound::Unbounded)).map(|(_, &slot)| slot)
    }

    /// Those of `slots` that rank no better than `after`, best first, and ties in any order.
    pub(super) fn sort(
        &self,
        slots: &FixedBitSet,
        after: Option<&Place>,
    ) -> impl Iterator<Item = (Rank, Slot)> + use<> {
        let ranked = slots.ones().map(|slot| (self.ranks[slot], slot));
        let ahead = ranked.filter(|(rank, _)| after.is_none_or(|after| after.0 <= *rank));
        let mut heap: BinaryHeap<_> = ahead.map(Reverse).collect();
        std::iter::from_fn(move || heap.pop().map(|best| best.0))
    }
}
