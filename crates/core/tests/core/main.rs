//! The core crate, through its public API and on real databases.

mod alerts;
mod archive;
mod brand;
mod breaker;
mod config;
mod connections;
mod crypto;
mod database;
mod lease;
mod ledger;
mod log;
mod mail;
mod opening;
mod outbound;
mod outbox;
mod peers;
mod projection;
mod provider;
mod providers;
mod recovery;
mod rows;
mod schedule;
mod seeded;
mod settings;
mod smtp;
mod tenants;
mod threads;
mod trace;
mod urls;
mod verifier;
mod worker;

use gangway_core::ManualClock;

fn clock() -> ManualClock {
    ManualClock::new("2026-01-02T03:04:05Z".parse().unwrap())
}
