//! One chain that payments arrive on, and what is currently wrong with it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use gangway_chain::{ChainError, Pool};
use gangway_core::worker::Wake;
use gangway_graphene::{AccountName, Network, Role};
use jiff::Timestamp;
use parking_lot::Mutex;

use super::alerts;
use crate::domain::Rail;
use crate::settings::key_setting;

/// A scan that trails the last final block by more than this may be stuck.
pub(crate) const MAX_SCAN_LAG_BLOCKS: u32 = 100;

/// How long a failed step of its engine counts against an instance, unless a later one succeeds.
const FAILURE_MEMORY: Duration = Duration::from_mins(1);

pub(crate) struct Chain {
    pub network: Network,
    pub pool: Arc<Pool>,
    pub collector: AccountName,
    /// The provisioning account, on Blurt.
    pub provisioner: Option<AccountName>,
    /// False on a host that only sponsors. Every transfer to it then adds to the funds.
    pub takes_payments: bool,
    /// Wakes this chain's engine.
    pub wake: Wake,
    /// Wakes the worker that reads its gaps, if this instance runs it.
    pub wake_sweeper: Wake,
    /// Whether the collector has been found to exist.
    has_collector: AtomicBool,
    /// The trouble that each source found in its last check.
    troubles: Mutex<BTreeMap<TroubleSource, Trouble>>,
    /// Why and when the engine's last step on this instance failed, if it did.
    last_failure: Mutex<Option<(Trouble, Timestamp)>>,
}

/// The checks that can find trouble, apart from the pool's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TroubleSource {
    /// Reading the fees and the provisioning account.
    Terms,
    /// Finding the last final block, where a scan would start.
    FinalBlock,
    /// Watching the progress of the engine, on whichever instance it runs.
    Engine,
}

impl Chain {
    /// `provisioner` is given for Blurt, whose collector the preflight proves to exist.
    pub(crate) fn new(
        network: Network,
        pool: Pool,
        collector: AccountName,
        provisioner: Option<AccountName>,
        takes_payments: bool,
    ) -> Self {
        Self {
            takes_payments,
            has_collector: provisioner.is_some().into(),
            pool: Arc::new(pool),
            wake: Wake::new(),
            wake_sweeper: Wake::new(),
            troubles: Mutex::default(),
            last_failure: Mutex::default(),
            network,
            collector,
            provisioner,
        }
    }

    pub(crate) fn rail(&self) -> Rail {
        Rail::Chain(self.network)
    }

    /// Why this chain can take no payments, according to the last checks. It asks no node.
    pub(crate) fn trouble(&self) -> Option<Trouble> {
        self.local_trouble().or_else(|| self.found_by(TroubleSource::Engine))
    }

    /// The trouble that this instance sees itself, in the nodes or in its settings. It leaves out
    /// the engine's.
    pub(crate) fn local_trouble(&self) -> Option<Trouble> {
        let is_unproven = !self.has_collector.load(Ordering::Relaxed);
        (self.pool.trouble().map(Trouble::Nodes))
            .or_else(|| self.found_by(TroubleSource::Terms))
            .or_else(|| self.found_by(TroubleSource::FinalBlock))
            .or_else(|| {
                is_unproven.then(|| Trouble::NoCollector(self.rail(), self.collector.clone()))
            })
    }

    pub(crate) fn found_by(&self, source: TroubleSource) -> Option<Trouble> {
        self.troubles.lock().get(&source).cloned()
    }

    /// Replaces what `source` found before. A missing quorum is not stored, because the pool tracks
    /// that and sees the recovery first.
    pub(crate) fn note(&self, source: TroubleSource, trouble: Option<Trouble>) {
        match trouble {
            None | Some(Trouble::Nodes(ChainError::NoQuorum { .. })) => {
                self.troubles.lock().remove(&source)
            }
            Some(trouble) => self.troubles.lock().insert(source, trouble),
        };
    }

    pub(crate) fn record_step(&self, failure: Option<Trouble>, now: Timestamp) {
        *self.last_failure.lock() = failure.map(|trouble| (trouble, now));
    }

    /// Why the engine's last step on this instance failed, unless that was long ago.
    pub(crate) fn recent_failure(&self, now: Timestamp) -> Option<Trouble> {
        let (trouble, at) = self.last_failure.lock().clone()?;
        (at..at + FAILURE_MEMORY).contains(&now).then_some(trouble)
    }

    /// Whether this instance should run the chain's workers, if another one could.
    pub(crate) fn is_workable(&self, now: Timestamp) -> bool {
        self.recent_failure(now).is_none() && self.local_trouble().is_none()
    }

    /// Whether the collector's account exists. The nodes are asked until they confirm it, because
    /// no one must be told to pay a name that a stranger could still register.
    pub(crate) async fn collector_exists(&self) -> Result<bool, ChainError> {
        if !self.has_collector.load(Ordering::Relaxed) {
            let exists = self.pool.balances(&self.collector).await?.is_some();
            self.has_collector.store(exists, Ordering::Relaxed);
        }
        Ok(self.has_collector.load(Ordering::Relaxed))
    }
}

/// Trouble with Blurt closes every rail. Trouble with Hive or Steem closes only that one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Trouble {
    #[error(transparent)]
    Nodes(#[from] ChainError),
    #[error("the nodes have not found an account named {1}, which {0}_PAYMENT_ACCOUNT names")]
    NoCollector(Rail, AccountName),
    #[error(
        "{key} no longer meets the {0} authority of {1}. Set it to the new key and restart, or \
         restore the authority on chain",
        key = key_setting(*.0),
    )]
    KeyRejected(Role, AccountName),
    #[error("no node accepts our transactions (the last response was {0})")]
    BroadcastsFail(String),
    #[error("the nodes accept our transactions, and none reaches a block")]
    NothingIncluded,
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
            Self::BroadcastsFail(_) | Self::NothingIncluded => (alerts::OUTAGE, "broadcasts"),
            Self::KeyRejected(..) => (alerts::KEY_REJECTED, "key"),
            Self::NoEngine | Self::ScanStuck(_) => (alerts::ENGINE_STALLED, "engine"),
        };
        (if rail == Rail::BLURT { code } else { alerts::RAIL_CLOSED }, format!("{rail} {cause}"))
    }

    /// How long the trouble must last before an alert is raised. One failed call is not an outage,
    /// and nodes differ for a moment whenever the fees change.
    pub(crate) fn grace(&self) -> Duration {
        Duration::from_secs(match self {
            Self::Nodes(ChainError::FinalityStalled { .. }) | Self::KeyRejected(..) => 0,
            Self::NoEngine => 5,
            Self::Nodes(_) | Self::NoCollector(..) | Self::BroadcastsFail(_) => 15,
            // This is longer than one round of a catch-up.
            Self::ScanStuck(_) => 30,
            // This leaves time for two more broadcasts.
            Self::NothingIncluded => 45,
        })
    }
}
