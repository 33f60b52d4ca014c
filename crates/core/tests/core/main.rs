//! The core crate, through its public API and on real databases.

mod database;
mod lease;
mod ledger;

use gangway_core::ManualClock;

fn clock() -> ManualClock {
    ManualClock::new("2026-01-02T03:04:05Z".parse().unwrap())
}
