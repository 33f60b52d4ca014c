//! `/market/changes`: tells open pages when to fetch themselves again.
//!
//! The API's stream cannot do that. It matches filters exactly, and reports the removal only of the
//! orders that it has sent, which need not be those on the page.

use std::sync::Arc;
use std::time::Duration;

use gangway_core::async_trait;
use gangway_core::db::{DbError, ReadTx};
use gangway_web::{Error, Response, State};
use parking_lot::Mutex;
use serde_json::json;

use crate::features::{LiveView, MarketState};
use crate::protocol::sse::{self, SseEvent, Subscriber};

/// A final block is about a minute old. If the last one is older than this, the nodes have stalled.
const STALLED_AFTER: Duration = Duration::from_mins(3);

pub(super) struct Changes {
    market: Arc<MarketState>,
    pages: Mutex<Pages>,
}

#[derive(Default)]
struct Pages {
    subscribers: Vec<Subscriber>,
    told: Option<Snapshot>,
}

/// What open pages depend on.
#[derive(Clone, Copy, PartialEq)]
struct Snapshot {
    book_revision: u64,
    is_live: bool,
}

impl Snapshot {
    fn event(self) -> SseEvent {
        SseEvent::new("changed", &json!({ "is_live": self.is_live }))
    }
}

/// Whether new blocks still reach the pages.
pub(super) fn is_live(market: &MarketState) -> bool {
    let indexed_at = market.feed.status().borrow().indexed_at;
    !market.lag().is_stale && indexed_at.is_some_and(|at| at + STALLED_AFTER > market.clock.now())
}

impl Changes {
    pub(super) fn new(market: Arc<MarketState>) -> Self {
        Self { market, pages: Mutex::default() }
    }

    /// Tells the pages if anything has changed, and returns how things are now.
    fn announce(&self, pages: &mut Pages) -> Snapshot {
        let book_revision = self.market.book_cache.read().book.revision;
        let current = Snapshot { book_revision, is_live: is_live(&self.market) };
        if pages.told.replace(current) != Some(current) {
            let event = current.event();
            pages.subscribers.retain(|subscriber| subscriber.send(&event));
        }
        current
    }
}

pub(super) async fn subscribe(State(changes): State<Arc<Changes>>) -> Result<Response, Error> {
    changes.market.ensure_caught_up()?;
    let ((subscriber, events), pages) = (sse::open(), &mut *changes.pages.lock());
    let current = changes.announce(pages);
    sse::enlist(&mut pages.subscribers, subscriber, |it| it);
    Ok(events.after(current.event()))
}

#[async_trait]
impl LiveView for Changes {
    async fn advance(&self, _: &mut ReadTx, _: u32, _: u32) -> Result<(), DbError> {
        Ok(())
    }

    async fn refresh(&self, _: &mut ReadTx) -> Result<(), DbError> {
        self.announce(&mut self.pages.lock());
        Ok(())
    }

    fn refresh_interval(&self) -> Duration {
        Duration::ZERO
    }
}
