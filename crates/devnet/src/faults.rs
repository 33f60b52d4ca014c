//! The ways in which a node can misbehave, and the chain as such a node shows it: behind, frozen or
//! forged.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use gangway_graphene::{
    BlockId, ChainId, ChainTime, FeeSchedule, SignedTransaction, TransactionId,
};

use crate::chain::{Block, Chain};
use crate::rules::Candidate;
use crate::state::Snapshot;

/// How a node's view differs from the real chain.
#[derive(Default)]
pub(crate) struct Distortion {
    pub(crate) lag: u32,
    pub(crate) overstates_finality: bool,
    pub(crate) false_fees: Option<FeeSchedule>,
    frozen_at: Option<u32>,
    tampering: Lies,
    forgery: Lies,
    /// The blocks that it shows in place of the chain's, each with the id of the one it replaces.
    own: BTreeMap<u32, (BlockId, Arc<Block>)>,
}

impl Distortion {
    pub(crate) fn lies(&mut self, cover: Cover) -> &mut Lies {
        match cover {
            Cover::TrueHeader => &mut self.tampering,
            Cover::ForgedBranch => {
                if self.frozen_at.is_none() {
                    self.own.clear();
                }
                &mut self.forgery
            }
        }
    }

    pub(crate) fn freeze(&mut self, chain: &Chain) {
        let head = self.view(chain).head;
        let reversible = chain.last_final_at(head) + 1..=head;
        for block in reversible.filter_map(|number| chain.block(number)) {
            self.own.entry(block.id.number()).or_insert_with(|| (block.id, block.clone()));
        }
        self.frozen_at = Some(head);
    }

    pub(crate) fn view<'a>(&'a mut self, chain: &'a Chain) -> View<'a> {
        if self.frozen_at.is_none() {
            self.forge(chain);
        }
        let trailing = chain.head().saturating_sub(self.lag).max(chain.base());
        View { chain, head: self.frozen_at.unwrap_or(trailing), distortion: self }
    }

    /// Brings the forged branch level with the chain, which may have grown or forked.
    fn forge(&mut self, chain: &Chain) {
        while let Some(last) = self.own.last_entry()
            && chain.stamp(*last.key()).0 != last.get().0
        {
            last.remove();
        }
        let resumed = self.own.last_key_value().map(|(number, _)| number + 1);
        let Some(first) = resumed.or_else(|| self.forgery.first_block(chain)) else { return };
        for real in (first..=chain.head()).filter_map(|number| chain.block(number)) {
            let forged_parent = self.own.last_key_value().map(|(_, (_, parent))| parent.id);
            let previous = forged_parent.unwrap_or(real.signed.header.previous);
            let content = self.forgery.content(real);
            let forged = real.forged(previous, content, &chain.genesis);
            self.own.insert(real.id.number(), (real.id, Arc::new(forged)));
        }
    }
}

/// What a node knows during one call.
pub(crate) struct View<'a> {
    pub(crate) chain: &'a Chain,
    pub(crate) head: u32,
    distortion: &'a Distortion,
}

impl<'a> View<'a> {
    pub(crate) fn is_behind(&self) -> bool {
        self.head < self.chain.head()
    }

    pub(crate) fn last_final(&self) -> u32 {
        if self.distortion.overstates_finality {
            self.head
        } else {
            self.chain.last_final_at(self.head)
        }
    }

    pub(crate) fn fees(&self) -> FeeSchedule {
        self.distortion.false_fees.unwrap_or_else(|| self.chain.fees_at(self.head))
    }

    /// The id and time of its head.
    pub(crate) fn stamp(&self) -> (BlockId, ChainTime) {
        self.block(self.head).map_or(self.chain.genesis.parent, |block| (block.id, block.time()))
    }

    pub(crate) fn block(&self, number: u32) -> Option<Arc<Block>> {
        let own = self.distortion.own.get(&number).map(|(_, block)| block);
        let block = own.or_else(|| self.chain.block(number)).filter(|_| number <= self.head)?;
        let lies = &self.distortion.tampering;
        Some(match lies.touch(block) {
            true => Arc::new(block.tampered(lies.content(block))),
            false => block.clone(),
        })
    }

    /// The transactions that wait for a block. A node that is behind knows none.
    pub(crate) fn pending(&self) -> &'a [Arc<Candidate>] {
        if self.is_behind() { &[] } else { self.chain.pending() }
    }

    /// Like a real node's, these include pending transactions, unless it is behind.
    pub(crate) fn accounts(&self) -> Snapshot<'a> {
        self.chain.accounts_at(if self.is_behind() { self.head } else { self.head + 1 })
    }
}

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
    pub(crate) invented: BTreeMap<u32, Vec<SignedTransaction>>,
    pub(crate) omitted: BTreeSet<TransactionId>,
}

impl Lies {
    /// The lowest block that these lies affect, which may be past the head.
    pub(crate) fn first_block(&self, chain: &Chain) -> Option<u32> {
        let omitted = self.omitted.iter().filter_map(|&id| chain.height_of(id));
        omitted.chain(self.invented.keys().copied()).min()
    }

    pub(crate) fn touch(&self, block: &Block) -> bool {
        self.invented.contains_key(&block.id.number())
            || block.transaction_ids.iter().any(|id| self.omitted.contains(id))
    }

    /// What the node says that `block` holds.
    pub(crate) fn content(&self, block: &Block) -> Vec<SignedTransaction> {
        let held = block.signed.transactions.iter();
        let kept = held.filter(|signed| !self.omitted.contains(&signed.id()));
        kept.chain(self.invented.get(&block.id.number()).into_iter().flatten()).cloned().collect()
    }
}

#[derive(Default)]
pub(crate) struct NodeFaults {
    pub(crate) outage: Option<Outage>,
    /// The one method that the outage is limited to.
    pub(crate) failing_method: Option<&'static str>,
    /// Zero refuses every batch.
    pub(crate) batch_limit: Option<usize>,
    pub(crate) cuts_text_at_nul: bool,
    pub(crate) distortion: Distortion,
    pub(crate) chain_id: Option<ChainId>,
    pub(crate) lacks_history: bool,
    pub(crate) replies_to_drop: usize,
    pub(crate) broadcasts_to_swallow: usize,
}

/// A way to be unavailable. The request is not handled in any of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outage {
    /// Every connection drops.
    Down,
    /// Every request waits for ever.
    Hanging,
    /// 429, with a page.
    RateLimited,
    /// 502, with a page.
    BadGateway,
    /// 200, with the error of a node that cannot lock its database.
    Busy,
}
