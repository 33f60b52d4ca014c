//! The kernel, in this process and as a process of its own.

mod behaviours;
#[cfg(unix)]
mod folder;
#[cfg(unix)]
mod init;
mod layering;
mod made_of;
mod operations;
#[cfg(unix)]
mod process;
#[cfg(unix)]
mod settings;
mod start;
mod wiring;
