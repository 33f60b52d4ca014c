//! Which block stands at a height, and what is in it.
//!
//! Nodes vote on an id. The blocks that lead up to it then need no vote, since each is named by its
//! successor.

use gangway_graphene::BlockId;

use super::ask::WaitFor;
use super::fetch::{Fetch, Run};
use super::{Answers, ChainError, Heads, Pool};
use crate::{Block, Filter, Node, Position};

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
                let header_only = Filter::transactions(|_| false);
                let blocks =
                    self.blocks_up_to(agreement.id, height, &agreement, &header_only).await?;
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
        let votes_with = |served: &Answers<BlockId>| -> Vec<Vote> {
            let votes = heads.items.iter().filter_map(|&(place, head)| {
                let served = served.items.iter().find(|(asked, _)| *asked == place);
                let id = served.map_or(head.id, |&(_, id)| id);
                (id.number() == height).then_some(Vote { place, id, last_final: head.last_final })
            });
            votes.collect()
        };
        let ahead = heads.items.iter().filter(|(_, head)| head.id.number() > height);
        let ahead: Vec<_> = ahead.map(|&(place, _)| place).collect();
        let network = self.settings.network;
        let read_id =
            |node| async move { Ok(Node::blocks(node, height..=height, network).await?[0].id) };
        let has_leader = |served: &Answers<BlockId>| self.leader(&votes_with(served)).is_some();
        votes_with(&self.ask(ahead, read_id, has_leader, WaitFor::Enough).await.answers)
    }

    /// The id that a quorum has voted for, unless as many have voted for another.
    fn leader(&self, votes: &[Vote]) -> Option<BlockId> {
        let items = votes.iter().map(|vote| (vote.place, vote.id)).collect();
        Answers { quorum: self.settings.quorum, items }.agreed(|id| *id)
    }

    /// Nodes may differ on a reversible block. On a final one, the majority removes the others.
    pub(crate) fn count(
        &self,
        votes: Vec<Vote>,
        height: u32,
    ) -> Result<Option<Agreement>, ChainError> {
        let leader = self.leader(&votes);
        if leader.is_none() {
            self.doubt();
        }
        let finals: Vec<_> =
            votes.iter().filter(|vote| vote.last_final >= height).copied().collect();
        if finals.iter().any(|vote| vote.id != finals[0].id) {
            let is_majority = |id: &BlockId| {
                2 * finals.iter().filter(|vote| vote.id == *id).count() > finals.len()
            };
            let id = self.leader(&finals).filter(is_majority).ok_or(ChainError::Tie(height))?;
            for vote in finals.iter().filter(|vote| vote.id != id) {
                self.remove(vote.place, height);
            }
            return Ok(Some(Agreement { id, votes }));
        }
        Ok(leader.map(|id| Agreement { id, votes }))
    }

    /// The blocks from number `first` through `last`, linked by `previous`, from the nodes that back
    /// `agreement`.
    pub(crate) async fn blocks_up_to(
        &self,
        last: BlockId,
        first: u32,
        agreement: &Agreement,
        filter: &Filter,
    ) -> Result<Vec<Block>, ChainError> {
        let mut sources: Vec<_> = agreement.backers().map(|it| (it.place, last.number())).collect();
        // Spreads the load, and differently for each block.
        let turn = usize::from(last.0[19]) % sources.len();
        sources.rotate_left(turn);
        loop {
            let runs = Fetch::new(self, first..=last.number(), &sources, filter).run().await;
            if runs.last().is_none_or(|run| run.last().number() < last.number()) {
                self.doubt();
                return Err(ChainError::Unserved(last.number()));
            }
            match first_stray(last, &runs) {
                None => return Ok(runs.into_iter().flat_map(|run| run.blocks).collect()),
                Some(stray) => sources.retain(|&(place, _)| place != stray.source),
            }
        }
    }
}

/// Going down from `last`, the first run that is not what its successor names.
fn first_stray(last: BlockId, runs: &[Run]) -> Option<&Run> {
    let mut wanted = last;
    runs.iter()
        .rev()
        .find(|run| std::mem::replace(&mut wanted, run.first().previous) != run.last().id)
}

fn descending(heights: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut heights: Vec<_> = heights.collect();
    heights.sort_unstable_by(|a, b| b.cmp(a));
    heights.dedup();
    heights
}
