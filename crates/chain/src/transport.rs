//! Carries a request to a node. Tests put an in-process chain behind the same trait.

use std::collections::HashMap;
use std::time::Duration;

use gangway_core::outbound::{Outbound, OutboundError};
use gangway_core::{Clock, async_trait};
use parking_lot::Mutex;

use crate::rpc::is_batch;
use crate::{HttpSettings, NodeUrl, Pace};

/// Room for the largest block that nodes produce (2 MiB), should every byte of it need escaping.
const MAX_REPLY_BYTES: usize = 32 * 1024 * 1024;

/// A batch whose reply is larger is asked for again in parts, which bounds a catch-up's memory.
pub(crate) const MAX_BATCH_REPLY_BYTES: usize = 1_536 * 1024;

#[async_trait]
pub trait Transport: Send + Sync {
    /// Sends `request` once.
    async fn post(&self, node: &NodeUrl, request: Vec<u8>) -> Result<HttpReply, OutboundError>;

    /// Whether long replies may be read on other threads. The order of later requests then varies,
    /// which a run that is to be replayed from a seed cannot have.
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
    pub fn new(settings: HttpSettings, outbound: Outbound, clock: Clock) -> Self {
        Self { settings, outbound, clock, paces: Mutex::default() }
    }

    fn wait_for_turn(&self, node: &NodeUrl) -> Option<Duration> {
        let per_second = self.settings.max_requests_per_second;
        let mut paces = self.paces.lock();
        let pace =
            paces.entry(node.clone()).or_insert_with(|| Pace::new(per_second * 60, per_second));
        pace.take(self.clock.now(), self.settings.timeout)
    }
}

#[async_trait]
impl Transport for HttpTransport {
    async fn post(&self, node: &NodeUrl, request: Vec<u8>) -> Result<HttpReply, OutboundError> {
        match self.wait_for_turn(node) {
            Some(Duration::ZERO) => {}
            Some(wait) => tokio::time::sleep(wait).await,
            None => return Err(OutboundError::NotSent("too many requests are queued".to_owned())),
        }
        let max_reply_bytes =
            if is_batch(&request) { MAX_BATCH_REPLY_BYTES } else { MAX_REPLY_BYTES };
        let reply = (self.outbound.post(node.as_str(), "application/json", request))
            .header("user-agent", &self.settings.user_agent)
            .timeout(self.settings.timeout)
            .max_reply_bytes(max_reply_bytes)
            .send()
            .await?;
        let retry_after = reply.retry_after(self.clock.now());
        Ok(HttpReply { status: reply.status, retry_after, body: reply.body })
    }

    fn allows_threads(&self) -> bool {
        true
    }
}
