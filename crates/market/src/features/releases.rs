//! Releases of Morphit's client, and the fees that they set.

mod newest;
pub(crate) mod release;
pub(crate) mod treasury;

use gangway_core::async_trait;
use gangway_core::db::DbError;
use gangway_web::Fatal;

use super::op::Handler;
use super::wiring::Wiring;
use super::{Batch, Feature};
use crate::log::entry::Entry;
use crate::log::table::{Table, table};
use crate::protocol::http;

pub(super) struct Releases;

#[async_trait]
impl Feature for Releases {
    fn tables(&self) -> &'static [Table] {
        &[table!(derived "market_releases")]
    }

    fn ops(&self) -> &'static [Handler] {
        const { &[Handler::of::<release::Release>()] }
    }

    fn serve(&self, wiring: &mut Wiring<'_>) -> Result<(), Fatal> {
        wiring.routes([http::lookup("/v1/release", newest::show).summary("The newest release")]);
        Ok(())
    }

    async fn before_block(&self, batch: &mut Batch<'_>, _: &[Entry]) -> Result<(), DbError> {
        batch.treasury.in_force = batch.treasury.next;
        Ok(())
    }
}
