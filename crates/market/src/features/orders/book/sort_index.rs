//! The book's slots in the order of one sort. They lie in short sorted runs, and not in a tree, so
//! that a walk past thousands of them reads memory in a row.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fixedbitset::FixedBitSet;

use super::ranking::{Rank, SortPosition};
use super::slots::Slot;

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
