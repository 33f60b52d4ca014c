//! The kernel, in this process and as a process of its own.

mod behaviours;
mod layering;
#[cfg(unix)]
mod process;
mod start;
