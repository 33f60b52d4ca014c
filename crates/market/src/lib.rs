//! An indexer for the Morphit marketplace.
//!
//! ```text
//!   final blocks → events → the log → verdicts and tables → HTTP and streams
//! ```
//!
//! The tables depend on the log and the settings alone: not on the clock, the nodes, or how the
//! blocks were batched. So two instances with the same settings reach the same state.

mod app;
mod archive;
mod commands;
mod cursor;
mod digest;
mod event;
mod feed;
mod ingest;
mod json;
mod log;
mod ops;
mod rebuild;
mod settings;
mod sweep;
mod tables;
mod text;

pub use app::Market;
pub use digest::Digest;
pub use feed::{Feed, Status};
use gangway_core::db::Migrations;
pub use ingest::Indexer;
pub use settings::Settings;

pub const MIGRATIONS: Migrations =
    Migrations::new("market", &[include_str!("../migrations/001_log_and_tables.sql")]);
