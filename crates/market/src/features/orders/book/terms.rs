//! Finds the orders that may match a filter, in the same memory whatever their text.
//!
//! Each order has a Bloom filter of its [`Term`]s. The filters are stored by column: a bucket holds
//! one bit of every order's filter, so a search combines 64 orders at a time.

use std::hash::{BuildHasher, RandomState};

use fixedbitset::FixedBitSet;

use super::Slot;
use super::filter::Side;

/// An order takes one bit in each. A usual order sets about a tenth of them.
const BUCKETS: usize = 2_048;
const BUCKETS_PER_TERM: usize = 3;

/// Something that an order has, and that a filter can ask for.
#[derive(Hash)]
pub(super) enum Term<'a> {
    Asset(&'a str),
    Side(Side),
    Fiat(&'a str),
    Method(&'a str),
    InMethod(Run),
    InRegion(Run),
    TradesAtLeast(u32),
}

/// Up to three letters that follow each other, padded with NUL.
pub(super) type Run = [char; 3];

/// Alternatives, each a list of terms. An order that matches has all the terms of one of them.
pub(super) type Clause<'a> = Vec<Vec<Term<'a>>>;

pub(super) struct TermIndex {
    buckets: Vec<FixedBitSet>,
    /// Its keys are random, so that no one can write text that collides on purpose.
    hasher: RandomState,
}

impl Default for TermIndex {
    fn default() -> Self {
        Self { buckets: vec![FixedBitSet::new(); BUCKETS], hasher: RandomState::new() }
    }
}

impl TermIndex {
    pub(super) fn insert(&mut self, slot: Slot, terms: Vec<Term<'_>>) {
        for term in &terms {
            for bucket in self.buckets_of(term) {
                self.buckets[bucket].grow_and_insert(slot);
            }
        }
    }

    /// `terms` must be all that the slot was inserted with.
    pub(super) fn remove(&mut self, slot: Slot, terms: Vec<Term<'_>>) {
        for term in &terms {
            for bucket in self.buckets_of(term) {
                self.buckets[bucket].remove(slot);
            }
        }
    }

    /// Every slot that matches `clause`, and a few that do not. No alternative may be empty.
    pub(super) fn find(&self, clause: &Clause<'_>) -> FixedBitSet {
        let mut found = FixedBitSet::new();
        for terms in clause {
            let mut buckets = terms.iter().flat_map(|term| self.buckets_of(term));
            let mut all = buckets.next().map(|it| self.buckets[it].clone()).unwrap_or_default();
            buckets.for_each(|bucket| all.intersect_with(&self.buckets[bucket]));
            found.union_with(&all);
        }
        found
    }

    fn buckets_of(&self, term: &Term<'_>) -> [usize; BUCKETS_PER_TERM] {
        let hash = self.hasher.hash_one(term).to_le_bytes();
        let (pairs, _) = hash.as_chunks();
        std::array::from_fn(|index| usize::from(u16::from_le_bytes(pairs[index])) % BUCKETS)
    }

    #[cfg(test)]
    pub(super) fn is_empty(&self) -> bool {
        self.buckets.iter().all(FixedBitSet::is_clear)
    }
}
