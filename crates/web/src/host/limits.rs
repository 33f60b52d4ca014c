//! The limits on connections, requests, streams and uploads.

use std::collections::HashMap;
use std::hash::Hash;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use gangway_core::config::parse_list;
use gangway_core::config::setting::Parser;
use parking_lot::Mutex;

use crate::{BlockList, RateLimit};

const DEFAULT_MAX_SHARE: usize = 64;
/// The most open files that are kept for databases and outgoing connections.
const MAX_OWN_FILES: usize = 512;
/// The most connections that streams must leave for other requests.
const MAX_KEPT_FROM_STREAMS: usize = 1_000;

#[derive(Clone, Debug)]
pub(super) struct Limits {
    pub(super) connections: usize,
    /// How many files the process may have open.
    pub(super) open_files: usize,
    pub(super) in_flight: usize,
    pub(super) uploads: usize,
    pub(super) send_timeout: Duration,
    pub(super) blocked: BlockList,
    pub(super) streams_per_client: Option<usize>,
    pub(super) rates: RateLimits,
}

/// The value of `RATE_LIMITS`.
#[derive(Clone, Debug)]
pub(super) struct RateLimits {
    is_on: bool,
    overrides: Vec<RateOverride>,
}

/// An item of `RATE_LIMITS`.
#[derive(Clone, Debug)]
struct RateOverride {
    class: String,
    allowance: Option<(u32, Duration)>,
}

impl Limits {
    /// The requests and window in force for a class, if it is limited at all.
    pub(super) fn allowance(&self, class: &RateLimit) -> Option<(u32, Duration)> {
        let change = self.rates.overrides.iter().rfind(|change| change.class == class.name);
        let declared = self.rates.is_on.then_some((class.requests, class.window));
        change.map_or(declared, |change| change.allowance)
    }

    /// How many sockets clients may have open. Unlike `connections`, it counts WebSockets too.
    pub(super) fn sockets(&self) -> usize {
        self.open_files - (self.open_files / 4).min(MAX_OWN_FILES)
    }

    /// How many streams may be open on all routes together.
    pub(super) fn streams(&self) -> usize {
        let connections = self.connections.min(self.sockets());
        connections - (connections / 4).min(MAX_KEPT_FROM_STREAMS)
    }

    /// How many streams or uploads one client may have open, out of `capacity`.
    pub(super) fn share_of(&self, capacity: usize) -> usize {
        let usual = self.rates.is_on.then(|| capacity.div_ceil(4).min(DEFAULT_MAX_SHARE));
        self.streams_per_client.or(usual).unwrap_or(capacity)
    }

    pub(super) fn changed_classes(&self) -> impl Iterator<Item = &str> {
        self.rates.overrides.iter().map(|change| change.class.as_str())
    }
}

impl FromStr for RateLimits {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.contains('=') {
            return Ok(Self { is_on: true, overrides: parse_list(text)? });
        }
        let why = "must be on, off or a list such as api=6000/60s,pages=off";
        Ok(Self { is_on: Parser::<bool>::parse(text).or(Err(why))?, overrides: Vec::new() })
    }
}

impl FromStr for RateOverride {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const SHAPE: &str = "must look like api=6000/60s or api=off, with 1 s to 86400 s";
        let allowance = |text: &str| {
            let (requests, seconds) = text.split_once('/')?;
            let requests = requests.trim().parse().ok().filter(|&requests| requests > 0)?;
            let seconds = seconds.trim_end_matches('s').trim().parse().ok()?;
            (1..=86_400).contains(&seconds).then(|| (requests, Duration::from_secs(seconds)))
        };
        let text = text.to_ascii_lowercase();
        let (class, value) = text.split_once('=').ok_or(SHAPE)?;
        let allowance = match value.trim() {
            "off" => None,
            value => Some(allowance(value).ok_or(SHAPE)?),
        };
        Ok(Self { class: class.trim().to_owned(), allowance })
    }
}

/// A limit on concurrent work, in total and for each holder. A request over the limit is refused,
/// not queued.
pub(super) struct Budget<K> {
    capacity: usize,
    share: usize,
    taken: Mutex<Taken<K>>,
}

struct Taken<K> {
    in_all: usize,
    /// Never has more entries than the budget's capacity.
    by_holder: HashMap<K, usize>,
}

pub(super) enum Exhausted {
    Budget,
    PerHolder,
}

/// One unit of a budget. Dropping it frees the unit.
pub(super) struct Permit<K: Hash + Eq> {
    budget: Arc<Budget<K>>,
    holder: Option<K>,
}

impl<K: Hash + Eq + Clone> Budget<K> {
    pub(super) fn new(capacity: usize, share: usize) -> Arc<Self> {
        let taken = Mutex::new(Taken { in_all: 0, by_holder: HashMap::new() });
        Arc::new(Self { capacity, share, taken })
    }

    pub(super) fn take(self: &Arc<Self>, holder: &K) -> Result<Permit<K>, Exhausted> {
        let holder = (self.share < self.capacity).then(|| holder.clone());
        let mut taken = self.taken.lock();
        if taken.in_all >= self.capacity {
            return Err(Exhausted::Budget);
        }
        if let Some(holder) = &holder {
            if taken.by_holder.get(holder).is_some_and(|held| *held >= self.share) {
                return Err(Exhausted::PerHolder);
            }
            *taken.by_holder.entry(holder.clone()).or_default() += 1;
        }
        taken.in_all += 1;
        Ok(Permit { budget: self.clone(), holder })
    }
}

impl<K: Hash + Eq> Drop for Permit<K> {
    fn drop(&mut self) {
        let mut taken = self.budget.taken.lock();
        taken.in_all -= 1;
        if let Some(holder) = &self.holder
            && let Some(held) = taken.by_holder.get_mut(holder)
        {
            *held -= 1;
            if *held == 0 {
                taken.by_holder.remove(holder);
            }
        }
    }
}
