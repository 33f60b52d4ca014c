//! Display names, avatars and links.

pub(crate) mod lookup;
pub(crate) mod reserved;
pub(crate) mod update;

use gangway_web::Fatal;

use super::Feature;
use super::op::Handler;
use super::wiring::Wiring;
use crate::log::table::{Table, table};
use crate::protocol::http;

pub(super) struct Profiles;

impl Feature for Profiles {
    fn tables(&self) -> &'static [Table] {
        &[table!(derived "market_profiles")]
    }

    fn ops(&self) -> &'static [Handler] {
        const { &[Handler::of::<update::Update>()] }
    }

    fn serve(&self, wiring: &mut Wiring<'_>) -> Result<(), Fatal> {
        wiring.routes([
            http::lookup("/v1/profiles/{account}", lookup::one).summary("A profile"),
            http::lookup("/v1/profiles", lookup::many)
                .query::<lookup::Names>()
                .summary("Up to 100 profiles"),
        ]);
        Ok(())
    }
}
