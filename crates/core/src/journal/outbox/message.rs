//! An intent as it is stored.

use jiff::Timestamp;

use super::{Delivery, Queued};
use crate::db::{DbError, FromRow, Row};
use crate::{Id, Tenant};

/// All that a store keeps of an undelivered intent.
#[derive(Clone, PartialEq, Eq)]
pub struct Message {
    /// Its id.
    pub id: Id,
    /// Whose it is.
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

impl FromRow for Message {
    fn from_row(row: &Row) -> Result<Self, DbError> {
        Ok(Self {
            id: row.get("id")?,
            tenant: row.get("tenant")?,
            channel: row.get("channel")?,
            subject: row.get("subject")?,
            payload: row.get("payload")?,
            attempts: row.get("attempts")?,
            created_at: row.get("created_at")?,
            expires_at: row.get("expires_at")?,
            due_at: row.get("due_at")?,
            error: row.get("error")?,
        })
    }
}
