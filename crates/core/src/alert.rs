//! Calls for a person. An app may raise the same alert on every step; it goes out once per quiet
//! period, as an error record in the log.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

use crate::Clock;

const QUIET_PERIOD: SignedDuration = SignedDuration::from_mins(15);
const REMEMBERED: usize = 1_000;

/// The handle through which alerts are raised. Its clones share one memory.
#[derive(Clone, Debug)]
pub struct Alerts {
    clock: Clock,
    sent: Arc<Mutex<VecDeque<Alert>>>,
}

/// An alert that went out.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Alert {
    /// Names the condition, and never changes between releases.
    pub code: &'static str,
    /// The order, node or other thing concerned. Empty for the service as a whole.
    pub subject: String,
    /// What happened, and what to do.
    pub message: String,
    /// When it went out.
    pub at: Timestamp,
}

impl Alerts {
    /// A handle that has sent nothing.
    pub fn new(clock: Clock) -> Self {
        Self { clock, sent: Arc::default() }
    }

    /// Raises an alert about the whole service, unless `code` went out in the last 15 minutes.
    pub fn raise(&self, code: &'static str, message: impl Display) {
        self.raise_about(code, "", message);
    }

    /// Raises an alert about one thing. Each `subject` has a quiet period of its own.
    pub fn raise_about(&self, code: &'static str, subject: impl Display, message: impl Display) {
        let (subject, at) = (subject.to_string(), self.clock.now());
        let mut sent = self.sent.lock();
        let last = sent.iter().rfind(|alert| alert.code == code && alert.subject == subject);
        if last.is_some_and(|last| at.duration_since(last.at).abs() < QUIET_PERIOD) {
            return;
        }
        if sent.len() == REMEMBERED {
            sent.pop_front();
        }
        let message = message.to_string();
        sent.push_back(Alert { code, subject: subject.clone(), message: message.clone(), at });
        drop(sent);
        let subject = (!subject.is_empty()).then_some(subject);
        tracing::error!(code, subject, alert = true, "{message}");
    }

    /// The last 1,000 alerts that went out, oldest first.
    pub fn recent(&self) -> Vec<Alert> {
        self.sent.lock().iter().cloned().collect()
    }
}
