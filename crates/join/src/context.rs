//! What the desk and the engine share, and the one way in which either writes.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use gangway_chain::{Pool, Transport};
use gangway_core::alert::Alerts;
use gangway_core::db::{Database, WriteTx};
use gangway_core::lease::Fence;
use gangway_core::ledger::{Event, Ledger};
use gangway_core::outbound::Outbound;
use gangway_core::worker::Wake;
use gangway_core::{Clock, Random};
use gangway_pay::Pay;
use jiff::Timestamp;

use crate::chain::Chain;
use crate::feed::Feed;
use crate::news::{Audience, News};
use crate::outbox::Errand;
use crate::prices::Prices;
use crate::store::Result;
use crate::store::scans::Scan;
use crate::view::ScanView;
use crate::{Rail, Reference, Settings};

/// Join's whole outside world. A test that supplies these decides everything that happens.
pub struct Surroundings {
    pub db: Database,
    pub clock: Clock,
    pub random: Random,
    pub alerts: Alerts,
    /// Reaches the nodes of every chain.
    pub transport: Arc<dyn Transport>,
    /// Reaches the providers and the sources of prices.
    pub outbound: Outbound,
}

pub(crate) struct Context {
    pub settings: Settings,
    pub db: Database,
    pub clock: Clock,
    pub random: Random,
    pub alerts: Alerts,
    /// Blurt's.
    pub pool: Arc<Pool>,
    pub chains: BTreeMap<Rail, Chain>,
    pub pay: Pay,
    pub prices: Prices,
    pub outbound: Outbound,
    pub feed: Feed,
    pub ledger: Ledger,
}

impl Context {
    pub(crate) fn new(settings: Settings, surroundings: Surroundings) -> Self {
        let Surroundings { db, clock, random, alerts, transport, outbound } = surroundings;
        let chains = settings.chains.iter().map(|(&rail, (pool, collector))| {
            let is_blurt = rail == Rail::Blurt;
            let chain = Chain {
                rail,
                pool: Arc::new(Pool::new(pool.clone(), transport.clone(), clock.clone())),
                collector: collector.clone(),
                provisioner: is_blurt.then(|| settings.provisioner.clone()),
                wake: Wake::new(),
                // The preflight proves Blurt's.
                has_collector: is_blurt.into(),
            };
            (rail, chain)
        });
        let chains: BTreeMap<_, _> = chains.collect();
        let of_pay = gangway_pay::Surroundings {
            db: db.clone(),
            clock: clock.clone(),
            random: random.clone(),
            alerts: alerts.clone(),
            outbound: outbound.clone(),
        };
        Self {
            pool: chains[&Rail::Blurt].pool.clone(),
            pay: Pay::new("join", settings.pay.clone(), of_pay),
            prices: Prices::new(settings.prices.clone()),
            chains,
            outbound,
            ledger: Ledger::new(clock.clone(), random.clone()),
            feed: Feed::default(),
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
        Ok(self.change_in(Tx::Own(tx)))
    }

    /// Its commit only lets its effects go: `tx` is for its owner to commit.
    pub(crate) fn change_within<'a>(&'a self, tx: &'a mut WriteTx) -> Change<'a> {
        self.change_in(Tx::Lent(tx))
    }

    fn change_in<'a>(&'a self, tx: Tx<'a>) -> Change<'a> {
        let (news, alerts) = Default::default();
        Change { tx, now: self.clock.now(), context: self, news, alerts }
    }

    /// `rail` must be a chain that is on.
    pub(crate) fn chain(&self, rail: Rail) -> &Chain {
        &self.chains[&rail]
    }

    /// Whether the slow checks are due again. A clock that was set back makes them so.
    pub(crate) fn is_check_due(&self, last: Timestamp) -> bool {
        self.clock.now().duration_since(last).unsigned_abs() >= self.settings.check_interval
    }

    pub(crate) fn scan_view(&self, rail: Rail, scan: &Scan) -> ScanView {
        ScanView {
            tip_block: scan.tip_block,
            final_block: scan.cursor.number(),
            block_interval_seconds: self
                .chains
                .get(&rail)
                .and_then(|it| it.pool.block_interval_seconds()),
        }
    }
}

/// A write transaction whose effects on the outside wait for its commit.
pub(crate) struct Change<'a> {
    pub tx: Tx<'a>,
    pub now: Timestamp,
    pub context: &'a Context,
    news: News,
    alerts: Vec<(&'static str, String, String)>,
}

pub(crate) enum Tx<'a> {
    Own(WriteTx),
    Lent(&'a mut WriteTx),
}

impl Deref for Tx<'_> {
    type Target = WriteTx;

    fn deref(&self) -> &WriteTx {
        match self {
            Self::Own(tx) => tx,
            Self::Lent(tx) => tx,
        }
    }
}

impl DerefMut for Tx<'_> {
    fn deref_mut(&mut self) -> &mut WriteTx {
        match self {
            Self::Own(tx) => tx,
            Self::Lent(tx) => tx,
        }
    }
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

    /// Records an entry in the story of a payment's order or, if it has none, in its own.
    pub(crate) async fn journal_payment(
        &mut self,
        payment: &str,
        order: Option<Reference>,
        kind: &'static str,
        details: impl FnOnce(Event) -> Event,
    ) -> Result<()> {
        self.news.orders.extend(order);
        let subject = order.map_or(payment.to_owned(), |order| order.to_string());
        self.record(details(Event::new(kind, subject).with("payment", payment))).await
    }

    /// Records an [event of `errand`](Errand::event).
    pub(crate) async fn journal_errand(&mut self, errand: &Errand, event: Event) -> Result<()> {
        self.news.orders.extend(errand.order);
        self.record(event).await
    }

    /// Rouses the engine of a chain.
    pub(crate) fn wake(&mut self, chain: Rail) {
        self.news.engines.insert(chain);
    }

    pub(crate) fn touch(&mut self, reference: Reference) {
        self.news.orders.insert(reference);
    }

    /// Tells the streams how far a chain's scan has come.
    pub(crate) fn show_scan(&mut self, chain: Rail, scan: &Scan) {
        self.news.scans.insert(chain, self.context.scan_view(chain, scan));
    }

    pub(crate) fn alert(
        &mut self,
        code: &'static str,
        subject: impl Display,
        message: impl Display,
    ) {
        self.alerts.push((code, subject.to_string(), message.to_string()));
    }

    pub(crate) async fn commit(mut self) -> Result<()> {
        self.news.announce(&mut self.tx).await?;
        let outcome = match self.tx {
            Tx::Own(tx) => tx.commit().await,
            Tx::Lent(_) => Ok(()),
        };
        if outcome.is_err() {
            // It may have happened all the same, and a needless read does no harm.
            self.news = News { orders: self.news.orders, ..News::default() };
        }
        Audience::of(self.context).tell(self.news);
        outcome?;
        for (code, subject, message) in self.alerts {
            self.context.alerts.raise_about(code, subject, message);
        }
        Ok(())
    }
}
