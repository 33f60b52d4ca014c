//! A circuit breaker: once a provider keeps failing, calls fail at once instead of waiting on it.
//!
//! ```text
//! closed ── 5 failures in a row, within 60 s ──▶ open ── 30 s ──▶ one probe ── success ──▶ closed
//!                                                 ▲──────────────── failure ──┘
//! ```

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

use crate::Clock;

const THRESHOLD: u32 = 5;
const WINDOW: SignedDuration = SignedDuration::from_secs(60);
const COOLDOWN: SignedDuration = SignedDuration::from_secs(30);

/// Guards the calls to one provider. Its clones share one state.
#[derive(Clone, Debug)]
pub struct Breaker {
    name: &'static str,
    clock: Clock,
    state: Arc<Mutex<State>>,
}

#[derive(Clone, Copy, Debug)]
enum State {
    Healthy,
    Failing { failures: u32, since: Timestamp },
    Open { since: Timestamp },
}

/// The call was not made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0} keeps failing, so calls to it are paused")]
pub struct BreakerOpen(&'static str);

/// Permission to make one call. If a probe never records its outcome, another probe is allowed
/// after the next cooldown.
#[derive(Debug)]
#[must_use = "the breaker learns only what is recorded"]
pub struct Permit<'a> {
    breaker: &'a Breaker,
    is_probe: bool,
}

impl Breaker {
    /// A closed breaker for the provider called `name`.
    pub fn new(name: &'static str, clock: Clock) -> Self {
        Self { name, clock, state: Arc::new(Mutex::new(State::Healthy)) }
    }

    /// Asks for permission to make a call.
    ///
    /// # Errors
    ///
    /// [`BreakerOpen`] while calls are paused.
    pub fn allow(&self) -> Result<Permit<'_>, BreakerOpen> {
        let (now, mut state) = (self.clock.now(), self.state.lock());
        let State::Open { since } = *state else {
            return Ok(Permit { breaker: self, is_probe: false });
        };
        if now.duration_since(since).abs() < COOLDOWN {
            return Err(BreakerOpen(self.name));
        }
        *state = State::Open { since: now };
        Ok(Permit { breaker: self, is_probe: true })
    }

    /// Whether calls are paused. One probe is still allowed after each cooldown.
    pub fn is_open(&self) -> bool {
        matches!(*self.state.lock(), State::Open { .. })
    }
}

impl Permit<'_> {
    /// Records whether the provider worked. A provider that refused a bad request has worked.
    pub fn record(self, worked: bool) {
        let Breaker { name, clock, state } = self.breaker;
        let (now, mut state) = (clock.now(), state.lock());
        *state = match *state {
            // This call began before the breaker opened.
            State::Open { .. } if !self.is_probe => return,
            _ if worked => State::Healthy,
            State::Open { .. } => State::Open { since: now },
            State::Failing { failures, since } if now.duration_since(since) < WINDOW => {
                if failures + 1 < THRESHOLD {
                    State::Failing { failures: failures + 1, since }
                } else {
                    tracing::warn!(provider = name, "Pausing calls to a provider that is failing");
                    State::Open { since: now }
                }
            }
            State::Healthy | State::Failing { .. } => State::Failing { failures: 1, since: now },
        };
    }
}
