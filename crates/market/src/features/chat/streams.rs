//! Streams a conversation, and the activity in an account's inbox.
//!
//! A message is announced twice: as an early copy from the head block, and again once it is stored.
//! Clients match the two by the header's `client_tag`.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use gangway_core::db::{DbError, ReadTx};
use gangway_core::{Timestamp, async_trait, sql};
use gangway_graphene::operations::CustomJson;
use gangway_web::{Error, Path, Response, State};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use super::conversation::{Message, Pair, between};
use crate::features::op::read_early;
use crate::features::{LiveView, MarketState};
use crate::log::TablesVersion;
use crate::protocol::query::{self, TimeCursor};
use crate::protocol::sse::{self, SNAPSHOT_ITEMS, SseEvent, Subscriber, Subscription};
use crate::protocol::wire::{Raw, Time};
use crate::settings::Rules;

/// How long after its block's time an early copy is sent to new readers.
const EARLY_COPY_LIFE: Duration = Duration::from_mins(5);
/// How many early copies are kept, over all accounts.
const MAX_EARLY_COPIES: usize = 2_000;

pub(super) struct ChatStreams {
    market: Arc<MarketState>,
    chats: Mutex<Chats>,
}

pub(super) async fn conversation(
    State(streams): State<Arc<ChatStreams>>,
    Path(names): Path<(String, String)>,
) -> Result<Response, Error> {
    let pair = Pair::parse(&names)?;
    streams.market.ensure_caught_up()?;
    // The reader joins before the stored messages are read, so that it misses none.
    let subscription = streams.chats.lock().conversations.join(pair.clone());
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

pub(super) async fn activity(
    State(streams): State<Arc<ChatStreams>>,
    Path(account): Path<String>,
) -> Result<Response, Error> {
    query::account(&account)?;
    streams.market.ensure_caught_up()?;
    let mut chats = streams.chats.lock();
    let mut events = Vec::new();
    for EarlyCopy { message, .. } in chats.early_copies(streams.market.clock.now()) {
        if message.sender == account || message.recipient == account {
            let at = Some(message.created_at.0.as_millisecond());
            events.push(Activity { at, ..Activity::early(message, &account) }.event());
        }
    }
    events.push(SseEvent::new("ready", &json!({})));
    Ok(chats.inboxes.join(account).after(SseEvent::joined(&events)))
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
    /// An inbox's stream has no snapshot that a rebuild could outdate. So it stays open, and is
    /// told of the messages that were stored meanwhile.
    async fn reload(&self, tx: &mut ReadTx, block: u32) -> Result<(), DbError> {
        let announced = *self.chats.lock().announced_through.get_or_insert(block);
        self.advance(tx, announced, block).await
    }

    async fn advance(&self, tx: &mut ReadTx, from: u32, to: u32) -> Result<(), DbError> {
        let in_order_applied = sql!(
            "SELECT * FROM market_messages WHERE changed_block > $1 ORDER BY changed_block, id",
            from
        );
        tx.for_each(in_order_applied, |message| {
            self.chats.lock().announce(&message, Activity::stored);
            Ok::<_, DbError>(())
        })
        .await?;
        self.chats.lock().announced_through = Some(to);
        Ok(())
    }

    async fn preview(
        &self,
        tx: &mut ReadTx,
        op: &CustomJson,
        time: Timestamp,
    ) -> Result<(), DbError> {
        if let Some(copy) = EarlyCopy::of(op, time, &self.market.settings.rules) {
            let visibility = visibility(tx, &copy.message, self.market.clock.now()).await?;
            self.chats.lock().announce_early(copy, visibility);
            self.market
                .early_messages
                .fetch_add((visibility != Visibility::Hidden).into(), Relaxed);
        }
        Ok(())
    }

    async fn refresh(&self, _: &mut ReadTx) -> Result<(), DbError> {
        self.chats.lock().tidy(self.market.clock.now());
        Ok(())
    }

    fn readers(&self) -> Option<(&'static str, usize)> {
        let chats = self.chats.lock();
        Some(("chat", chats.conversations.0.values().flatten().filter(|it| it.is_open()).count()))
    }

    fn disconnect(&self) {
        self.chats.lock().conversations.0.clear();
    }
}

/// A message of a block that is not final. It has no id yet.
struct EarlyCopy {
    message: Message,
    tag: String,
}

impl EarlyCopy {
    fn of(op: &CustomJson, time: Timestamp, rules: &Rules) -> Option<Self> {
        let (sender, sent) = read_early::<super::Message>(op, time, rules)?;
        let message = Message {
            id: 0,
            sender,
            order_permlink: sent.unchecked_permlink,
            recipient: sent.recipient,
            ciphertext: sent.ciphertext,
            header: Raw(RawValue::from_string(sent.header).ok()?),
            created_at: Time(time),
            trx_id: Some(String::new()),
        };
        Some(Self { tag: client_tag(&message)?, message })
    }

    fn is_alive(&self, now: Timestamp) -> bool {
        self.message.created_at.0 + EARLY_COPY_LIFE > now
    }
}

fn client_tag(message: &Message) -> Option<String> {
    #[derive(Deserialize)]
    struct Header {
        client_tag: String,
    }
    message.header.parse().map(|header: Header| header.client_tag).filter(|tag| !tag.is_empty())
}

/// Tells an account that one of its threads has a new message.
#[derive(Serialize)]
struct Activity<'a> {
    peer: &'a str,
    order: Option<&'a str>,
    inbound: bool,
    at: Option<i64>,
}

impl<'a> Activity<'a> {
    /// For a stored message, Morphit's clients are told only the peer.
    fn stored(message: &'a Message, account: &str) -> Self {
        let peer = if message.sender == account { &message.recipient } else { &message.sender };
        Self { peer, order: None, inbound: false, at: None }
    }

    fn early(message: &'a Message, account: &str) -> Self {
        let order = Some(message.order_permlink.as_deref().unwrap_or_default());
        Self { order, inbound: message.recipient == account, ..Self::stored(message, account) }
    }

    fn event(&self) -> SseEvent {
        SseEvent::new("chat_activity", self)
    }
}

#[derive(Default)]
struct Chats {
    conversations: Readers<Pair>,
    inboxes: Readers<String>,
    /// The oldest first.
    early_copies: VecDeque<EarlyCopy>,
    /// The last block whose stored messages were announced.
    announced_through: Option<u32>,
}

#[derive(Serialize)]
struct Snapshot<'a> {
    items: Vec<&'a Message>,
    indexed_block: u32,
}

impl Chats {
    fn early_copies(&self, now: Timestamp) -> impl Iterator<Item = &EarlyCopy> {
        self.early_copies.iter().filter(move |copy| copy.is_alive(now))
    }

    fn snapshot(
        &self,
        pair: &Pair,
        stored: &[Message],
        indexed_block: u32,
        now: Timestamp,
    ) -> SseEvent {
        let stored_tags: Vec<_> = stored.iter().filter_map(client_tag).collect();
        let early: Vec<_> = (self.early_copies(now))
            .filter(|copy| pair.has(&copy.message) && !stored_tags.contains(&copy.tag))
            .map(|copy| &copy.message)
            .collect();
        let newest = &early[early.len().saturating_sub(SNAPSHOT_ITEMS)..];
        let items = stored.iter().chain(newest.iter().copied()).collect();
        SseEvent::new("snapshot", &Snapshot { items, indexed_block })
    }

    fn announce<'a>(
        &mut self,
        message: &'a Message,
        activity: fn(&'a Message, &str) -> Activity<'a>,
    ) {
        self.conversations.send(&message.pair(), || SseEvent::new("message_appended", message));
        for account in [&message.sender, &message.recipient] {
            self.inboxes.send(account, || activity(message, account).event());
        }
    }

    fn announce_early(&mut self, copy: EarlyCopy, visibility: Visibility) {
        if visibility == Visibility::Hidden {
            return;
        }
        self.announce(&copy.message, Activity::early);
        if visibility == Visibility::Retained {
            // After a fork, the same message comes again in another block.
            let pair = copy.message.pair();
            self.early_copies.retain(|it| {
                it.tag != copy.tag
                    || it.message.sender != copy.message.sender
                    || !pair.has(&it.message)
            });
            if self.early_copies.len() == MAX_EARLY_COPIES {
                self.early_copies.pop_front();
            }
            self.early_copies.push_back(copy);
        }
    }

    fn tidy(&mut self, now: Timestamp) {
        self.conversations.forget_absent();
        self.inboxes.forget_absent();
        self.early_copies.retain(|copy| copy.is_alive(now));
    }
}

/// The readers of a stream, by what they follow.
struct Readers<Topic>(HashMap<Topic, Vec<Subscriber>>);

impl<Topic> Default for Readers<Topic> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<Topic: Eq + Hash> Readers<Topic> {
    fn join(&mut self, topic: Topic) -> Subscription {
        if self.0.len() == self.0.capacity() {
            self.forget_absent();
            self.0.reserve(self.0.len());
        }
        let (subscriber, events) = sse::open();
        sse::enlist(self.0.entry(topic).or_default(), subscriber, |it| it);
        events
    }

    fn send(&mut self, topic: &Topic, event: impl FnOnce() -> SseEvent) {
        if let Some(readers) = self.0.get_mut(topic) {
            let event = event();
            readers.retain(|subscriber| subscriber.send(&event));
        }
    }

    fn forget_absent(&mut self) {
        self.0.retain(|_, readers| readers.iter().any(Subscriber::is_open));
    }
}

/// How a message from a block that is not final yet may be shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Visibility {
    Hidden,
    /// It is sent to current readers, and not to later ones.
    ListenersOnly,
    /// It is sent to current readers, and kept for later ones.
    Retained,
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
        Visibility::Retained
    } else {
        Visibility::ListenersOnly
    })
}
