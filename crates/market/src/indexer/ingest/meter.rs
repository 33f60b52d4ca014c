//! Shows how a catch-up is going: a bar on a terminal, and log lines elsewhere.

use std::time::Duration;

use gangway_core::{Clock, Timestamp};
use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

const LINE_EVERY: Duration = Duration::from_secs(10);

pub(super) struct CatchUpMeter {
    clock: Clock,
    /// When the current step began.
    stepped_at: Timestamp,
    run: Option<Run>,
}

struct Run {
    since: Timestamp,
    from: u32,
    logged_at: Option<Timestamp>,
    /// Hidden unless standard error is a terminal.
    bar: ProgressBar,
}

impl CatchUpMeter {
    pub(super) fn new(clock: Clock) -> Self {
        Self { stepped_at: clock.now(), clock, run: None }
    }

    /// Reports a step that went from block `from` to `block`.
    pub(super) fn show(&mut self, from: u32, block: u32, last_final: u32, is_behind: bool) {
        let now = self.clock.now();
        let since = std::mem::replace(&mut self.stepped_at, now);
        if is_behind && self.run.is_none() {
            let style = ProgressStyle::with_template("Market {wide_bar} {percent:>3}% {msg}");
            let bar = ProgressBar::new(0).with_style(style.expect("the template is valid"));
            self.run = Some(Run { since, from, logged_at: None, bar });
        }
        let Some(run) = &mut self.run else { return };

        let done = u64::from(block.saturating_sub(run.from));
        let left = u64::from(last_final.saturating_sub(block));
        let elapsed_ms = (now.as_millisecond() - run.since.as_millisecond()).unsigned_abs();
        let blocks_per_second = done * 1_000 / elapsed_ms.max(1);
        let seconds_left = left / blocks_per_second.max(1);
        if !is_behind {
            run.bar.finish_and_clear();
            tracing::info!(block, blocks = done, blocks_per_second, "Market has caught up");
            self.run = None;
        } else if !run.bar.is_hidden() {
            let time_left = HumanDuration(Duration::from_secs(seconds_left));
            run.bar.set_length(done + left);
            run.bar.set_position(done);
            run.bar.set_message(format!(
                "block {block}, {blocks_per_second} blocks/s, {time_left} left"
            ));
        } else if run.logged_at.is_none_or(|at| now.duration_since(at).unsigned_abs() >= LINE_EVERY)
        {
            run.logged_at = Some(now);
            tracing::info!(
                block,
                blocks_left = left,
                blocks_per_second,
                seconds_left,
                "Market is catching up"
            );
        }
    }
}
