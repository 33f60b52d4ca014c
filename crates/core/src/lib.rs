//! The kernel's parts that are not HTTP. Time and randomness come only from [`Clock`] and
//! [`Random`], so a seed replays a whole run.
//!
//! ```
//! use gangway_core::config::{Config, Env};
//! use gangway_core::db::{Access, Database, DatabaseUrl, Migrations};
//! use gangway_core::ledger::{Event, Ledger};
//! use gangway_core::{Clock, Id, Random, sql};
//!
//! // Usually `include_str!("../migrations/001_orders.sql")`, and so on in order.
//! const MIGRATIONS: Migrations =
//!     Migrations::new("shop", &["CREATE TABLE shop_orders (id TEXT PRIMARY KEY, cents BIGINT)"]);
//!
//! # #[tokio::main]
//! # async fn main() -> anyhow::Result<()> {
//! # let folder = tempfile::tempdir()?;
//! # let file = folder.path().join("shop.db");
//! // Usually `Env::load(None)?`, which reads the process's environment and its env file.
//! let env = Env::new().with("DATABASE_URL", format!("sqlite://{}", file.display()));
//!
//! // Read every key before the first `?`, so that all faults are reported together.
//! let mut config = Config::new(env);
//! let url = DatabaseUrl::read(&mut config);
//! let cents = config.within("SHOP_PRICE_CENTS", 1..=10_000, 500);
//! let url = config.finish(url)?;
//!
//! let (clock, random) = (Clock::system(), Random::system());
//! let db = Database::open(&url, Access::Owner, &[MIGRATIONS]).await?;
//! let ledger = Ledger::new(clock.clone(), random.clone());
//!
//! let id = Id::generate(&clock, &random);
//! let mut tx = db.write().await?;
//! tx.execute(sql!("INSERT INTO shop_orders (id, cents) VALUES ($1, $2)", id, cents)).await?;
//! ledger.append(&mut tx, Event::new("shop.ordered", id).with("cents", cents)).await?;
//! tx.commit().await?;
//!
//! let orders: Vec<(Id, i64)> = db.read().await?.all(sql!("SELECT * FROM shop_orders")).await?;
//! assert_eq!(orders, [(id, 500)]);
//! # Ok(())
//! # }
//! ```

#![warn(missing_docs)]

// Lets this crate use its own macros.
extern crate self as gangway_core;

mod base;
pub mod config;
pub mod crypto;
pub mod db;
pub mod file;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzzing;
mod jobs;
mod journal;
pub mod log;
pub mod mail;
pub mod outbound;
mod siren;
#[cfg(feature = "testing")]
pub mod testing;

pub use async_trait::async_trait;
pub use base::check::{Check, Verdict};
pub use base::clock::{Clock, ManualClock, SkippingClock};
pub use base::id::{Id, InvalidId};
pub use base::random::Random;
pub use base::tenant::{InvalidTenant, Tenant};
pub use base::zone::{AsTimestamp, InvalidTimeZone, TimeZone};
pub use base::{text, trace, urls};
pub use config::brand;
pub use db::restore;
pub use gangway_macros::word_enum;
pub use jiff::Timestamp;
pub use jiff::civil::{Date, Time as TimeOfDay};
pub use jobs::{lease, schedule, worker};
pub use journal::{ledger, moving, outbox, store};
pub use outbound::breaker;

/// Alerts for the operator, and the [`Siren`](alert::Siren) that delivers them.
pub mod alert {
    pub use crate::jobs::alert::{Alert, Alerts, Mode, Severity};
    pub use crate::siren::{AlertEmail, AlertWebhook, Notifier, Siren};
}
