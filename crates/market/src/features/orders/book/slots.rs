//! The slots that have one term. A common term has a bit for every slot, so that sets combine 64
//! slots at a time. A rare one has a list, since anyone can make up terms, and each must cost little.

use std::collections::BTreeSet;

use fixedbitset::FixedBitSet;

pub(super) type Slot = usize;

/// A term is common while it has one slot in this many. Its bits then take 32 bytes a member at most.
const COMMON_FROM: usize = 256;
/// Less than half of that, so that no term changes its form with every order.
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
