//! Join's pages in the operator's console. The overview, the books, the actions and a search for an
//! unknown transaction ask the nodes. The other pages use only the database.

mod books;
mod cases;
mod export;
mod invitations;
mod lists;
mod order;
mod overview;
mod pause;
mod reports;
mod search;
mod wording;

use std::sync::Arc;

use gangway_web::console::{self, Icon, Section};
use gangway_web::{Permission, Role};

use crate::service::state::JoinState;

const VIEW: Permission = Permission::new("join.view", Role::Staff);
const RESOLVE: Permission = Permission::new("join.resolve", Role::Admin).with_step_up();
/// For what moves no money and takes nothing away, such as closing a request.
const TIDY: Permission = Permission::new("join.tidy", Role::Admin);

const ORDERS: &str = "/admin/join/orders";
const EXPORT: &str = "/admin/join/orders.csv";
const HELD: &str = "/admin/join/held";
const DISMISS: &str = "/admin/join/held/dismiss";
const REQUESTS: &str = "/admin/join/requests";
const INVITATIONS: &str = "/admin/join/invitations";
const NEW_INVITATIONS: &str = "/admin/join/invitations/new";
const PAUSE: &str = "/admin/join/pause";
const PAYMENTS: &str = "/admin/join/payments";
const BOOKS: &str = "/admin/join/books";
const PAYMENTS_EXPORT: &str = "/admin/join/payments.csv";
const BOOK: &str = "/admin/join/books/book";
const SCAN: &str = "/admin/join/books/scan";
const CONVERSION: &str = "/admin/join/conversion";
const REFERRERS: &str = "/admin/join/referrers";

pub(crate) fn section(join: Arc<JoinState>) -> Section {
    let routes = [
        console::get(ORDERS, VIEW, lists::orders),
        console::get("/admin/join/orders/{reference}", VIEW, order::page),
        console::get(EXPORT, VIEW, export::orders),
        console::get(HELD, VIEW, lists::held),
        console::post(DISMISS, TIDY, lists::dismiss),
        console::get(REQUESTS, VIEW, lists::requests),
        console::post("/admin/join/requests/{reference}/close", TIDY, lists::close_request),
        console::get(INVITATIONS, VIEW, invitations::list),
        console::get(NEW_INVITATIONS, RESOLVE, invitations::offer),
        console::post(NEW_INVITATIONS, RESOLVE, invitations::make),
        console::post("/admin/join/invitations/{id}/revoke", RESOLVE, invitations::revoke),
        console::get(PAUSE, RESOLVE, pause::offer),
        console::post(PAUSE, RESOLVE, pause::switch),
        console::get("/admin/join/orders/{reference}/retry", RESOLVE, cases::offer_retry),
        console::post("/admin/join/orders/{reference}/retry", RESOLVE, cases::retry),
        console::get("/admin/join/payments/{id}", VIEW, cases::show),
        console::get("/admin/join/payments/{id}/resolve", RESOLVE, cases::offer),
        console::post("/admin/join/payments/{id}/resolve", RESOLVE, cases::resolve),
        console::get(BOOKS, VIEW, books::page),
        console::get(PAYMENTS_EXPORT, VIEW, export::payments),
        console::get(BOOK, RESOLVE, books::offer_booking),
        console::post(BOOK, RESOLVE, books::book),
        console::get(SCAN, RESOLVE, books::offer_scan),
        console::post(SCAN, RESOLVE, books::scan),
        console::get(CONVERSION, VIEW, reports::conversion),
        console::get(REFERRERS, VIEW, reports::referrers),
    ];
    Section::new("Join")
        .link("Orders", Icon::List, ORDERS, VIEW)
        .link("Held payments", Icon::Coins, HELD, VIEW)
        .link("Requests", Icon::Mail, REQUESTS, VIEW)
        .link("Invitations", Icon::People, INVITATIONS, VIEW)
        .link("Books", Icon::Book, BOOKS, VIEW)
        .link("Conversion", Icon::Chart, CONVERSION, VIEW)
        .link("Referrers", Icon::Share, REFERRERS, VIEW)
        .routes(join.clone(), routes)
        .overview(VIEW, move |frame| overview::summary(join.clone(), frame))
}
