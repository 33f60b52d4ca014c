//! The one source of the current time. It ticks in whole milliseconds, as the database stores
//! them, so a timestamp read back equals the one that was written.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use jiff::Timestamp;

/// Tells the time: the system's, or that of a [`ManualClock`].
#[derive(Clone, Debug)]
pub struct Clock(Option<ManualClock>);

impl Clock {
    /// The operating system's wall clock.
    pub fn system() -> Self {
        Self(None)
    }

    /// The current time.
    #[expect(clippy::disallowed_methods, reason = "this is the clock that others are given")]
    pub fn now(&self) -> Timestamp {
        let millis = match &self.0 {
            Some(manual) => manual.0.load(Ordering::SeqCst),
            None => Timestamp::now().as_millisecond(),
        };
        Timestamp::from_millisecond(millis).unwrap_or(Timestamp::MAX)
    }

    /// The time after `duration`. It saturates at the largest timestamp.
    pub fn after(&self, duration: Duration) -> Timestamp {
        self.now().checked_add(duration).unwrap_or(Timestamp::MAX)
    }
}

/// A clock that moves only when told to. Its clones share one time.
#[derive(Clone, Debug)]
pub struct ManualClock(Arc<AtomicI64>);

impl ManualClock {
    /// A clock that is stopped at `start`.
    pub fn new(start: Timestamp) -> Self {
        Self(Arc::new(AtomicI64::new(start.as_millisecond())))
    }

    /// The read-only view to hand to the code under test.
    pub fn clock(&self) -> Clock {
        Clock(Some(self.clone()))
    }

    /// The current time.
    pub fn now(&self) -> Timestamp {
        self.clock().now()
    }

    /// Moves forward.
    pub fn advance(&self, by: Duration) {
        self.set(self.clock().after(by));
    }

    /// Jumps, forward or back.
    pub fn set(&self, to: Timestamp) {
        self.0.store(to.as_millisecond(), Ordering::SeqCst);
    }
}
