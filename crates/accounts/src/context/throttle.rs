//! Limits guesses and outgoing messages. Counts are stored, so all instances share them. They are
//! keyed by the typed text, so the limit does not reveal whether an account exists.

use std::fmt::Display;
use std::time::Duration;

use gangway_core::Timestamp;
use gangway_web::{Error, StatusCode};
use serde::{Deserialize, Serialize};

use super::refusal::retrying;
use super::request::RequestContext;
use crate::store::{ChangeSet, Record, Stored};

const FREE_ATTEMPTS: u32 = 5;
const FIRST_WAIT: Duration = Duration::from_secs(30);
const LONGEST_WAIT: Duration = Duration::from_mins(15);
const MEMORY: Duration = Duration::from_hours(24);

#[derive(Serialize, Deserialize)]
struct Attempts {
    key: String,
    count: u32,
    last_at: Timestamp,
}

impl Record for Attempts {
    const KIND: &'static str = "attempts";

    fn key(&self) -> String {
        self.key.clone()
    }

    fn expires_at(&self) -> Option<Timestamp> {
        Some(self.last_at + MEMORY)
    }
}

/// How long after attempt number `count` the next one must wait.
fn wait_after(count: u32) -> Duration {
    let doubled = |times| FIRST_WAIT.saturating_mul(2u32.saturating_pow(times)).min(LONGEST_WAIT);
    count.checked_sub(FREE_ATTEMPTS).map_or(Duration::ZERO, doubled)
}

/// The count of one kind of attempt at one subject.
pub(crate) struct Throttle<'a> {
    context: &'a RequestContext,
    key: String,
}

impl<'a> Throttle<'a> {
    pub(crate) fn new(context: &'a RequestContext, kind: &str, subject: impl Display) -> Self {
        Self { context, key: context.state.signer.digest(kind, subject) }
    }

    /// Counts a guess before it is checked, so that parallel guesses cannot avoid the limit.
    pub(crate) async fn count_now(&self) -> Result<(), Error> {
        retrying(|| async {
            let mut changes = ChangeSet::default();
            self.count(&mut changes).await?;
            Ok(self.context.records.commit(changes).await?)
        })
        .await
    }

    pub(crate) async fn count(&self, changes: &mut ChangeSet) -> Result<(), Error> {
        let now = self.context.now();
        let fresh = || Attempts { key: self.key.clone(), count: 0, last_at: now };
        let found = self.context.records.get(&self.key).await?;
        let mut attempts = found.unwrap_or_else(|| Stored::new(fresh()));
        let idle = Duration::try_from(now.duration_since(attempts.last_at)).unwrap_or_default();
        let wait = wait_after(attempts.count).saturating_sub(idle);
        if !wait.is_zero() {
            return Err(too_many(wait));
        }
        attempts.count = if idle < MEMORY { attempts.count.saturating_add(1) } else { 1 };
        attempts.last_at = now;
        changes.put(&attempts);
        Ok(())
    }

    pub(crate) fn forgive(&self, changes: &mut ChangeSet) {
        changes.remove::<Attempts>(self.key.clone());
    }
}

fn too_many(wait: Duration) -> Error {
    let when = match wait.as_secs().div_ceil(60) {
        ..=1 => "a minute".to_owned(),
        minutes => format!("{minutes} minutes"),
    };
    Error::new(StatusCode::TOO_MANY_REQUESTS, "too_many_attempts")
        .message(format!("There have been too many attempts. Try again in {when}."))
        .retry_after(wait)
}
