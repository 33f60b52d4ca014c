//! The far side of a channel.

use async_trait::async_trait;
use jiff::Timestamp;
use serde::de::DeserializeOwned;

use crate::db::{DbError, FromRow, Row};
use crate::outbound::OutboundError;
use crate::{Id, Tenant};

/// Delivers the intents of one channel.
#[async_trait]
pub trait Handler: Send + Sync + 'static {
    /// Makes one attempt, within 30 s. After a crash the same intent may come again: its id serves
    /// as an idempotency key.
    async fn deliver(&self, delivery: &Delivery) -> Result<(), Undelivered>;
}

/// One attempt at an intent.
#[derive(Clone)]
pub struct Delivery {
    /// The intent's id, the same in every attempt.
    pub id: Id,
    /// Whose intent it is.
    pub tenant: Tenant,
    /// Its channel.
    pub channel: String,
    /// Its payload, as JSON.
    pub payload: String,
    /// The number of this attempt, from 1.
    pub attempt: u32,
    /// When the relay gives up.
    pub expires_at: Timestamp,
}

impl Delivery {
    /// The payload, as the type that was enqueued.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, Undelivered> {
        // The parser's own words may quote the payload.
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
    /// No attempt will, until a person has looked.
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

impl FromRow for Delivery {
    fn from_row(row: &Row) -> Result<Self, DbError> {
        Ok(Self {
            id: row.get("id")?,
            tenant: row.get("tenant")?,
            channel: row.get("channel")?,
            payload: row.get("payload")?,
            attempt: row.get("attempts")?,
            expires_at: row.get("expires_at")?,
        })
    }
}
