//! Effects that follow a commit. An intent is stored in the transaction that calls for it, and the
//! [`Relay`] delivers it at least once. An intent that could never be sent is refused first. The
//! e-mails and text messages of one recipient are delivered in the order in which they were stored.
//!
//! An intent can be given [a time](Intent::at), and [a key](Intent::key) by which the app
//! [cancels](Outbox::cancel) it. Until its time it holds up no other, and is no backlog.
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
//!
//! # let tomorrow = Clock::system().after(std::time::Duration::from_hours(24));
//! let reminder = Intent::email(&email)?.at(tomorrow).key("reminder/order-7");
//! outbox.enqueue(&mut tx, reminder).await?;
//! assert_eq!(outbox.cancel(&mut tx, "reminder/order-7").await?, 1);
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
/// Every store can index this many.
const MAX_KEY_BYTES: usize = 1024;

/// The outbox of whichever tenant a transaction belongs to.
#[derive(Clone, Debug)]
pub struct Outbox {
    clock: Clock,
    random: Random,
}

/// How many intents are undelivered, apart from the [`Scheduled`] ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Depth {
    /// Those that the relay will try.
    pub waiting: u64,
    /// Those that it has given up on.
    pub failed: u64,
}

/// How many intents were given [a time](Intent::at), and have not been tried.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Scheduled {
    /// Those whose time has not come.
    pub ahead: u64,
    /// Those that are due, and wait for the relay as any other does.
    pub due: u64,
}

/// Which of a tenant's undelivered intents to cancel.
#[derive(Clone, Copy, Debug)]
pub enum Selection<'a> {
    /// The one with this id.
    Id(Id),
    /// Those with this [key](Intent::key).
    Key(&'a str),
    /// Those [about](Intent::about) this subject.
    About(&'a str),
    /// Those to this address in lower case, this number, or the user with this id.
    To(&'a str),
}

impl Selection<'_> {
    /// Deletes the intents, and returns how many there were.
    pub(crate) async fn delete(self, tx: &mut WriteTx) -> Result<u64, DbError> {
        let tenant = tx.tenant();
        let statement = match self {
            Self::Id(id) => {
                sql!("DELETE FROM core_outbox WHERE tenant = $1 AND id = $2", tenant, id)
            }
            Self::Key(key) => {
                sql!("DELETE FROM core_outbox WHERE tenant = $1 AND cancel_key = $2", tenant, key)
            }
            Self::About(it) => {
                sql!("DELETE FROM core_outbox WHERE tenant = $1 AND subject = $2", tenant, it)
            }
            Self::To(it) => {
                sql!("DELETE FROM core_outbox WHERE tenant = $1 AND recipient = $2", tenant, it)
            }
        };
        tx.execute(statement).await
    }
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
    /// Its address or number, which is personal data, or its user's id. Empty if it has none.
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
    /// Its [key](Intent::key).
    #[row(column = "cancel_key")]
    pub key: Option<String>,
    /// Whether it was given [a time](Intent::at), and has not been tried.
    pub is_scheduled: bool,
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
        !self.is_claimed
            && !self.is_scheduled
            && !self.has_perished(now)
            && self.due_at.is_none_or(|at| at > now)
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
    /// If its key is over 1,024 bytes, or the statement fails. `tx` must then be dropped.
    pub async fn enqueue(&self, tx: &mut WriteTx, intent: Intent) -> Result<Id, DbError> {
        let message = self.message(tx.tenant(), intent);
        if message.key.as_ref().is_some_and(|key| key.len() > MAX_KEY_BYTES) {
            let why = format!("a message's key is over the limit of {MAX_KEY_BYTES} bytes");
            return Err(DbError::Value(why));
        }
        tx.execute(message.insert()).await.map(|_| message.id)
    }

    /// Deletes every undelivered intent with this [key](Intent::key), if `tx` commits. Returns how
    /// many there were. An attempt that has already begun may still deliver its message, but none
    /// follows it.
    ///
    /// # Errors
    ///
    /// If the statement fails. `tx` must then be dropped.
    pub async fn cancel(&self, tx: &mut WriteTx, key: impl Display) -> Result<u64, DbError> {
        Selection::Key(&key.to_string()).delete(tx).await
    }

    /// Builds the message that [`enqueue`](Self::enqueue) stores, for a store that is not SQL.
    pub fn message(&self, tenant: &Tenant, intent: Intent) -> Message {
        let Intent { channel, subject, recipient, kind, payload, lifetime, at, key } = intent;
        let now = self.clock.now();
        let due_at = at.map_or(now, |at| at.max(now));
        let expires_at = due_at.checked_add(lifetime.unwrap_or(MAX_LIFETIME));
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
            expires_at: expires_at.unwrap_or(Timestamp::MAX),
            is_perishable: lifetime.is_some(),
            is_claimed: false,
            is_scheduled: due_at > now,
            due_at: Some(due_at),
            error: None,
            key,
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
        list(tx, None, after, limit).await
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
             WHERE tenant = $1 AND id = COALESCE($2, id) AND is_claimed = 0 AND is_scheduled = 0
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
        Selection::About(subject).delete(tx).await
    }
}

/// Lists the scheduled intents, the others, or with `None` both.
pub(crate) async fn list(
    tx: &mut ReadTx,
    is_scheduled: Option<bool>,
    after: Option<Id>,
    limit: u32,
) -> Result<Vec<Queued>, DbError> {
    let query = sql!(
        "SELECT id, channel, subject, recipient, kind, attempts, created_at, due_at, error,
                expires_at, is_perishable, is_claimed, is_scheduled, cancel_key
         FROM core_outbox WHERE is_scheduled IN ($4, $5) AND tenant = $1 AND id > COALESCE($2, '')
         ORDER BY id LIMIT $3",
        tx.tenant(),
        after,
        limit,
        is_scheduled.unwrap_or(false),
        is_scheduled.unwrap_or(true),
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
    at: Option<Timestamp>,
    key: Option<String>,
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
        Self::with_room_for(0, channel, payload)
    }

    /// As [`new`](Self::new), for a payload of which `attached` bytes have a limit of their own.
    pub(crate) fn with_room_for(
        attached: usize,
        channel: &'static str,
        payload: &impl Serialize,
    ) -> Result<Self, InvalidIntent> {
        if channel.is_empty() || !channel.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(InvalidIntent(format!("the channel `{channel}` is not one ASCII word")));
        }
        let payload =
            serde_json::to_string(payload).map_err(|why| InvalidIntent(why.to_string()))?;
        if payload.len() > MAX_PAYLOAD_BYTES + attached {
            let why = format!("the message is over the limit of {MAX_PAYLOAD_BYTES} bytes");
            return Err(InvalidIntent(why));
        }
        let (subject, recipient, kind, lifetime, at, key) = Default::default();
        Ok(Self { channel, subject, recipient, kind, payload, lifetime, at, key })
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

    /// It is not sent before `time`, from which its lifetime then counts. A time that has passed
    /// means now. Until it is first tried, later messages to its recipient do not wait for it.
    pub fn at(self, time: Timestamp) -> Self {
        Self { at: Some(time), ..self }
    }

    /// The app's own name for it, of up to 1,024 bytes, by which [`Outbox::cancel`] finds it.
    /// Several intents may share a key, so to move one, cancel it and enqueue it again. Operators
    /// see the key, and all of a tenant's apps draw on the same names.
    pub fn key(self, key: impl Display) -> Self {
        Self { key: Some(key.to_string()), ..self }
    }

    /// It is never sent once it has been due for this long, up to 24 hours, even if an operator
    /// retries it. Use it for a link or a code that expires.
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
    /// Its address, its number or its user's id. Empty if it has none.
    pub recipient: String,
    /// Its [kind](Intent::kind).
    pub kind: String,
    /// Whether it was given [a lifetime](Intent::expires_in).
    pub is_perishable: bool,
    /// Whether an attempt has begun and not ended.
    pub is_claimed: bool,
    /// Whether it was given [a time](Intent::at), and has not been tried.
    pub is_scheduled: bool,
    /// Its [key](Intent::key).
    #[row(column = "cancel_key")]
    pub key: Option<String>,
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
                                      is_claimed, is_scheduled, cancel_key)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)",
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
            self.is_scheduled,
            self.key,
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
            is_scheduled: message.is_scheduled,
            key: message.key,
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
