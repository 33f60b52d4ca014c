//! The kernel, in this process and as a process of its own.

mod alarms;
mod backup;
mod behaviours;
mod console;
#[cfg(unix)]
mod folder;
#[cfg(unix)]
mod init;
mod inserts;
mod layering;
#[cfg(unix)]
mod ledger;
mod made_of;
#[cfg(unix)]
mod moving;
mod operations;
mod outage;
mod outbox;
mod process;
#[cfg(unix)]
mod providers;
mod resource;
#[cfg(unix)]
mod settings;
mod start;
mod test_site;
mod wiring;

// A generated resource looks for `crate::app::Site` and `crate::kernel`.
use self::resource::{self as app, kernel};
