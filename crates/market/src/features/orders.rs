//! Offers to buy and sell: their ops, the order book in memory, and its stream.

pub(crate) mod amend;
pub(crate) mod book;
pub(crate) mod history;
mod listing;
pub(crate) mod place;
pub(crate) mod search;
mod stream;

use gangway_web::Fatal;

use super::op::Handler;
use super::{Feature, Wiring};
use crate::log::table;
use crate::protocol::http;

pub(super) const FEATURE: Feature = Feature {
    tables: &[table!(derived "market_orders"), table!(derived "market_attestations")],
    ops: &[
        Handler::of::<place::Order>(),
        Handler::of::<amend::Replace>(),
        Handler::of::<amend::Cancel>(),
        Handler::of::<amend::Complete>(),
        Handler::of::<amend::Attestation>(),
    ],
    hooks: None,
    serve,
};

fn serve(wiring: &mut Wiring<'_>) -> Result<(), Fatal> {
    wiring.routes([
        http::list("/v1/orderbook", search::page)
            .query::<search::Filters>()
            .query::<search::Sorting>()
            .summary("The orders that are live and paid for"),
        http::list("/v1/orders/{account}", history::page).summary("Every order of an account"),
    ]);
    let route = http::stream("/v1/orderbook/stream", stream::subscribe)
        .query::<search::Filters>()
        .query::<stream::Focus>()
        .summary("The order book, and then its changes");
    wiring.view(stream::BookUpdater::new(wiring.market.clone()), [route]);
    Ok(())
}
