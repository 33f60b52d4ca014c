//! Reads stored messages. Their text is encrypted, and only the two accounts can read it.

use std::cmp::Reverse;
use std::sync::Arc;

use gangway_core::db::{DbError, FromRow, ReadTx};
use gangway_core::sql;
use gangway_web::axum::http::Uri;
use gangway_web::utoipa::{self, ToSchema};
use gangway_web::{Error, Path, State, TypedJson};
use serde::Serialize;

use crate::features::MarketState;
use crate::protocol::MINUTE;
use crate::protocol::query::{self, Page, Paged, Paging, Params, TimeCursor, invalid};
use crate::protocol::wire::{Raw, Time};

#[derive(FromRow, Clone, Debug, Serialize, ToSchema)]
#[schema(as = market::Message)]
pub(crate) struct Message {
    pub id: i64,
    pub sender: String,
    pub recipient: String,
    pub ciphertext: String,
    pub header: Raw,
    pub created_at: Time,
    /// Only streams include this field.
    #[serde(rename = "source_trx_id", skip_serializing_if = "Option::is_none")]
    pub trx_id: Option<String>,
    pub order_permlink: Option<String>,
}

/// Two different accounts, in no order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Pair([String; 2]);

impl Pair {
    /// Reads the two names in a route's path.
    pub(super) fn parse((a, b): &(String, String)) -> Result<Self, Error> {
        if query::account(a)? == query::account(b)? {
            return Err(invalid("A conversation", "between two different accounts"));
        }
        Ok(Self::new(a, b))
    }

    pub(crate) fn new(a: &str, b: &str) -> Self {
        Self([a.min(b).to_owned(), a.max(b).to_owned()])
    }
}

impl Message {
    pub(crate) fn pair(&self) -> Pair {
        Pair::new(&self.sender, &self.recipient)
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct Messages(#[schema(inline)] Paged<Message>);

pub(super) async fn page(
    State(market): State<Arc<MarketState>>,
    Path(names): Path<(String, String)>,
    uri: Uri,
) -> Result<TypedJson<Messages>, Error> {
    let (pair, paging) = (Pair::parse(&names)?, Params::of(&uri).read::<Paging>()?);
    let (after, limit) = (paging.after()?.unwrap_or_default(), paging.limit()?);
    let mut page = between(&mut market.read().await?, &pair, after, limit).await?;
    page.items.iter_mut().for_each(|message| message.trx_id = None);
    Ok(TypedJson(Messages(page.into())))
}

pub(super) async fn between(
    tx: &mut ReadTx,
    Pair([a, b]): &Pair,
    after: TimeCursor,
    limit: usize,
) -> Result<Page<Message, TimeCursor>, DbError> {
    let mut messages: Vec<Message> = Vec::new();
    for (sender, recipient) in [(a, b), (b, a)] {
        let one_way = sql!(
            "SELECT * FROM market_messages
             WHERE sender = $1 AND recipient = $2
               AND created_at <= $3 AND (created_at < $3 OR id > $4)
             ORDER BY created_at DESC, id LIMIT $5",
            sender,
            recipient,
            after.created_at.0,
            after.id,
            limit + 1
        );
        messages.extend(tx.all(one_way).await?);
    }
    messages.sort_by_key(|message| (Reverse(message.created_at), message.id));
    Ok(Page::cut(messages, limit, |last| TimeCursor { created_at: last.created_at, id: last.id }))
}

/// The messages that were stored after `block`, in the order in which they were applied.
pub(crate) async fn since(tx: &mut ReadTx, block: u32) -> Result<Vec<Message>, DbError> {
    let stored = sql!(
        "SELECT * FROM market_messages WHERE changed_block > $1 ORDER BY changed_block, id",
        block
    );
    tx.all(stored).await
}

/// Whether two accounts have really talked, which a review or a named trade requires. Each must
/// have sent two messages, the conversation must span 15 minutes, and the pair must have no
/// reciprocity flag.
pub(crate) async fn have_talked(tx: &mut ReadTx, one: &str, other: &str) -> Result<bool, DbError> {
    let summary = sql!(
        "SELECT COUNT(*) FILTER (WHERE messages >= 2), COALESCE(MAX(last_at) - MIN(first_at), 0),
             EXISTS (SELECT 1 FROM market_flags
                     WHERE subject = $1 AND other = $2 AND kind = 'reciprocity')
         FROM market_conversations
         WHERE (sender = $1 AND recipient = $2) OR (sender = $2 AND recipient = $1)",
        one,
        other
    );
    let (talkers, span, is_flagged): (u32, i64, bool) = tx.one(summary).await?;
    Ok(talkers == 2 && span >= 15 * MINUTE && !is_flagged)
}
