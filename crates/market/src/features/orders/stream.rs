//! Keeps the book up to date, and streams its changes. Each reader has its own filter, and is told
//! of a removal only if it was sent that order.

use std::cell::LazyCell;
use std::collections::VecDeque;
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
use super::book::update::Update;
use super::book::{self, BookEntry, BookRow, Filter, OrderId, Sort, View};
use super::search::Filters;
use crate::features::op::read_early;
use crate::features::{LiveView, MarketState};
use crate::protocol::query::{Params, optional};
use crate::protocol::sse::{self, SNAPSHOT_ITEMS, SseEvent, Subscriber, Subscription};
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
        hides_withdrawn: true,
        ..params.read::<Filters>()?.check()?
    };
    let BookUpdater { market, readers } = &*updater;
    market.ensure_caught_up()?;

    let now = market.clock.now();
    let (entries, block, events) = {
        let (mut readers, cache) = (readers.lock(), market.book_cache.read());
        let entries = cache.book.page(&filter, Sort::Recent, None, SNAPSHOT_ITEMS, now).items;
        let events = readers.join(filter, &entries);
        (entries, cache.block, events)
    };
    let rows = book::rows(&market.db, entries).await?;
    Ok(events.after(SseEvent::written("snapshot", |out| {
        out.extend_from_slice(br#"{"items":"#);
        BookRow::write_all(&rows, out, View::Stream, now);
        out.extend(format!(r#","indexed_block":{block}}}"#).bytes());
    })))
}

/// Keeps the book in step with the tables, and tells the stream's readers what changed.
///
/// Code that needs both locks takes `readers` before the book.
pub(super) struct BookUpdater {
    market: Arc<MarketState>,
    readers: Mutex<Readers>,
}

impl BookUpdater {
    pub(super) fn new(market: Arc<MarketState>) -> Self {
        Self { market, readers: Mutex::default() }
    }

    fn update<'a>(&'a self, tx: &'a mut ReadTx) -> Update<'a> {
        Update { cache: &self.market.book_cache, tx, now: self.market.clock.now() }
    }

    fn has_readers(&self) -> bool {
        !self.readers.lock().list.is_empty()
    }

    async fn announce(&self, tx: &mut ReadTx, changed: &[OrderId]) -> Result<(), DbError> {
        for id in changed.iter().take_while(|_| self.has_readers()) {
            let entry = self.market.book_cache.read().book.get(&id.account, &id.permlink).cloned();
            let rows = book::read_rows(tx, Vec::from_iter(entry)).await?;
            self.readers.lock().announce(id, rows.first(), self.market.clock.now());
            tokio::task::yield_now().await;
        }
        Ok(())
    }
}

#[async_trait]
impl LiveView for BookUpdater {
    async fn reload(&self, tx: &mut ReadTx, block: u32) -> Result<(), DbError> {
        self.update(tx).reload(block).await
    }

    async fn advance(&self, tx: &mut ReadTx, from: u32, to: u32) -> Result<(), DbError> {
        let edited = self.update(tx).advance(from, to).await?;
        self.announce(tx, &edited).await
    }

    async fn fees_verified(
        &self,
        tx: &mut ReadTx,
        orders: &[(String, String)],
    ) -> Result<(), DbError> {
        let ids =
            Vec::from_iter(orders.iter().map(|(owner, permlink)| OrderId::new(owner, permlink)));
        self.update(tx).read_orders(&ids).await?;
        self.announce(tx, &ids).await
    }

    /// An order leaves the stream and the pages as soon as its owner closes it.
    async fn preview(
        &self,
        _: &mut ReadTx,
        op: &CustomJson,
        time: Timestamp,
    ) -> Result<(), DbError> {
        let (rules, now) = (&self.market.settings.rules, self.market.clock.now());
        let cancelled = read_early::<Cancel>(op, time, rules).map(|(by, it)| (by, it.permlink));
        let completed = read_early::<Complete>(op, time, rules).map(|(by, it)| (by, it.permlink));
        if let Some((account, permlink)) = cancelled.or(completed) {
            let id = OrderId::new(&account, &permlink);
            self.market.book_cache.write().book.withdraw(id.clone(), now + RECENTLY);
            self.readers.lock().announce(&id, None, now);
        }
        Ok(())
    }

    /// Removes expired orders from the book, and sends the newest orders again.
    async fn refresh(&self, tx: &mut ReadTx) -> Result<(), DbError> {
        self.update(tx).remove_expired().await;
        let now = self.market.clock.now();
        let fresh = {
            let book = &self.market.book_cache.read().book;
            let fresh = book.recent().take_while(|it| it.listing.updated_at + RECENTLY > now);
            fresh.filter(|it| !book.is_withdrawn(it, now)).take(MAX_REPEATS).cloned().collect()
        };
        let fresh = book::read_rows(tx, fresh).await?;
        self.readers.lock().repeat(&fresh, now);
        Ok(())
    }

    fn readers(&self) -> Option<(&'static str, usize)> {
        let readers = self.readers.lock();
        Some(("orderbook", readers.list.iter().filter(|it| it.subscriber.is_open()).count()))
    }

    fn disconnect(&self) {
        self.readers.lock().list.clear();
    }
}

#[derive(Default)]
struct Readers {
    list: Vec<Reader>,
    hasher: RandomState,
}

struct Reader {
    subscriber: Subscriber,
    filter: Filter,
    /// The orders that it was sent, oldest first.
    sent: VecDeque<OrderKey>,
}

impl Readers {
    /// Adds a reader whose snapshot holds `entries`.
    fn join(&mut self, filter: Filter, entries: &[BookEntry]) -> Subscription {
        let (subscriber, events) = sse::open();
        let sent = entries.iter().rev().map(|it| self.hasher.hash_one(&it.listing.id)).collect();
        sse::enlist(&mut self.list, Reader { subscriber, filter, sent }, |it| &it.subscriber);
        events
    }

    /// Tells readers that an order is now `row`. `None` means that it is no longer listed.
    fn announce(&mut self, id: &OrderId, row: Option<&BookRow>, now: Timestamp) {
        let key = self.hasher.hash_one(id);
        let upserted = row.map(|row| (&row.entry, LazyCell::new(|| upserted(row, now))));
        let removed = LazyCell::new(|| {
            let order = json!({ "account": id.account, "permlink": id.permlink });
            SseEvent::new("order_removed", &order)
        });
        self.list.retain_mut(|reader| match &upserted {
            Some((entry, frame)) if reader.filter.matches(entry, now) => reader.send(key, frame),
            _ => !reader.forget(key) || reader.subscriber.send(&removed),
        });
    }

    /// Drops the readers that have left, and sends `rows`, which are newest first, to the others.
    fn repeat(&mut self, rows: &[BookRow], now: Timestamp) {
        self.list.retain(|reader| reader.subscriber.is_open());
        for row in rows.iter().rev() {
            self.announce(&row.entry.listing.id, Some(row), now);
        }
    }
}

fn upserted(row: &BookRow, now: Timestamp) -> SseEvent {
    SseEvent::written("order_upserted", |out| row.write(out, View::Stream, now))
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
