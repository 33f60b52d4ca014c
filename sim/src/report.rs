//! The standard output: a line for each run, the story of each failure, and the totals.

use std::io::{self, Write};

use crate::conduct::Conduct;
use crate::faults::Fault;
use crate::judge::Violation;
use crate::run::Outcome;
use crate::tally::{Heading, Tally};

pub(crate) struct Report<W> {
    out: W,
    has_whole_timelines: bool,
    tally: Tally,
    runs: u32,
    violations: u32,
}

impl<W: Write> Report<W> {
    pub(crate) fn new(out: W, has_whole_timelines: bool) -> Self {
        let mut tally = Tally::default();
        Fault::ALL.iter().for_each(|fault| tally.expect(Heading::Faults, fault.name()));
        Conduct::ALL.iter().for_each(|(_, habit)| tally.expect(Heading::People, habit));
        Self { out, has_whole_timelines, tally, runs: 0, violations: 0 }
    }

    pub(crate) fn is_clean(&self) -> bool {
        self.violations == 0
    }

    pub(crate) fn add(&mut self, Outcome { world, fingerprint }: &Outcome) -> io::Result<()> {
        let (out, scenario) = (&mut self.out, &world.scenario);
        let (seed, tally, timeline) = (scenario.seed, world.tally.lock(), world.timeline.lock());
        self.runs += 1;
        self.tally.add(&tally);
        match fingerprint {
            Ok(fingerprint) => {
                if self.has_whole_timelines {
                    writeln!(out, "{scenario}\n{}", timeline.whole())?;
                }
                let (orders, faults) =
                    (tally.total(Heading::Endings), tally.total(Heading::Faults));
                writeln!(out, "seed {seed}: ok, {orders} orders, {faults} faults, {fingerprint}")
            }
            Err(Violation { rule, case, detail }) => {
                self.violations += 1;
                let story =
                    if self.has_whole_timelines { timeline.whole() } else { timeline.about(*case) };
                let who = case.map(|case| format!("{case}: ")).unwrap_or_default();
                writeln!(out, "\nseed {seed}: FAILED\n{scenario}\n{story}")?;
                writeln!(out, "Broken: {rule}.\n{who}{detail}")?;
                writeln!(out, "To see all of it: cargo xtask sim --seed {seed} --timeline\n")
            }
        }
    }

    pub(crate) fn sum_up(&mut self) -> io::Result<()> {
        let Self { out, tally, runs, violations, .. } = self;
        let (orders, faults) = (tally.total(Heading::Endings), tally.total(Heading::Faults));
        writeln!(out, "{tally}")?;
        writeln!(out, "runs: {runs}, orders: {orders}, faults: {faults}, violations: {violations}")
    }
}
