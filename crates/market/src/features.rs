//! The marketplace's features, and the state that they share.
//!
//! A feature is one module with a [`Feature`] constant, which declares its tables, its ops, and its
//! routes and streams. The indexer, the rebuild, the digest and the router read only those
//! declarations. To add a feature, write its module and its migration, and add one line to
//! [`FEATURES`].

pub(crate) mod accounts;
pub(crate) mod chat;
mod featured;
mod feeds;
pub(crate) mod fees;
pub(crate) mod gateway;
mod instance;
mod memo;
pub(crate) mod moderation;
pub(crate) mod notices;
pub(crate) mod op;
pub(crate) mod operators;
pub(crate) mod orders;
mod payment_methods;
pub(crate) mod prices;
pub(crate) mod profiles;
pub(crate) mod releases;
pub(crate) mod reviews;
pub(crate) mod rewards;
#[cfg(test)]
mod tests;
mod totals;
mod views;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use gangway_chain::Pool;
use gangway_core::brand::Brand;
use gangway_core::db::{Database, DbError, ReadTx, WriteTx};
use gangway_core::worker::Job;
use gangway_core::{Clock, Timestamp, async_trait};
use gangway_graphene::operations::CustomJson;
use gangway_web::{Context, Error, Fatal, Parts, Route, StatusCode};
use parking_lot::RwLock;

use self::accounts::Activity;
use self::fees::explorers::ExplorerHealth;
use self::op::{Handler, OpError, PendingOp};
use self::orders::book::BookCache;
use self::orders::place::NewOrders;
use self::prices::Prices;
use self::releases::Treasury;
use self::reviews::reputation::RatingCache;
use crate::log::feed::{Feed, Status};
use crate::log::{self, Cursor, Entry, LastIds, LoggedOp, Table, TablesVersion};
use crate::protocol::http::Conventions;
use crate::protocol::payload::Checked;
use crate::settings::{Rules, Settings};

/// The digest hashes the tables in this order, so add a new feature at the end.
pub(crate) static FEATURES: &[Feature] = &[
    accounts::FEATURE,
    orders::FEATURE,
    profiles::FEATURE,
    reviews::FEATURE,
    chat::FEATURE,
    moderation::FEATURE,
    releases::FEATURE,
    operators::FEATURE,
    fees::FEATURE,
    instance::FEATURE,
    gateway::FEATURE,
    prices::FEATURE,
    featured::FEATURE,
    payment_methods::FEATURE,
    totals::FEATURE,
    views::FEATURE,
    feeds::FEATURE,
    rewards::FEATURE,
];

/// Raise this with any change to a verdict or to what a derived table holds. The next start then
/// rebuilds the tables.
const HANDLERS_VERSION: u32 = 3;

const RETRY_WHILE_SYNCING: Duration = Duration::from_secs(5);

/// Everything that one part of the marketplace declares.
pub(crate) struct Feature {
    /// Every table that it owns. A test compares the declared tables with the schema.
    pub tables: &'static [Table],
    pub ops: &'static [Handler],
    pub hooks: Option<&'static dyn Hooks>,
    /// Adds its routes, streams and background jobs.
    pub serve: fn(&mut Wiring<'_>) -> Result<(), Fatal>,
}

/// Makes the changes that no single op causes. Like ops, hooks may depend only on the log and the
/// [`Rules`], and must give the same tables wherever the batches begin and end.
#[async_trait]
pub(crate) trait Hooks: Sync {
    /// Writes the rows that exist before the first block.
    async fn seed(&self, _: &mut WriteTx) -> Result<(), DbError> {
        Ok(())
    }

    /// Runs before the ops of each block that has entries.
    async fn before_block(&self, _: &mut Batch<'_>, _: &[Entry]) -> Result<(), DbError> {
        Ok(())
    }

    /// Runs after the ops of a block that ends in a sweep, which is about once an hour.
    async fn sweep(&self, _: &mut Batch<'_>, _: &Entry) -> Result<(), DbError> {
        Ok(())
    }

    /// Runs after the last block of a batch, with all the batch's entries.
    async fn after_batch(&self, _: &mut Batch<'_>, _: &[Entry]) -> Result<(), DbError> {
        Ok(())
    }
}

/// Every table of Market, in the order in which the digest hashes them.
pub(crate) fn tables() -> impl Iterator<Item = &'static Table> {
    log::TABLES.iter().chain(FEATURES.iter().flat_map(|feature| feature.tables))
}

/// The hooks of every feature that has some.
pub(crate) fn hooks() -> Vec<&'static dyn Hooks> {
    FEATURES.iter().filter_map(|feature| feature.hooks).collect()
}

/// The handler of the op `id`, if a feature has one. The chain keeps only the first 32 bytes of an
/// id, and the id for payment methods is longer.
pub(crate) fn handler_of(id: &str) -> Option<&'static Handler> {
    fn on_chain(id: &str) -> &[u8] {
        &id.as_bytes()[..id.len().min(32)]
    }
    let mut handlers = FEATURES.iter().flat_map(|feature| feature.ops);
    handlers.find(|handler| on_chain(handler.id) == on_chain(id))
}

/// The account that `op` acts for. An op with no handler has a signer too, and gets a mark.
pub(crate) fn signer_of(op: &LoggedOp) -> Checked<&str> {
    let is_paid = handler_of(&op.id).is_some_and(|it| it.is_paid);
    op::signer(is_paid, &op.active, &op.posting)
}

/// Identifies this release's handlers together with `settings`. Tables that were derived with any
/// others must be rebuilt.
pub(crate) fn derivation(settings: &Settings) -> String {
    format!("{HANDLERS_VERSION}:{}", settings.hash())
}

/// What ops work on while a batch of whole blocks is applied.
///
/// Ops and hooks may use only derived tables, since a rebuild may give them a database in which
/// the others are empty. Most ops query the transaction. The other fields cache what would
/// otherwise cost a statement for every op.
pub(crate) struct Batch<'a> {
    tx: &'a mut WriteTx,
    rules: &'a Rules,
    treasury: Treasury,
    /// A release changes the treasury only from the next block on.
    next_treasury: Treasury,
    new_orders: NewOrders,
    activity: Activity,
    last_ids: LastIds,
}

impl<'a> Batch<'a> {
    /// Loads the caches for `ops`. `since` is the time of the batch's first block.
    pub(crate) async fn begin(
        tx: &'a mut WriteTx,
        rules: &'a Rules,
        ops: &[PendingOp<'_>],
        since: i64,
    ) -> Result<Self, DbError> {
        let treasury = Treasury::newest(tx).await?;
        Ok(Self {
            treasury: treasury.clone(),
            next_treasury: treasury,
            new_orders: NewOrders::load(tx, ops, since).await?,
            activity: Activity::load(tx, ops).await?,
            last_ids: LastIds::load(tx).await?,
            tx,
            rules,
        })
    }

    /// Applies one op, and returns its verdict.
    pub(crate) async fn run(&mut self, pending: &PendingOp<'_>) -> Result<Checked<()>, DbError> {
        let PendingOp { op, context, .. } = pending;
        if op.new_order_permlink().is_none() {
            self.new_orders.flush(self.tx).await?;
        }
        match op.apply(self, *context).await {
            Ok(()) => {
                self.activity.note(context.signer, context.time);
                Ok(Ok(()))
            }
            Err(OpError::Rejected(reason)) => Ok(Err(reason)),
            Err(OpError::Database(error)) => Err(error),
        }
    }

    /// Writes the changes that are only in the caches.
    pub(crate) async fn flush(&mut self) -> Result<(), DbError> {
        self.new_orders.flush(self.tx).await?;
        self.activity.flush(self.tx).await?;
        self.last_ids.save(self.tx).await
    }
}

/// What routes, pages and jobs share.
///
/// All that they show comes from the tables. So they work the same whether this process, another
/// instance or a rebuild writes the tables.
pub(crate) struct MarketState {
    pub settings: Settings,
    pub db: Database,
    pub clock: Clock,
    pub brand: Arc<Brand>,
    pub pool: Arc<Pool>,
    pub feed: Feed,
    pub started_at: Timestamp,
    /// The version of the tables that every route and stream already shows.
    pub version: RwLock<TablesVersion>,
    pub book_cache: RwLock<BookCache>,
    rating_cache: RatingCache,
    prices: Prices,
    pub explorer_health: ExplorerHealth,
    /// How many messages were announced before their block was final.
    pub early_messages: AtomicU64,
}

/// How far the index trails the chain.
pub(crate) struct Lag {
    pub head_block: u32,
    pub indexed_block: u32,
    pub blocks: u32,
    pub is_stale: bool,
}

impl MarketState {
    pub(crate) fn new(settings: &Settings, context: &Context, pool: Arc<Pool>, feed: Feed) -> Self {
        Self {
            settings: settings.clone(),
            db: context.db.clone(),
            clock: context.clock.clone(),
            brand: context.brand.clone(),
            pool,
            feed,
            started_at: context.clock.now(),
            version: RwLock::default(),
            book_cache: RwLock::default(),
            rating_cache: RatingCache::default(),
            prices: Prices::new(&settings.prices),
            explorer_health: ExplorerHealth::default(),
            early_messages: AtomicU64::default(),
        }
    }

    pub(crate) fn seconds_since(&self, time: Timestamp) -> u64 {
        self.clock.now().duration_since(time).as_secs().try_into().unwrap_or(0)
    }

    pub(crate) fn is_caught_up(&self) -> bool {
        self.version.read().caught_up
    }

    /// Returns a 503 until the first catch-up ends, since the tables are out of date until then.
    pub(crate) fn ensure_caught_up(&self) -> Result<(), Error> {
        let why = "This instance is still reading the chain. /v1/health shows how far it is.";
        if self.is_caught_up() { Ok(()) } else { Err(not_ready(why)) }
    }

    pub(crate) async fn read(&self) -> Result<ReadTx, Error> {
        self.ensure_caught_up()?;
        Ok(self.db.read().await?)
    }

    /// As [`read`](Self::read), for tables that an upgrade has added.
    async fn read_upgraded(&self) -> Result<ReadTx, Error> {
        let mut tx = self.read().await?;
        ensure_upgraded(&mut tx).await?;
        Ok(tx)
    }

    pub(crate) fn lag(&self) -> Lag {
        let TablesVersion { block, caught_up, .. } = *self.version.read();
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

/// Returns a 503 until the rebuild after an upgrade has ended. New tables are empty until then, and
/// a client that finds no settings would overwrite them.
async fn ensure_upgraded(tx: &mut ReadTx) -> Result<(), Error> {
    let derived_with = Cursor::load(tx).await?.derived_with;
    let version = derived_with.split_once(':').and_then(|(version, _)| version.parse().ok());
    if version.is_some_and(|version: u32| version < HANDLERS_VERSION) {
        return Err(not_ready("This instance is rebuilding its tables after an upgrade."));
    }
    Ok(())
}

fn not_ready(why: &'static str) -> Error {
    Error::new(StatusCode::SERVICE_UNAVAILABLE, "syncing")
        .message(why)
        .retry_after(RETRY_WHILE_SYNCING)
}

/// Collects what the features serve.
pub(crate) struct Wiring<'a> {
    pub market: Arc<MarketState>,
    pub context: &'a Context,
    pub conventions: Conventions,
    pub parts: Parts,
    pub views: Vec<Arc<dyn LiveView>>,
}

impl Wiring<'_> {
    /// Adds API routes whose handlers take the [`MarketState`].
    pub(crate) fn routes<const N: usize>(&mut self, routes: [Route<Arc<MarketState>>; N]) {
        self.add(self.market.clone(), routes);
    }

    /// Keeps `view` up to date, and adds API routes whose handlers take it as their state.
    pub(crate) fn view<V: LiveView, const N: usize>(
        &mut self,
        view: V,
        routes: [Route<Arc<V>>; N],
    ) {
        let view = Arc::new(view);
        self.views.push(view.clone());
        self.add(view, routes);
    }

    fn job(&mut self, job: Job) {
        self.parts = std::mem::take(&mut self.parts).job(job);
    }

    pub(crate) fn add<S: Send + Sync + 'static, const N: usize>(
        &mut self,
        state: Arc<S>,
        routes: [Route<Arc<S>>; N],
    ) {
        let routes = routes.map(|route| self.conventions.apply(route));
        self.parts = std::mem::take(&mut self.parts).routes(state, routes);
    }
}

/// State in memory that follows the tables, such as the subscribers of a stream.
///
/// A stream starts with a snapshot, and its events have no ids. Events may repeat, and a client
/// that loses its connection starts again from a snapshot. One task calls all these methods, and
/// calls `reload` or `advance` again if it fails.
#[async_trait]
pub(crate) trait LiveView: Send + Sync + 'static {
    /// Reads everything, at the start and after a rebuild. The tables are at `block`.
    async fn reload(&self, _: &mut ReadTx, _block: u32) -> Result<(), DbError> {
        Ok(())
    }

    /// Takes in what changed after block `from`, through block `to`.
    async fn advance(&self, tx: &mut ReadTx, from: u32, to: u32) -> Result<(), DbError>;

    /// Takes in the orders, by account and permlink, whose fees explorers have just verified. No
    /// block marks them as changed.
    async fn fees_verified(&self, _: &mut ReadTx, _: &[(String, String)]) -> Result<(), DbError> {
        Ok(())
    }

    /// Looks at an op of a block that is not final. It must store nothing, since a fork may drop
    /// the block.
    async fn preview(
        &self,
        _: &mut ReadTx,
        _: &CustomJson,
        _time: Timestamp,
    ) -> Result<(), DbError> {
        Ok(())
    }

    /// Does periodic work, such as removing what has expired.
    async fn refresh(&self, tx: &mut ReadTx) -> Result<(), DbError>;

    fn refresh_interval(&self) -> Duration {
        Duration::from_mins(1)
    }

    /// Its stream's name in health's diagnostics, and how many read that stream now.
    fn readers(&self) -> Option<(&'static str, usize)> {
        None
    }

    /// Ends its streams, because no events lead from the old tables to the new ones.
    fn disconnect(&self) {}
}
