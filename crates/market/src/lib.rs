//! An indexer for the Morphit marketplace.
//!
//! ```text
//!   final blocks → events → the log → verdicts and tables → HTTP and streams
//! ```
//!
//! The tables depend on the log and the settings alone: not on the clock, the nodes, or how the
//! blocks were batched. So two instances with the same settings reach the same state.

mod api;
mod app;
mod archive;
mod book;
mod commands;
mod console;
mod cursor;
mod digest;
mod event;
mod feed;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzzing;
mod health;
mod ingest;
mod json;
mod log;
mod mirror;
mod ops;
mod page;
mod probes;
mod queries;
mod rebuild;
mod reputation;
mod settings;
mod site;
mod streams;
mod sweep;
mod tables;
mod text;
mod watch;
mod wire;

pub use app::Market;
pub use digest::Digest;
pub use feed::{Feed, Status};
use gangway_core::db::Migrations;
pub use ingest::Indexer;
pub use settings::Settings;

pub const MIGRATIONS: Migrations = Migrations::new(
    "market",
    &[
        include_str!("../migrations/001_log_and_tables.sql"),
        include_str!("../migrations/002_probes.sql"),
        include_str!("../migrations/003_rejections.sql"),
        include_str!("../migrations/004_sweeps.sql"),
    ],
);
