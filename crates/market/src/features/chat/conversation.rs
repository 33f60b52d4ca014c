//! Serves a conversation in pages. Its text is encrypted, and only the two accounts can read it.

use std::cmp::Reverse;
use std::sync::Arc;

use gangway_core::db::{DbError, FromRow, ReadTx};
use gangway_core::sql;
use gangway_web::axum::http::Uri;
use gangway_web::utoipa::{self, ToSchema};
use gangway_web::{Error, Path, State, TypedJson};
use serde::Serialize;

use crate::features::MarketState;
use crate::protocol::query::{self, Page, Paged, Paging, Params, TimeCursor, invalid};
use crate::protocol::wire::{Raw, Time};

#[derive(FromRow, Clone, Debug, Serialize, ToSchema)]
#[schema(as = market::Message)]
pub(super) struct Message {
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
pub(super) struct Pair([String; 2]);

impl Pair {
    /// Reads the two names in a route's path.
    pub(super) fn parse((a, b): &(String, String)) -> Result<Self, Error> {
        if query::account(a)? == query::account(b)? {
            return Err(invalid("A conversation", "between two different accounts"));
        }
        Ok(Self::new(a, b))
    }

    /// Whether `message` is between these two.
    pub(super) fn has(&self, message: &Message) -> bool {
        self.0.contains(&message.sender) && self.0.contains(&message.recipient)
    }

    fn new(a: &str, b: &str) -> Self {
        Self([a.min(b).to_owned(), a.max(b).to_owned()])
    }
}

impl Message {
    pub(super) fn pair(&self) -> Pair {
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

/// The SQL condition for two accounts to have really talked, which a review or a named trade
/// requires. Each must have sent two messages, the conversation must span 15 minutes, and the pair
/// must have no reciprocity flag.
macro_rules! have_talked_sql {
    ($one:literal, $other:literal) => {
        concat!(
            "(EXISTS (SELECT 1 FROM market_conversations there CROSS JOIN market_conversations back
                 WHERE there.sender = ", $one, " AND there.recipient = ", $other, "
                   AND back.sender = ", $other, " AND back.recipient = ", $one, "
                   AND there.messages >= 2 AND back.messages >= 2
                   AND 15 * 60000 <=
                       CASE WHEN there.last_at > back.last_at THEN there.last_at ELSE back.last_at END
                       - CASE WHEN there.first_at < back.first_at THEN there.first_at ELSE back.first_at END)
             AND NOT EXISTS (SELECT 1 FROM market_flags
                 WHERE subject = ", $one, " AND other = ", $other, " AND kind = 'reciprocity'))"
        )
    };
}
pub(super) use have_talked_sql;

pub(crate) async fn have_talked(tx: &mut ReadTx, one: &str, other: &str) -> Result<bool, DbError> {
    tx.one(sql!(concat!("SELECT ", have_talked_sql!("$1", "$2")), one, other)).await
}
