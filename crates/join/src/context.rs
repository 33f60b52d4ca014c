//! What the desk and the engine share, and the one way in which either writes.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::Arc;

use gangway_chain::{Pool, Transport};
use gangway_core::alert::Alerts;
use gangway_core::db::{Database, WriteTx};
use gangway_core::lease::Fence;
use gangway_core::ledger::{Event, Ledger};
use gangway_core::worker::Wake;
use gangway_core::{Clock, Random};
use jiff::Timestamp;

use crate::feed::Feed;
use crate::store::Result;
use crate::store::scans::Scan;
use crate::view::ScanView;
use crate::{Reference, Settings};

/// Join's whole outside world. A test that supplies these decides everything that happens.
pub struct Surroundings {
    pub db: Database,
    pub clock: Clock,
    pub random: Random,
    pub alerts: Alerts,
    pub transport: Arc<dyn Transport>,
}

pub(crate) struct Context {
    pub settings: Settings,
    pub db: Database,
    pub clock: Clock,
    pub random: Random,
    pub alerts: Alerts,
    pub pool: Pool,
    pub feed: Feed,
    /// Rouses the engine when a scan is wanted again.
    pub wake: Wake,
    pub ledger: Ledger,
}

impl Context {
    pub(crate) fn new(settings: Settings, surroundings: Surroundings) -> Self {
        let Surroundings { db, clock, random, alerts, transport } = surroundings;
        Self {
            pool: Pool::new(settings.pool.clone(), transport, clock.clone()),
            ledger: Ledger::new(clock.clone(), random.clone()),
            feed: Feed::default(),
            wake: Wake::new(),
            settings,
            db,
            clock,
            random,
            alerts,
        }
    }

    /// A worker passes its fence, so that it cannot commit once it has a successor.
    pub(crate) async fn change(&self, fence: Option<&Fence>) -> Result<Change<'_>> {
        let tx = match fence {
            Some(fence) => self.db.write_fenced(fence).await?,
            None => self.db.write().await?,
        };
        let now = self.clock.now();
        Ok(Change { tx, now, context: self, touched: BTreeSet::new(), alerts: Vec::new() })
    }

    pub(crate) fn scan_view(&self, scan: &Scan) -> ScanView {
        ScanView {
            tip_block: scan.tip_block,
            final_block: scan.cursor.number(),
            block_interval_seconds: self.pool.block_interval_seconds(),
        }
    }
}

/// A write transaction whose effects on the outside wait for its commit.
pub(crate) struct Change<'a> {
    pub tx: WriteTx,
    pub now: Timestamp,
    context: &'a Context,
    touched: BTreeSet<Reference>,
    alerts: Vec<(&'static str, String, String)>,
}

impl Change<'_> {
    pub(crate) async fn record(&mut self, event: Event) -> Result<()> {
        self.context.ledger.append(&mut self.tx, event).await.map(drop)
    }

    /// Records an entry about an order, whose stream will then read it again.
    pub(crate) async fn journal(
        &mut self,
        reference: Reference,
        kind: &'static str,
        details: impl FnOnce(Event) -> Event,
    ) -> Result<()> {
        self.touch(reference);
        self.record(details(Event::new(kind, reference))).await
    }

    pub(crate) fn touch(&mut self, reference: Reference) {
        self.touched.insert(reference);
    }

    pub(crate) fn alert(
        &mut self,
        code: &'static str,
        subject: impl Display,
        message: impl Display,
    ) {
        self.alerts.push((code, subject.to_string(), message.to_string()));
    }

    pub(crate) async fn commit(self) -> Result<()> {
        let outcome = self.tx.commit().await;
        // A commit that reports failure may have happened, and a needless read does no harm.
        self.touched.into_iter().for_each(|reference| self.context.feed.order_changed(reference));
        outcome?;
        for (code, subject, message) in self.alerts {
            self.context.alerts.raise_about(code, subject, message);
        }
        Ok(())
    }
}
