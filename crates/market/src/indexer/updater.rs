//! Keeps the book in step with the tables, and tells the streams what changed.
//!
//! Each step reads one snapshot and applies it under one lock, so a request sees the book as it was
//! after some block, and never between two. A step that fails has changed nothing.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use gangway_core::db::ReadTx;
use gangway_core::worker::Worker;
use gangway_core::{Timestamp, async_trait};
use gangway_graphene::BlockId;

use crate::features::chat::history as messages;
use crate::features::live::{Sighting, sightings};
use crate::features::operators::directory;
use crate::features::orders::book::changes::{self, TablesVersion};
use crate::features::orders::book::{Revision, load as traders};
use crate::features::state::MarketState;
use crate::protocol::rows::Accounts;

/// For what another process writes. A step with no news is one read of one row.
const STEP_EVERY: Duration = Duration::from_millis(200);

pub(crate) struct ViewUpdater {
    market: Arc<MarketState>,
    /// The blocks past the last final one that the streams have been told of.
    peeked: Vec<BlockId>,
    directory: Cadence,
    housekeeping: Cadence,
}

#[async_trait]
impl Worker for ViewUpdater {
    async fn step(&mut self) -> Result<Duration> {
        let (now, shown) = (self.market.clock.now(), self.market.copy.read().version);
        let tx = &mut self.market.db.read().await?;
        let version = changes::version(tx).await?;
        if !version.caught_up {
            self.start_over(self.whole_book(), version);
            return Ok(STEP_EVERY);
        }
        if self.directory.is_due(now) || version != shown {
            let instances = directory::instances(tx).await?;
            self.market.hub.lock().directory.update(instances);
        }
        if !shown.caught_up || version.generation != shown.generation {
            let (mut revision, copy) = (self.whole_book(), &self.market.copy);
            traders::all(tx, now, |traders| revision.found(traders, &copy.read().book)).await?;
            self.start_over(revision, version);
        } else if version != shown {
            self.advance(tx, shown.block, version, now).await?;
        }
        self.peek(tx, version.block, now).await?;
        if self.housekeeping.is_due(now) {
            self.tidy(tx, version, now).await?;
        }
        Ok(STEP_EVERY)
    }
}

impl ViewUpdater {
    pub(crate) fn new(market: Arc<MarketState>) -> Self {
        let every =
            |seconds| Cadence { period: Duration::from_secs(seconds), last: market.started_at };
        Self { peeked: Vec::new(), directory: every(5), housekeeping: every(60), market }
    }

    /// No events lead from the old tables to these, so readers are sent back for a snapshot.
    fn start_over(&self, revision: Revision, version: TablesVersion) {
        let mut hub = self.market.hub.lock();
        hub.drop_readers();
        self.revise(revision, version);
    }

    fn revise(&self, revision: Revision, version: TablesVersion) {
        let mut copy = self.market.copy.write();
        revision.apply(&mut copy.book);
        copy.version = version;
    }

    fn whole_book(&self) -> Revision {
        Revision::of(self.market.copy.read().book.owners())
    }

    async fn advance(
        &self,
        tx: &mut ReadTx,
        from: u32,
        to: TablesVersion,
        now: Timestamp,
    ) -> Result<()> {
        let orders = changes::orders(tx, from).await?;
        let messages = messages::since(tx, from).await?;
        let touched = changes::traders(tx, from, now).await?;
        self.reload(tx, touched, to, now).await?;

        let mut hub = self.market.hub.lock();
        let copy = self.market.copy.read();
        for (account, permlink) in &orders {
            hub.orders.announce(account, permlink, copy.book.get(account, permlink), now);
        }
        messages.iter().for_each(|message| hub.chats.announce(message));
        Ok(())
    }

    async fn reload(
        &self,
        tx: &mut ReadTx,
        accounts: Vec<String>,
        version: TablesVersion,
        now: Timestamp,
    ) -> Result<()> {
        let mut revision = Revision::of(&accounts);
        for account in &accounts {
            let traders = traders::among(tx, Accounts::only(account), now).await?;
            revision.found(traders, &self.market.copy.read().book);
        }
        self.revise(revision, version);
        Ok(())
    }

    /// Tells the streams of chat and withdrawn orders in blocks that are not final yet.
    async fn peek(&mut self, tx: &mut ReadTx, indexed_block: u32, now: Timestamp) -> Result<()> {
        let blocks = self.market.feed.reversible().borrow().clone();
        self.peeked.retain(|id| id.number() > indexed_block);
        for block in blocks.iter().filter(|block| block.number() > indexed_block) {
            if self.peeked.contains(&block.id) {
                continue;
            }
            for sighting in sightings(block, &self.market.rules) {
                match sighting {
                    Sighting::Withdrawal { account, permlink } => {
                        self.market.hub.lock().orders.withdraw(account, permlink, now);
                    }
                    Sighting::Message(message) => {
                        let visibility = messages::visibility(tx, &message, now).await?;
                        self.market.hub.lock().chats.announce_early(message, visibility);
                    }
                }
            }
            self.peeked.push(block.id);
        }
        Ok(())
    }

    async fn tidy(&self, tx: &mut ReadTx, version: TablesVersion, now: Timestamp) -> Result<()> {
        let owners: BTreeSet<_> =
            self.market.copy.read().book.owners_of_expired(now).map(str::to_owned).collect();
        self.reload(tx, owners.into_iter().collect(), version, now).await?;
        self.market.hub.lock().tidy(&self.market.copy.read().book, now);
        Ok(())
    }
}

struct Cadence {
    period: Duration,
    last: Timestamp,
}

impl Cadence {
    /// True once a period, and when the clock has been set back.
    fn is_due(&mut self, now: Timestamp) -> bool {
        let is_due = !(self.last..self.last + self.period).contains(&now);
        if is_due {
            self.last = now;
        }
        is_due
    }
}
