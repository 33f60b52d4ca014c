//! Join's health and metrics. They come from the database and from the nodes' last responses. No
//! request is sent, because monitoring must not wake an idle service.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use gangway_chain::NodeState;
use gangway_graphene::Network;
use gangway_web::{Gauge, Reading};

use super::offers::Offer;
use super::restore;
use super::state::JoinState;
use crate::domain::Funds;
use crate::store;

/// A final block is about a minute old; a cursor that is five minutes old is stuck or far behind.
const MAX_LAG: Duration = Duration::from_mins(5);
const UNITS_PER_BLURT: f64 = 1_000.0;

/// What the probe and the console both report.
pub(crate) struct Health {
    pub open_orders: u32,
    pub unfinished: u32,
    pub is_scanning: bool,
    pub is_restored: bool,
    /// `None` while idle.
    pub lag: Option<Lag>,
    pub nodes: Vec<NodeState>,
    pub quorum: usize,
    pub has_quorum: bool,
    pub funds: Option<Funds>,
    pub offers: Vec<Offer>,
}

/// How far the last final block that was scanned lies behind our clock, and behind the head.
#[derive(Clone, Copy, Default)]
pub(crate) struct Lag {
    pub age: Duration,
    pub blocks: u32,
}

impl Lag {
    pub(crate) fn is_too_long(self) -> bool {
        self.age > MAX_LAG
    }
}

impl Health {
    pub(crate) async fn read(join: &JoinState) -> anyhow::Result<Self> {
        let JoinState { db, pool, clock, settings, .. } = join;
        let (now, mut tx) = (clock.now(), db.read().await?);
        let is_scanning = store::scans::is_wanted(&mut tx, Network::Blurt).await?;
        let scan = store::scans::get(&mut tx, Network::Blurt).await?.filter(|_| is_scanning);
        let lag = scan.map(|it| Lag {
            age: now.duration_since(it.cursor.time.timestamp()).try_into().unwrap_or_default(),
            blocks: pool.last_head().max(it.tip_block).saturating_sub(it.cursor.number()),
        });
        Ok(Self {
            open_orders: store::orders::count_open(&mut tx, now).await?,
            unfinished: store::outbox::count_unfinished(&mut tx).await?,
            is_scanning,
            is_restored: store::scans::is_catching_up(&mut tx).await?,
            lag,
            nodes: pool.nodes(),
            quorum: settings.pool().quorum(),
            has_quorum: pool.has_quorum(),
            funds: join.last_funds(&mut tx).await?,
            offers: join.last_offers(&mut tx).await?,
        })
    }

    pub(crate) fn healthy_nodes(&self) -> usize {
        self.nodes.iter().filter(|node| node.trouble.is_none()).count()
    }
}

pub(crate) async fn read(join: Arc<JoinState>) -> anyhow::Result<Reading> {
    let health = Health::read(&join).await?;
    let Health { open_orders, unfinished, is_scanning, quorum, funds, .. } = health;
    let (lag, healthy) = (health.lag.unwrap_or_default(), health.healthy_nodes());
    let lag_seconds = lag.age.as_secs_f64();
    let closed = health.offers.iter().filter(|it| !it.is_available).count() as f64;
    let mut gauges = vec![
        ("join_open_orders", "Orders that are open", f64::from(open_orders)),
        ("join_outbox_depth", "Our chain transactions that are not yet final", unfinished.into()),
        ("join_scanning", "1 while an order depends on the chain", u8::from(is_scanning).into()),
        ("join_chain_lag_seconds", "Age of the last final block scanned; 0 if idle", lag_seconds),
        (
            "join_chain_lag_blocks",
            "Blocks from the last final block scanned to the head; 0 if idle",
            lag.blocks.into(),
        ),
        ("join_pool_nodes", "Nodes that are configured", health.nodes.len() as f64),
        ("join_pool_healthy_nodes", "Nodes that answered when last asked", healthy as f64),
        ("join_pool_quorum", "Nodes that must agree", quorum as f64),
    ];
    if let Some(funds) = funds {
        let (available, accounts) =
            (funds.available as f64 / UNITS_PER_BLURT, funds.accounts() as f64);
        gauges.extend([
            ("join_available_funds_blurt", "BLURT available for new orders", available),
            ("join_affordable_accounts", "Accounts that the available BLURT can pay for", accounts),
        ]);
    }
    gauges.push(("join_closed_rails", "Rails that are turned on but cannot take payments", closed));
    let gauges = gauges.into_iter().map(|(name, help, value)| Gauge::new(name, help, value));
    let reading = gauges.fold(Reading::new(), Reading::gauge);

    let mut closed_for = BTreeMap::<_, Vec<_>>::new();
    // A pause is an operator's wish, and no fault.
    for Offer { rail, trouble, .. } in health.offers.iter().filter(|it| !it.is_paused()) {
        trouble.iter().for_each(|why| closed_for.entry(why).or_default().push(rail.as_str()));
    }
    let closures = closed_for
        .into_iter()
        .map(|(why, rails)| format!("no payments are taken by {}: {why}", rails.join(", ")));
    let others = [
        lag.is_too_long().then_some("the scan is over five minutes behind"),
        health.is_restored.then_some(restore::CATCHING_UP),
    ];
    let reasons = closures.chain(others.into_iter().flatten().map(str::to_owned));
    Ok(reasons.fold(reading, Reading::degraded))
}
