//! The one source of the current time. It ticks in whole milliseconds, as the database stores
//! them, so a timestamp read back equals the one that was written.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

/// Tells the time: the system's, or that of a [`ManualClock`] or a [`SkippingClock`].
#[derive(Clone, Debug)]
pub struct Clock(Source);

#[derive(Clone, Debug)]
enum Source {
    System,
    Manual(ManualClock),
    Skipping(SkippingClock),
}

impl Clock {
    /// The operating system's wall clock.
    pub fn system() -> Self {
        Self(Source::System)
    }

    /// The current time.
    #[expect(clippy::disallowed_methods, reason = "this is the clock that others are given")]
    pub fn now(&self) -> Timestamp {
        let millis = match &self.0 {
            Source::System => Timestamp::now().as_millisecond(),
            Source::Manual(manual) => manual.0.load(Ordering::SeqCst),
            Source::Skipping(skipping) => {
                Self::system().after(*skipping.0.lock().borrow()).as_millisecond()
            }
        };
        Timestamp::from_millisecond(millis).unwrap_or(Timestamp::MAX)
    }

    /// The time after `duration`. It saturates at the largest timestamp.
    pub fn after(&self, duration: Duration) -> Timestamp {
        self.now().checked_add(duration).unwrap_or(Timestamp::MAX)
    }

    pub(crate) fn timer(&self) -> Timer {
        match &self.0 {
            Source::Skipping(clock) => Timer(Some((clock.clone(), clock.0.lock().subscribe()))),
            Source::System | Source::Manual(_) => Timer(None),
        }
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
        Clock(Source::Manual(self.clone()))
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

/// A clock that runs with the system's, and can skip ahead. Its clones share one time.
///
/// The channel holds how much has been skipped in all. Each skip replaces it, and waits until every
/// job has let go of the old one.
#[derive(Clone, Debug, Default)]
pub struct SkippingClock(Arc<Mutex<watch::Sender<Duration>>>);

impl SkippingClock {
    /// The read-only view to hand to the code under test.
    pub fn clock(&self) -> Clock {
        Clock(Source::Skipping(self.clone()))
    }

    /// Moves forward, and takes that much off the wait of each job that is [on this
    /// clock](crate::worker::Job::on_clock). It returns once each job whose wait is over has run,
    /// and asks to wait again.
    pub async fn skip(&self, by: Duration) {
        let earlier = {
            let mut current = self.0.lock();
            let skipped = current.borrow().saturating_add(by);
            std::mem::replace(&mut *current, watch::Sender::new(skipped))
        };
        earlier.send_modify(|_| ());
        earlier.closed().await;
    }
}

/// Sleeps in real time, less what its clock has skipped since it was made. No skip returns while it
/// is held outside such a sleep.
#[derive(Clone)]
pub(crate) struct Timer(Option<(SkippingClock, watch::Receiver<Duration>)>);

impl Timer {
    pub(crate) async fn sleep(&mut self, mut left: Duration) {
        let Some((clock, seen)) = &mut self.0 else { return sleep(left).await };
        loop {
            let began = Instant::now();
            if timeout(left, seen.changed()).await.is_err() {
                return;
            }
            let newer = clock.0.lock().subscribe();
            let skipped = *newer.borrow() - *seen.borrow();
            left = left.saturating_sub(skipped).saturating_sub(began.elapsed());
            if left.is_zero() {
                return;
            }
            *seen = newer;
        }
    }
}
