//! Why a chain can take no payments.

use std::time::Duration;

use gangway_chain::ChainError;
use gangway_graphene::{AccountName, Role};

use crate::settings::{ACTIVE_KEY, POSTING_KEY};
use crate::{Rail, alerts};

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
            // Time for two more broadcasts.
            Self::NothingIncluded => 45,
        })
    }
}
