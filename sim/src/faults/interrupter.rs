//! Faults that happen in the middle of Join's work.
//!
//! Interrupted work stops where it is. Its driver then either drops it, which simulates a crash, or
//! lets time pass before polling it again, which simulates a pause.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;

use gangway_core::async_trait;
use gangway_core::db::{DbError, Interceptor, WritePoint};
use parking_lot::Mutex;

use super::Fault;
use crate::rng::{Part, Rng};
use crate::world::World;

const INJECTED: &str = "the simulator failed this write";

pub(crate) fn is_injected(error: &impl fmt::Display) -> bool {
    error.to_string().contains(INJECTED)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Interruption {
    Crash,
    Pause,
}

pub(crate) struct Interrupter {
    world: Arc<World>,
    pub rng: Rng,
    work: Mutex<Work>,
}

/// The name of the work that is being polled.
#[derive(Default)]
struct Work {
    name: &'static str,
    can_pause: bool,
    interrupted: Option<Interruption>,
}

impl Interrupter {
    pub(crate) fn new(world: Arc<World>) -> Arc<Self> {
        let rng = Rng::new(world.scenario.seed, Part::Interrupter);
        Arc::new(Self { world, rng, work: Mutex::default() })
    }

    /// Polls `work` until it is done or interrupted.
    pub(crate) async fn drive<F: Future + ?Sized>(
        &self,
        name: &'static str,
        can_pause: bool,
        mut work: Pin<&mut F>,
    ) -> Result<F::Output, Interruption> {
        *self.work.lock() = Work { name, can_pause, interrupted: None };
        poll_fn(|context| match work.as_mut().poll(context) {
            Poll::Ready(output) => Poll::Ready(Ok(output)),
            Poll::Pending => {
                self.work.lock().interrupted.take().map_or(Poll::Pending, |it| Err(it).into())
            }
        })
        .await
    }

    /// A point at which `fault`, a crash or a pause, may happen.
    pub(super) async fn risk(&self, fault: Fault) {
        let interruption =
            if fault == Fault::Pause { Interruption::Pause } else { Interruption::Crash };
        let is_possible = {
            let work = self.work.lock();
            work.interrupted.is_none() && (work.can_pause || interruption == Interruption::Crash)
        };
        if is_possible && self.occurs(fault) {
            self.work.lock().interrupted = Some(interruption);
        }
        // The work's other branches stop here too. Else they could go on without this one.
        poll_fn(|context| {
            if self.work.lock().interrupted.is_none() {
                return Poll::Ready(());
            }
            context.waker().wake_by_ref();
            Poll::Pending
        })
        .await;
    }

    fn occurs(&self, fault: Fault) -> bool {
        let occurs = self.world.occurs(&self.rng, fault);
        if occurs {
            self.world.suffer(fault, format_args!("{}: {}", self.work.lock().name, fault.name()));
        }
        occurs
    }

    fn fail_by(&self, fault: Fault) -> Result<(), DbError> {
        if self.occurs(fault) { Err(DbError::Engine(INJECTED.to_owned())) } else { Ok(()) }
    }
}

#[async_trait]
impl Interceptor for Interrupter {
    async fn pass(&self, point: WritePoint) -> Result<(), DbError> {
        match point {
            WritePoint::BeforeCommit => {
                self.risk(Fault::CrashBeforeCommit).await;
                self.fail_by(Fault::FailedCommit)
            }
            // Only here can a writer pause: before, it would hold the lock that all others need.
            WritePoint::AfterCommit => {
                self.risk(Fault::CrashAfterCommit).await;
                self.risk(Fault::Pause).await;
                self.fail_by(Fault::UnconfirmedCommit)
            }
            _ => self.fail_by(Fault::FailedStatement),
        }
    }
}

impl fmt::Debug for Interrupter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hazards").finish_non_exhaustive()
    }
}
