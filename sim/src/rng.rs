//! Random numbers, derived from the seed.

use std::ops::RangeInclusive;

use gangway_core::Random;

/// Each part of a run has its own generator. So a change in how many calls Join makes does not
/// change the people or the environment of a pinned seed.
#[derive(Clone, Copy)]
pub(crate) enum Part {
    Scenario,
    Environment,
    Interrupter,
    People,
    Operator,
    Service,
    Join,
    Guests,
    Providers,
    StandIns,
    Market,
    Traders,
}

#[derive(Clone, Debug)]
pub(crate) struct Rng(pub Random);

impl Rng {
    pub(crate) fn new(seed: u32, part: Part) -> Self {
        Self(Random::seeded(u64::from(seed) << 8 | part as u64))
    }

    pub(crate) fn one_in(&self, odds: u32) -> bool {
        self.0.below(odds.into()) == 0
    }

    pub(crate) fn within(&self, range: RangeInclusive<u32>) -> u32 {
        let offset = self.0.below(u64::from(range.end() - range.start()) + 1);
        range.start() + u32::try_from(offset).expect("it is below a u32")
    }

    /// From 1 through `most`.
    pub(crate) fn up_to(&self, most: i64) -> i64 {
        1 + self.0.below(most.unsigned_abs()).cast_signed()
    }

    pub(crate) fn index(&self, length: usize) -> usize {
        self.0.below(length as u64).try_into().expect("it is below a usize")
    }

    pub(crate) fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.index(choices.len())]
    }

    pub(crate) fn any<'a, T>(&self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.index(items.len()))
    }
}
