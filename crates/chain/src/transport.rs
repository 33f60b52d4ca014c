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

/// The wait for the next block, if one witness misses its slot.
const NEXT_BLOCK: Duration = Duration::from_secs(6);

/// Sends requests to nodes. The default methods suit a transport that answers at once, in a run
/// that is replayed from a seed.
#[async_trait]
pub trait Transport: Send + Sync {
    /// Sends `request`, which a node may safely get twice.
    async fn post(&self, node: &NodeUrl, request: Vec<u8>) -> Result<HttpReply, OutboundError>;

    /// As [`Self::post`], for a request that the node answers only after its next block.
    async fn post_and_wait_for_a_block(
        &self,
        node: &NodeUrl,
        request: Vec<u8>,
    ) -> Result<HttpReply, OutboundError> {
        self.post(node, request).await
    }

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

    async fn send(
        &self,
        node: &NodeUrl,
        request: Vec<u8>,
        timeout: Duration,
    ) -> Result<HttpReply, OutboundError> {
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
            .timeout(timeout)
            .max_reply_bytes(max_reply_bytes)
            .send()
            .await?;
        let retry_after = reply.retry_after(self.clock.now());
        Ok(HttpReply { status: reply.status, retry_after, body: reply.body })
    }
}

#[async_trait]
impl Transport for HttpTransport {
    async fn post(&self, node: &NodeUrl, request: Vec<u8>) -> Result<HttpReply, OutboundError> {
        self.send(node, request, self.settings.timeout).await
    }

    async fn post_and_wait_for_a_block(
        &self,
        node: &NodeUrl,
        request: Vec<u8>,
    ) -> Result<HttpReply, OutboundError> {
        self.send(node, request, self.settings.timeout + NEXT_BLOCK).await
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

/// A rate limiter. It gives out turns at a steady rate, and allows a burst after an idle period. It
/// never sleeps itself.
#[derive(Debug)]
pub struct Pace {
    gap: Duration,
    burst: Duration,
    debt: Mutex<Debt>,
}

/// How long the rate needs, from a moment on, to cover every turn that has been given out. It is
/// kept as a length, so that setting the clock back makes no one wait longer.
#[derive(Clone, Copy, Debug, Default)]
struct Debt {
    length: Duration,
    from: Timestamp,
}

impl Debt {
    fn at(self, now: Timestamp) -> Duration {
        self.length.saturating_sub(now.duration_since(self.from).try_into().unwrap_or_default())
    }
}

impl Pace {
    /// `per_minute` turns a minute, of which `burst` may come at once. A rate of 0 is no limit.
    pub fn new(per_minute: u32, burst: u32) -> Self {
        let gap = Duration::from_mins(1).checked_div(per_minute).unwrap_or_default();
        Self { gap, burst: gap * burst, debt: Mutex::default() }
    }

    /// How long until a turn is available. This does not take a turn.
    pub fn next_turn_in(&self, now: Timestamp) -> Duration {
        self.wait_after(self.debt.lock().at(now))
    }

    /// Takes a turn and says how long to wait for it, unless that would be longer than `patience`.
    pub fn take(&self, now: Timestamp, patience: Duration) -> Option<Duration> {
        let mut debt = self.debt.lock();
        let owed = debt.at(now);
        let wait = Some(self.wait_after(owed)).filter(|wait| *wait <= patience);
        *debt = Debt { length: if wait.is_some() { owed + self.gap } else { owed }, from: now };
        wait
    }

    fn wait_after(&self, owed: Duration) -> Duration {
        (owed + self.gap).saturating_sub(self.burst)
    }
}
