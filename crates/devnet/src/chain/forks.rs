//! Switching branches, at a test's wish or because blocks arrive from outside.
//!
//! ```text
//! … ─ 7 ─ 8  ─ 9           a fork of depth 2 drops these,
//!      ╰─ 8' ─ 9' ─ 10'    since the longer branch wins
//! ```
//!
//! A switch that fails leaves the chain as it was, and none reaches a final block.

use std::sync::Arc;

use gangway_graphene::{ChainTime, FeeSchedule, SignedBlock, SignedTransaction};

use super::{Block, Chain};
use crate::Refusal;
use crate::rules::{Candidate, Standard};

const MAX_SIDE_BLOCKS: usize = 1_000;

/// How to replace the newest blocks.
#[derive(Clone, Debug)]
pub struct Fork {
    depth: u32,
    discards: bool,
    first: Vec<SignedTransaction>,
}

impl Fork {
    /// Replaces the last `depth` blocks with `depth + 1` empty ones, at the same times. As on a
    /// real node, their transactions become pending again.
    pub fn of_depth(depth: u32) -> Self {
        Self { depth, discards: false, first: Vec::new() }
    }

    /// Loses the dropped transactions instead.
    pub fn discarding(self) -> Self {
        Self { discards: true, ..self }
    }

    /// Puts a transaction into the new branch's first block, ahead of all that was dropped.
    pub fn led_by(mut self, transaction: SignedTransaction) -> Self {
        self.first.push(transaction);
        self
    }
}

/// Why a block or a branch was not taken.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BlockError {
    #[error("a final block cannot be replaced")]
    Final,
    #[error("the block's parent is unknown")]
    Unlinked,
    #[error("the block is not signed by the witness")]
    WrongSigner,
    #[error("the block's transactions do not match its Merkle root")]
    WrongContent,
    #[error("the block is older than its parent")]
    Backdated,
    #[error("{MAX_SIDE_BLOCKS} blocks of other branches are held already")]
    TooManyBranches,
    #[error(transparent)]
    Refused(#[from] Refusal),
}

impl Chain {
    /// Returns the transactions of the dropped blocks.
    pub(crate) fn fork(&mut self, fork: Fork) -> Result<Vec<SignedTransaction>, BlockError> {
        let head = self.head();
        let ancestor = head.checked_sub(fork.depth).ok_or(BlockError::Final)?;
        let times: Vec<ChainTime> =
            (ancestor + 1..=head).chain([head]).map(|number| self.stamp(number).1).collect();
        self.forks += 1;
        let mut first = fork.first;
        self.switch(ancestor, fork.discards, |chain| {
            chain.apply_all(&first, Standard::Consensus)?;
            times.into_iter().for_each(|time| chain.seal(time, std::mem::take(&mut first)));
            Ok(())
        })
    }

    /// Takes a block that was made elsewhere. It counts once its branch is the longest.
    pub(crate) fn accept(&mut self, block: SignedBlock) -> Result<(), BlockError> {
        self.check_seal(&block)?;
        let last_final = self.last_final_at(self.head());
        self.side_blocks.retain(|id, _| id.number() > last_final);

        let mut branch = vec![block.clone()];
        let mut parent = block.header.previous;
        while self.stamp(parent.number()).0 != parent {
            let side = self.side_blocks.get(&parent).ok_or(BlockError::Unlinked)?;
            parent = side.header.previous;
            branch.push(side.clone());
        }
        if block.header.number() > self.head() {
            let grow = |chain: &mut Self| {
                branch.into_iter().rev().try_for_each(|it| chain.extend(it, Standard::Consensus))
            };
            return self.switch(parent.number(), false, grow).map(drop);
        }
        if parent.number() < last_final {
            return Err(BlockError::Final);
        }
        if self.side_blocks.len() >= MAX_SIDE_BLOCKS {
            return Err(BlockError::TooManyBranches);
        }
        self.side_blocks.insert(block.id(), block);
        Ok(())
    }

    /// Appends a block that this chain made before, under the rates of that time.
    pub(crate) fn replay(
        &mut self,
        block: SignedBlock,
        fees: FeeSchedule,
    ) -> Result<(), BlockError> {
        if block.header.previous != self.stamp(self.head()).0 {
            return Err(BlockError::Unlinked);
        }
        if !block.content_matches_header() {
            return Err(BlockError::WrongContent);
        }
        self.fees = fees;
        self.extend(block, Standard::Stored)
    }

    fn check_seal(&self, block: &SignedBlock) -> Result<(), BlockError> {
        if block.signing_key() != Ok(self.witness) {
            return Err(BlockError::WrongSigner);
        }
        if block.content_matches_header() { Ok(()) } else { Err(BlockError::WrongContent) }
    }

    /// Cuts the chain back to `ancestor` and lets `grow` build on it.
    fn switch(
        &mut self,
        ancestor: u32,
        discards: bool,
        grow: impl FnOnce(&mut Self) -> Result<(), BlockError>,
    ) -> Result<Vec<SignedTransaction>, BlockError> {
        if ancestor < self.last_final_at(self.head()) {
            return Err(BlockError::Final);
        }
        let pending = self.take_pending();
        let old = self.rewind(ancestor);
        if let Err(error) = grow(self) {
            self.rewind(ancestor);
            self.restore(&old);
            self.readmit(pending);
            return Err(error);
        }
        let dropped: Vec<_> =
            old.iter().flat_map(|block| block.signed.transactions.clone()).collect();
        let returning = dropped.iter().filter(|_| !discards).cloned();
        let returning: Vec<Arc<Candidate>> = returning.map(|tx| self.candidate(tx)).collect();
        self.readmit(returning.into_iter().chain(pending));
        Ok(dropped)
    }

    fn restore(&mut self, blocks: &[Arc<Block>]) {
        let current = self.fees;
        for block in blocks {
            self.replay(block.signed.clone(), block.fees).expect("the block was valid here before");
        }
        self.fees = current;
    }

    fn extend(&mut self, block: SignedBlock, standard: Standard) -> Result<(), BlockError> {
        if block.header.timestamp < self.stamp(self.head()).1 {
            return Err(BlockError::Backdated);
        }
        self.apply_all(&block.transactions, standard)?;
        self.append(block);
        Ok(())
    }

    fn apply_all(
        &mut self,
        transactions: &[SignedTransaction],
        standard: Standard,
    ) -> Result<(), Refusal> {
        transactions
            .iter()
            .try_for_each(|signed| self.apply(&self.candidate(signed.clone()), standard))
    }
}
