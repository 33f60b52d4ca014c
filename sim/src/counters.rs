//! How often each thing happened, so that a clean run can be told from one that tried nothing.

use std::collections::BTreeMap;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Heading {
    People,
    Guests,
    Operators,
    Market,
    Faults,
    Endings,
}

#[derive(Default)]
pub(crate) struct Counters(BTreeMap<Heading, BTreeMap<&'static str, u64>>);

impl Counters {
    pub(crate) fn count(&mut self, heading: Heading, what: &'static str) {
        *self.entry(heading, what) += 1;
    }

    /// Lists `what` even if it never happens.
    pub(crate) fn expect(&mut self, heading: Heading, what: &'static str) {
        self.entry(heading, what);
    }

    pub(crate) fn add(&mut self, other: &Self) {
        for (&heading, counts) in &other.0 {
            counts.iter().for_each(|(what, count)| *self.entry(heading, what) += count);
        }
    }

    pub(crate) fn total(&self, heading: Heading) -> u64 {
        self.0.get(&heading).map_or(0, |counts| counts.values().sum())
    }

    fn entry(&mut self, heading: Heading, what: &'static str) -> &mut u64 {
        self.0.entry(heading).or_default().entry(what).or_default()
    }
}

impl fmt::Display for Counters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (heading, counts) in &self.0 {
            writeln!(f, "\n{heading:?}")?;
            counts.iter().try_for_each(|(what, count)| writeln!(f, "{count:>10}  {what}"))?;
        }
        Ok(())
    }
}
