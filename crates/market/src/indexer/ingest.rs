//! Writes final blocks to the log and the tables.
//!
//! A batch's entries, verdicts, changes and cursor commit together, so a crash leaves a prefix of
//! the chain. The next batch is fetched while one is written. It is the only state between steps,
//! and it is dropped if it does not follow the stored cursor.

mod reader;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use gangway_chain::{ChainError, Pool};
use gangway_core::alert::Alerts;
use gangway_core::db::{Database, WriteTx};
use gangway_core::lease::Fence;
use gangway_core::outbound::OutboundError;
use gangway_core::worker::LeasedWorker;
use gangway_core::{Clock, Timestamp, async_trait};
use gangway_web::Context;
use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

use self::reader::{BlockReader, FetchedBlocks};
use super::{apply_batch, rebuild};
use crate::features::fees::verifier::FeeVerifier;
use crate::features::{self, MarketState};
use crate::log::Cursor;
use crate::log::feed::Feed;
use crate::log::{self, Entry};
use crate::settings::Settings;

/// How often each node's chain id, and the batch size that it accepts, are checked again.
const NODE_CHECK_INTERVAL: Duration = Duration::from_mins(15);

/// Ingestion, one step at a time.
pub struct Indexer {
    writer: Writer,
    reader: BlockReader,
    pool: Arc<Pool>,
    alerts: Alerts,
    clock: Clock,
    nodes_checked_at: Timestamp,
    meter: CatchUpMeter,
    ahead: Option<FetchedBlocks>,
    reads_while_writing: bool,
}

struct Writer {
    db: Database,
    settings: Settings,
    feed: Feed,
}

impl Indexer {
    pub(crate) const LEASE: &str = "market.ingest";

    pub fn new(settings: Settings, pool: Arc<Pool>, feed: Feed, context: &Context) -> Self {
        Self {
            reader: BlockReader::new(&settings, pool.clone(), context.alerts.clone()),
            writer: Writer { db: context.db.clone(), settings, feed },
            alerts: context.alerts.clone(),
            meter: CatchUpMeter::new(context.clock.clone()),
            clock: context.clock.clone(),
            nodes_checked_at: context.clock.now(),
            ahead: None,
            reads_while_writing: true,
            pool,
        }
    }

    /// Reads the next batch only once this one is written. Work that overlaps ends in no fixed
    /// order, so a run that a seed must replay needs this.
    #[must_use]
    pub fn one_thing_at_a_time(self) -> Self {
        Self { reads_while_writing: false, ..self }
    }

    /// The worker that asks explorers about the fees in this index, for a host that steps it by
    /// hand.
    ///
    /// # Errors
    ///
    /// If the client for the proxy cannot be set up.
    pub fn fee_verifier(
        &self,
        context: &Context,
    ) -> Result<impl LeasedWorker + use<>, OutboundError> {
        let Writer { settings, feed, .. } = &self.writer;
        let market = MarketState::new(settings, context, self.pool.clone(), feed.clone());
        FeeVerifier::new(Arc::new(market), &context.outbound)
    }

    /// Indexes one batch. Returns how long to wait before the next, which is zero while more blocks
    /// are final.
    pub async fn advance(&mut self, fence: Option<&Fence>) -> Result<Duration> {
        let cursor = self.writer.current_cursor(fence).await?;
        let now = self.clock.now();
        if now.duration_since(self.nodes_checked_at).unsigned_abs() >= NODE_CHECK_INTERVAL {
            self.nodes_checked_at = now;
            self.pool.check().await?;
        }
        let batch = match self.ahead.take().filter(|batch| batch.after == cursor.position) {
            Some(batch) => batch,
            None => self
                .reader
                .read(cursor.position)
                .await
                .inspect_err(|it| self.alert_on_conflict(it))?,
        };
        let (through, is_behind, last_final) = (batch.through, batch.is_behind, batch.last_final);
        // If reading ahead fails, the next step reads again and reports the error.
        let read_ahead =
            async { if is_behind { self.reader.read(through).await.ok() } else { None } };
        let commit = self.writer.commit(&cursor, batch, fence);
        let (committed, ahead) = match self.reads_while_writing {
            true => tokio::join!(commit, read_ahead),
            false => (commit.await, read_ahead.await),
        };
        self.ahead = ahead;
        let block = committed?.block();
        let from = cursor.block().max(self.writer.settings.start_block - 1);
        self.meter.show(from, block, last_final, is_behind);
        Ok(if is_behind { Duration::ZERO } else { self.writer.settings.poll_interval(&self.pool) })
    }

    /// Runs an extra sweep for reputation flags now. Use it only to replay a recording: the sweep
    /// is logged and survives a rebuild, so this instance then differs from all others.
    pub async fn force_sweep(&self) -> Result<()> {
        let mut tx = self.writer.db.write().await?;
        let mut cursor = Cursor::load(&mut tx).await?;
        let at = cursor.position.context("no block has been indexed")?;
        self.writer.record(&mut tx, &[Entry::sweep(at.number(), at.time)]).await?;
        cursor.generation += 1;
        cursor.save(&mut tx).await?;
        tx.commit().await?;
        self.writer.feed.publish(&cursor);
        Ok(())
    }

    fn alert_on_conflict(&self, error: &anyhow::Error) {
        if let Some(ChainError::Tie(_) | ChainError::Diverged(_)) = error.downcast_ref() {
            self.alerts.raise("MARKET-CHAIN-CONFLICT", format_args!("Market is paused: {error}"));
        }
    }
}

#[async_trait]
impl LeasedWorker for Indexer {
    async fn step(&mut self, fence: &Fence) -> Result<Duration> {
        self.advance(Some(fence)).await
    }
}

impl Writer {
    /// Returns the stored cursor. It first rebuilds the tables if the handlers or the settings have
    /// changed.
    async fn current_cursor(&self, fence: Option<&Fence>) -> Result<Cursor> {
        let cursor = Cursor::load(&mut self.db.read().await?).await?;
        if cursor.derived_with == features::derivation(&self.settings) {
            return Ok(cursor);
        }
        let mut tx = self.db.write_as(fence).await?;
        let rebuilt = rebuild(&self.db, &mut tx, &self.settings).await?;
        tx.commit().await?;
        if cursor.position.is_some() {
            let (ops, verdicts_changed) = (rebuilt.ops, rebuilt.changed);
            tracing::info!(
                ops,
                verdicts_changed,
                "Market was rebuilt for new handlers or settings"
            );
        }
        self.feed.publish(&rebuilt.cursor);
        Ok(rebuilt.cursor)
    }

    async fn commit(
        &self,
        before: &Cursor,
        batch: FetchedBlocks,
        fence: Option<&Fence>,
    ) -> Result<Cursor> {
        let mut cursor = before.clone();
        cursor.position = batch.through;
        cursor.is_caught_up |= !batch.is_behind;
        if cursor != *before {
            let mut tx = self.db.write_as(fence).await?;
            ensure!(
                Cursor::load(&mut tx).await? == *before,
                "a rebuild or an import changed the cursor while this batch was being read"
            );
            self.record(&mut tx, &batch.entries).await?;
            cursor.save(&mut tx).await?;
            tx.commit().await?;
        }
        self.feed.publish_poll(&cursor, batch.head, batch.reversible);
        Ok(cursor)
    }

    async fn record(&self, tx: &mut WriteTx, entries: &[Entry]) -> Result<()> {
        let verdicts = apply_batch(tx, entries, &self.settings.rules).await?;
        Ok(log::append(tx, entries, &verdicts).await?)
    }
}

const LINE_EVERY: Duration = Duration::from_secs(10);

/// Shows how a catch-up is going: a bar on a terminal, and log lines elsewhere.
struct CatchUpMeter {
    clock: Clock,
    /// When the current step began.
    stepped_at: Timestamp,
    run: Option<CatchUpRun>,
}

struct CatchUpRun {
    since: Timestamp,
    from: u32,
    logged_at: Option<Timestamp>,
    /// Hidden unless standard error is a terminal.
    bar: ProgressBar,
}

impl CatchUpMeter {
    fn new(clock: Clock) -> Self {
        Self { stepped_at: clock.now(), clock, run: None }
    }

    /// Reports a step that went from block `from` to `block`.
    fn show(&mut self, from: u32, block: u32, last_final: u32, is_behind: bool) {
        let now = self.clock.now();
        let since = std::mem::replace(&mut self.stepped_at, now);
        if is_behind && self.run.is_none() {
            let style = ProgressStyle::with_template("Market {wide_bar} {percent:>3}% {msg}");
            let bar = ProgressBar::new(0).with_style(style.expect("the template is valid"));
            self.run = Some(CatchUpRun { since, from, logged_at: None, bar });
        }
        let Some(run) = &mut self.run else { return };

        let done = u64::from(block.saturating_sub(run.from));
        let left = u64::from(last_final.saturating_sub(block));
        let elapsed_ms = (now.as_millisecond() - run.since.as_millisecond()).unsigned_abs();
        let blocks_per_second = done * 1_000 / elapsed_ms.max(1);
        let seconds_left = left / blocks_per_second.max(1);
        if !is_behind {
            run.bar.finish_and_clear();
            tracing::info!(block, blocks = done, blocks_per_second, "Market has caught up");
            self.run = None;
        } else if !run.bar.is_hidden() {
            let time_left = HumanDuration(Duration::from_secs(seconds_left));
            run.bar.set_length(done + left);
            run.bar.set_position(done);
            run.bar.set_message(format!(
                "block {block}, {blocks_per_second} blocks/s, {time_left} left"
            ));
        } else if run.logged_at.is_none_or(|at| now.duration_since(at).unsigned_abs() >= LINE_EVERY)
        {
            run.logged_at = Some(now);
            tracing::info!(
                block,
                blocks_left = left,
                blocks_per_second,
                seconds_left,
                "Market is catching up"
            );
        }
    }
}
