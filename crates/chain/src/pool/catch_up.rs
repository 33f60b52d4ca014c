//! Reads a long stretch of final blocks, from all nodes at once and in bounded memory.
//!
//! ```text
//!   cursor ← [ run from A ] ← [ run from B ] ← [ run from A ]
//!                                                           ↑ one vote, here
//! ```
//!
//! A round [fetches](super::fetch) first and votes afterwards, on the block that it has reached
//! when its time or its memory is used up. Each earlier block is the parent of the next, and its
//! content is proven or served identically by a quorum. So one vote covers the round, and no block
//! is returned before that vote.

use std::ops::RangeInclusive;

use gangway_graphene::BlockId;

use super::fetch::Fetch;
use super::{ChainError, Heads, Pool};
use crate::{Block, Filter};

/// Reads final blocks in rounds. It keeps no cursor, so a round that is thrown away does no harm.
pub struct CatchUp {
    filter: Filter,
    is_landmark: fn(u32) -> bool,
    /// No block after this one is read.
    last: u32,
    /// Which node goes first, so that short rounds do not all fall to the same one.
    turn: usize,
    /// The blocks of a round whose vote failed. They are kept, because a node that allows few
    /// requests would otherwise spend them all on serving the blocks again.
    unvoted: Option<Stretch>,
}

/// What one round established.
#[derive(Debug)]
#[non_exhaustive]
pub struct Round {
    pub heads: Heads,
    /// Final, and consecutive unless some are [skipped](CatchUp::skipping_all_but). Empty if there
    /// is nothing to read yet.
    pub blocks: Vec<Block>,
}

/// Blocks that were seen to link to each other.
struct Stretch {
    blocks: Vec<Block>,
    /// The node that served the last of them.
    source: usize,
    /// The node that served the next block, if that did not link to them. One of the two is wrong.
    rival: Option<usize>,
}

impl CatchUp {
    pub fn new(filter: Filter) -> Self {
        Self { filter, is_landmark: |_| true, last: u32::MAX, turn: 0, unvoted: None }
    }

    /// Leaves out the blocks that hold nothing wanted, so that a round over a quiet range can be
    /// long. It keeps the blocks whose number passes `is_landmark`, the block before each block
    /// that holds something, and the round's first and last.
    #[must_use]
    pub fn skipping_all_but(self, is_landmark: fn(u32) -> bool) -> Self {
        Self { is_landmark, ..self }
    }

    /// Reads one round, from block `first`. `parent` is the id of the block before it, unless
    /// nothing has been read yet.
    ///
    /// # Errors
    ///
    /// If no quorum serves and confirms the blocks, or if they do not descend from `parent`. No
    /// block is skipped.
    pub async fn round(
        &mut self,
        pool: &Pool,
        first: u32,
        parent: Option<BlockId>,
    ) -> Result<Round, ChainError> {
        self.round_under(pool.heads().await?, pool, first, parent).await
    }

    pub(crate) async fn round_under(
        &mut self,
        heads: Heads,
        pool: &Pool,
        first: u32,
        parent: Option<BlockId>,
    ) -> Result<Round, ChainError> {
        if heads.last_final() < first {
            return Ok(Round { heads, blocks: Vec::new() });
        }
        self.turn = self.turn.wrapping_add(1);
        let stretch = match self.unvoted.take().filter(|it| it.blocks[0].number() == first) {
            Some(stretch) => stretch,
            None => self.fetch(pool, &heads, first).await,
        };
        let last = stretch.blocks.last().ok_or(ChainError::Unserved(first))?.id;

        let mut votes = pool.votes_at(&heads, last.number()).await;
        votes.retain(|vote| vote.last_final >= last.number());
        let Some(agreement) = pool.count(votes, last.number())? else {
            self.unvoted = Some(stretch);
            return Err(ChainError::Undecided("a final block"));
        };
        let Stretch { blocks, source, rival } = stretch;
        if agreement.id != last {
            pool.remove(source, last.number());
            return Err(ChainError::Unserved(last.number()));
        }
        if let Some(rival) = rival {
            pool.remove(rival, last.number() + 1);
        }
        if parent.is_some_and(|parent| parent != blocks[0].previous) {
            return Err(ChainError::Diverged(first - 1));
        }
        Ok(Round { heads, blocks })
    }

    /// As many linked blocks as one round brings.
    async fn fetch(&self, pool: &Pool, heads: &Heads, first: u32) -> Stretch {
        let last = heads.last_final().min(self.last);
        // A node that was too slow to give its head may still be the one with the largest batches.
        let reach_of = |place| {
            let own = heads.items.iter().find(|(answering, _)| *answering == place);
            (place, own.map_or(last, |(_, head)| head.last_final))
        };
        let mut sources: Vec<_> = pool.places().map(reach_of).collect();
        sources.rotate_left(self.turn % pool.members.len());
        let fetch = Fetch::new(pool, first..=last, &sources, &self.filter);

        let mut stretch = Stretch { blocks: Vec::new(), source: 0, rival: None };
        for mut run in fetch.in_one_round(self.is_landmark).run().await {
            if stretch.blocks.last().is_some_and(|last| last.id != run.first().previous) {
                stretch.rival = Some(run.source);
                break;
            }
            stretch.blocks.append(&mut run.blocks);
            stretch.source = run.source;
        }
        stretch
    }
}

/// A [`CatchUp`] that keeps its own cursor, and has an end.
pub struct Scan {
    catch_up: CatchUp,
    remaining: RangeInclusive<u32>,
    /// The block before the first that remains, if its id is known.
    parent: Option<BlockId>,
}

impl Scan {
    /// A scan of the blocks `numbers`. Block 0 does not exist, and is skipped.
    pub fn of(numbers: RangeInclusive<u32>, filter: Filter) -> Self {
        let (first, last) = numbers.into_inner();
        let catch_up = CatchUp { last, ..CatchUp::new(filter) };
        Self { catch_up, remaining: first.max(1)..=last, parent: None }
    }

    /// The blocks after `cursor`, through `last`. They must descend from it.
    pub fn after(cursor: BlockId, last: u32, filter: Filter) -> Self {
        let first = cursor.number().saturating_add(1);
        Self { parent: Some(cursor), ..Self::of(first..=last, filter) }
    }

    /// Leaves out most of the blocks that hold nothing wanted, which makes a long scan quicker.
    #[must_use]
    pub fn skipping_idle_blocks(self) -> Self {
        Self { catch_up: self.catch_up.skipping_all_but(|_| false), ..self }
    }

    /// The next few blocks, in order. There are none once the scan is done, or while the next block
    /// is not final.
    ///
    /// # Errors
    ///
    /// As [`CatchUp::round`]. After an error or a cancellation, the scan has not moved.
    pub async fn read(&mut self, pool: &Pool) -> Result<Vec<Block>, ChainError> {
        if self.is_done() {
            return Ok(Vec::new());
        }
        let blocks = self.catch_up.round(pool, *self.remaining.start(), self.parent).await?.blocks;
        if let Some(last) = blocks.last() {
            self.parent = Some(last.id);
            self.remaining.nth((last.number() - self.remaining.start()) as usize);
        }
        Ok(blocks)
    }

    /// The numbers of the blocks that have not been handed out.
    pub fn remaining(&self) -> RangeInclusive<u32> {
        self.remaining.clone()
    }

    pub fn is_done(&self) -> bool {
        self.remaining.is_empty()
    }
}
