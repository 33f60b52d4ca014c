//! An indexer for the Morphit marketplace.
//!
//! ```text
//!   final blocks → events → the log → verdicts and tables → HTTP and streams
//! ```
//!
//! The tables depend on the log and the settings alone: not on the clock, the nodes, or how the
//! blocks were batched. So two instances with the same settings reach the same state.

mod app;
mod feed;
mod settings;

pub use app::Market;
pub use feed::{Feed, Status};
use gangway_core::db::Migrations;
pub use settings::Settings;

pub const MIGRATIONS: Migrations =
    Migrations::new("market", &[include_str!("../migrations/001_log_and_tables.sql")]);
