//! What is to be delivered. An intent that could never be sent is refused before it is stored.

use std::fmt::Display;
use std::time::Duration;

use serde::Serialize;

use super::MAX_LIFETIME;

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
    /// `payload`, as up to 256 KiB of JSON, for the [`Handler`](super::Handler) of `channel`: a
    /// dotted name such as `shop.restock`.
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

    /// Gives up sooner than after 24 hours, as for a code that is of no use later.
    pub fn expires_in(self, lifetime: Duration) -> Self {
        Self { lifetime: lifetime.min(MAX_LIFETIME), ..self }
    }
}
