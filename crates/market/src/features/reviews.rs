//! Reviews, the reputation that they add up to, and the flags that discount arranged ones.

mod flags;
pub(crate) mod rating;
pub(crate) mod received;
pub(crate) mod reputation;
mod response;
mod review;
mod sweep;

use gangway_core::async_trait;
use gangway_core::db::DbError;
use gangway_web::Fatal;

use super::op::Handler;
use super::wiring::Wiring;
use super::{Batch, Feature};
use crate::log::entry::Entry;
use crate::log::table::{Table, table};
use crate::protocol::http;

pub(super) struct Reviews;

#[async_trait]
impl Feature for Reviews {
    fn tables(&self) -> &'static [Table] {
        &[
            table!(derived "market_reviews"),
            table!(derived "market_responses"),
            // When a flag was raised depends on how the blocks were batched.
            table!(derived "market_flags", digest "subject, other, kind"),
        ]
    }

    fn ops(&self) -> &'static [Handler] {
        const { &[Handler::of::<review::Review>(), Handler::of::<response::Response>()] }
    }

    fn serve(&self, wiring: &mut Wiring<'_>) -> Result<(), Fatal> {
        let route = http::list("/v1/accounts/{account}/feedback", received::page);
        wiring.routes([route.summary("The reviews that an account has received")]);
        Ok(())
    }

    async fn sweep(&self, batch: &mut Batch<'_>, entry: &Entry) -> Result<(), DbError> {
        sweep::flag_patterns(batch.tx, entry).await
    }

    async fn after_batch(&self, batch: &mut Batch<'_>, entries: &[Entry]) -> Result<(), DbError> {
        sweep::flag_related(batch.tx, entries, batch.rules).await
    }
}
