//! Which block stands at a height, and what is in it.
//!
//! Nodes vote on an id. The content then needs no vote if it hashes to that id; otherwise a quorum
//! must serve the same.

use std::ops::RangeInclusive;

use gangway_graphene::BlockId;

use super::{Answers, ChainError, Heads, Pool};
use crate::{Block, Position};

/// One node's word on the block at some height.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Vote {
    pub place: usize,
    pub id: BlockId,
    /// The node's last final block, read no later than the id.
    pub last_final: u32,
}

/// An id that a quorum has at some height, and every vote cast there.
pub(crate) struct Agreement {
    pub id: BlockId,
    pub votes: Vec<Vote>,
}

impl Agreement {
    pub(crate) fn backers(&self) -> impl Iterator<Item = &Vote> {
        self.votes.iter().filter(|vote| vote.id == self.id)
    }
}

impl Pool {
    /// The newest block that a quorum calls final: where a scan of what is to come may start.
    pub async fn final_position(&self, heads: &Heads) -> Result<Position, ChainError> {
        let finals = heads.items.iter().map(|(_, head)| head.last_final);
        let heights = finals.filter(|&height| height <= heads.at_least(|head| head.last_final));
        for height in descending(heights) {
            if height == 0 {
                // A new chain, on which nothing is final yet. Block 1 follows the zero id.
                return Ok(Position { id: BlockId::default(), time: Default::default() });
            }
            let mut votes = self.votes_at(heads, height).await;
            votes.retain(|vote| vote.last_final >= height);
            if let Some(agreement) = self.count(votes, height)? {
                let blocks = self.blocks_up_to(agreement.id, height..=height, &agreement).await?;
                return Ok(blocks[0].position());
            }
        }
        Err(ChainError::Undecided("a final block"))
    }

    /// The highest of `heights` at which a quorum has the same block.
    ///
    /// There are several to try because the heads may be on rival forks, and because a node that
    /// claims a false head must not hold the others to a height that only one of them has reached.
    pub(crate) async fn highest_agreement(
        &self,
        heads: &Heads,
        heights: impl Iterator<Item = u32>,
    ) -> Result<Option<Agreement>, ChainError> {
        let mut tie = None;
        for height in descending(heights) {
            match self.count(self.votes_at(heads, height).await, height) {
                Ok(None) => {}
                Err(error) => tie = Some(error),
                agreement => return agreement,
            }
        }
        tie.map_or(Ok(None), Err)
    }

    /// A node whose head is at `height` has voted already. Those further on are asked.
    pub(crate) async fn votes_at(&self, heads: &Heads, height: u32) -> Vec<Vote> {
        let network = self.settings.network;
        let ahead = heads.items.iter().filter(|(_, head)| head.id.number() > height);
        let ahead: Vec<_> = ahead.map(|&(place, _)| place).collect();
        let served = self.ask_each(ahead, |node| node.blocks(height..=height, network)).await;
        let votes = heads.items.iter().filter_map(|&(place, head)| {
            let id = match served.iter().find(|(asked, _)| *asked == place) {
                Some((_, blocks)) => blocks.as_ref().ok()?.first()?.id,
                None => head.id,
            };
            (id.number() == height).then_some(Vote { place, id, last_final: head.last_final })
        });
        votes.collect()
    }

    /// Nodes may differ on a reversible block. On a final one, the majority removes the others.
    pub(crate) fn count(
        &self,
        votes: Vec<Vote>,
        height: u32,
    ) -> Result<Option<Agreement>, ChainError> {
        let leader = |votes: &[Vote]| {
            let items = votes.iter().map(|vote| (vote.place, vote.id)).collect();
            Answers { quorum: self.settings.quorum, items }.agreed(|id| *id)
        };
        let finals: Vec<_> =
            votes.iter().filter(|vote| vote.last_final >= height).copied().collect();
        if finals.iter().any(|vote| vote.id != finals[0].id) {
            let is_majority = |id: &BlockId| {
                2 * finals.iter().filter(|vote| vote.id == *id).count() > finals.len()
            };
            let id = leader(&finals).filter(is_majority).ok_or(ChainError::Tie(height))?;
            for vote in finals.iter().filter(|vote| vote.id != id) {
                self.remove(vote.place, height);
            }
            return Ok(Some(Agreement { id, votes }));
        }
        Ok(leader(&votes).map(|id| Agreement { id, votes }))
    }

    /// The blocks of `numbers`, linked by `previous` and ending in `last`, from the nodes that back
    /// `agreement`.
    pub(crate) async fn blocks_up_to(
        &self,
        last: BlockId,
        numbers: RangeInclusive<u32>,
        agreement: &Agreement,
    ) -> Result<Vec<Block>, ChainError> {
        let network = self.settings.network;
        let mut places: Vec<_> = agreement.backers().map(|vote| vote.place).collect();
        // Spreads the load, and differently for each block.
        let turn = usize::from(last.0[19]) % places.len();
        places.rotate_left(turn);

        let mut copies: Vec<Vec<Block>> = Vec::new();
        for place in places {
            let mut replies =
                self.ask_each([place], |node| node.blocks(numbers.clone(), network)).await;
            let Some((_, Ok(blocks))) = replies.pop() else { continue };
            if !links_to(last, &blocks) {
                continue;
            }
            if blocks.iter().all(|block| block.proven) {
                return Ok(blocks);
            }
            copies.push(blocks);
            if let Some(blocks) = reconcile(&copies, self.settings.quorum) {
                return Ok(blocks);
            }
        }
        Err(ChainError::Unserved(last.number()))
    }
}

fn descending(heights: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut heights: Vec<_> = heights.collect();
    heights.sort_unstable_by(|a, b| b.cmp(a));
    heights.dedup();
    heights
}

pub(super) fn links_to(last: BlockId, blocks: &[Block]) -> bool {
    blocks.last().is_some_and(|block| block.id == last)
        && blocks.windows(2).all(|pair| pair[1].previous == pair[0].id)
}

/// Settles each block from the newest down, since a settled block names its parent. Going by each
/// copy's own links would let a block that does not prove vouch for a forged parent that does.
pub(super) fn reconcile(copies: &[Vec<Block>], quorum: usize) -> Option<Vec<Block>> {
    let mut wanted = copies[0].last()?.id;
    let mut settled = Vec::new();
    for index in (0..copies[0].len()).rev() {
        let versions = copies.iter().map(|copy| &copy[index]).filter(|block| block.id == wanted);
        let versions = Answers { quorum, items: versions.enumerate().collect() };
        let proven = versions.items.iter().map(|&(_, block)| block).find(|block| block.proven);
        let block = proven.or_else(|| versions.agreed(|block| *block))?;
        wanted = block.previous;
        settled.push(block.clone());
    }
    settled.reverse();
    Some(settled)
}
