//! Market's pages in the operator's console. They work during a catch-up, when the API does not.

mod rejected;
mod sync;

use std::sync::Arc;

use gangway_web::console::{self, Icon, Section};
use gangway_web::{Permission, Role};

use crate::features::state::MarketState;

const VIEW: Permission = Permission::new("market.view", Role::Staff);

const SYNC: &str = "/admin/market/sync";
const REJECTED: &str = "/admin/market/rejected";

pub(crate) fn section(market: Arc<MarketState>, first_block: u32) -> Section {
    let index = sync::SyncState { market: market.clone(), first_block };
    Section::new("Market")
        .link("Sync", Icon::Download, SYNC, VIEW)
        .link("Rejected ops", Icon::Ban, REJECTED, VIEW)
        .routes(index.clone(), [console::get(SYNC, VIEW, sync::page)])
        .routes(market, [console::get(REJECTED, VIEW, rejected::page)])
        .overview(VIEW, move |frame| sync::summary(index.clone(), frame))
}
