//! The order book's readers. Each has its own filter, and hears of a removal only if it was sent
//! the order.

use std::cell::LazyCell;
use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use gangway_core::Timestamp;
use gangway_web::axum::body::Body;
use serde_json::json;

use super::book::{Book, BookEntry, Filter, Sort, View};
use crate::features::live::SNAPSHOT_ITEMS;
use crate::features::state::BookCache;
use crate::protocol::sse as buffer;
use crate::protocol::sse::{SseEvent, Subscriber};

/// How long an order counts as fresh, and how long a withdrawal is believed without being final.
const RECENTLY: Duration = Duration::from_secs(90);
const ORDERS_REMEMBERED: usize = 1_000;
/// Repeats must never be what fills a reader's buffer.
const MAX_REPEATS: usize = buffer::CAPACITY / 2;

/// An order's account and permlink, hashed, so that a reader's memory stays within 8 KB.
type OrderKey = u64;

#[derive(Default)]
pub(crate) struct Orders {
    readers: Vec<Reader>,
    /// Orders that were cancelled or completed in a block that is not final, and until when.
    withdrawn: HashMap<OrderKey, Timestamp>,
    hasher: RandomState,
}

struct Reader {
    subscriber: Subscriber,
    filter: Filter,
    /// The oldest first.
    sent: VecDeque<OrderKey>,
}

impl Orders {
    pub(crate) fn join(&mut self, filter: Filter, copy: &BookCache, now: Timestamp) -> Body {
        let enough = SNAPSHOT_ITEMS + self.withdrawn.len();
        let mut items = copy.book.page(&filter, Sort::Recent, None, enough, now).items;
        items.retain(|entry| !self.is_withdrawn(entry, now));
        items.truncate(SNAPSHOT_ITEMS);
        let snapshot = SseEvent::written("snapshot", |out| {
            out.extend_from_slice(br#"{"items":"#);
            BookEntry::write_all(&items, out, View::Stream, now);
            out.extend(format!(r#","indexed_block":{}}}"#, copy.version.block).bytes());
        });
        let (subscriber, events) = buffer::open();
        let sent = items.iter().rev().map(|entry| self.key_of(entry)).collect();
        buffer::enlist(&mut self.readers, Reader { subscriber, filter, sent }, |it| &it.subscriber);
        events.after(snapshot)
    }

    /// Tells readers that an order is now `entry`, or else no longer listed.
    pub(crate) fn announce(
        &mut self,
        account: &str,
        permlink: &str,
        entry: Option<&BookEntry>,
        now: Timestamp,
    ) {
        let key = self.key(account, permlink);
        let upserted = entry.map(|entry| (entry, LazyCell::new(|| upserted(entry, now))));
        let removed = LazyCell::new(|| {
            SseEvent::new("order_removed", &json!({ "account": account, "permlink": permlink }))
        });
        self.readers.retain_mut(|reader| match &upserted {
            Some((entry, frame)) if reader.filter.matches(entry, now) => reader.send(key, frame),
            _ => !reader.forget(key) || reader.subscriber.send(&removed),
        });
    }

    pub(crate) fn withdraw(&mut self, account: String, permlink: String, now: Timestamp) {
        self.withdrawn.insert(self.key(&account, &permlink), now + RECENTLY);
        self.announce(&account, &permlink, None, now);
    }

    pub(crate) fn drop_readers(&mut self) {
        self.readers.clear();
    }

    pub(crate) fn tidy(&mut self, book: &Book, now: Timestamp) {
        self.withdrawn.retain(|_, until| *until > now);
        let fresh = book.recent().take_while(|entry| entry.listing.updated_at + RECENTLY > now);
        let fresh: Vec<_> = (fresh.filter(|entry| !self.is_withdrawn(entry, now)))
            .map(|entry| (entry, self.key_of(entry), LazyCell::new(move || upserted(entry, now))))
            .collect();
        self.readers.retain_mut(|reader| {
            let matches = fresh.iter().filter(|(entry, ..)| reader.filter.matches(entry, now));
            let repeats: Vec<_> = matches.take(MAX_REPEATS).collect();
            reader.subscriber.is_open()
                && repeats.into_iter().rev().all(|(_, key, frame)| reader.send(*key, frame))
        });
    }

    fn is_withdrawn(&self, entry: &BookEntry, now: Timestamp) -> bool {
        self.withdrawn.get(&self.key_of(entry)).is_some_and(|&until| until > now)
    }

    fn key_of(&self, entry: &BookEntry) -> OrderKey {
        self.key(&entry.listing.account, &entry.listing.permlink)
    }

    fn key(&self, account: &str, permlink: &str) -> OrderKey {
        self.hasher.hash_one((account, permlink))
    }
}

fn upserted(entry: &BookEntry, now: Timestamp) -> SseEvent {
    SseEvent::written("order_upserted", |out| entry.write(out, View::Stream, now))
}

impl Reader {
    fn send(&mut self, key: OrderKey, frame: &SseEvent) -> bool {
        if !self.forget(key) && self.sent.len() == ORDERS_REMEMBERED {
            self.sent.pop_front();
        }
        self.sent.push_back(key);
        self.subscriber.send(frame)
    }

    /// Whether the reader had been sent that order.
    fn forget(&mut self, key: OrderKey) -> bool {
        let position = self.sent.iter().position(|&sent| sent == key);
        position.and_then(|position| self.sent.remove(position)).is_some()
    }
}
