//! Serves a conversation, as pages and as a stream. Its text is encrypted, and only the two
//! accounts can read it.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use gangway_core::db::{DbError, FromRow, ReadTx};
use gangway_core::{Timestamp, async_trait, sql};
use gangway_graphene::operations::CustomJson;
use gangway_web::axum::http::Uri;
use gangway_web::utoipa::{self, ToSchema};
use gangway_web::{Error, Path, Response, State, TypedJson};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use crate::features::op::read_early;
use crate::features::{LiveView, MarketState};
use crate::log::TablesVersion;
use crate::protocol::MINUTE;
use crate::protocol::query::{self, Page, Paged, Paging, Params, TimeCursor, invalid};
use crate::protocol::sse::{self, SNAPSHOT_ITEMS, SseEvent, Subscriber, Subscription};
use crate::protocol::wire::{Raw, Time};
use crate::settings::Rules;

#[derive(FromRow, Clone, Debug, Serialize, ToSchema)]
#[schema(as = market::Message)]
struct Message {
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
struct Pair([String; 2]);

impl Pair {
    /// Reads the two names in a route's path.
    fn parse((a, b): &(String, String)) -> Result<Self, Error> {
        if query::account(a)? == query::account(b)? {
            return Err(invalid("A conversation", "between two different accounts"));
        }
        Ok(Self::new(a, b))
    }

    fn new(a: &str, b: &str) -> Self {
        Self([a.min(b).to_owned(), a.max(b).to_owned()])
    }
}

impl Message {
    fn pair(&self) -> Pair {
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

async fn between(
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

/// How long after its block's time an early copy stays in snapshots.
const EARLY_COPY_LIFE: Duration = Duration::from_mins(5);

/// Streams a conversation. A message is sent twice: early, from the head block, and again once it
/// is stored. Clients match the two copies by the header's `client_tag`.
pub(super) struct ChatStreams {
    market: Arc<MarketState>,
    chats: Mutex<Chats>,
}

pub(super) async fn subscribe(
    State(streams): State<Arc<ChatStreams>>,
    Path(names): Path<(String, String)>,
) -> Result<Response, Error> {
    let pair = Pair::parse(&names)?;
    streams.market.ensure_caught_up()?;
    let subscription = streams.chats.lock().join(&pair);
    Ok(match streams.snapshot(&pair).await {
        Ok(snapshot) => subscription.after(snapshot),
        // A browser never reconnects after an error status, but it does after an error event.
        Err(error) => {
            tracing::error!(%error, "Cannot read the snapshot of a conversation");
            let message = json!({ "message": "The snapshot cannot be read." });
            SseEvent::new("error", &message).into_response()
        }
    })
}

impl ChatStreams {
    pub(super) fn new(market: Arc<MarketState>) -> Self {
        Self { market, chats: Mutex::default() }
    }

    async fn snapshot(&self, pair: &Pair) -> Result<SseEvent, DbError> {
        let tx = &mut self.market.db.read().await?;
        let block = TablesVersion::load(tx).await?.block;
        let stored = between(tx, pair, TimeCursor::default(), SNAPSHOT_ITEMS).await?;
        Ok(self.chats.lock().snapshot(pair, &stored.items, block, self.market.clock.now()))
    }
}

#[async_trait]
impl LiveView for ChatStreams {
    async fn advance(&self, tx: &mut ReadTx, from: u32, _: u32) -> Result<(), DbError> {
        let in_order_applied = sql!(
            "SELECT * FROM market_messages WHERE changed_block > $1 ORDER BY changed_block, id",
            from
        );
        let messages: Vec<Message> = tx.all(in_order_applied).await?;
        let mut chats = self.chats.lock();
        messages.iter().for_each(|message| chats.announce(message));
        Ok(())
    }

    async fn preview(
        &self,
        tx: &mut ReadTx,
        op: &CustomJson,
        time: Timestamp,
    ) -> Result<(), DbError> {
        if let Some(message) = early_copy(op, time, &self.market.settings.rules) {
            let visibility = visibility(tx, &message, self.market.clock.now()).await?;
            self.chats.lock().announce_early(message, visibility);
        }
        Ok(())
    }

    async fn refresh(&self, _: &mut ReadTx) -> Result<(), DbError> {
        self.chats.lock().tidy(self.market.clock.now());
        Ok(())
    }

    fn disconnect(&self) {
        self.chats.lock().readers.clear();
    }
}

/// The message in `op`, which has no id yet.
fn early_copy(op: &CustomJson, time: Timestamp, rules: &Rules) -> Option<Message> {
    let (sender, sent) = read_early::<super::Message>(op, time, rules)?;
    Some(Message {
        id: 0,
        sender,
        order_permlink: sent.cited().map(str::to_owned),
        recipient: sent.recipient,
        ciphertext: sent.ciphertext,
        header: Raw(RawValue::from_string(sent.header).ok()?),
        created_at: Time(time),
        trx_id: Some(String::new()),
    })
}

#[derive(Default)]
struct Chats {
    readers: HashMap<Pair, Vec<Subscriber>>,
    early_copies: HashMap<Pair, Vec<Message>>,
}

#[derive(Serialize)]
struct Snapshot<'a> {
    items: Vec<&'a Message>,
    indexed_block: u32,
}

impl Chats {
    /// Call this before reading the stored messages, so that the reader misses no message.
    fn join(&mut self, pair: &Pair) -> Subscription {
        if self.readers.len() == self.readers.capacity() {
            self.forget_absent();
            self.readers.reserve(self.readers.len());
        }
        let (subscriber, events) = sse::open();
        let readers = self.readers.entry(pair.clone()).or_default();
        sse::enlist(readers, subscriber, |it| it);
        events
    }

    fn snapshot(
        &self,
        pair: &Pair,
        stored: &[Message],
        indexed_block: u32,
        now: Timestamp,
    ) -> SseEvent {
        let tags: Vec<_> = stored.iter().map(client_tag).collect();
        let early = self.early_copies.get(pair).into_iter().flatten();
        let early = early.filter(|copy| is_alive(copy, now) && !tags.contains(&client_tag(copy)));
        let items = stored.iter().chain(early).collect();
        SseEvent::new("snapshot", &Snapshot { items, indexed_block })
    }

    fn announce(&mut self, message: &Message) {
        if let Some(readers) = self.readers.get_mut(&message.pair()) {
            let frame = SseEvent::new("message_appended", message);
            readers.retain(|subscriber| subscriber.send(&frame));
        }
    }

    fn announce_early(&mut self, message: Message, visibility: Visibility) {
        let tag = client_tag(&message);
        if visibility == Visibility::Hidden || tag.is_none() {
            return;
        }
        self.announce(&message);
        if visibility == Visibility::InSnapshots {
            let copies = self.early_copies.entry(message.pair()).or_default();
            // After a fork, the same message comes again in another block.
            copies.retain(|copy| copy.sender != message.sender || client_tag(copy) != tag);
            copies.push(message);
        }
    }

    fn tidy(&mut self, now: Timestamp) {
        self.forget_absent();
        self.early_copies.retain(|_, copies| {
            copies.retain(|copy| is_alive(copy, now));
            !copies.is_empty()
        });
    }

    fn forget_absent(&mut self) {
        self.readers.retain(|_, readers| readers.iter().any(Subscriber::is_open));
    }
}

fn is_alive(copy: &Message, now: Timestamp) -> bool {
    copy.created_at.0 + EARLY_COPY_LIFE > now
}

fn client_tag(message: &Message) -> Option<String> {
    #[derive(Deserialize)]
    struct Header {
        client_tag: String,
    }
    message.header.parse().map(|header: Header| header.client_tag).filter(|tag| !tag.is_empty())
}

/// How a message from a block that is not final yet may be shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Visibility {
    Hidden,
    /// It is sent to current readers, and left out of snapshots.
    ListenersOnly,
    /// It is sent to current readers, and included in snapshots.
    InSnapshots,
}

async fn visibility(
    tx: &mut ReadTx,
    message: &Message,
    now: Timestamp,
) -> Result<Visibility, DbError> {
    let facts = sql!(
        "SELECT
             EXISTS (SELECT 1 FROM market_blocks
                     WHERE blocker = $2 AND blocked = $1 AND is_blocked = 1),
             EXISTS (SELECT 1 FROM market_conversations WHERE sender = $2 AND recipient = $1),
             EXISTS (SELECT 1 FROM market_orders WHERE account IN ($1, $2) AND permlink = $3),
             EXISTS (SELECT 1 FROM market_orders WHERE account = $2 AND permlink = $3
                     AND status = 'live' AND (expires_at IS NULL OR expires_at > $4))",
        message.sender,
        message.recipient,
        message.order_permlink,
        now
    );
    let (is_blocked, was_written_to, order_exists, order_invites): (bool, bool, bool, bool) =
        tx.one(facts).await?;
    let cites_nothing_false = order_exists || message.order_permlink.is_none();
    Ok(if is_blocked {
        Visibility::Hidden
    } else if cites_nothing_false && (was_written_to || order_invites) {
        Visibility::InSnapshots
    } else {
        Visibility::ListenersOnly
    })
}
