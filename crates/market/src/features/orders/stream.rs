//! Keeps the book up to date, and streams its changes. Each reader has its own filter, and is told
//! of a removal only if it was sent that order.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use gangway_core::db::{DbError, ReadTx};
use gangway_core::{Timestamp, async_trait};
use gangway_graphene::operations::CustomJson;
use gangway_web::axum::http::Uri;
use gangway_web::utoipa::{self, IntoParams};
use gangway_web::{Error, Response, State};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;

use super::amend::{Cancel, Complete};
use super::book::{Book, BookCache, BookEntry, Filter, Revision, Sort, View, entry};
use super::search::Filters;
use crate::features::op::read_early;
use crate::features::reviews::reputation::AccountRange;
use crate::features::{LiveView, MarketState};
use crate::protocol::query::{Params, optional};
use crate::protocol::sse::{self, SNAPSHOT_ITEMS, SseEvent, Subscriber};
use crate::protocol::text::{is_slug, utf16_len};

/// How long an order counts as new, and how long it stays hidden after a close that is not final.
const RECENTLY: Duration = Duration::from_secs(90);
const ORDERS_REMEMBERED: usize = 1_000;
/// Repeated orders may use only half of a reader's buffer, so that they alone never fill it.
const MAX_REPEATS: usize = sse::CAPACITY / 2;

/// An order's account and permlink, hashed, so that a reader's memory stays within 8 KB.
type OrderKey = u64;

#[derive(Deserialize, IntoParams)]
pub(super) struct Focus {
    /// Only this account's orders.
    account: Option<String>,
    /// Only orders with this permlink.
    permlink: Option<String>,
}

pub(super) async fn subscribe(
    State(updater): State<Arc<BookUpdater>>,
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
    let BookUpdater { market, readers } = &*updater;
    market.ensure_caught_up()?;
    Ok(readers.lock().join(filter, &market.book_cache.read(), market.clock.now()))
}

/// Keeps the book in step with the tables, and tells the stream's readers what changed.
///
/// Each change is applied under one lock, so a request never sees the book between two blocks. Code
/// that needs both locks takes `readers` before the book.
pub(super) struct BookUpdater {
    market: Arc<MarketState>,
    readers: Mutex<Readers>,
}

impl BookUpdater {
    pub(super) fn new(market: Arc<MarketState>) -> Self {
        Self { market, readers: Mutex::default() }
    }

    async fn reread(&self, tx: &mut ReadTx, accounts: &[String]) -> Result<Revision, DbError> {
        let (mut revision, now) = (Revision::of(accounts), self.market.clock.now());
        for account in accounts {
            let traders = entry::load_among(tx, AccountRange::only(account), now).await?;
            revision.found(traders, &self.market.book_cache.read().book);
        }
        Ok(revision)
    }

    fn commit(&self, revision: Revision, block: u32) {
        let mut cache = self.market.book_cache.write();
        revision.apply(&mut cache.book);
        cache.block = block;
    }
}

#[async_trait]
impl LiveView for BookUpdater {
    async fn reload(&self, tx: &mut ReadTx, block: u32) -> Result<(), DbError> {
        let (cache, now) = (&self.market.book_cache, self.market.clock.now());
        let mut revision = Revision::of(cache.read().book.owners());
        entry::load_all(tx, now, |traders| revision.found(traders, &cache.read().book)).await?;
        self.commit(revision, block);
        Ok(())
    }

    async fn advance(&self, tx: &mut ReadTx, from: u32, to: u32) -> Result<(), DbError> {
        let now = self.market.clock.now();
        let orders = entry::changed_orders(tx, from).await?;
        let traders = entry::changed_traders(tx, from, now).await?;
        self.commit(self.reread(tx, &traders).await?, to);

        let (mut readers, cache) = (self.readers.lock(), self.market.book_cache.read());
        for (account, permlink) in &orders {
            readers.announce(account, permlink, cache.book.get(account, permlink), now);
        }
        Ok(())
    }

    /// An order leaves the stream as soon as its owner closes it.
    async fn preview(
        &self,
        _: &mut ReadTx,
        op: &CustomJson,
        time: Timestamp,
    ) -> Result<(), DbError> {
        let rules = &self.market.settings.rules;
        let cancelled = read_early::<Cancel>(op, time, rules).map(|(by, it)| (by, it.permlink));
        let completed = read_early::<Complete>(op, time, rules).map(|(by, it)| (by, it.permlink));
        if let Some((account, permlink)) = cancelled.or(completed) {
            self.readers.lock().withdraw(account, permlink, self.market.clock.now());
        }
        Ok(())
    }

    /// Removes expired orders from the book, and sends the newest orders again.
    async fn refresh(&self, tx: &mut ReadTx) -> Result<(), DbError> {
        let (cache, now) = (&self.market.book_cache, self.market.clock.now());
        let owners: BTreeSet<_> =
            cache.read().book.owners_of_expired(now).map(str::to_owned).collect();
        let revision = self.reread(tx, &Vec::from_iter(owners)).await?;
        revision.apply(&mut cache.write().book);
        self.readers.lock().tidy(&cache.read().book, now);
        Ok(())
    }

    fn disconnect(&self) {
        self.readers.lock().list.clear();
    }
}

#[derive(Default)]
struct Readers {
    list: Vec<Reader>,
    /// Orders that were cancelled or completed in a block that is not final, and until when.
    withdrawn: HashMap<OrderKey, Timestamp>,
    hasher: RandomState,
}

struct Reader {
    subscriber: Subscriber,
    filter: Filter,
    /// The orders that it was sent, oldest first.
    sent: VecDeque<OrderKey>,
}

impl Readers {
    fn join(&mut self, filter: Filter, cache: &BookCache, now: Timestamp) -> Response {
        let enough = SNAPSHOT_ITEMS + self.withdrawn.len();
        let mut items = cache.book.page(&filter, Sort::Recent, None, enough, now).items;
        items.retain(|entry| !self.is_withdrawn(entry, now));
        items.truncate(SNAPSHOT_ITEMS);
        let snapshot = SseEvent::written("snapshot", |out| {
            out.extend_from_slice(br#"{"items":"#);
            BookEntry::write_all(&items, out, View::Stream, now);
            out.extend(format!(r#","indexed_block":{}}}"#, cache.block).bytes());
        });
        let (subscriber, events) = sse::open();
        let sent = items.iter().rev().map(|entry| self.key_of(entry)).collect();
        sse::enlist(&mut self.list, Reader { subscriber, filter, sent }, |it| &it.subscriber);
        events.after(snapshot)
    }

    /// Tells readers that an order is now `entry`. `None` means that it is no longer listed.
    fn announce(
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
        self.list.retain_mut(|reader| match &upserted {
            Some((entry, frame)) if reader.filter.matches(entry, now) => reader.send(key, frame),
            _ => !reader.forget(key) || reader.subscriber.send(&removed),
        });
    }

    fn withdraw(&mut self, account: String, permlink: String, now: Timestamp) {
        self.withdrawn.insert(self.key(&account, &permlink), now + RECENTLY);
        self.announce(&account, &permlink, None, now);
    }

    fn tidy(&mut self, book: &Book, now: Timestamp) {
        self.withdrawn.retain(|_, until| *until > now);
        let fresh = book.recent().take_while(|entry| entry.listing.updated_at + RECENTLY > now);
        let fresh: Vec<_> = (fresh.filter(|entry| !self.is_withdrawn(entry, now)))
            .map(|entry| (entry, self.key_of(entry), LazyCell::new(move || upserted(entry, now))))
            .collect();
        self.list.retain_mut(|reader| {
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

    /// Removes the order from `sent`, and returns whether it was there.
    fn forget(&mut self, key: OrderKey) -> bool {
        let position = self.sent.iter().position(|&sent| sent == key);
        position.and_then(|position| self.sent.remove(position)).is_some()
    }
}
