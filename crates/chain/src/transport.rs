//! Carries a request to a node. Tests put an in-process chain behind the same trait.

use std::collections::HashMap;
use std::time::Duration;

use gangway_core::outbound::{Outbound, OutboundError};
use gangway_core::{Clock, async_trait};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use crate::rpc::is_batch;
use crate::{HttpSettings, NodeUrl, Pace};

/// Room for the largest block that nodes produce (2 MiB), should every byte of it need escaping.
const MAX_REPLY_BYTES: usize = 32 * 1024 * 1024;

/// A batch whose reply is larger is asked for again in parts, which bounds a catch-up's memory.
pub(crate) const MAX_BATCH_REPLY_BYTES: usize = 1_536 * 1024;

/// The defaults suit a transport that answers at once, in a run that is replayed from a seed.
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

/// The real thing: HTTP, with a deadline, a cap on replies and a request rate for each node.
pub struct HttpTransport {
    settings: HttpSettings,
    outbound: Outbound,
    clock: Clock,
    paces: Mutex<HashMap<NodeUrl, Pace>>,
}

impl HttpTransport {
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
