//! How long to wait after a failure.

use std::time::Duration;

use crate::Random;

/// `first` after one failure, doubling with each further one up to `slowest`.
pub(crate) fn doubling(first: Duration, slowest: Duration, failures: u32) -> Duration {
    first.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1))).min(slowest)
}

/// [`doubling`], plus or minus a random tenth, so that callers that failed together do not all
/// retry together.
pub(crate) fn jittered(
    first: Duration,
    slowest: Duration,
    failures: u32,
    random: &Random,
) -> Duration {
    let per_mille = u32::try_from(900 + random.below(201)).unwrap_or(1_000);
    (doubling(first, slowest, failures) * per_mille / 1_000).min(slowest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_delay_doubles_within_a_tenth_and_never_passes_its_cap() {
        let (first, slowest) = (Duration::from_secs(5), Duration::from_hours(1));
        let random = Random::seeded(1);
        for (failures, millis) in
            [(1, 4_500..=5_500), (3, 18_000..=22_000), (u32::MAX, 3_240_000..=3_600_000)]
        {
            let delays = [(); 500].map(|()| jittered(first, slowest, failures, &random));
            assert!(delays.iter().all(|delay| millis.contains(&delay.as_millis())));
            assert!(delays.iter().any(|delay| *delay != delays[0]));
        }
    }
}
