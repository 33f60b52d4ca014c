//! Effects that follow a commit. An intent is stored in the transaction that calls for it, and the
//! [`Relay`] delivers it at least once. An intent that could never be sent is refused first. The
//! e-mails and text messages of one recipient are delivered in the order in which they were stored.
//!
//! ```
//! # use gangway_core::{Clock, Random, mail::Email, outbox::{Intent, Outbox}};
//! # #[tokio::main]
//! # async fn main() -> anyhow::Result<()> {
//! # let store = gangway_core::testing::TestDatabase::sqlite();
//! # let db = store.open(&[]).await;
//! # let outbox = Outbox::new(Clock::system(), Random::system());
//! let email = Email::new("bo@example.com".parse()?, "Your order is ready")
//!     .paragraph("Thank you for waiting.")
//!     .action("See the order", "https://shop.example.com/orders/7".parse()?);
//! let mut tx = db.write().await?;
//! // … the change, and its ledger entry …
//! outbox.enqueue(&mut tx, Intent::email(&email)?.about("order-7")).await?;
//! tx.commit().await?;
//! # Ok(())
//! # }
//! ```

pub(crate) mod relay;

use std::fmt::Display;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::relay::{Handlers, Relay};
use crate::db::{DbError, FromRow, ReadTx, Sql, WriteTx};
use crate::outbound::OutboundError;
use crate::{Clock, Id, Random, Tenant, sql};

/// No longer than providers remember an idempotency key.
const MAX_LIFETIME: Duration = Duration::from_hours(24);

/// The outbox of whichever tenant a transaction belongs to.
#[derive(Clone, Debug)]
pub struct Outbox {
    clock: Clock,
    random: Random,
}

/// How many intents are undelivered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Depth {
    /// Those that the relay will try.
    pub waiting: u64,
    /// Those that it has given up on.
    pub failed: u64,
}

/// An undelivered intent, as an operator may see it.
#[derive(Clone, Debug, PartialEq, Eq, FromRow)]
#[non_exhaustive]
pub struct Queued {
    /// Its id.
    pub id: Id,
    /// Its channel.
    pub channel: String,
    /// What it is about.
    pub subject: String,
    /// Its address or number, which is personal data. Empty if it has none.
    pub recipient: String,
    /// Its [kind](Intent::kind). Empty if it was given none.
    pub kind: String,
    /// How often it has been tried.
    pub attempts: u32,
    /// When it was enqueued.
    pub created_at: Timestamp,
    /// When it is tried next. `None` once the relay has given up.
    pub due_at: Option<Timestamp>,
    /// Why the last attempt failed.
    pub error: Option<String>,
    expires_at: Timestamp,
    is_perishable: bool,
    is_claimed: bool,
}

impl Queued {
    /// Whether its link or code has expired, so that it will never be sent.
    pub fn has_perished(&self, now: Timestamp) -> bool {
        self.is_perishable && self.expires_at <= now
    }

    /// Whether [`Outbox::retry`] would take it: it has failed, or waits for its next attempt.
    pub fn can_be_retried(&self, now: Timestamp) -> bool {
        !self.is_claimed && !self.has_perished(now) && self.due_at.is_none_or(|at| at > now)
    }
}

impl Outbox {
    /// A handle that holds no state.
    pub fn new(clock: Clock, random: Random) -> Self {
        Self { clock, random }
    }

    /// Stores `intent`, and returns its id. It is delivered only if `tx` commits.
    ///
    /// # Errors
    ///
    /// If the statement fails. `tx` must then be dropped.
    pub async fn enqueue(&self, tx: &mut WriteTx, intent: Intent) -> Result<Id, DbError> {
        let message = self.message(tx.tenant(), intent);
        tx.execute(message.insert()).await.map(|_| message.id)
    }

    /// Builds the message that [`enqueue`](Self::enqueue) stores, for a store that is not SQL.
    pub fn message(&self, tenant: &Tenant, intent: Intent) -> Message {
        let Intent { channel, subject, recipient, kind, payload, lifetime } = intent;
        let now = self.clock.now();
        Message {
            id: Id::generate(&self.clock, &self.random),
            tenant: tenant.clone(),
            channel: channel.to_owned(),
            subject,
            recipient,
            kind: kind.to_owned(),
            payload,
            attempts: 0,
            created_at: now,
            expires_at: self.clock.after(lifetime.unwrap_or(MAX_LIFETIME)),
            is_perishable: lifetime.is_some(),
            is_claimed: false,
            due_at: Some(now),
            error: None,
        }
    }

    /// What [`retry`](Self::retry) makes of `message`, for a store that is not SQL. `None` if it
    /// cannot be retried.
    pub fn renewed(&self, mut message: Message) -> Option<Message> {
        let now = self.clock.now();
        if !Queued::from(message.clone()).can_be_retried(now) {
            return None;
        }
        if message.due_at.replace(now).is_none() {
            message.attempts = 0;
            if !message.is_perishable {
                message.expires_at = self.clock.after(MAX_LIFETIME);
            }
        }
        Some(message)
    }

    /// Up to `limit` undelivered intents whose ids follow `after`, oldest first.
    pub async fn list(
        &self,
        tx: &mut ReadTx,
        after: Option<Id>,
        limit: u32,
    ) -> Result<Vec<Queued>, DbError> {
        list(tx, after, limit).await
    }

    /// Makes an intent due now, and gives a failed one another 24 hours. One that was given
    /// [a lifetime](Intent::expires_in) gets no more time. Returns whether there was one with this
    /// id that [can be retried](Queued::can_be_retried).
    pub async fn retry(&self, tx: &mut WriteTx, id: Id) -> Result<bool, DbError> {
        Ok(self.renew(tx, Some(id)).await? == 1)
    }

    /// Retries the intent `id`, or all of the tenant's. Returns how many were retried.
    pub(crate) async fn renew(&self, tx: &mut WriteTx, id: Option<Id>) -> Result<u64, DbError> {
        let statement = sql!(
            "UPDATE core_outbox SET due_at = $3,
                 attempts = CASE WHEN due_at IS NULL THEN 0 ELSE attempts END,
                 expires_at = CASE WHEN due_at IS NULL AND is_perishable = 0 THEN $4
                                   ELSE expires_at END
             WHERE tenant = $1 AND id = COALESCE($2, id) AND is_claimed = 0
                 AND (is_perishable = 0 OR expires_at > $3) AND (due_at IS NULL OR due_at > $3)",
            tx.tenant(),
            id,
            self.clock.now(),
            self.clock.after(MAX_LIFETIME),
        );
        tx.execute(statement).await
    }

    /// Deletes every undelivered intent about `subject`, and returns how many there were.
    pub async fn erase(&self, tx: &mut WriteTx, subject: &str) -> Result<u64, DbError> {
        let statement = sql!(
            "DELETE FROM core_outbox WHERE tenant = $1 AND subject = $2",
            tx.tenant(),
            subject
        );
        tx.execute(statement).await
    }
}

pub(crate) async fn list(
    tx: &mut ReadTx,
    after: Option<Id>,
    limit: u32,
) -> Result<Vec<Queued>, DbError> {
    let query = sql!(
        "SELECT id, channel, subject, recipient, kind, attempts, created_at, due_at, error,
                expires_at, is_perishable, is_claimed
         FROM core_outbox WHERE tenant = $1 AND id > COALESCE($2, '') ORDER BY id LIMIT $3",
        tx.tenant(),
        after,
        limit,
    );
    tx.all(query).await
}

const MAX_PAYLOAD_BYTES: usize = 256 * 1024;

/// A message for one channel, ready to be enqueued.
#[derive(Clone)]
#[must_use]
pub struct Intent {
    channel: &'static str,
    subject: String,
    recipient: String,
    kind: &'static str,
    payload: String,
    lifetime: Option<Duration>,
}

/// The message, or its address or link, cannot be sent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidIntent(String);

impl InvalidIntent {
    pub(crate) fn new(why: &str) -> Self {
        Self(why.to_owned())
    }
}

impl Intent {
    /// An intent for the [`Handler`] of `channel`, which is a dotted name such as `shop.restock`.
    ///
    /// # Errors
    ///
    /// If `channel` is not one ASCII word, or if `payload` is not JSON of at most 256 KiB.
    pub fn new(channel: &'static str, payload: &impl Serialize) -> Result<Self, InvalidIntent> {
        if channel.is_empty() || !channel.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(InvalidIntent(format!("the channel `{channel}` is not one ASCII word")));
        }
        let payload =
            serde_json::to_string(payload).map_err(|why| InvalidIntent(why.to_string()))?;
        if payload.len() > MAX_PAYLOAD_BYTES {
            let why = format!("the message is over the limit of {MAX_PAYLOAD_BYTES} bytes");
            return Err(InvalidIntent(why));
        }
        let (subject, recipient, kind) = Default::default();
        Ok(Self { channel, subject, recipient, kind, payload, lifetime: None })
    }

    /// It waits for the earlier messages to the same address or number.
    pub(crate) fn to(self, recipient: impl Display) -> Self {
        Self { recipient: recipient.to_string(), ..self }
    }

    /// What the console calls it while it is undelivered, such as "Receipt". Its words are never
    /// shown there.
    pub fn kind(self, kind: &'static str) -> Self {
        Self { kind, ..self }
    }

    /// The opaque id concerned, by which [`Outbox::erase`](super::Outbox::erase) finds it.
    pub fn about(self, subject: impl Display) -> Self {
        Self { subject: subject.to_string(), ..self }
    }

    /// It is never sent after this time, of up to 24 hours, even if an operator retries it. Use it
    /// for a link or a code that expires.
    pub fn expires_in(self, lifetime: Duration) -> Self {
        Self { lifetime: Some(lifetime.min(MAX_LIFETIME)), ..self }
    }
}

/// All that a store keeps of an undelivered intent.
#[derive(Clone, PartialEq, Eq, FromRow)]
pub struct Message {
    /// Its id.
    pub id: Id,
    /// The tenant that enqueued it.
    pub tenant: Tenant,
    /// Its channel.
    pub channel: String,
    /// What it is about.
    pub subject: String,
    /// Its address or number. Empty if it has none.
    pub recipient: String,
    /// Its [kind](Intent::kind).
    pub kind: String,
    /// Whether it was given [a lifetime](Intent::expires_in).
    pub is_perishable: bool,
    /// Whether an attempt has begun and not ended.
    pub is_claimed: bool,
    /// Its payload, as JSON.
    pub payload: String,
    /// How often it has been tried.
    pub attempts: u32,
    /// When it was enqueued.
    pub created_at: Timestamp,
    /// When the relay gives up.
    pub expires_at: Timestamp,
    /// When it is tried next. `None` once the relay has given up.
    pub due_at: Option<Timestamp>,
    /// Why the last attempt failed.
    pub error: Option<String>,
}

impl Message {
    pub(crate) fn insert(&self) -> Sql {
        sql!(
            "INSERT INTO core_outbox (id, tenant, channel, subject, payload, attempts, created_at,
                                      expires_at, due_at, error, recipient, kind, is_perishable,
                                      is_claimed)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)",
            self.id,
            self.tenant,
            self.channel,
            self.subject,
            self.payload,
            self.attempts,
            self.created_at,
            self.expires_at,
            self.due_at,
            self.error,
            self.recipient,
            self.kind,
            self.is_perishable,
            self.is_claimed,
        )
    }
}

impl From<Message> for Queued {
    fn from(message: Message) -> Self {
        Self {
            id: message.id,
            channel: message.channel,
            subject: message.subject,
            recipient: message.recipient,
            kind: message.kind,
            attempts: message.attempts,
            created_at: message.created_at,
            due_at: message.due_at,
            error: message.error,
            expires_at: message.expires_at,
            is_perishable: message.is_perishable,
            is_claimed: message.is_claimed,
        }
    }
}

impl From<Message> for Delivery {
    fn from(message: Message) -> Self {
        let Message { id, tenant, channel, payload, attempts, expires_at, .. } = message;
        Self { id, tenant, channel, payload, attempt: attempts, expires_at }
    }
}

/// Delivers the intents of one channel.
#[async_trait]
pub trait Handler: Send + Sync + 'static {
    /// Makes one attempt, within 100 s. After a crash the same intent may come again, so use its id
    /// as an idempotency key.
    ///
    /// # Errors
    ///
    /// [`Undelivered`] says whether it is retried, or left to an operator.
    async fn deliver(&self, delivery: &Delivery) -> Result<(), Undelivered>;

    /// The longest wait after [`Undelivered::Later`]. The first is 5 s, and each is twice the last.
    fn slowest_retry(&self) -> Duration {
        Duration::from_hours(1)
    }
}

/// One attempt at an intent.
#[derive(Clone, FromRow)]
pub struct Delivery {
    /// The intent's id, the same in every attempt.
    pub id: Id,
    /// The tenant that enqueued it.
    pub tenant: Tenant,
    /// Its channel.
    pub channel: String,
    /// Its payload, as JSON.
    pub payload: String,
    /// The number of this attempt, from 1.
    #[row(column = "attempts")]
    pub attempt: u32,
    /// When the relay gives up.
    pub expires_at: Timestamp,
}

impl Delivery {
    /// The payload, as the type that was enqueued.
    ///
    /// # Errors
    ///
    /// [`Undelivered::Refused`] if the payload is not a `T`.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, Undelivered> {
        // The parser's own error may quote the payload.
        serde_json::from_str(&self.payload)
            .map_err(|_| Undelivered::Refused("the payload is not of this channel's type".into()))
    }
}

/// Why an attempt failed, in words that hold no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Undelivered {
    /// A later attempt may succeed.
    #[error("{0}")]
    Later(String),
    /// The provider takes no message at present. The channel's messages wait, and one is tried
    /// every 5 s. Once the provider answers, all the others follow.
    #[error("{0}")]
    Unavailable(String),
    /// No attempt will succeed until an operator acts.
    #[error("{0}")]
    Refused(String),
}

impl From<OutboundError> for Undelivered {
    fn from(error: OutboundError) -> Self {
        Self::Later(error.to_string())
    }
}

impl From<DbError> for Undelivered {
    fn from(error: DbError) -> Self {
        Self::Later(error.to_string())
    }
}
