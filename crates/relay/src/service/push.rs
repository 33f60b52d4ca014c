//! Delivers one web push message.
//!
//! Strangers choose the endpoints. So only public addresses are called, and an endpoint that fails
//! costs its subscription, and raises no alert.

use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use gangway_core::db::{Database, DbError};
use gangway_core::outbound::{OutboundError, Reply, Restricted};
use gangway_core::outbox::{Delivery, Handler, Undelivered};
use gangway_core::{Clock, async_trait, urls};
use gangway_web::Context;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use crate::domain::message::Message;
use crate::settings::PushSettings;
use crate::store::{self, Subscription};

pub(crate) const CHANNEL: &str = "relay.push";

/// How long a push service keeps a message for a browser that is offline.
const TTL: Duration = Duration::from_hours(4);
const ATTEMPTS_PER_MESSAGE: u32 = 3;
const SEND_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 16 * 1024;

/// What the outbox holds: one message for one subscription.
#[derive(Serialize, Deserialize)]
pub(crate) struct Push {
    pub account: String,
    pub endpoint: String,
    pub message: Message,
}

/// Delivers the outbox's push messages.
#[derive(Clone)]
pub(crate) struct Pusher {
    pub settings: PushSettings,
    db: Database,
    clock: Clock,
    client: Restricted,
    is_allowed: fn(IpAddr) -> bool,
}

impl Pusher {
    pub(crate) fn new(
        settings: PushSettings,
        is_allowed: fn(IpAddr) -> bool,
        context: &Context,
    ) -> Result<Self, OutboundError> {
        let client = Restricted::through(settings.proxy.as_ref(), is_allowed)?;
        Ok(Self {
            settings,
            db: context.db.clone(),
            clock: context.clock.clone(),
            client,
            is_allowed,
        })
    }

    /// Whether `endpoint` may be called, judging by the URL alone. The HTTP client checks the
    /// addresses of a host name at each delivery.
    pub(super) fn may_call(&self, endpoint: &str) -> bool {
        let Ok(url) = urls::parse_secure(endpoint) else { return false };
        let address = match url.host() {
            Some(Host::Ipv4(address)) => Some(address.into()),
            Some(Host::Ipv6(address)) => Some(address.into()),
            Some(Host::Domain(name)) => urls::is_local_host(name.trim_end_matches('.'))
                .then_some(Ipv4Addr::LOCALHOST.into()),
            None => return false,
        };
        !urls::has_credentials(&url) && address.is_none_or(self.is_allowed)
    }

    async fn send(&self, to: &Subscription, message: &Message) -> anyhow::Result<Reply> {
        let body = to.keys.encrypt(&serde_json::to_vec(message)?)?;
        let authorization =
            self.settings.vapid.authorization(&Url::parse(&to.endpoint)?, self.clock.now())?;
        let request = (self.client.post(&to.endpoint, "application/octet-stream", body)?)
            .header("authorization", &authorization)
            .header("content-encoding", "aes128gcm")
            .header("ttl", &TTL.as_secs().to_string());
        Ok(request.timeout(SEND_TIMEOUT).max_reply_bytes(MAX_REPLY_BYTES).send().await?)
    }

    /// Counts a failure, or clears the count. Too many failures end the subscription.
    async fn record(
        &self,
        Push { account, endpoint, .. }: &Push,
        outcome: Outcome,
    ) -> Result<(), DbError> {
        let mut tx = self.db.write().await?;
        let Some(subscription) = store::subscription(&mut tx, account, endpoint).await? else {
            return Ok(());
        };
        let failures = if outcome == Outcome::Delivered { 0 } else { subscription.failures + 1 };
        if outcome == Outcome::Gone || failures >= self.settings.max_failures {
            store::unsubscribe(&mut tx, account, endpoint).await?;
        } else {
            store::set_failures(&mut tx, account, endpoint, failures).await?;
        }
        tx.commit().await
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Delivered,
    Failed,
    /// The browser has ended the subscription.
    Gone,
}

#[async_trait]
impl Handler for Pusher {
    async fn deliver(&self, delivery: &Delivery) -> Result<(), Undelivered> {
        let push: Push = delivery.read()?;
        let found =
            store::subscription(&mut self.db.read().await?, &push.account, &push.endpoint).await?;
        let is_fresh = push.message.event_at + self.settings.max_age >= self.clock.now();
        let Some(subscription) = found.filter(|_| is_fresh) else { return Ok(()) };

        let may_retry = delivery.attempt < ATTEMPTS_PER_MESSAGE;
        let outcome = match self.send(&subscription, &push.message).await {
            Ok(reply) if reply.is_success() => Outcome::Delivered,
            Ok(Reply { status: 404 | 410, .. }) => Outcome::Gone,
            Ok(reply) if reply.is_transient() && may_retry => {
                return Err(Undelivered::Later(format!(
                    "the push service answered {}",
                    reply.status
                )));
            }
            Err(error) if may_retry => return Err(Undelivered::Later(error.to_string())),
            _ => Outcome::Failed,
        };
        if outcome != Outcome::Delivered || subscription.failures > 0 {
            self.record(&push, outcome).await?;
        }
        Ok(())
    }
}
