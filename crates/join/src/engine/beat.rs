//! Keeps an engine's polls in step with the chain, which makes a block whenever Unix time is a
//! multiple of three seconds.
//!
//! ```text
//!   block N       poll, sign, send         block N+1
//!      │────────────█████─────────────────────│
//! ```
//!
//! A whole interval after each step would let the polls drift across the blocks. A step that ends
//! after the next one costs each of its orders a block.

use std::time::Duration;

use gangway_core::async_trait;
use gangway_core::lease::Fence;
use gangway_core::worker::LeasedWorker;
use jiff::Timestamp;

use super::Engine;

/// How long a block is given to reach the nodes.
const SPREAD: Duration = Duration::from_secs(1);

pub(crate) struct OnTheBeat(pub Engine);

#[async_trait]
impl LeasedWorker for OnTheBeat {
    async fn step(&mut self, fence: &Fence) -> anyhow::Result<Duration> {
        let interval = self.0.step(fence).await?;
        Ok(until_next_beat(self.0.context.clock.now(), interval))
    }
}

fn until_next_beat(now: Timestamp, interval: Duration) -> Duration {
    let since_first = (now - SPREAD).as_duration().unsigned_abs().as_nanos();
    let since_last = since_first.checked_rem(interval.as_nanos()).unwrap_or(0);
    interval - Duration::from_nanos_u128(since_last)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_poll_comes_a_second_after_a_block_however_long_the_last_one_took() {
        let wait = |ms_after_a_block: u64, interval_ms| {
            let block: Timestamp = "2026-01-01T00:00:03Z".parse().unwrap();
            let now = block + Duration::from_millis(ms_after_a_block);
            until_next_beat(now, Duration::from_millis(interval_ms)).as_millis()
        };
        assert_eq!(wait(1_000, 3_000), 3_000);
        assert_eq!(wait(1_400, 3_000), 2_600);
        assert_eq!(wait(3_900, 3_000), 100);
        assert_eq!(wait(1_400, 500), 100);
        assert_eq!(wait(1_400, 0), 0, "an engine with more to do goes on at once");
    }
}
