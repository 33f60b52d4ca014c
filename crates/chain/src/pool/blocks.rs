//! Decides which block is at a height, and fetches its content.
//!
//! Nodes vote on one id. The blocks before it need no vote, since each block holds the id of its
//! parent.

use std::collections::BTreeSet;

use gangway_graphene::BlockId;

use super::ask::WaitFor;
use super::fetch::{Fetch, Run};
use super::{Answers, ChainError, Heads, Pool};
use crate::{Block, Filter, Node, Position};

/// One node's answer about the block at some height.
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
    /// The newest block that a quorum calls final. A scan for future blocks may start there.
    ///
    /// # Errors
    ///
    /// If no quorum agrees on a final block and serves it.
    pub async fn final_position(&self, heads: &Heads) -> Result<Position, ChainError> {
        let finals = heads.items.iter().map(|(_, head)| head.last_final);
        let heights = finals.filter(|&height| height <= heads.at_least(|head| head.last_final));
        for height in BTreeSet::from_iter(heights).into_iter().rev() {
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
    /// Several heights are tried, because the heads may be on competing forks. Also, a node that
    /// claims a false head must not force a height that only one honest node has reached.
    pub(crate) async fn highest_agreement(
        &self,
        heads: &Heads,
        heights: impl Iterator<Item = u32>,
    ) -> Result<Option<Agreement>, ChainError> {
        let mut tie = None;
        for height in BTreeSet::from_iter(heights).into_iter().rev() {
            match self.count(self.votes_at(heads, height).await, height) {
                Ok(None) => {}
                Err(error) => tie = Some(error),
                agreement => return agreement,
            }
        }
        tie.map_or(Ok(None), Err)
    }

    /// Collects the votes at `height`. A node whose head is at that height has voted already. Nodes
    /// that are further ahead are asked.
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

    /// Counts the votes. Nodes may differ on a reversible block. If they differ on a final one, the
    /// minority is excluded.
    ///
    /// # Errors
    ///
    /// [`ChainError::Tie`] if they differ on a final block and no side has a majority.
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

    /// The blocks from number `first` through `last`, linked by `previous`, from the nodes that
    /// back `agreement`.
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

/// Going down from `last`, the first run whose last block is not the parent of the next run.
fn first_stray(last: BlockId, runs: &[Run]) -> Option<&Run> {
    let mut wanted = last;
    runs.iter()
        .rev()
        .find(|run| std::mem::replace(&mut wanted, run.first().previous) != run.last().id)
}
