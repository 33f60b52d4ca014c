//! Web push: who has subscribed, and the delivery of one message.
//!
//! Strangers choose the endpoints. So only public addresses are called, and an endpoint that fails
//! costs its subscription, and raises no alert.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use gangway_core::db::{Database, DbError};
use gangway_core::outbound::{OutboundError, Reply, Restricted};
use gangway_core::outbox::{Delivery, Handler, Undelivered};
use gangway_core::{Clock, Timestamp, async_trait, urls};
use gangway_graphene::{AccountName, Digest, Signature};
use gangway_web::Context;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use super::{HOUR, RelayState};
use crate::domain::encryption::BrowserKeys;
use crate::domain::limits::Client;
use crate::domain::message::{Category, Language, Message};
use crate::settings::PushSettings;
use crate::store::{self, Kind, Subscription};

pub(crate) const CHANNEL: &str = "relay.push";

const CALLS_PER_HOUR: u32 = 20;
const MAX_ENDPOINT_BYTES: usize = 2_048;
/// How far the time that a request signs may be from ours.
const MAX_SKEW_SECONDS: u64 = 300;
/// How long a push service keeps a message for a browser that is offline.
const TTL: Duration = Duration::from_hours(4);
const ATTEMPTS_PER_MESSAGE: u32 = 3;
const SEND_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 16 * 1024;

#[derive(Debug)]
pub(crate) enum PushRefusal {
    Disabled,
    RateLimited,
    NotJson,
    BadRequest,
    SignatureRequired,
    /// Holds the reason.
    SignatureInvalid(&'static str),
    Database(DbError),
}

impl From<DbError> for PushRefusal {
    fn from(error: DbError) -> Self {
        Self::Database(error)
    }
}

type Result<T> = std::result::Result<T, PushRefusal>;

/// An account's claim to an endpoint.
pub(crate) struct Claim {
    pub account: String,
    pub endpoint: String,
    pub signature: Option<String>,
    /// In Unix seconds.
    pub timestamp: Option<i64>,
}

/// What a browser asks for when it subscribes.
pub(crate) struct Preferences {
    pub p256dh: String,
    pub auth: String,
    pub locale: String,
    pub muted: BTreeSet<Category>,
}

impl RelayState {
    /// Returns when the subscription was first made.
    pub(crate) async fn subscribe(
        &self,
        client: Client,
        request: Result<(Claim, Preferences)>,
    ) -> Result<Timestamp> {
        let pusher = self.admit_push_call(Kind::Subscribe, client).await?;
        let (claim, Preferences { p256dh, auth, locale, muted }) = request?;
        let keys = BrowserKeys::parse(&p256dh, &auth).filter(|_| pusher.may_call(&claim.endpoint));
        let keys = keys.ok_or(PushRefusal::BadRequest)?;
        self.verify("subscribe", &claim).await?;

        let subscription = Subscription {
            account: claim.account,
            endpoint: claim.endpoint,
            keys,
            locale: Language::closest_to(&locale).locale.to_owned(),
            muted,
            failures: 0,
            created_at: self.clock.now(),
        };
        let mut tx = self.db.write().await?;
        let created_at = store::subscribe(&mut tx, &subscription).await?;
        tx.commit().await?;
        Ok(created_at)
    }

    pub(crate) async fn unsubscribe(&self, client: Client, claim: Result<Claim>) -> Result<()> {
        self.admit_push_call(Kind::Unsubscribe, client).await?;
        let claim = claim?;
        self.verify("unsubscribe", &claim).await?;
        let mut tx = self.db.write().await?;
        store::unsubscribe(&mut tx, &claim.account, &claim.endpoint).await?;
        Ok(tx.commit().await?)
    }

    async fn admit_push_call(&self, kind: Kind, client: Client) -> Result<&Pusher> {
        let pusher = self.pusher.as_ref().ok_or(PushRefusal::Disabled)?;
        let is_admitted = self.admit(kind, client, CALLS_PER_HOUR, HOUR).await?;
        is_admitted.then_some(pusher).ok_or(PushRefusal::RateLimited)
    }

    /// Checks that the account's first posting key signed `action` for this endpoint just now.
    async fn verify(
        &self,
        action: &str,
        Claim { account, endpoint, signature, timestamp }: &Claim,
    ) -> Result<()> {
        let invalid = PushRefusal::SignatureInvalid;
        let is_storable = endpoint.len() <= MAX_ENDPOINT_BYTES
            && endpoint.bytes().all(|it| it.is_ascii_graphic());
        let name: Option<AccountName> = account.parse().ok().filter(|_| is_storable);
        let name = name.ok_or(PushRefusal::BadRequest)?;
        let (signature, timestamp) =
            signature.as_ref().zip(*timestamp).ok_or(PushRefusal::SignatureRequired)?;
        if timestamp.abs_diff(self.clock.now().as_second()) > MAX_SKEW_SECONDS {
            return Err(invalid("timestamp_out_of_range"));
        }
        let signed =
            format!("morphit:push:{action}:{account}:{}:{timestamp}", Digest::of(endpoint));
        let signer =
            signature.parse().ok().and_then(|it: Signature| it.recover(Digest::of(signed)).ok());
        let signer = signer.ok_or(invalid("malformed_signature"))?;

        let answers = self.join.pool().accounts(&[&name]).await.ok();
        let key = answers.and_then(|answers| {
            answers
                .agreed(|all| all.get(&name).map(|it| it.posting.key_auths.keys().next().copied()))
        });
        let key = key.ok_or(invalid("chain_unreachable"))?.ok_or(invalid("unknown_account"))?;
        let key = key.ok_or(invalid("no_posting_key_on_chain"))?;
        (key == signer).then_some(()).ok_or(invalid("signature_mismatch"))
    }
}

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
    ) -> std::result::Result<Self, OutboundError> {
        let client = Restricted::through(settings.proxy.as_ref(), is_allowed)?;
        Ok(Self {
            settings,
            db: context.db.clone(),
            clock: context.clock.clone(),
            client,
            is_allowed,
        })
    }

    /// Whether `endpoint` may be called, judging by the URL alone. The HTTP client checks the addresses
    /// of a host name at each delivery.
    fn may_call(&self, endpoint: &str) -> bool {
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
        ending: Ending,
    ) -> std::result::Result<(), DbError> {
        let mut tx = self.db.write().await?;
        let Some(subscription) = store::subscription(&mut tx, account, endpoint).await? else {
            return Ok(());
        };
        let failures = if ending == Ending::Delivered { 0 } else { subscription.failures + 1 };
        if ending == Ending::Gone || failures >= self.settings.max_failures {
            store::unsubscribe(&mut tx, account, endpoint).await?;
        } else {
            store::set_failures(&mut tx, account, endpoint, failures).await?;
        }
        tx.commit().await
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Delivered,
    Failed,
    /// The browser has ended the subscription.
    Gone,
}

#[async_trait]
impl Handler for Pusher {
    async fn deliver(&self, delivery: &Delivery) -> std::result::Result<(), Undelivered> {
        let push: Push = delivery.read()?;
        let found =
            store::subscription(&mut self.db.read().await?, &push.account, &push.endpoint).await?;
        let is_fresh = push.message.event_at + self.settings.max_age >= self.clock.now();
        let Some(subscription) = found.filter(|_| is_fresh) else { return Ok(()) };

        let may_retry = delivery.attempt < ATTEMPTS_PER_MESSAGE;
        let ending = match self.send(&subscription, &push.message).await {
            Ok(reply) if reply.is_success() => Ending::Delivered,
            Ok(Reply { status: 404 | 410, .. }) => Ending::Gone,
            Ok(reply) if reply.is_transient() && may_retry => {
                return Err(Undelivered::Later(format!(
                    "the push service answered {}",
                    reply.status
                )));
            }
            Err(error) if may_retry => return Err(Undelivered::Later(error.to_string())),
            _ => Ending::Failed,
        };
        if ending != Ending::Delivered || subscription.failures > 0 {
            self.record(&push, ending).await?;
        }
        Ok(())
    }
}
