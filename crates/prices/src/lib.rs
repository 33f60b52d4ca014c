//! Coin prices and fiat rates, from outside services.
//!
//! ```text
//!   a row of `sources` + an app's settings → Query → Refresher → Feed → judge or blend
//! ```
//!
//! No reader waits for a source. It takes from the [`Feed`] what each source last said. An app that
//! charges money keeps prices as [`Decimal`]s and trusts them only if [`judge`] does. An app that
//! only shows them keeps doubles and takes their [`blend`].

mod feed;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzzing;
mod judgement;
mod query;
mod rate;
mod refresher;
mod reply;
pub mod sources;

pub use feed::{Feed, Report};
pub use judgement::{Limits, SourcePrice, Unpriced, blend, judge, median};
pub use query::{Endpoint, Query, parse_url};
pub use rate::{Decimal, Number, Rate};
pub use refresher::{QueryTable, Refresher, Schedule, USUAL_INTERVAL, interval_within};
