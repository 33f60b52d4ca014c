//! An indexer for the Morphit marketplace.
//!
//! ```text
//!   final blocks → events → the log → verdicts and tables → HTTP and streams
//! ```
//!
//! The tables depend on the log and the settings alone: not on the clock, the nodes, or how the
//! blocks were batched. So two instances with the same settings reach the same state.

mod app;
mod cli;
mod features;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzzing;
mod indexer;
mod log;
mod protocol;
mod reader;
mod settings;
mod web;

use gangway_core::db::Migrations;

pub use app::Market;
pub use features::notices::{Notice, NoticeEvent};
pub use features::rewards::Reward;
pub use indexer::digest::Digest;
pub use indexer::ingest::Indexer;
pub use log::feed::{Feed, Status};
pub use reader::{Bookmark, MarketLink, Reader};
pub use settings::Settings;

pub const MIGRATIONS: Migrations = Migrations::new(
    "market",
    &[
        include_str!("../migrations/001_log_and_tables.sql"),
        include_str!("../migrations/002_probes.sql"),
        include_str!("../migrations/003_rejections.sql"),
        include_str!("../migrations/004_sweeps.sql"),
        include_str!("../migrations/005_earnings.sql"),
        include_str!("../migrations/006_moderation.sql"),
        include_str!("../migrations/007_gateway.sql"),
        include_str!("../migrations/008_explorers_and_prices.sql"),
        include_str!("../migrations/009_inboxes_bids_and_views.sql"),
        include_str!("../migrations/010_rewards_and_outbids.sql"),
    ],
);
