//! What to pay, where, and by when.
//!
//! The window closes in chain time, never by our clock or by a head that we happened to see. So a
//! live scan, a catch-up after an outage and a replay all admit the same transfers.
//!
//! ```text
//!                    deadline
//!   … ← 41 ← 42    ←    |    43 ← 44 ← 45    ←    46
//!       in time              the margin           late
//! ```

use gangway_chain::{Block, Position};
use gangway_graphene::{AccountName, Asset};
use jiff::Timestamp;

use super::quote::Quote;
use super::rail::Rail;
use super::reference::Reference;

/// Blocks past the deadline that still count, since a transfer sent in time takes a moment to land.
const INCLUSION_MARGIN: u32 = 3;

/// The terms never change once they are shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Obligation {
    pub reference: Reference,
    pub rail: Rail,
    /// The account to pay, on a chain.
    pub collector: Option<AccountName>,
    /// The page to pay on, once a provider has opened it.
    pub checkout_url: Option<String>,
    pub quote: Quote,
    /// The BLURT that is set aside for it.
    pub reserved: Asset,
    pub deadline: Timestamp,
    pub closure_block: Option<u32>,
    /// Whether its provider has said that a slow payment is under way.
    pub is_pending: bool,
    /// Until the order is decided, or the final scan or the provider says that it cannot be paid.
    pub is_open: bool,
}

impl Obligation {
    /// The last block that can pay, if it is known or the deadline falls within `next_final`.
    pub(crate) fn closure_within(&self, next_final: &[Block]) -> Option<u32> {
        self.closure_block.or_else(|| {
            let crossing =
                next_final.iter().find(|block| block.time.timestamp() >= self.deadline)?;
            Some(crossing.number() - 1 + INCLUSION_MARGIN)
        })
    }

    pub(crate) fn admits(&self, block: Position) -> bool {
        block.time.timestamp() < self.deadline
            || self.closure_block.is_some_and(|closure| block.number() <= closure)
    }
}
