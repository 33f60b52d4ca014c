//! One of the chains that payments come by.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use gangway_chain::{ChainError, Pool, Position};
use gangway_core::ledger::Event;
use gangway_core::worker::Wake;
use gangway_graphene::{AccountName, Role};
use jiff::Timestamp;
use parking_lot::Mutex;

use super::change::Change;
use super::{alerts, restore};
use crate::domain::rail::Rail;
use crate::settings::{ACTIVE_KEY, POSTING_KEY};
use crate::store;
use crate::store::checkpoints::IdleCheckpoint;
use crate::store::gaps::Gap;
use crate::store::scans::Scan;

/// A scan that trails the last final block by more than this may be stuck.
pub(crate) const MAX_SCAN_LAG_BLOCKS: u32 = 100;

/// An hour: how long an operator may take to record what they have sent.
const OUTFLOW_NOTICE_BLOCKS: u32 = 1_200;

/// How long what they have recorded may take to reach a block.
const OUTFLOW_DELAY: Duration = Duration::from_mins(10);

/// How long a failed step of its engine counts against an instance, unless a later one succeeds.
const HALT_MEMORY: Duration = Duration::from_mins(1);

pub(crate) struct Chain {
    pub rail: Rail,
    pub pool: Arc<Pool>,
    pub collector: AccountName,
    /// The provisioning account, on Blurt.
    pub provisioner: Option<AccountName>,
    /// Rouses its engine.
    pub wake: Wake,
    /// Whether the collector has been found to exist.
    has_collector: AtomicBool,
    /// What each source found when it last looked.
    troubles: Mutex<BTreeMap<TroubleSource, Trouble>>,
    /// When the last step of its engine on this instance failed, if it did.
    halted_at: Mutex<Option<Timestamp>>,
}

/// Where trouble comes to light, apart from the pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TroubleSource {
    /// Reading the fees and the provisioning account.
    Terms,
    /// Finding the last final block, where a scan would start.
    FinalBlock,
    /// Watching the progress of the engine, on whichever instance it runs.
    Engine,
}

/// What our accounts on one chain hold.
#[derive(Clone, Debug)]
pub(crate) struct BalanceReading {
    /// All of it, to compare with another reading.
    pub balances: String,
    /// The provisioning account's, in units.
    pub provisioner: Option<i64>,
}

impl Chain {
    /// `provisioner` is given for Blurt, whose collector the preflight proves to exist.
    pub(crate) fn new(
        rail: Rail,
        pool: Pool,
        collector: AccountName,
        provisioner: Option<AccountName>,
    ) -> Self {
        Self {
            has_collector: provisioner.is_some().into(),
            pool: Arc::new(pool),
            wake: Wake::new(),
            troubles: Mutex::default(),
            halted_at: Mutex::default(),
            rail,
            collector,
            provisioner,
        }
    }

    /// Why no payment should be asked for, by what was last seen. It asks no node.
    pub(crate) fn trouble(&self) -> Option<Trouble> {
        self.local_trouble().or_else(|| self.found_by(TroubleSource::Engine))
    }

    /// The part of that which this instance sees for itself, in the nodes and its own settings.
    pub(crate) fn local_trouble(&self) -> Option<Trouble> {
        let is_unproven = !self.has_collector.load(Ordering::Relaxed);
        (self.pool.trouble().map(Trouble::Nodes))
            .or_else(|| self.found_by(TroubleSource::Terms))
            .or_else(|| self.found_by(TroubleSource::FinalBlock))
            .or_else(|| {
                is_unproven.then(|| Trouble::NoCollector(self.rail, self.collector.clone()))
            })
    }

    pub(crate) fn found_by(&self, source: TroubleSource) -> Option<Trouble> {
        self.troubles.lock().get(&source).cloned()
    }

    /// Replaces what `source` found before. A missing quorum is left to the pool, which learns of
    /// its return from any call.
    pub(crate) fn note(&self, source: TroubleSource, trouble: Option<Trouble>) {
        match trouble {
            None | Some(Trouble::Nodes(ChainError::NoQuorum { .. })) => {
                self.troubles.lock().remove(&source)
            }
            Some(trouble) => self.troubles.lock().insert(source, trouble),
        };
    }

    pub(crate) fn record_step(&self, has_succeeded: bool, now: Timestamp) {
        *self.halted_at.lock() = (!has_succeeded).then_some(now);
    }

    /// Whether this instance should run the chain's workers, if another one could.
    pub(crate) fn is_workable(&self, now: Timestamp) -> bool {
        let has_halted =
            self.halted_at.lock().is_some_and(|at| (at..at + HALT_MEMORY).contains(&now));
        !has_halted && self.local_trouble().is_none()
    }

    /// Asks the nodes until they have once said yes: no one must be told to pay a name that a
    /// stranger could still take.
    pub(crate) async fn collector_exists(&self) -> Result<bool, ChainError> {
        if !self.has_collector.load(Ordering::Relaxed) {
            let exists = self.pool.balances(&self.collector).await?.is_some();
            self.has_collector.store(exists, Ordering::Relaxed);
        }
        Ok(self.has_collector.load(Ordering::Relaxed))
    }

    pub(crate) async fn read_balances(&self) -> Result<BalanceReading, ChainError> {
        let other = self.provisioner.as_ref().filter(|it| **it != self.collector);
        let mut reading = BalanceReading { balances: String::new(), provisioner: None };
        for account in [&self.collector].into_iter().chain(other) {
            let held = self.pool.balances(account).await?;
            for amount in held.iter().flat_map(|it| [Some(it.coin), it.dollars]).flatten() {
                reading.balances += &format!("{account} {amount};");
            }
            if self.provisioner.as_ref() == Some(account) {
                reading.provisioner = held.map(|it| it.coin.units);
            }
        }
        Ok(reading)
    }

    /// Has the blocks read in which money has left the collector, or is about to. It may cancel out
    /// a payment, so that the balances never look changed.
    pub(crate) async fn note_outflow(rail: Rail, change: &mut Change<'_>) -> store::Result<()> {
        let (expected_by, tx) = (change.context.clock.after(OUTFLOW_DELAY), &mut change.tx);
        store::scans::expect_outflow(tx, rail, expected_by).await?;
        store::gaps::distrust_balances(tx, rail).await?;

        let rest = store::checkpoints::get(tx, rail).await?;
        let stopped_at = store::scans::get(tx, rail).await?.map_or(0, |it| it.cursor.number());
        let newest = rest.as_ref().map_or(0, |it| it.clean_through).max(stopped_at);
        let clean_through = newest.saturating_sub(OUTFLOW_NOTICE_BLOCKS);
        if let Some(rest) = rest {
            store::checkpoints::put(
                tx,
                rail,
                &IdleCheckpoint { clean_through, ..rest.distrusted() },
            )
            .await?;
        }
        // The scan may have skipped some of these, on the word of the balances.
        if clean_through < stopped_at {
            let (first, last) = (clean_through + 1, stopped_at);
            let gap = Gap { rail, first, last, next: first, balances: None, is_skipped: false };
            store::gaps::insert(tx, &gap).await?;
        }
        change.wake(rail);
        Ok(())
    }

    /// Starts the scan after `last_final`, since what lies before it can pay no order. The blocks
    /// that it skips are left to the sweeper.
    pub(crate) async fn resume(
        &self,
        change: &mut Change<'_>,
        last_final: Position,
    ) -> store::Result<()> {
        let (rail, through) = (self.rail, last_final.number());
        let rest = store::checkpoints::get(&mut change.tx, rail).await?;
        let stopped_at =
            store::scans::get(&mut change.tx, rail).await?.map(|it| it.cursor.number());
        store::checkpoints::remove(&mut change.tx, rail).await?;
        change.wake(rail);
        if stopped_at >= Some(through) {
            return Ok(());
        }
        let scan = Scan {
            chain_id: self.pool.chain_id(),
            cursor: last_final,
            tip_block: through,
            unfinal_inflow: 0,
        };
        store::scans::put(&mut change.tx, rail, &scan).await?;
        let clean_through = rest.as_ref().map(|it| it.clean_through).max(stopped_at);
        if clean_through.is_none() {
            restore::warn_of_unread(change, rail).await?;
        }
        if let Some(first) = clean_through.filter(|&it| it < through).map(|it| it + 1) {
            let balances = rest.map(|it| it.balances);
            let gap = Gap { rail, first, last: through, next: first, balances, is_skipped: true };
            store::gaps::insert(&mut change.tx, &gap).await?;
        }
        let skip = Event::new("join.scan.skipped", rail);
        change.record(skip.with("after", stopped_at.unwrap_or(0)).with("through", through)).await
    }
}

/// Trouble with Blurt closes every rail. Trouble with Hive or Steem closes only that one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Trouble {
    #[error(transparent)]
    Nodes(#[from] ChainError),
    #[error("the nodes have not shown an account named {1}, which {0}_PAYMENT_ACCOUNT names")]
    NoCollector(Rail, AccountName),
    #[error(
        "{key} no longer meets the {0} authority of {1}. Set it to the new key and restart, or \
         restore the authority on chain",
        key = if *.0 == Role::Posting { POSTING_KEY } else { ACTIVE_KEY },
    )]
    KeyRejected(Role, AccountName),
    #[error("no node accepts our transactions (the last reply was {0})")]
    BroadcastsFail(String),
    #[error("no instance is able to run the engine")]
    NoEngine,
    #[error("the scan has not moved past block {0}, while the chain has")]
    ScanStuck(u32),
}

impl Trouble {
    /// The code and the subject of its alert. Each kind of cause has a subject of its own, so that
    /// a second cause is reported even while the first one's alert is in its quiet period.
    pub(crate) fn alert(&self, rail: Rail) -> (&'static str, String) {
        let (code, cause) = match self {
            Self::Nodes(ChainError::Stale) => (alerts::OUTAGE, "clock"),
            Self::Nodes(ChainError::FinalityStalled { .. }) => (alerts::OUTAGE, "finality"),
            Self::Nodes(ChainError::FeesDiffer(_)) => (alerts::OUTAGE, "fees"),
            Self::Nodes(_) => (alerts::OUTAGE, "nodes"),
            Self::NoCollector(..) => (alerts::OUTAGE, "collector"),
            Self::BroadcastsFail(_) => (alerts::OUTAGE, "broadcasts"),
            Self::KeyRejected(..) => (alerts::KEY_REJECTED, "key"),
            Self::NoEngine | Self::ScanStuck(_) => (alerts::ENGINE_STALLED, "engine"),
        };
        (if rail == Rail::Blurt { code } else { alerts::RAIL_CLOSED }, format!("{rail} {cause}"))
    }

    /// How long it must last before an operator is told. One failed call is no outage, and nodes
    /// differ for a moment whenever the fees change.
    pub(crate) fn grace(&self) -> Duration {
        Duration::from_secs(match self {
            Self::Nodes(ChainError::FinalityStalled { .. }) | Self::KeyRejected(..) => 0,
            Self::NoEngine => 5,
            Self::Nodes(_) | Self::NoCollector(..) | Self::BroadcastsFail(_) => 15,
            // Longer than a round of a catch-up.
            Self::ScanStuck(_) => 30,
        })
    }
}
