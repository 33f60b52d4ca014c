//! Reviews, the reputation that they add up to, and the flags that discount arranged ones.

mod flags;
pub(crate) mod received;
pub(crate) mod reputation;
mod response;
mod review;

use gangway_core::async_trait;
use gangway_core::db::DbError;
use gangway_web::Fatal;

use super::op::Handler;
use super::wiring::Wiring;
use super::{Batch, Feature, Hooks};
use crate::log::entry::Entry;
use crate::log::table::table;
use crate::protocol::http;

pub(super) const FEATURE: Feature = Feature {
    tables: &[
        table!(derived "market_reviews"),
        table!(derived "market_responses"),
        // When a flag was raised depends on how the blocks were batched.
        table!(derived "market_flags", digest "subject, other, kind"),
    ],
    ops: &[Handler::of::<review::Review>(), Handler::of::<response::Response>()],
    hooks: Some(&ReviewHooks),
    serve,
};

fn serve(wiring: &mut Wiring<'_>) -> Result<(), Fatal> {
    let route = http::list("/v1/accounts/{account}/feedback", received::page);
    wiring.routes([route.summary("The reviews that an account has received")]);
    Ok(())
}

struct ReviewHooks;

#[async_trait]
impl Hooks for ReviewHooks {
    async fn sweep(&self, batch: &mut Batch<'_>, entry: &Entry) -> Result<(), DbError> {
        flags::flag_patterns(batch.tx, entry).await
    }

    async fn after_batch(&self, batch: &mut Batch<'_>, entries: &[Entry]) -> Result<(), DbError> {
        flags::flag_related(batch.tx, entries, batch.rules).await
    }
}
