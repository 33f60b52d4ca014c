//! Join's pages in the operator's console. Only the books and the actions ask a node. The other
//! pages use the database and the nodes' last responses.

mod books;
mod cases;
mod export;
mod lists;
mod order;
mod overview;
mod reports;
mod wording;

use std::sync::Arc;

use gangway_web::console::{self, Icon, Section};
use gangway_web::{Permission, Role};

use crate::service::state::JoinState;

const VIEW: Permission = Permission::new("join.view", Role::Staff);
const RESOLVE: Permission = Permission::new("join.resolve", Role::Admin).with_step_up();

const ORDERS: &str = "/admin/join/orders";
const EXPORT: &str = "/admin/join/orders.csv";
const HELD: &str = "/admin/join/held";
const PAYMENTS: &str = "/admin/join/payments";
const BOOKS: &str = "/admin/join/books";
const SCAN: &str = "/admin/join/books/scan";
const CONVERSION: &str = "/admin/join/conversion";
const REFERRERS: &str = "/admin/join/referrers";

pub(crate) fn section(join: Arc<JoinState>) -> Section {
    let routes = [
        console::get(ORDERS, VIEW, lists::orders),
        console::get("/admin/join/orders/{reference}", VIEW, order::page),
        console::get(EXPORT, VIEW, export::orders),
        console::get(HELD, VIEW, lists::held),
        console::get("/admin/join/orders/{reference}/retry", RESOLVE, cases::offer_retry),
        console::post("/admin/join/orders/{reference}/retry", RESOLVE, cases::retry),
        console::get("/admin/join/payments/{id}", VIEW, cases::show),
        console::get("/admin/join/payments/{id}/resolve", RESOLVE, cases::offer),
        console::post("/admin/join/payments/{id}/resolve", RESOLVE, cases::resolve),
        console::get(BOOKS, VIEW, books::page),
        console::get(SCAN, RESOLVE, books::offer_scan),
        console::post(SCAN, RESOLVE, books::scan),
        console::get(CONVERSION, VIEW, reports::conversion),
        console::get(REFERRERS, VIEW, reports::referrers),
    ];
    Section::new("Join")
        .link("Orders", Icon::List, ORDERS, VIEW)
        .link("Held payments", Icon::Coins, HELD, VIEW)
        .link("Books", Icon::Book, BOOKS, VIEW)
        .link("Conversion", Icon::Chart, CONVERSION, VIEW)
        .link("Referrers", Icon::Share, REFERRERS, VIEW)
        .routes(join.clone(), routes)
        .overview(VIEW, move |frame| overview::summary(join.clone(), frame))
}
