//! When a query is sent again. No outcome makes a source get it more often than its interval, so
//! the interval alone decides how much of a monthly quota is used.

use std::time::Duration;

/// The interval wherever a quota allows it.
pub(super) const USUAL_INTERVAL: Duration = Duration::from_mins(5);
const LONGEST_MONTH: Duration = Duration::from_hours(31 * 24);
/// The first wait after a request that never left this host, and so used no quota.
const UNSENT_RETRY: Duration = Duration::from_secs(30);
const MAX_RETRY_AFTER: Duration = Duration::from_hours(1);

/// The shortest interval, in whole half minutes, at which `queries` leave a tenth of
/// `monthly_calls` unused.
pub(super) fn interval_within(monthly_calls: u64, queries: usize) -> Duration {
    let seconds = (LONGEST_MONTH.as_secs() * queries as u64).div_ceil(monthly_calls * 9 / 10);
    Duration::from_secs(seconds.next_multiple_of(30))
}

/// How one request ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FetchResult {
    /// It gave a price for at least one coin.
    Priced,
    /// It gave none, and may have counted against the quota.
    Failed { retry_after: Option<Duration> },
    /// It never left this host.
    NotSent,
}

/// How often one source is asked.
#[derive(Clone, Copy, Debug)]
pub(super) struct Schedule {
    pub interval: Duration,
    /// The back-off stops growing here, so that prices return soon after the source does.
    pub slowest: Duration,
}

impl Schedule {
    /// The wait after a request, and the failures in a row with it. `failures` are those before it.
    pub(super) fn after(self, outcome: FetchResult, failures: u32) -> (Duration, u32) {
        let doubled = |first: Duration| first.saturating_mul(2_u32.saturating_pow(failures));
        let wait = match outcome {
            FetchResult::Priced => return (self.interval, 0),
            FetchResult::NotSent => doubled(UNSENT_RETRY).min(self.interval),
            FetchResult::Failed { retry_after } => {
                let asked_for = retry_after.unwrap_or_default().min(MAX_RETRY_AFTER);
                doubled(self.interval).min(self.slowest).max(self.interval).max(asked_for)
            }
        };
        (wait, failures.saturating_add(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_request_that_was_never_sent_is_repeated_early() {
        let schedule = Schedule { interval: USUAL_INTERVAL, slowest: Duration::from_mins(15) };
        let waits = |outcome| [0, 1, 2, u32::MAX].map(|it| schedule.after(outcome, it).0.as_secs());
        assert_eq!(waits(FetchResult::Priced), [300; 4]);
        assert_eq!(waits(FetchResult::Failed { retry_after: None }), [300, 600, 900, 900]);
        assert_eq!(waits(FetchResult::NotSent), [30, 60, 120, 300]);
    }
}
