//! What happened in a run, in words.

use std::collections::BTreeSet;
use std::fmt::Write;

use crate::action_log::CaseId;

/// How many service-wide entries are shown before each entry of the order.
const CONTEXT: usize = 4;
const ENDING: usize = 25;

pub(crate) struct TimelineEntry {
    pub second: u32,
    /// Blurt's head.
    pub block: u32,
    /// `None` for an entry about the whole service.
    pub case: Option<CaseId>,
    pub what: String,
}

#[derive(Default)]
pub(crate) struct Timeline(Vec<TimelineEntry>);

impl Timeline {
    pub(crate) fn push(&mut self, moment: TimelineEntry) {
        self.0.push(moment);
    }

    pub(crate) fn whole(&self) -> String {
        self.print(|_| true)
    }

    /// One order's timeline without repeats, with the faults just before each entry, and every
    /// backup and restore.
    pub(crate) fn about(&self, case: Option<CaseId>) -> String {
        let mut said = BTreeSet::new();
        let mut is_shown: Vec<_> = (self.0.iter())
            .map(|it| it.case.is_some() && it.case == case && said.insert(&it.what))
            .collect();
        let mut room = if case.is_some() { CONTEXT } else { ENDING };
        for (moment, is_shown) in self.0.iter().zip(&mut is_shown).rev() {
            match moment.case {
                Some(_) if *is_shown => room = CONTEXT,
                Some(_) => {}
                None => {
                    *is_shown = room > 0 || moment.what.contains("backup");
                    room = room.saturating_sub(1);
                }
            }
        }
        self.print(|place| is_shown[place])
    }

    fn print(&self, is_shown: impl Fn(usize) -> bool) -> String {
        let mut text = String::from("     time  block\n");
        for (_, moment) in self.0.iter().enumerate().filter(|(place, _)| is_shown(*place)) {
            let TimelineEntry { second, block, case, what } = moment;
            let (hours, minutes, seconds) = (second / 3_600, second / 60 % 60, second % 60);
            let who = case.map(|case| case.to_string()).unwrap_or_default();
            _ = writeln!(text, "  {hours}:{minutes:02}:{seconds:02} {block:>6}  {who:<5} {what}");
        }
        text
    }
}
