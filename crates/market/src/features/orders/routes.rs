//! The order book, from memory.

use std::sync::Arc;

use gangway_web::axum::http::Uri;
use gangway_web::axum::http::header::CONTENT_TYPE;
use gangway_web::utoipa::{self, IntoParams};
use gangway_web::{Error, IntoResponse, Response, State};
use serde::Deserialize;

use super::book::{BookEntry, Filter, View};
use crate::features::state::MarketState;
use crate::protocol::http::{NO_STORE, events};
use crate::protocol::query::{Filters, Paging, Params, Sorting, optional};
use crate::protocol::text::{is_slug, utf16_len};
use crate::protocol::wire;

pub(crate) async fn page(
    State(market): State<Arc<MarketState>>,
    uri: Uri,
) -> Result<Response, Error> {
    let params = Params::of(&uri);
    let (filter, paging) = (params.read::<Filters>()?.check()?, params.read::<Paging>()?);
    let (after, limit) = (paging.after()?, paging.limit()?);
    let sort = params.read::<Sorting>()?.check(after.as_ref())?;
    market.ensure_caught_up()?;

    let (copy, now) = (market.copy.read(), market.clock.now());
    let page = copy.book.page(&filter, sort, after.as_ref(), limit, now);
    let mut body = br#"{"items":"#.to_vec();
    BookEntry::write_all(&page.items, &mut body, View::Book, now);
    body.extend_from_slice(br#","next_cursor":"#);
    wire::write(&mut body, &page.next_cursor());
    body.extend(format!(r#","indexed_block":{}}}"#, copy.version.block).bytes());
    Ok((NO_STORE, [(CONTENT_TYPE, "application/json")], body).into_response())
}

#[derive(Deserialize, IntoParams)]
pub(crate) struct Focus {
    /// Only this account's orders.
    account: Option<String>,
    /// Only orders with this permlink.
    permlink: Option<String>,
}

pub(crate) async fn stream(
    State(market): State<Arc<MarketState>>,
    uri: Uri,
) -> Result<Response, Error> {
    let params = Params::of(&uri);
    let Focus { account, permlink } = params.read()?;
    let name = |text: &str| (3..=16).contains(&utf16_len(text)).then(|| text.to_owned());
    let slug = |text: &str| (text.len() <= 32 && is_slug(text)).then(|| text.to_owned());
    let filter = Filter {
        account: optional("account", &account, "3 to 16 characters", name)?,
        permlink: optional("permlink", &permlink, "a slug of at most 32 characters", slug)?,
        ..params.read::<Filters>()?.check()?
    };
    market.ensure_caught_up()?;
    Ok(events(market.hub.lock().orders.join(filter, &market.copy.read(), market.clock.now())))
}
