//! The set of slots that have one term. A common term uses a bitset, which combines 64 slots at a
//! time. A rare term uses a list, because anyone can create terms and each must use little memory.

use std::collections::BTreeSet;

use fixedbitset::FixedBitSet;

pub(super) type Slot = usize;

/// A term becomes common when one slot in this many has it. That is at most 32 bytes a member.
const COMMON_FROM: usize = 256;
/// A term becomes rare again only at this lower density, so that it does not switch back and forth.
const RARE_FROM: usize = 1_024;

pub(super) enum Slots {
    Rare(BTreeSet<Slot>),
    Common { bits: FixedBitSet, count: usize },
}

impl Default for Slots {
    fn default() -> Self {
        Self::Rare(BTreeSet::new())
    }
}

impl Slots {
    pub(super) fn insert(&mut self, slot: Slot) {
        match self {
            Self::Rare(list) => _ = list.insert(slot),
            Self::Common { bits, count } => {
                bits.grow(slot + 1);
                *count += usize::from(!bits.put(slot));
            }
        }
        self.reform();
    }

    pub(super) fn remove(&mut self, slot: Slot) {
        match self {
            Self::Rare(list) => _ = list.remove(&slot),
            Self::Common { bits, count } if bits.contains(slot) => {
                bits.remove(slot);
                *count -= 1;
            }
            Self::Common { .. } => {}
        }
        self.reform();
    }

    pub(super) fn is_empty(&self) -> bool {
        matches!(self, Self::Rare(list) if list.is_empty())
    }

    pub(super) fn add_to(&self, found: &mut FixedBitSet) {
        match self {
            Self::Rare(list) => found.extend(list.iter().copied()),
            Self::Common { bits, .. } => found.union_with(bits),
        }
    }

    fn reform(&mut self) {
        match self {
            Self::Rare(list)
                if list.last().is_some_and(|&last| list.len() * COMMON_FROM > last) =>
            {
                *self = Self::Common { count: list.len(), bits: list.iter().copied().collect() };
            }
            Self::Common { bits, count } if *count * RARE_FROM < bits.len() => {
                *self = Self::Rare(bits.ones().collect());
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn members(slots: &Slots) -> Vec<Slot> {
        let mut found = FixedBitSet::new();
        slots.add_to(&mut found);
        found.ones().collect()
    }

    #[test]
    fn a_set_keeps_its_members_as_it_changes_form() {
        let (mut slots, crowd) = (Slots::default(), Vec::from_iter(1_000..2_000));
        for slot in [3, 100_000, 3] {
            slots.insert(slot);
        }
        assert!(matches!(slots, Slots::Rare(_)));

        crowd.iter().chain(&crowd).for_each(|&slot| slots.insert(slot));
        assert!(matches!(slots, Slots::Common { count: 1_002, .. }));
        assert_eq!(members(&slots), [&[3][..], &crowd, &[100_000]].concat());

        crowd.iter().chain(&[200_000]).for_each(|&slot| slots.remove(slot));
        assert!(matches!(slots, Slots::Rare(_)));
        assert_eq!(members(&slots), [3, 100_000]);
        slots.remove(100_000);
        slots.remove(3);
        assert!(slots.is_empty());
    }
}
