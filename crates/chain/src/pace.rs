//! Spaces out requests, so that volunteers' nodes are not flooded.

use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;

/// No caller waits this long for a turn.
const MAX_QUEUE: Duration = Duration::from_secs(30);

/// Gives out turns at a steady rate, with a burst after a quiet spell. It never waits itself.
#[derive(Debug)]
pub struct Pace {
    gap: Duration,
    burst: Duration,
    /// When every turn given out so far will have been earned.
    earned_at: Mutex<Timestamp>,
}

impl Pace {
    /// `per_minute` turns a minute, of which `burst` may come at once. A rate of 0 is no limit.
    pub fn new(per_minute: u32, burst: u32) -> Self {
        let gap = Duration::from_mins(1).checked_div(per_minute).unwrap_or_default();
        Self { gap, burst: gap * burst, earned_at: Timestamp::UNIX_EPOCH.into() }
    }

    /// How long until a turn could be taken with no wait. It takes none.
    pub fn next_turn_in(&self, now: Timestamp) -> Duration {
        let start = (*self.earned_at.lock()).max(now);
        let owed = (start + self.gap).duration_since(now).unsigned_abs();
        // The bound matters only after the clock was set back.
        Some(owed.saturating_sub(self.burst)).filter(|wait| *wait <= MAX_QUEUE).unwrap_or_default()
    }

    /// Takes a turn and says how long to wait for it, unless that would be longer than `patience`.
    pub fn take(&self, now: Timestamp, patience: Duration) -> Option<Duration> {
        if self.gap.is_zero() {
            return Some(Duration::ZERO);
        }
        let mut earned_at = self.earned_at.lock();
        // The upper bound matters only after the clock was set back.
        let start = (*earned_at).clamp(now, now + self.burst + patience);
        let owed = (start + self.gap).duration_since(now).unsigned_abs();
        let wait = Some(owed.saturating_sub(self.burst)).filter(|wait| *wait <= patience);
        *earned_at = if wait.is_some() { start + self.gap } else { start };
        wait
    }
}
