//! Encrypted messages between two accounts, and the rules that limit spam.

pub(super) mod block;
pub(super) mod history;
pub(crate) mod message;
mod stranger_fee;
mod stream;

use gangway_web::Fatal;

use super::Feature;
use super::op::Handler;
use super::wiring::Wiring;
use crate::log::table::table;
use crate::protocol::http;

pub(super) const FEATURE: Feature = Feature {
    tables: &[
        table!(derived "market_messages"),
        table!(derived "market_conversations"),
        table!(derived "market_blocks"),
        table!(derived "market_stranger_fees"),
    ],
    ops: &[
        Handler::of::<message::Message>(),
        Handler::of::<block::Block>(),
        Handler::of::<stranger_fee::Fee>(),
    ],
    hooks: None,
    serve,
};

fn serve(wiring: &mut Wiring<'_>) -> Result<(), Fatal> {
    let route = http::list("/v1/chat/{a}/{b}", history::page);
    wiring.routes([route.summary("The encrypted messages between two accounts")]);
    let route = http::stream("/v1/chat/{a}/{b}/stream", stream::subscribe)
        .summary("A conversation, as it goes on");
    wiring.view(stream::ChatStreams::new(wiring.market.clone()), [route]);
    Ok(())
}
