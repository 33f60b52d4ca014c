//! Per-client rate limits, over a sliding window and in bounded memory.
//!
//! Requests are counted in slices of one sixth of a window. A slice is forgotten one window after
//! its last request. So a limit is never exceeded, and no client waits longer than one window.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::time::Duration;

use gangway_core::Timestamp;
use parking_lot::Mutex;

const SLICES: usize = 6;
/// This takes about 10 MB. Beyond it, new clients are refused until an old one is forgotten.
const MAX_CLIENTS: usize = 100_000;

/// The address that limits count by. For IPv6 it is the /64, since one client controls all of it.
pub fn client_key(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V4(_) => address,
        IpAddr::V6(v6) => Ipv6Addr::from_bits(v6.to_bits() >> 64 << 64).into(),
    }
}

pub(super) struct Limiter {
    requests: u32,
    slice_ms: u64,
    clients: Mutex<Clients>,
}

#[derive(Default)]
struct Clients {
    slice: u64,
    /// The current slice comes first.
    counts: HashMap<IpAddr, [Slice; SLICES + 1]>,
}

#[derive(Clone, Copy, Default)]
struct Slice {
    requests: u32,
    /// How far into the slice the last one came.
    last_ms: u32,
}

impl Limiter {
    pub(super) fn new(requests: u32, window: Duration) -> Self {
        let window_ms = u64::try_from(window.as_millis()).unwrap_or(u64::MAX);
        let slice_ms = window_ms.div_ceil(SLICES as u64).max(1);
        Self { requests, slice_ms, clients: Mutex::default() }
    }

    /// Counts a request, or else says how long to wait. A refused one is not counted.
    pub(super) fn admit(&self, client: IpAddr, now: Timestamp) -> Result<(), Duration> {
        let now_ms = u64::try_from(now.as_millisecond()).unwrap_or(0);
        let into_slice = now_ms % self.slice_ms;
        let mut clients = self.clients.lock();
        clients.move_to(now_ms / self.slice_ms);
        if clients.counts.len() >= MAX_CLIENTS && !clients.counts.contains_key(&client) {
            return Err(Duration::from_millis(self.slice_ms - into_slice));
        }
        let slices = clients.counts.entry(client).or_default();
        if u64::from(slices[SLICES].last_ms) <= into_slice {
            slices[SLICES] = Slice::default();
        }
        if slices.iter().map(|slice| slice.requests).sum::<u32>() >= self.requests {
            let oldest = slices.iter().rposition(|slice| slice.requests > 0).unwrap_or(0);
            let end = (SLICES - oldest) as u64 * self.slice_ms + u64::from(slices[oldest].last_ms);
            return Err(Duration::from_millis(end - into_slice));
        }
        slices[0].requests += 1;
        slices[0].last_ms = slices[0].last_ms.max(into_slice.try_into().unwrap_or(u32::MAX));
        Ok(())
    }
}

impl Clients {
    /// Moves to `slice`. Setting the clock back neither resets nor locks out any client. A step of
    /// one slice back is ignored: that request only reached the lock after a newer one.
    fn move_to(&mut self, slice: u64) {
        if slice == self.slice || slice + 1 == self.slice {
            return;
        }
        let passed = slice.saturating_sub(std::mem::replace(&mut self.slice, slice));
        let passed = usize::try_from(passed).unwrap_or(usize::MAX).min(SLICES + 1);
        self.counts.retain(|_, slices| {
            slices.rotate_right(passed);
            slices[..passed].fill(Slice::default());
            slices.iter().any(|slice| slice.requests > 0)
        });
        self.counts.shrink_to(self.counts.len() * 2);
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn client(number: usize) -> IpAddr {
        Ipv4Addr::from_bits(number.try_into().unwrap()).into()
    }

    #[test]
    fn memory_is_bounded_and_known_clients_keep_their_allowance() {
        let limiter = Limiter::new(2, Duration::from_secs(60));
        for number in 0..MAX_CLIENTS {
            limiter.admit(client(number), at(600)).unwrap();
        }
        assert!(limiter.admit(client(MAX_CLIENTS), at(600)).is_err());
        assert_eq!(limiter.admit(client(0), at(600)), Ok(()));
        assert_eq!(limiter.admit(client(MAX_CLIENTS), at(670)), Ok(()));
        assert_eq!(limiter.clients.lock().counts.len(), 1);
    }

    #[test]
    fn a_clock_that_is_set_back_costs_no_one_their_allowance() {
        let limiter = Limiter::new(2, Duration::from_secs(60));
        assert_eq!(limiter.admit(client(1), at(6_000)), Ok(()));
        assert_eq!(limiter.admit(client(1), at(600)), Ok(()));
        assert_eq!(limiter.admit(client(1), at(600)), Err(Duration::from_secs(60)));
        assert_eq!(limiter.admit(client(1), at(660)), Ok(()));
    }
}
