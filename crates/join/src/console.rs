//! Join's pages in the operator's console. They read the database and what the nodes last said,
//! and never ask a node.

mod export;
mod lists;
mod order;
mod overview;
mod reports;
mod timeline;
mod wording;

use gangway_web::console::{self, Icon, Section};
use gangway_web::{Permission, Role};

use crate::Desk;

const VIEW: Permission = Permission::new("join.view", Role::Staff);

const ORDERS: &str = "/admin/join/orders";
const EXPORT: &str = "/admin/join/orders.csv";
const HELD: &str = "/admin/join/held";
const CONVERSION: &str = "/admin/join/conversion";
const REFERRERS: &str = "/admin/join/referrers";

pub(crate) fn section(desk: Desk) -> Section {
    let routes = [
        console::get(ORDERS, VIEW, lists::orders),
        console::get("/admin/join/orders/{reference}", VIEW, order::page),
        console::get(EXPORT, VIEW, export::orders),
        console::get(HELD, VIEW, lists::held),
        console::get(CONVERSION, VIEW, reports::conversion),
        console::get(REFERRERS, VIEW, reports::referrers),
    ];
    Section::new("Join")
        .link("Orders", Icon::List, ORDERS, VIEW)
        .link("Held payments", Icon::Coins, HELD, VIEW)
        .link("Conversion", Icon::Chart, CONVERSION, VIEW)
        .link("Referrers", Icon::Share, REFERRERS, VIEW)
        .routes(desk.clone(), routes)
        .overview(VIEW, move |frame| overview::summary(desk.clone(), frame))
}
