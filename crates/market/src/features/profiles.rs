//! Display names, avatars and links.

pub(crate) mod lookup;
pub(super) mod reserved;
pub(crate) mod update;

use gangway_web::Fatal;

use super::Feature;
use super::op::Handler;
use super::wiring::Wiring;
use crate::log::table::table;
use crate::protocol::http;

pub(super) const FEATURE: Feature = Feature {
    tables: &[table!(derived "market_profiles")],
    ops: &[Handler::of::<update::Update>()],
    hooks: None,
    serve,
};

fn serve(wiring: &mut Wiring<'_>) -> Result<(), Fatal> {
    wiring.routes([
        http::lookup("/v1/profiles/{account}", lookup::one).summary("A profile"),
        http::lookup("/v1/profiles", lookup::many)
            .query::<lookup::Names>()
            .summary("Up to 100 profiles"),
    ]);
    Ok(())
}
