//! Who counts as one client, and how many accounts one may have.

use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use gangway_core::Timestamp;
use gangway_web::{CookieKey, client_key};

pub(crate) const DAY: Duration = Duration::from_hours(24);

/// An IPv4 /24 or an IPv6 /64, as a keyed hash that is the same on every instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Client(pub [u8; 32]);

impl Client {
    pub(crate) fn at(address: IpAddr, key: &CookieKey) -> Self {
        let network = match address.to_canonical() {
            IpAddr::V4(v4) => Ipv4Addr::from_bits(v4.to_bits() >> 8 << 8).into(),
            v6 => client_key(v6),
        };
        Self(key.pseudonym(&format!("relay client {network}")))
    }
}

/// The start of the UTC day of `time`.
pub(crate) fn midnight(time: Timestamp) -> Timestamp {
    let past = time.as_millisecond().unsigned_abs() % (DAY.as_secs() * 1_000);
    time - Duration::from_millis(past)
}

/// How often one client may get an account.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pace {
    pub per_day: usize,
    pub spacing: Duration,
}

/// Why a client must wait for its next account.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Wait {
    ForTheDay,
    Minutes(u64),
}

impl Pace {
    /// `earlier` has the times of the client's other accounts.
    pub(crate) fn wait(
        self,
        earlier: impl Iterator<Item = Timestamp>,
        now: Timestamp,
    ) -> Option<Wait> {
        let recent: Vec<_> = earlier.filter(|&at| at + DAY > now).collect();
        if recent.len() >= self.per_day {
            return Some(Wait::ForTheDay);
        }
        let next_at = recent.into_iter().max()?.min(now) + self.spacing;
        let millis = next_at.as_millisecond() - now.as_millisecond();
        (millis > 0).then(|| Wait::Minutes(millis.unsigned_abs().div_ceil(60_000)))
    }
}
