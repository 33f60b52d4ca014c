//! Undelivered intents as documents.

use gangway_core::db::DbError;
use gangway_core::outbox::Message;
use serde_json::Value;

use super::client::Snapshot;
use super::fields::{Field, Fields};
use super::layout;
use super::write::Write;

/// Follows from `due_at`, and is stored since no query finds the documents that lack a field.
#[derive(Clone, Copy)]
pub(super) enum State {
    Waiting,
    Failed,
}

impl State {
    fn name(self) -> String {
        String::from(match self {
            Self::Waiting => "waiting",
            Self::Failed => "failed",
        })
    }

    pub(super) fn encode(self) -> Value {
        self.name().encode()
    }
}

pub(super) fn put(message: &Message) -> Result<Write, DbError> {
    layout::check_indexed("a subject", message.subject.len())?;
    let state = if message.due_at.is_some() { State::Waiting } else { State::Failed };
    let fields = Fields::default()
        .with("id", &message.id)
        .with("tenant", &message.tenant)
        .with("channel", &message.channel)
        .with("subject", &message.subject)
        .with("payload", &message.payload)
        .with("attempts", &message.attempts)
        .with("created_at", &message.created_at)
        .with("expires_at", &message.expires_at)
        .with("state", &state.name())
        .maybe("due_at", message.due_at.as_ref())
        .maybe("error", message.error.as_ref());
    Ok(Write::put(layout::message(message.id), fields))
}

pub(super) fn read(Snapshot { fields, .. }: &Snapshot) -> Result<Message, DbError> {
    Ok(Message {
        id: fields.get("id")?,
        tenant: fields.get("tenant")?,
        channel: fields.get("channel")?,
        subject: fields.get("subject")?,
        payload: fields.get("payload")?,
        attempts: fields.get("attempts")?,
        created_at: fields.get("created_at")?,
        expires_at: fields.get("expires_at")?,
        due_at: fields.optional("due_at")?,
        error: fields.optional("error")?,
    })
}
