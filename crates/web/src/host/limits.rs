//! The settings that bound what clients can take.

use std::str::FromStr;
use std::time::Duration;

use gangway_core::config::Config;

use super::proxy::Ranges;
use crate::{BlockList, RateLimit};

const STREAMS_PER_CLIENT: usize = 64;

#[derive(Clone, Debug)]
pub(super) struct Limits {
    pub(super) connections: usize,
    pub(super) in_flight: usize,
    pub(super) uploads: usize,
    pub(super) send_timeout: Duration,
    pub(super) blocked: BlockList,
    is_per_client: bool,
    streams_per_client: Option<usize>,
    changes: Vec<RateOverride>,
}

/// An item of `RATE_LIMITS`.
#[derive(Clone, Debug)]
struct RateOverride {
    class: String,
    allowance: Option<(u32, Duration)>,
}

impl Limits {
    pub(super) fn read(config: &mut Config) -> Self {
        let text: String = config.or("RATE_LIMITS", "on".to_owned());
        let is_switch = !text.contains('=');
        let switch = |text: &str| match &*text.to_ascii_lowercase() {
            "on" | "true" | "yes" | "1" => Ok(true),
            "off" | "false" | "no" | "0" => Ok(false),
            _ => Err("must be on, off or a list such as api=6000/60s,pages=off"),
        };
        let blocked = BlockList::new();
        let ranges: Vec<Ranges> = config.list("BLOCKED_ADDRESSES", "");
        blocked.replace(ranges.into_iter().flat_map(|ranges| ranges.0));
        let streams = config.within("STREAMS_PER_CLIENT", 1..=1_000_000, 0);
        Self {
            connections: config.within("MAX_CONNECTIONS", 1..=1_000_000, 20_000),
            in_flight: config.within("MAX_REQUESTS_IN_FLIGHT", 1..=1_000_000, 2_048),
            uploads: config.within("MAX_UPLOADS", 1..=10_000, 32),
            send_timeout: Duration::from_secs(config.within("SEND_TIMEOUT_SECS", 1..=3_600, 30)),
            blocked,
            is_per_client: !is_switch || config.optional_with("RATE_LIMITS", switch) != Some(false),
            streams_per_client: (streams > 0).then_some(streams),
            changes: if is_switch { Vec::new() } else { config.list("RATE_LIMITS", "") },
        }
    }

    /// The requests and window in force for a class, if it is limited at all.
    pub(super) fn allowance(&self, class: &RateLimit) -> Option<(u32, Duration)> {
        let change = self.changes.iter().rfind(|change| change.class == class.name);
        let declared = self.is_per_client.then_some((class.requests, class.window));
        change.map_or(declared, |change| change.allowance)
    }

    /// How many of a budget of streams or uploads one client may hold.
    pub(super) fn share_of(&self, capacity: usize) -> usize {
        let usual = self.is_per_client.then(|| capacity.div_ceil(4).min(STREAMS_PER_CLIENT));
        self.streams_per_client.or(usual).unwrap_or(capacity)
    }

    pub(super) fn changed_classes(&self) -> impl Iterator<Item = &str> {
        self.changes.iter().map(|change| change.class.as_str())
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
