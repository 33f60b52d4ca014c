//! Reads a range of final blocks, independently of any follower.

use std::ops::RangeInclusive;

use gangway_graphene::BlockId;

use crate::{Block, CatchUp, ChainError, Filter, Pool};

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
        let catch_up = CatchUp::new(filter).up_to(last);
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
