//! Carries a request to a node. Tests put an in-process chain behind the same trait.

use std::collections::HashMap;
use std::time::Duration;

use gangway_core::outbound::{Outbound, OutboundError};
use gangway_core::{Clock, async_trait};
use jiff::Timestamp;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use crate::node::is_batch;
use crate::{HttpSettings, NodeUrl};

/// Enough for the largest block that nodes produce (2 MiB), even if every byte needs escaping.
const MAX_REPLY_BYTES: usize = 32 * 1024 * 1024;

/// A batch whose reply is larger is asked for again in parts, which bounds a catch-up's memory.
pub(crate) const MAX_BATCH_REPLY_BYTES: usize = 1_536 * 1024;

/// Sends requests to nodes. The default methods suit a transport that answers at once, in a run
/// that is replayed from a seed.
#[async_trait]
pub trait Transport: Send + Sync {
    /// Sends `request`, which a node may safely get twice.
    async fn post(&self, node: &NodeUrl, request: Vec<u8>) -> Result<HttpReply, OutboundError>;

    /// How long a request to `node` would now wait for its turn.
    fn next_turn_in(&self, _node: &NodeUrl) -> Duration {
        Duration::ZERO
    }

    /// The pool's only timer. By default it never fires, so the pool waits for every node.
    async fn sleep(&self, _duration: Duration) {
        std::future::pending().await
    }

    /// Whether long replies may be read on other threads. The order of later requests then varies.
    fn allows_threads(&self) -> bool {
        false
    }
}

#[derive(Clone, Debug)]
pub struct HttpReply {
    pub status: u16,
    pub retry_after: Option<Duration>,
    pub body: Vec<u8>,
}

/// The production transport: HTTP, with a deadline, a limit on reply size and a request rate for
/// each node.
pub struct HttpTransport {
    settings: HttpSettings,
    outbound: Outbound,
    clock: Clock,
    paces: Mutex<HashMap<NodeUrl, Pace>>,
}

impl HttpTransport {
    /// A transport that sends through `outbound`, or through the settings' proxy.
    ///
    /// # Errors
    ///
    /// If a client for the settings' proxy cannot be made.
    pub fn new(
        settings: HttpSettings,
        outbound: &Outbound,
        clock: Clock,
    ) -> Result<Self, OutboundError> {
        let outbound = outbound.through(settings.proxy.as_ref())?;
        Ok(Self { settings, outbound, clock, paces: Mutex::default() })
    }

    fn pace_of(&self, node: &NodeUrl) -> MappedMutexGuard<'_, Pace> {
        let per_second = self.settings.max_requests_per_second;
        MutexGuard::map(self.paces.lock(), |paces| {
            paces.entry(node.clone()).or_insert_with(|| Pace::new(per_second * 60, per_second))
        })
    }
}

#[async_trait]
impl Transport for HttpTransport {
    async fn post(&self, node: &NodeUrl, request: Vec<u8>) -> Result<HttpReply, OutboundError> {
        let turn = self.pace_of(node).take(self.clock.now(), self.settings.timeout);
        match turn {
            Some(Duration::ZERO) => {}
            Some(wait) => self.sleep(wait).await,
            None => return Err(OutboundError::NotSent("too many requests are queued".to_owned())),
        }
        let max_reply_bytes =
            if is_batch(&request) { MAX_BATCH_REPLY_BYTES } else { MAX_REPLY_BYTES };
        let reply = (self.outbound.post(node.as_str(), "application/json", request))
            .idempotent()
            .header("user-agent", &self.settings.user_agent)
            .timeout(self.settings.timeout)
            .max_reply_bytes(max_reply_bytes)
            .send()
            .await?;
        let retry_after = reply.retry_after(self.clock.now());
        Ok(HttpReply { status: reply.status, retry_after, body: reply.body })
    }

    fn next_turn_in(&self, node: &NodeUrl) -> Duration {
        self.pace_of(node).next_turn_in(self.clock.now())
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }

    fn allows_threads(&self) -> bool {
        true
    }
}

/// No caller waits this long for a turn.
const MAX_QUEUE: Duration = Duration::from_secs(30);

/// A rate limiter. It gives out turns at a steady rate, and allows a burst after an idle period. It
/// never sleeps itself.
#[derive(Debug)]
pub struct Pace {
    gap: Duration,
    burst: Duration,
    /// The time by which the rate covers every turn that has been given out.
    earned_at: Mutex<Timestamp>,
}

impl Pace {
    /// `per_minute` turns a minute, of which `burst` may come at once. A rate of 0 is no limit.
    pub fn new(per_minute: u32, burst: u32) -> Self {
        let gap = Duration::from_mins(1).checked_div(per_minute).unwrap_or_default();
        Self { gap, burst: gap * burst, earned_at: Timestamp::UNIX_EPOCH.into() }
    }

    /// How long until a turn is available. This does not take a turn.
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
