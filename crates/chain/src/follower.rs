//! Follows a chain from a cursor that the caller keeps.
//!
//! ```text
//!            final                 reversible
//!   cursor ← 101 ← 102 ← 103  |  ← 104 ← 105      a quorum has 105
//!                                    ↖ 105'       dropped at the next poll
//! ```
//!
//! Each poll finds a block that a quorum has, and links it back to the cursor. The follower holds
//! only a cache, so it is safe to discard a poll's result: the next poll from the same cursor gives
//! the same blocks. Each poll gives all the reversible blocks. If the caller derives its view from
//! them again each time, the view is right after any fork.

use gangway_graphene::BlockId;

use crate::pool::Agreement;
use crate::{Block, CatchUp, ChainError, Filter, Heads, Pool, Round};

/// The most reversible blocks that are kept if finality stalls.
const MAX_TAIL: u32 = 10_000;

/// With more final blocks than this to read, a poll is a round of a [`CatchUp`].
const FAR_BEHIND: u32 = 100;

pub struct Follower {
    blocks_per_poll: u32,
    filter: Filter,
    catch_up: CatchUp,
    /// Consecutive blocks, the first of which follows the cursor of the last poll.
    tail: Vec<Block>,
}

/// The chain after the cursor, as far as one poll could establish it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Polled<'a> {
    pub heads: Heads,
    /// The new final blocks. The last one is the next cursor.
    pub finalized: &'a [Block],
    /// The blocks after those. They may be shown, but nothing irreversible may depend on them.
    pub reversible: &'a [Block],
    /// Whether the poll stopped at its limit of blocks, so that the next should follow at once.
    pub is_behind: bool,
}

impl Follower {
    /// Near the head, a poll reads at most `blocks_per_poll` new blocks.
    pub fn new(blocks_per_poll: u32) -> Self {
        Self::filtered(blocks_per_poll, Filter::everything())
    }

    /// A follower that keeps only what `filter` wants of each block.
    pub fn filtered(blocks_per_poll: u32, filter: Filter) -> Self {
        let (blocks_per_poll, catch_up) = (blocks_per_poll.max(1), CatchUp::new(filter.clone()));
        Self { blocks_per_poll, filter, catch_up, tail: Vec::new() }
    }

    /// Reads the blocks after `cursor`, which must be final.
    ///
    /// # Errors
    ///
    /// A [`ChainError`] if the nodes give no agreed answer. Nothing is skipped: poll again from the
    /// same cursor.
    pub async fn poll(&mut self, pool: &Pool, cursor: BlockId) -> Result<Polled<'_>, ChainError> {
        let next = self.tail.iter().position(|block| block.previous == cursor);
        self.tail.drain(..next.unwrap_or(self.tail.len()));

        let heads = pool.heads().await?;
        let tip = self.tail.last().map_or(cursor, |block| block.id).number();
        if heads.last_final() > tip.saturating_add(FAR_BEHIND) {
            let round = self.catch_up.round_under(heads, pool, cursor.number() + 1, Some(cursor));
            let Round { heads, blocks } = round.await?;
            self.tail = blocks;
            return Ok(Polled { heads, finalized: &self.tail, reversible: &[], is_behind: true });
        }
        let limit = tip.saturating_add(self.blocks_per_poll);
        let reach = heads.head_number().min(limit).min(cursor.number().saturating_add(MAX_TAIL));
        let heights = heads.items.iter().flat_map(|(_, head)| [head.id.number(), head.last_final]);
        let heights: Vec<_> = heights.map(|height| height.min(reach)).collect();

        let (mut final_count, mut is_behind) = (0, false);
        if let Some(agreement) = self.advance(pool, cursor, &heads, heights).await? {
            let last_final = self.last_final(pool, &heads, &agreement);
            final_count = self.tail.partition_point(|block| block.number() <= last_final);
            is_behind = agreement.id.number() == limit && limit < heads.head_number();
            if final_count > 0 && agreement.backers().count() < agreement.votes.len() {
                // The disagreement may be a short fork. Only a final block shows whether a node is
                // lying.
                pool.count(pool.votes_at(&heads, last_final).await, last_final)?;
            }
        } else if reach > cursor.number() {
            return Err(ChainError::Undecided("the next block"));
        }
        let (finalized, reversible) = self.tail.split_at(final_count);
        Ok(Polled { heads, finalized, reversible, is_behind })
    }

    /// Extends the tail to the highest of `heights` that a quorum has and serves.
    ///
    /// Only the nodes that back a block are asked for the blocks before it. Where content needs a
    /// quorum, one lying backer can prevent that. A lower height is then tried, at which a lagging
    /// node can outvote the liar.
    async fn advance(
        &mut self,
        pool: &Pool,
        cursor: BlockId,
        heads: &Heads,
        mut heights: Vec<u32>,
    ) -> Result<Option<Agreement>, ChainError> {
        let tip = self.tail.last().map_or(cursor, |block| block.id).number();
        heights.retain(|&height| height > cursor.number());
        let mut outcome = Ok(None);
        while let Some(agreement) =
            pool.highest_agreement(heads, heights.clone().into_iter()).await?
        {
            match self.extend(pool, cursor, &agreement).await {
                Err(unserved @ ChainError::Unserved(_)) => outcome = Err(unserved),
                extended => return extended.map(|()| Some(agreement)),
            }
            heights.retain(|&height| tip < height && height < agreement.id.number());
        }
        outcome
    }

    /// Makes the tail hold the agreed block, in place of whatever it does not descend from.
    async fn extend(
        &mut self,
        pool: &Pool,
        cursor: BlockId,
        agreement: &Agreement,
    ) -> Result<(), ChainError> {
        let tip = self.tail.last().map_or(cursor, |block| block.id).number();
        let mut branch = Vec::new();
        let mut wanted = agreement.id;
        while wanted != cursor && !self.holds(wanted) {
            if wanted.number() <= cursor.number() {
                return Err(ChainError::Diverged(cursor.number()));
            }
            // Fetch all new blocks at once. After a fork, then walk down the new branch block by
            // block.
            let first = wanted.number().min(tip + 1);
            let blocks = pool.blocks_up_to(wanted, first, agreement, &self.filter).await?;
            if blocks[0].previous.number() + 1 != blocks[0].number() {
                return Err(ChainError::Unserved(blocks[0].number()));
            }
            wanted = blocks[0].previous;
            branch.splice(..0, blocks);
        }
        if !branch.is_empty() {
            self.tail.retain(|block| block.number() <= wanted.number());
            self.tail.append(&mut branch);
        }
        Ok(())
    }

    /// The highest block of the tail that a quorum calls final. A node that backs the agreed block
    /// vouches for the tail up to that block. Any other node vouches up to its own head, if the
    /// tail holds it.
    fn last_final(&self, pool: &Pool, heads: &Heads, agreement: &Agreement) -> u32 {
        let vouched = heads.items.iter().map(|&(place, head)| {
            let is_backer = agreement.backers().any(|vote| vote.place == place);
            let shared =
                [is_backer.then_some(agreement.id), self.holds(head.id).then_some(head.id)];
            let height = shared.into_iter().flatten().map(BlockId::number).max().unwrap_or(0);
            (place, height.min(head.last_final))
        });
        crate::Answers { quorum: pool.settings().quorum, items: vouched.collect() }
            .at_least(|it| *it)
    }

    fn holds(&self, id: BlockId) -> bool {
        let index = self.tail.binary_search_by_key(&id.number(), Block::number);
        index.is_ok_and(|index| self.tail[index].id == id)
    }
}
