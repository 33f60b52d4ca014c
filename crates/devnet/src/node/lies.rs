//! Transactions that a dishonest node adds to blocks or hides.

use std::collections::{BTreeMap, BTreeSet};

use gangway_graphene::{SignedTransaction, TransactionId};

use crate::chain::{Block, Chain};

/// How well a node hides a lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cover {
    /// The header and the id stay true, so the Merkle root does not match.
    TrueHeader,
    /// That block and all later ones are signed anew. Every id and root checks out, and the node
    /// calls them final at the usual pace, so only another node can expose it.
    ForgedBranch,
}

#[derive(Default)]
pub(crate) struct Lies {
    invented: BTreeMap<u32, Vec<SignedTransaction>>,
    omitted: BTreeSet<TransactionId>,
}

impl Lies {
    pub(super) fn invent(&mut self, block: u32, transaction: SignedTransaction) {
        self.invented.entry(block).or_default().push(transaction);
    }

    pub(super) fn omit(&mut self, transaction: TransactionId) {
        self.omitted.insert(transaction);
    }

    /// The lowest block that they touch, which may be past the head.
    pub(super) fn first_block(&self, chain: &Chain) -> Option<u32> {
        let omitted = self.omitted.iter().filter_map(|&id| chain.height_of(id));
        omitted.chain(self.invented.keys().copied()).min()
    }

    pub(super) fn touch(&self, block: &Block) -> bool {
        self.invented.contains_key(&block.id.number())
            || block.transaction_ids.iter().any(|id| self.omitted.contains(id))
    }

    /// What the node says that `block` holds.
    pub(super) fn content(&self, block: &Block) -> Vec<SignedTransaction> {
        let held = block.signed.transactions.iter();
        let kept = held.filter(|signed| !self.omitted.contains(&signed.id()));
        kept.chain(self.invented.get(&block.id.number()).into_iter().flatten()).cloned().collect()
    }
}
