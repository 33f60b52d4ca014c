//! Shares each reply among all who ask for it during one block.
//!
//! Those who ask while it is being fetched wait for that one call. A reply's bytes count against a
//! budget until its last reader has them, so slow readers cannot fill the memory.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use gangway_core::Timestamp;
use gangway_web::axum::body::Bytes;
use gangway_web::{Error, StatusCode};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore};

use super::bad_gateway;

const MAX_REPLIES: usize = 10_000;
/// This holds 10,000 entries of a busy account's history.
const MAX_REPLY_BYTES: usize = 16 << 20;
const BUDGET_BYTES: usize = 64 << 20;
/// Replies up to this size are outside the budget, so that long histories cannot keep anyone from
/// signing in.
const SMALL_BYTES: usize = 8 << 10;

pub(super) struct ReplyCache {
    current: Mutex<Replies>,
    budget: Arc<Semaphore>,
}

#[derive(Default)]
struct Replies {
    head: Option<u32>,
    since: Timestamp,
    by_question: HashMap<String, Arc<OnceCell<Result<Bytes, Error>>>>,
}

/// Where the chain stands when a question is asked.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    /// `None` while the nodes do not answer.
    pub head: Option<u32>,
    pub now: Timestamp,
    /// No reply is kept for longer, even if no new head is seen.
    pub block_interval: Duration,
}

impl ReplyCache {
    pub(super) fn new() -> Self {
        Self { current: Mutex::default(), budget: Arc::new(Semaphore::new(BUDGET_BYTES)) }
    }

    /// The reply to `question`, which `fetch` makes if there is none yet. An error is shared too,
    /// unless it is a 429, which is about the one who asked.
    pub(super) async fn get(
        &self,
        question: String,
        moment: Moment,
        fetch: impl Future<Output = Result<String, Error>>,
    ) -> Result<Bytes, Error> {
        let cell = {
            let mut current = self.current.lock();
            let is_fresh = current.head == moment.head
                && moment.now.duration_since(current.since).unsigned_abs() < moment.block_interval;
            if !is_fresh || current.by_question.len() >= MAX_REPLIES {
                *current = Replies { head: moment.head, since: moment.now, ..Replies::default() };
            }
            current.by_question.entry(question).or_default().clone()
        };
        let fill = async || match fetch.await.and_then(|body| self.hold(body)) {
            Err(error) if error.status() == StatusCode::TOO_MANY_REQUESTS => Err(error),
            reply => Ok(reply),
        };
        cell.get_or_try_init(fill).await?.clone()
    }

    /// Forgets every reply, because the chain has changed.
    pub(super) fn clear(&self) {
        self.current.lock().by_question.clear();
    }

    fn hold(&self, body: String) -> Result<Bytes, Error> {
        if body.len() <= SMALL_BYTES {
            return Ok(body.into());
        }
        let length = u32::try_from(body.len()).ok().filter(|_| body.len() <= MAX_REPLY_BYTES);
        let length =
            length.ok_or_else(|| bad_gateway("The reply is over 16 MiB. Ask for less."))?;
        let share = self.budget.clone().try_acquire_many_owned(length).map_err(|_| {
            Error::new(StatusCode::SERVICE_UNAVAILABLE, "overloaded")
                .message("Too many large replies are being sent. Try again, or ask for less.")
        })?;
        Ok(Bytes::from_owner(Held { body: body.into(), _share: share }))
    }
}

struct Held {
    body: Box<str>,
    _share: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        self.body.as_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn large_replies_share_one_budget_until_their_readers_are_done() {
        let cache = ReplyCache::new();
        let get = async |head, bytes| {
            let (now, block_interval) = (Timestamp::UNIX_EPOCH, Duration::from_secs(3));
            let moment = Moment { head: Some(head), now, block_interval };
            let reply = cache.get(String::new(), moment, async { Ok("x".repeat(bytes)) }).await;
            reply.map_err(|error| error.status().as_u16())
        };
        assert_eq!(get(0, MAX_REPLY_BYTES + 1).await.err(), Some(502));
        let mut being_sent = Vec::new();
        for head in 1..=4 {
            being_sent.push(get(head, MAX_REPLY_BYTES).await.unwrap());
        }
        assert_eq!(get(5, SMALL_BYTES + 1).await.err(), Some(503));
        assert!(get(6, SMALL_BYTES).await.is_ok());
        being_sent.pop();
        assert!(get(7, MAX_REPLY_BYTES).await.is_ok());
    }
}
