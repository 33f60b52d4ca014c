//! The threads that parse blocks and recover signatures, one for each core.
//!
//! The runtime's own blocking threads would do, but there may be dozens. More threads than cores
//! finish no sooner, and the allocator keeps some megabytes for each that has done such work.

use std::num::NonZero;
use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

/// Only its pool of blocking threads is used.
static POOL: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = Builder::new_current_thread();
    builder.max_blocking_threads(cores()).build().expect("it opens nothing that could fail")
});

/// How many pieces of work run at once.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

/// Runs `work` once a core is free. It must not wait for anything.
pub fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    POOL.spawn_blocking(work)
}
