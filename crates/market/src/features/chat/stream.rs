//! The readers of conversations. A message reaches them twice: early, from the head block, and
//! again once it is stored. Clients pair the two by the header's `client_tag`.

use std::collections::HashMap;
use std::time::Duration;

use gangway_core::Timestamp;
use serde::{Deserialize, Serialize};

use super::history::{Message, Pair, Visibility};
use crate::protocol::sse as buffer;
use crate::protocol::sse::{SseEvent, Subscriber, Subscription};

/// How long after its block's time an early copy stays in snapshots.
const EARLY_COPY_LIFE: Duration = Duration::from_mins(5);

#[derive(Default)]
pub(crate) struct Chats {
    readers: HashMap<Pair, Vec<Subscriber>>,
    early_copies: HashMap<Pair, Vec<Message>>,
}

#[derive(Serialize)]
struct Snapshot<'a> {
    items: Vec<&'a Message>,
    indexed_block: u32,
}

impl Chats {
    /// Join before reading the stored messages, so that none falls between the two.
    pub(crate) fn join(&mut self, pair: &Pair) -> Subscription {
        if self.readers.len() == self.readers.capacity() {
            self.forget_absent();
            self.readers.reserve(self.readers.len());
        }
        let (subscriber, events) = buffer::open();
        buffer::enlist(self.readers.entry(pair.clone()).or_default(), subscriber, |subscriber| {
            subscriber
        });
        events
    }

    pub(crate) fn snapshot(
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

    pub(crate) fn announce(&mut self, message: &Message) {
        if let Some(readers) = self.readers.get_mut(&message.pair()) {
            let frame = SseEvent::new("message_appended", message);
            readers.retain(|subscriber| subscriber.send(&frame));
        }
    }

    pub(crate) fn announce_early(&mut self, message: Message, visibility: Visibility) {
        let tag = client_tag(&message);
        if visibility == Visibility::Blocked || tag.is_none() {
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

    pub(crate) fn drop_readers(&mut self) {
        self.readers.clear();
    }

    pub(crate) fn tidy(&mut self, now: Timestamp) {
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
