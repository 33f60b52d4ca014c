//! The messages between two accounts.

use std::sync::Arc;

use gangway_core::db::DbError;
use gangway_web::axum::http::Uri;
use gangway_web::{Error, Json, Path, Response, State};
use serde_json::json;

use super::history as messages;
use super::history::{Message, Pair};
use crate::features::live::{SNAPSHOT_ITEMS, SseEvent};
use crate::features::orders::book::changes;
use crate::features::state::MarketState;
use crate::protocol::http::events;
use crate::protocol::query::{Paged, Paging, Params, account, invalid};
use crate::protocol::rows::TimeCursor;

pub(crate) async fn page(
    State(market): State<Arc<MarketState>>,
    Path(names): Path<(String, String)>,
    uri: Uri,
) -> Result<Json<Paged<Message>>, Error> {
    let (pair, paging) = (pair(&names)?, Params::of(&uri).read::<Paging>()?);
    let (after, limit) = (paging.after()?.unwrap_or_default(), paging.limit()?);
    let mut page = messages::between(&mut market.read().await?, &pair, after, limit).await?;
    page.items.iter_mut().for_each(|message| message.trx_id = None);
    Ok(Json(page.into()))
}

pub(crate) async fn stream(
    State(market): State<Arc<MarketState>>,
    Path(names): Path<(String, String)>,
) -> Result<Response, Error> {
    let pair = pair(&names)?;
    market.ensure_caught_up()?;
    let later = market.hub.lock().chats.join(&pair);
    Ok(events(match snapshot(&market, &pair).await {
        Ok(snapshot) => later.after(snapshot),
        // A browser would give up for good on an error status, but reconnects after this.
        Err(error) => {
            tracing::error!(%error, "A conversation's snapshot cannot be read");
            SseEvent::new("error", &json!({ "message": "The snapshot cannot be read." }))
                .into_body()
        }
    }))
}

async fn snapshot(market: &MarketState, pair: &Pair) -> Result<SseEvent, DbError> {
    let tx = &mut market.db.read().await?;
    let block = changes::version(tx).await?.block;
    let stored = messages::between(tx, pair, TimeCursor::default(), SNAPSHOT_ITEMS).await?.items;
    Ok(market.hub.lock().chats.snapshot(pair, &stored, block, market.clock.now()))
}

fn pair((a, b): &(String, String)) -> Result<Pair, Error> {
    if account(a)? == account(b)? {
        return Err(invalid("A conversation", "between two different accounts"));
    }
    Ok(Pair::new(a, b))
}
