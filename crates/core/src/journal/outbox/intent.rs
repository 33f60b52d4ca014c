//! An intent, as it is built, stored and delivered. An intent that could never be sent is refused
//! before it is stored.

use std::fmt::Display;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{MAX_LIFETIME, Queued};
use crate::db::{DbError, FromRow, Sql};
use crate::outbound::OutboundError;
use crate::{Id, Tenant, sql};

const MAX_PAYLOAD_BYTES: usize = 256 * 1024;

/// A message for one channel, ready to be enqueued.
#[derive(Clone)]
#[must_use]
pub struct Intent {
    pub(super) channel: &'static str,
    pub(super) subject: String,
    pub(super) payload: String,
    pub(super) lifetime: Duration,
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
        Ok(Self { channel, subject: String::new(), payload, lifetime: MAX_LIFETIME })
    }

    /// The opaque id concerned, by which [`Outbox::erase`](super::Outbox::erase) finds it.
    pub fn about(self, subject: impl Display) -> Self {
        Self { subject: subject.to_string(), ..self }
    }

    /// Shortens its lifetime from the default of 24 hours. Use it for a code that soon expires.
    pub fn expires_in(self, lifetime: Duration) -> Self {
        Self { lifetime: lifetime.min(MAX_LIFETIME), ..self }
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
                                      expires_at, due_at, error)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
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
        )
    }
}

impl From<Message> for Queued {
    fn from(message: Message) -> Self {
        let Message { id, channel, subject, attempts, created_at, due_at, error, .. } = message;
        Self { id, channel, subject, attempts, created_at, due_at, error }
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
    /// Makes one attempt, within 30 s. After a crash the same intent may come again, so use its id
    /// as an idempotency key.
    ///
    /// # Errors
    ///
    /// [`Undelivered::Later`] to have it retried, or [`Undelivered::Refused`] to leave it to an
    /// operator.
    async fn deliver(&self, delivery: &Delivery) -> Result<(), Undelivered>;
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
