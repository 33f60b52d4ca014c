//! The core crate, through its public API and on real databases.

mod brand;
mod config;
mod crypto;
mod database;
mod lease;
mod ledger;
mod log;
mod opening;
mod outbound;
mod recovery;
mod seeded;
mod trace;
mod worker;

use gangway_core::ManualClock;

fn clock() -> ManualClock {
    ManualClock::new("2026-01-02T03:04:05Z".parse().unwrap())
}
