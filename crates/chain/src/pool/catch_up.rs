//! Reads a long stretch of final blocks, from all nodes at once and in bounded memory.
//!
//! ```text
//!   cursor ← [ batch from A ] ← [ batch from B ] ← [ batch from A ]
//!                                                                 ↑ one vote, here
//! ```
//!
//! A round fetches first and votes afterwards, on whichever block it has reached when its memory or
//! its requests are used up. Every block before that one is named by its successor, and its content
//! is proven or served alike by a quorum. So one vote covers the round, and nothing is handed out
//! before it.

use std::ops::RangeInclusive;

use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use gangway_graphene::BlockId;

use super::blocks::{links_to, reconcile};
use super::{ChainError, Heads, Pool};
use crate::{Action, Block, BlockTransaction};

/// Enough to make the vote a small part of the round, and few enough to commit every few seconds.
const REQUESTS_PER_NODE: usize = 30;
const IN_FLIGHT_PER_NODE: usize = 2;
/// With one node, two batches are then being fetched while two are proven.
const MIN_IN_FLIGHT: usize = 4;
const MAX_IN_FLIGHT: usize = 6;

/// A round asks for no more once it holds this much, by the estimates below.
const MAX_BYTES: usize = 1024 * 1024;
const BYTES_PER_OPERATION: usize = 2_048;

/// Reads final blocks in rounds. It keeps no cursor, so a round that is thrown away does no harm.
pub struct CatchUp {
    is_wanted: fn(&BlockTransaction) -> bool,
    is_landmark: fn(u32) -> bool,
    /// No block after this one is read.
    last: u32,
    /// Which node goes first. A liar's blocks link to no one else's, so it is exposed in its turn.
    turn: usize,
    /// Kept when its vote could not be held. A node that allows few requests would else spend them
    /// all on fetching it again.
    unvoted: Option<Batch>,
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

/// Blocks that were seen to link to each other, and the node that served them.
struct Batch {
    source: usize,
    blocks: Vec<Block>,
}

impl CatchUp {
    /// A transaction that is not wanted is emptied as it arrives, and keeps only its place.
    pub fn new(is_wanted: fn(&BlockTransaction) -> bool) -> Self {
        Self { is_wanted, is_landmark: |_| true, last: u32::MAX, turn: 0, unvoted: None }
    }

    /// Leaves out the blocks that hold nothing wanted, so that a round over a quiet stretch can be
    /// long. It keeps those whose number `is_landmark`, each one before a block that holds
    /// something, and the round's first and last.
    #[must_use]
    pub fn skipping_all_but(self, is_landmark: fn(u32) -> bool) -> Self {
        Self { is_landmark, ..self }
    }

    pub(crate) fn up_to(self, last: u32) -> Self {
        Self { last, ..self }
    }

    /// Reads on from block `first`, whose `parent` is known unless it is the first ever read.
    pub async fn round(
        &mut self,
        pool: &Pool,
        first: u32,
        parent: Option<BlockId>,
    ) -> Result<Round, ChainError> {
        let heads = pool.heads().await?;
        if heads.last_final() < first {
            return Ok(Round { heads, blocks: Vec::new() });
        }
        self.turn = self.turn.wrapping_add(1);
        let batch = match self.unvoted.take().filter(|batch| batch.blocks[0].number() == first) {
            Some(batch) => batch,
            None => self.fetch(pool, &heads, first).await,
        };
        let last = batch.blocks.last().ok_or(ChainError::Unserved(first))?.id;

        let mut votes = pool.votes_at(&heads, last.number()).await;
        votes.retain(|vote| vote.last_final >= last.number());
        let Some(agreement) = pool.count(votes, last.number())? else {
            self.unvoted = Some(batch);
            return Err(ChainError::Undecided("a final block"));
        };
        let Batch { source, blocks } = batch;
        if agreement.id != last {
            pool.remove(source, last.number());
            return Err(ChainError::Unserved(last.number()));
        }
        if parent.is_some_and(|parent| parent != blocks[0].previous) {
            return Err(ChainError::Diverged(first - 1));
        }
        Ok(Round { heads, blocks })
    }

    /// As many linked blocks as the round may hold, with the source of the last.
    async fn fetch(&self, pool: &Pool, heads: &Heads, first: u32) -> Batch {
        let (nodes, last_final) = (heads.items.len(), heads.last_final().min(self.last));
        let mut all = Batch { source: 0, blocks: Vec::new() };
        let (mut in_flight, mut next, mut requests, mut bytes) =
            (FuturesOrdered::new(), first, 0, 0);
        loop {
            while next <= last_final
                && bytes < MAX_BYTES
                && requests < REQUESTS_PER_NODE * nodes
                && in_flight.len()
                    < (IN_FLIGHT_PER_NODE * nodes).clamp(MIN_IN_FLIGHT, MAX_IN_FLIGHT)
            {
                let in_turn =
                    heads.items.iter().cycle().skip((self.turn % nodes + requests) % nodes);
                let sources: Vec<_> =
                    in_turn.take(nodes).filter(|it| it.1.last_final >= next).collect();
                let (place, head) = *sources[0];
                let size = pool.members[place].node.batch_size();
                let last = next.saturating_add(size - 1).min(last_final).min(head.last_final);
                let places = sources.iter().map(|(place, _)| *place).collect();
                in_flight.push_back(self.batch(pool, places, next..=last));
                (next, requests) = (last.saturating_add(1), requests + 1);
            }
            // A batch that came short leaves a gap, and so ends the round as a broken link does.
            let Some(Some(mut batch)) = in_flight.next().await else { return all };
            if all.blocks.last().is_some_and(|last| last.id != batch.blocks[0].previous) {
                return all;
            }
            bytes += batch.blocks.iter().map(estimated_bytes).sum::<usize>();
            all.blocks.append(&mut batch.blocks);
            all.source = batch.source;
        }
    }

    /// The first of `numbers` and maybe more, from the first of `places` that serves them well.
    async fn batch(
        &self,
        pool: &Pool,
        places: Vec<usize>,
        numbers: RangeInclusive<u32>,
    ) -> Option<Batch> {
        let network = pool.settings.network;
        for &source in &places {
            let asked = pool.ask_each([source], |it| it.leading_blocks(numbers.clone(), network));
            let Some((_, Ok(mut blocks))) = asked.await.pop() else { continue };
            let others: Vec<_> = places.iter().copied().filter(|&place| place != source).collect();
            if pool.confirm(&mut blocks, &others).await && links_to(blocks.last()?.id, &blocks) {
                blocks.iter_mut().for_each(|block| self.thin_out(block));
                return Some(Batch { source, blocks: self.skip_idle(blocks) });
            }
        }
        None
    }

    fn skip_idle(&self, blocks: Vec<Block>) -> Vec<Block> {
        let (mut blocks, mut kept) = (blocks.into_iter().peekable(), Vec::new());
        let is_idle = |block: &Block| block.transactions.is_empty();
        while let Some(block) = blocks.next() {
            let is_amid_idle = !kept.is_empty() && blocks.peek().is_some_and(is_idle);
            if !is_idle(&block) || !is_amid_idle || (self.is_landmark)(block.number()) {
                kept.push(block);
            }
        }
        kept
    }

    fn thin_out(&self, block: &mut Block) {
        for transaction in block.transactions.iter_mut().filter(|it| !(self.is_wanted)(it)) {
            (transaction.actions, transaction.signed) = (Vec::new(), None);
        }
        let kept = block.transactions.iter().rposition(|it| !it.actions.is_empty());
        block.transactions.truncate(kept.map_or(0, |last| last + 1));
        block.transactions.shrink_to_fit();
    }
}

impl Pool {
    /// Has `others` back each block that does not prove, or replace it with one that does.
    async fn confirm(&self, blocks: &mut [Block], others: &[usize]) -> bool {
        let (network, quorum) = (self.settings.network, self.settings.quorum);
        let runs: Vec<_> = blocks.chunk_by_mut(|a, b| a.proven == b.proven).collect();
        for run in runs {
            if run[0].proven {
                continue;
            }
            let numbers = run[0].number()..=run[run.len() - 1].number();
            let (mut copies, mut others) = (vec![run.to_vec()], others.iter());
            let settled = loop {
                if let Some(settled) = reconcile(&copies, quorum) {
                    break settled;
                }
                let Some(&other) = others.next() else { return false };
                let asked = self.ask_each([other], |node| node.blocks(numbers.clone(), network));
                copies.extend(asked.await.pop().and_then(|(_, reply)| reply.ok()));
            };
            run.clone_from_slice(&settled);
        }
        true
    }
}

fn estimated_bytes(block: &Block) -> usize {
    let kept = block.transactions.iter().flat_map(|it| &it.actions).map(|action| match action {
        // The payload is held twice: as an action, and in the signed transaction.
        Action::CustomJson(op) => BYTES_PER_OPERATION + 2 * op.json.as_bytes().len(),
        _ => size_of_val(action),
    });
    size_of::<Block>() + size_of_val(&block.transactions[..]) + kept.sum::<usize>()
}
