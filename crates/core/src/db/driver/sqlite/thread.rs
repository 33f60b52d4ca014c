//! The thread on which one connection does its slow work.
//!
//! Tokio's shared pool would do, but quick turns make it grow to dozens of threads, which then take
//! turns and never end. The allocators keep about a megabyte for each.

use std::time::Duration;

use tokio::runtime::{Builder, Handle, Runtime};

/// The thread ends once it has had no work for this long, and starts again when it is needed.
const LONGEST_IDLE: Duration = Duration::from_secs(5);

/// A runtime of which only the blocking pool is used. It is `None` only while it is dropped.
#[derive(Debug)]
pub(super) struct Thread(Option<Runtime>);

impl Thread {
    pub(super) fn new() -> Self {
        let mut builder = Builder::new_current_thread();
        builder.max_blocking_threads(1).thread_keep_alive(LONGEST_IDLE);
        Self(Some(builder.build().expect("it opens nothing that could fail")))
    }

    pub(super) fn handle(&self) -> Handle {
        self.0.as_ref().expect("it has not been dropped").handle().clone()
    }
}

impl Drop for Thread {
    /// A plain drop would wait for the thread, which a task may not do.
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
