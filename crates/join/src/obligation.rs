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

use crate::Reference;
use crate::words::words;

/// Blocks past the deadline that still count, since a transfer sent in time takes a moment to land.
const INCLUSION_MARGIN: u32 = 3;

words! {
    /// A way to pay.
    pub enum Rail { Blurt = "BLURT" }
}

/// The terms never change once they are shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Obligation {
    pub reference: Reference,
    pub rail: Rail,
    pub collector: AccountName,
    pub quote: Quote,
    pub deadline: Timestamp,
    pub closure_block: Option<u32>,
    /// Until the order is decided or the final scan has passed the closure block.
    pub is_open: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Quote {
    pub amount: Asset,
    pub creation_fee: Asset,
    pub starting_balance: Asset,
}

impl Quote {
    /// `None` if the nodes named a fee that is no amount of BLURT.
    pub(crate) fn in_blurt(creation_fee: Asset, starting_balance: Asset) -> Option<Self> {
        let amount =
            creation_fee.checked_add(starting_balance).filter(|_| creation_fee.units >= 0)?;
        Some(Self { amount, creation_fee, starting_balance })
    }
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
