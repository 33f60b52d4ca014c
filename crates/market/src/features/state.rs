//! The reading side of Market, put together: routes, and the jobs that keep them current.
//!
//! It learns everything from the tables, so it works the same whether they are written by this
//! process, by another instance, or by a rebuild beside it.

use std::sync::Arc;
use std::time::Duration;

use gangway_chain::Pool;
use gangway_core::brand::Brand;
use gangway_core::db::{Database, ReadTx};
use gangway_core::worker::{Job, Worker};
use gangway_core::{Clock, Timestamp};
use gangway_web::{App, Context, Error, Fatal, Parts, StatusCode};
use parking_lot::{Mutex, RwLock};

use super::live::Hub;
use super::operators::probes::{self, Prober};
use super::orders::book::Book;
use super::orders::book::changes::TablesVersion;
use crate::indexer::updater::ViewUpdater;
use crate::protocol::http as api;
use crate::settings::Rules;
pub(crate) use crate::settings::site::{KEYS, SiteSettings};
use crate::web::{console, metrics as health, pages as page};
use crate::{Feed, Market, Settings, Status};

const RETRY_WHILE_SYNCING: Duration = Duration::from_secs(5);

/// Whoever needs both locks takes `hub` first.
pub(crate) struct MarketState {
    pub(crate) settings: SiteSettings,
    pub(crate) rules: Rules,
    pub(crate) db: Database,
    pub(crate) clock: Clock,
    pub(crate) brand: Arc<Brand>,
    pub(crate) pool: Arc<Pool>,
    pub(crate) feed: Feed,
    pub(crate) started_at: Timestamp,
    pub(crate) hub: Mutex<Hub>,
    pub(crate) copy: RwLock<BookCache>,
}

/// The order book, and the version of the tables that it shows.
#[derive(Default)]
pub(crate) struct BookCache {
    pub(crate) version: TablesVersion,
    pub(crate) book: Book,
}

/// How far the index trails the chain.
pub(crate) struct Lag {
    pub(crate) head_block: u32,
    pub(crate) indexed_block: u32,
    pub(crate) blocks: u32,
    pub(crate) is_stale: bool,
}

pub(crate) async fn mount(
    settings: &Settings,
    context: &Context,
    pool: Arc<Pool>,
    feed: Feed,
) -> Result<Parts, Fatal> {
    let market = Arc::new(MarketState::new(settings, context, pool, feed));
    // A restart must not refuse its first requests for want of a book.
    let mut updater = ViewUpdater::new(market.clone());
    updater.step().await.map_err(Fatal::startup)?;
    let watched = market.clone();
    let mut parts =
        Parts::new().probe(Market::NAME, move || std::future::ready(Ok(health::read(&watched))));
    if market.settings.probes_instances {
        let prober = Prober::new(market.clone(), settings.http.proxy.as_ref(), probes::is_public);
        let prober = prober.map_err(Fatal::startup)?;
        parts = parts.job(Job::leased(Prober::LEASE, context.lease(Prober::LEASE), prober));
    }
    Ok(parts
        .job(Job::local("market.mirror", updater).woken_by(&market.feed.changed))
        .routes(market.clone(), api::routes(&market.settings))
        .console(console::section(market.clone(), settings.start_block))
        .routes(market, page::routes()))
}

impl MarketState {
    pub(crate) fn new(settings: &Settings, context: &Context, pool: Arc<Pool>, feed: Feed) -> Self {
        Self {
            settings: settings.market.clone(),
            rules: settings.rules.clone(),
            db: context.db.clone(),
            clock: context.clock.clone(),
            brand: context.brand.clone(),
            pool,
            feed,
            started_at: context.clock.now(),
            hub: Mutex::default(),
            copy: RwLock::default(),
        }
    }

    pub(crate) fn is_caught_up(&self) -> bool {
        self.copy.read().version.caught_up
    }

    /// Part of the chain is not an answer: it would list orders that are long gone.
    pub(crate) fn ensure_caught_up(&self) -> Result<(), Error> {
        if self.is_caught_up() {
            return Ok(());
        }
        Err(Error::new(StatusCode::SERVICE_UNAVAILABLE, "syncing")
            .message("This instance is still reading the chain. /v1/health shows how far it is.")
            .retry_after(RETRY_WHILE_SYNCING))
    }

    pub(crate) async fn read(&self) -> Result<ReadTx, Error> {
        self.ensure_caught_up()?;
        Ok(self.db.read().await?)
    }

    /// The indexed block is the book's, so every route already shows what is reported here.
    pub(crate) fn lag(&self) -> Lag {
        let TablesVersion { block, caught_up, .. } = self.copy.read().version;
        let Status { head_block: head, is_cut_off, .. } = *self.feed.status().borrow();
        let blocks = head.unwrap_or(0).saturating_sub(block);
        Lag {
            head_block: head.unwrap_or(0),
            indexed_block: block,
            blocks,
            is_stale: !caught_up
                || head.is_none()
                || is_cut_off
                || blocks > self.settings.stale_lag,
        }
    }
}
