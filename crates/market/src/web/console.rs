//! Market's pages in the operator's console. They work during a catch-up, when the API does not.

mod rejected;
mod sync;

use std::sync::Arc;

use gangway_web::console::{self, Icon, Section};
use gangway_web::{Permission, Role};

use crate::features::MarketState;

const VIEW: Permission = Permission::new("market.view", Role::Staff);

const SYNC: &str = "/admin/market/sync";
const REJECTED: &str = "/admin/market/rejected";

pub(super) fn section(market: Arc<MarketState>) -> Section {
    Section::new("Market")
        .link("Sync", Icon::Download, SYNC, VIEW)
        .link("Rejected ops", Icon::Ban, REJECTED, VIEW)
        .routes(market.clone(), [console::get(SYNC, VIEW, sync::page)])
        .routes(market.clone(), [console::get(REJECTED, VIEW, rejected::page)])
        .overview(VIEW, move |frame| sync::summary(market.clone(), frame))
}
