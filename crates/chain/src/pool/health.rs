//! A node's health: whether it should be asked now.

use std::time::Duration;

use jiff::Timestamp;

use super::NodeState;
use crate::{Identity, NodeUrl, PoolSettings, RpcError};

/// How long a node that the majority contradicts is left out.
const REMOVAL: Duration = Duration::from_mins(10);

/// How long a node that was slower than a quorum is asked only if the others do not suffice.
const DEMOTION: Duration = Duration::from_mins(1);

/// The longest `Retry-After` that is honoured.
const MAX_RETRY_AFTER: Duration = Duration::from_mins(10);

#[derive(Debug, Default)]
pub(super) struct Health {
    /// Set while the node is known to be on the pinned chain.
    pub identity: Option<Identity>,
    /// Set when the node must report its chain id again before it is asked anything else.
    pub is_due_for_check: bool,
    pub last_error: Option<RpcError>,
    failures_in_a_row: u32,
    latency: Option<Duration>,
    answered_at: Option<Timestamp>,
    /// How long its last request for blocks took. `None` until we know how to ask it for them.
    pub block_latency: Option<Duration>,
    /// About how much memory the wanted operations in that reply took.
    pub kept_bytes: usize,
    rest: Option<Period>,
    demotion: Option<Period>,
}

/// A span of time. It stores its start, so that setting the clock back ends it and does not extend
/// it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Period {
    pub from: Timestamp,
    pub length: Duration,
}

impl Period {
    pub(super) fn contains(self, now: Timestamp) -> bool {
        (self.from..self.from + self.length).contains(&now)
    }
}

impl Health {
    pub(super) fn is_identified(&self) -> bool {
        self.identity.is_some() && !self.is_due_for_check
    }

    pub(super) fn is_resting(&self, now: Timestamp) -> bool {
        self.rest.is_some_and(|rest| rest.contains(now))
    }

    pub(super) fn is_slow(&self, now: Timestamp) -> bool {
        self.demotion.is_some_and(|demotion| demotion.contains(now))
    }

    pub(super) fn mark_slow(&mut self, now: Timestamp) {
        self.demotion = Some(Period { from: now, length: DEMOTION });
    }

    pub(super) fn trouble(&self, now: Timestamp) -> Option<String> {
        match &self.last_error {
            Some(error) => Some(error.to_string()),
            None if self.is_resting(now) => Some("it is left out".to_owned()),
            None => self.identity.is_none().then(|| "it has not reported its chain id".to_owned()),
        }
    }

    pub(super) fn state(&self, url: &NodeUrl, now: Timestamp) -> NodeState {
        let rest = self.rest.filter(|rest| rest.contains(now));
        let rest_left = rest.map(|rest| (rest.from + rest.length).duration_since(now));
        NodeState {
            url: url.clone(),
            trouble: self.trouble(now),
            last_error: self.last_error.clone(),
            failures_in_a_row: self.failures_in_a_row,
            latency: self.latency,
            answered_at: self.answered_at,
            rest_left: rest_left.unwrap_or_default().unsigned_abs(),
        }
    }

    pub(super) fn succeed(&mut self, asked_at: Timestamp, now: Timestamp) {
        let took = now.duration_since(asked_at).unsigned_abs();
        self.answered_at = Some(now);
        self.latency = Some(self.latency.map_or(took, |average| (average * 3 + took) / 4));
        self.failures_in_a_row = 0;
        self.last_error = None;
    }

    pub(super) fn fail(&mut self, error: &RpcError, settings: &PoolSettings, now: Timestamp) {
        self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
        (self.last_error, self.latency) = (Some(error.clone()), None);
        let beyond_threshold = self.failures_in_a_row.checked_sub(settings.failover_threshold);
        let doubled =
            settings.retry_base.saturating_mul(1 << beyond_threshold.unwrap_or(0).min(20));
        let backoff = doubled.min(settings.retry_max);
        let length = match error {
            RpcError::Http { status: 429, retry_after } => {
                retry_after.unwrap_or(backoff).min(MAX_RETRY_AFTER)
            }
            RpcError::WrongChain => settings.retry_max,
            _ if beyond_threshold.is_some() => backoff,
            _ => return,
        };
        if !self.is_resting(now) {
            self.rest = Some(Period { from: now, length });
        }
    }

    pub(super) fn remove(&mut self, now: Timestamp) {
        self.rest = Some(Period { from: now, length: REMOVAL });
    }
}
