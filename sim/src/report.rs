//! The standard output: a line for each run, the timeline of each failure, and the totals.

use std::io::{self, Write};

use crate::behaviour::Behaviour;
use crate::counters::{Counters, Heading};
use crate::faults::Fault;
use crate::judge::Violation;
use crate::run::Outcome;

pub(crate) struct Report<W> {
    out: W,
    has_whole_timelines: bool,
    counters: Counters,
    runs: u32,
    violations: u32,
}

impl<W: Write> Report<W> {
    pub(crate) fn new(out: W, has_whole_timelines: bool) -> Self {
        let mut counters = Counters::default();
        Fault::ALL.iter().for_each(|fault| counters.expect(Heading::Faults, fault.name()));
        (Behaviour::USUAL.iter().chain(&Behaviour::AT_A_PROVIDER).chain([&Behaviour::SPAM]))
            .for_each(|(_, description)| counters.expect(Heading::People, description));
        Self { out, has_whole_timelines, counters, runs: 0, violations: 0 }
    }

    pub(crate) fn is_clean(&self) -> bool {
        self.violations == 0
    }

    pub(crate) fn add(&mut self, Outcome { world, fingerprint }: &Outcome) -> io::Result<()> {
        let (out, scenario) = (&mut self.out, &world.scenario);
        let (seed, counters, timeline) =
            (scenario.seed, world.counters.lock(), world.timeline.lock());
        self.runs += 1;
        self.counters.add(&counters);
        match fingerprint {
            Ok(fingerprint) => {
                if self.has_whole_timelines {
                    writeln!(out, "{scenario}\n{}", timeline.whole())?;
                }
                let (orders, faults) =
                    (counters.total(Heading::Endings), counters.total(Heading::Faults));
                writeln!(out, "seed {seed}: ok, {orders} orders, {faults} faults, {fingerprint}")
            }
            Err(Violation { rule, case, detail }) => {
                self.violations += 1;
                let timeline =
                    if self.has_whole_timelines { timeline.whole() } else { timeline.about(*case) };
                let who = case.map(|case| format!("{case}: ")).unwrap_or_default();
                writeln!(out, "\nseed {seed}: FAILED\n{scenario}\n{timeline}")?;
                writeln!(out, "Broken: {rule}.\n{who}{detail}")?;
                writeln!(out, "To see all of it: cargo xtask sim --seed {seed} --timeline\n")
            }
        }
    }

    pub(crate) fn sum_up(&mut self) -> io::Result<()> {
        let Self { out, counters, runs, violations, .. } = self;
        let (orders, faults) = (counters.total(Heading::Endings), counters.total(Heading::Faults));
        writeln!(out, "{counters}")?;
        writeln!(out, "runs: {runs}, orders: {orders}, faults: {faults}, violations: {violations}")
    }
}
