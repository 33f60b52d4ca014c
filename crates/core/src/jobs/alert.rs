//! Alerts for the operator. An app may raise the same alert on every step. It is sent once per
//! quiet period, as a log record and through the [`Siren`](crate::alert::Siren). Raising an alert
//! never fails or waits. When the cause has gone, [`Alerts::clear`] sends an all-clear.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde::Serialize;

use crate::Clock;

const REMEMBERED: usize = 1_000;
const MAX_CHARS: usize = 1_000;
/// The quiet period after an all-clear. It is short, because the operator must learn that a problem
/// has come back. It only stops a flapping condition from flooding.
const QUIET_AFTER_ALL_CLEAR: SignedDuration = SignedDuration::from_secs(30);

/// Raises alerts. Its clones share one history.
#[derive(Clone, Debug)]
pub struct Alerts {
    clock: Clock,
    history: Arc<Mutex<History>>,
}

#[derive(Debug, Default)]
struct History {
    mode: Mode,
    recent: VecDeque<Alert>,
}

/// An alert that was sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Alert {
    /// Names the condition, and never changes between releases.
    pub code: &'static str,
    /// How urgent it is.
    pub severity: Severity,
    /// The order, node or other thing concerned. Empty for the service as a whole.
    pub subject: String,
    /// What happened, and what to do.
    pub message: String,
    /// When it went out.
    pub at: Timestamp,
    /// Whether this is the all-clear for the earlier alerts of its code and subject.
    #[serde(rename = "resolved")]
    pub is_all_clear: bool,
    #[serde(skip)]
    pub(crate) number: u64,
    /// Whether delivery failed. A lost alert does not start a quiet period.
    #[serde(skip)]
    was_lost: bool,
}

/// How urgent an alert is.
#[gangway_core::word_enum]
pub enum Severity {
    /// The operator should know, but need not act.
    Info,
    /// The operator should act soon.
    Warning,
    /// The operator must act now. In [`Mode::Peace`] it has no quiet period, so raise it once per
    /// event.
    Critical,
}

/// Whether the service is under attack or in an incident.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumString)]
#[strum(ascii_case_insensitive, parse_err_ty = String, parse_err_fn = unknown_mode)]
pub enum Mode {
    /// The quiet period is 15 minutes, and critical alerts have none.
    #[default]
    Peace,
    /// The quiet period is an hour, for critical alerts too, so that an incident does not flood the
    /// operator.
    War,
}

impl Alerts {
    /// A handle with an empty history, in [`Mode::Peace`].
    pub fn new(clock: Clock) -> Self {
        Self { clock, history: Arc::default() }
    }

    /// Raises a warning about the whole service, unless `code` is in its quiet period.
    pub fn raise(&self, code: &'static str, message: impl Display) {
        self.raise_about(code, "", message);
    }

    /// Raises a warning about one thing. Each `subject` has a quiet period of its own.
    pub fn raise_about(&self, code: &'static str, subject: impl Display, message: impl Display) {
        self.raise_as(Severity::Warning, code, subject, message);
    }

    /// Raises an alert of any severity. Each severity has a quiet period of its own.
    pub fn raise_as(
        &self,
        severity: Severity,
        code: &'static str,
        subject: impl Display,
        message: impl Display,
    ) {
        self.send(self.compose(severity, code, subject, message));
    }

    /// Sends the all-clear for an alert about the whole service. See [`Self::clear_about`].
    pub fn clear(&self, code: &'static str, message: impl Display) {
        self.clear_about(code, "", message);
    }

    /// Sends the all-clear, if this process has raised `code` about `subject` and has not cleared
    /// it since. Otherwise it does nothing, so a worker may call it on every healthy step.
    pub fn clear_about(&self, code: &'static str, subject: impl Display, message: impl Display) {
        let message = format_args!("All clear: {message}");
        self.send(Alert {
            is_all_clear: true,
            ..self.compose(Severity::Info, code, subject, message)
        });
    }

    /// Records and logs `alert`, unless it is in its quiet period.
    fn send(&self, alert: Alert) {
        let mut history = self.history.lock();
        if !history.should_send(&alert) {
            return;
        }
        if history.recent.len() == REMEMBERED {
            history.recent.pop_front();
        }
        let number = history.recent.back().map_or(1, |last| last.number + 1);
        history.recent.push_back(Alert { number, ..alert.clone() });
        drop(history);
        alert.log();
    }

    fn compose(
        &self,
        severity: Severity,
        code: &'static str,
        subject: impl Display,
        message: impl Display,
    ) -> Alert {
        Alert {
            code,
            severity,
            subject: bounded(subject),
            message: bounded(message),
            at: self.clock.now(),
            is_all_clear: false,
            number: 0,
            was_lost: false,
        }
    }

    /// The current mode.
    pub fn mode(&self) -> Mode {
        self.history.lock().mode
    }

    /// Changes the mode, from the next alert on.
    pub fn set_mode(&self, mode: Mode) {
        self.history.lock().mode = mode;
    }

    /// The last 1,000 alerts that went out, oldest first.
    pub fn recent(&self) -> Vec<Alert> {
        self.history.lock().recent.iter().cloned().collect()
    }

    /// The alerts of [`Self::recent`] that have not been cleared.
    pub fn uncleared(&self) -> Vec<Alert> {
        let mut open = Vec::<Alert>::new();
        for alert in &self.history.lock().recent {
            match alert.is_all_clear {
                true => open.retain(|earlier| !earlier.is_about_the_same_as(alert)),
                false => open.push(alert.clone()),
            }
        }
        open
    }

    pub(crate) fn after(&self, number: u64, limit: usize) -> Vec<Alert> {
        let history = self.history.lock();
        history.recent.iter().filter(|alert| alert.number > number).take(limit).cloned().collect()
    }

    pub(crate) fn mark_lost(&self, lost: &[Alert]) {
        for alert in &mut self.history.lock().recent {
            alert.was_lost |= lost.iter().any(|lost| lost.number == alert.number);
        }
    }
}

impl History {
    fn should_send(&self, alert: &Alert) -> bool {
        let mut earlier = self.recent.iter().rev().filter(|it| it.is_about_the_same_as(alert));
        if alert.is_all_clear {
            return earlier.next().is_some_and(|last| !last.is_all_clear);
        }
        let Some(last) = earlier.find(|it| it.is_all_clear || it.severity == alert.severity) else {
            return true;
        };
        let quiet_period = match (self.mode, alert.severity) {
            (Mode::War, _) => SignedDuration::from_hours(1),
            (Mode::Peace, Severity::Critical) => SignedDuration::ZERO,
            (Mode::Peace, _) if last.is_all_clear => QUIET_AFTER_ALL_CLEAR,
            (Mode::Peace, _) => SignedDuration::from_mins(15),
        };
        last.was_lost || alert.at.duration_since(last.at).abs() >= quiet_period
    }
}

impl Alert {
    fn is_about_the_same_as(&self, other: &Self) -> bool {
        self.code == other.code && self.subject == other.subject
    }

    fn log(&self) {
        let Self { code, severity, subject, message, .. } = self;
        let subject = (!subject.is_empty()).then_some(subject);
        let critical = (*severity == Severity::Critical).then_some(true);
        let resolved = self.is_all_clear.then_some(true);
        match severity {
            Severity::Info => tracing::info!(code, subject, alert = true, resolved, "{message}"),
            _ => tracing::error!(code, subject, alert = true, critical, "{message}"),
        }
    }
}

fn bounded(text: impl Display) -> String {
    text.to_string().chars().take(MAX_CHARS).collect()
}

fn unknown_mode(_: &str) -> String {
    "must be peace or war".to_owned()
}
