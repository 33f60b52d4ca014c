//! What to pay, where, and by when.
//!
//! The window closes in chain time, never by our clock or by the head that we last saw. So a live
//! scan, a catch-up after an outage and a replay all accept the same transfers.
//!
//! ```text
//!                    deadline
//!   … ← 41 ← 42    ←    |    43 ← 44 ← 45    ←    46
//!       in time              the margin           late
//! ```

use gangway_chain::{Block, Position};
use gangway_graphene::{AccountName, Asset, Network};
use gangway_pay::Provider;
use jiff::Timestamp;

use super::{Quote, Rail, Reference};

/// Blocks past the deadline that still count, since a transfer sent in time takes a moment to land.
const INCLUSION_MARGIN: u32 = 3;

/// One way to pay an order. Its terms never change after they are shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Obligation {
    pub reference: Reference,
    pub method: Method,
    pub quote: Quote,
    /// The BLURT that is reserved for it, which is none once its order is displaced.
    pub reserved: Asset,
    pub deadline: Timestamp,

    /// True until the order is decided, or the final scan or the provider shows that it can no
    /// longer be paid.
    pub is_open: bool,
}

/// How an obligation is paid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    Transfer {
        network: Network,
        collector: AccountName,
        /// The last block that can pay. It is known once the final scan has reached the deadline.
        closure_block: Option<u32>,
    },
    Checkout {
        provider: Provider,
        /// The page to pay on, once the provider has opened it.
        url: Option<String>,
        /// Whether the provider has reported that a slow payment is under way.
        is_pending: bool,
    },
}

impl Obligation {
    pub(crate) fn rail(&self) -> Rail {
        match self.method {
            Method::Transfer { network, .. } => Rail::Chain(network),
            Method::Checkout { provider, .. } => Rail::Provider(provider),
        }
    }

    pub(crate) fn collector(&self) -> Option<&AccountName> {
        match &self.method {
            Method::Transfer { collector, .. } => Some(collector),
            Method::Checkout { .. } => None,
        }
    }

    pub(crate) fn closure_block(&self) -> Option<u32> {
        match self.method {
            Method::Transfer { closure_block, .. } => closure_block,
            Method::Checkout { .. } => None,
        }
    }

    /// Whether it can still be paid, and BLURT is set aside for that.
    pub(crate) fn is_reserved(&self) -> bool {
        self.is_open && self.reserved.units > 0
    }

    pub(crate) fn is_pending(&self) -> bool {
        matches!(self.method, Method::Checkout { is_pending: true, .. })
    }

    /// The last block that can pay, if it is known or the deadline falls within `next_final`.
    pub(crate) fn closure_within(&self, next_final: &[Block]) -> Option<u32> {
        self.closure_block().or_else(|| {
            let crossing =
                next_final.iter().find(|block| block.time.timestamp() >= self.deadline)?;
            Some(crossing.number() - 1 + INCLUSION_MARGIN)
        })
    }

    pub(crate) fn admits(&self, block: Position) -> bool {
        block.time.timestamp() < self.deadline
            || self.closure_block().is_some_and(|closure| block.number() <= closure)
    }
}
