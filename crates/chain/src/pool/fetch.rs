//! Downloads a range of blocks from many nodes at once, from each as fast as it allows.
//!
//! Whenever a node's request rate allows another request, it takes as many of the lowest blocks
//! that are still wanted as fit in one of its batches. So a node that takes 100 blocks at a time
//! does 100 times the work of one that takes none, and neither waits for the other.
//!
//! ```text
//!   [ 100 from C ][A][B][ 100 from C ][A][B][ 100 from C ]
//! ```
//!
//! A block's content is settled once it is proven, or once a quorum has served it identically.
//! Until then it is requested from the nodes that have not served it. The caller must check that
//! the settled blocks are on the quorum's chain.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::task::Poll;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{StreamExt, poll};
use jiff::Timestamp;

use super::{Member, Pool};
use crate::{Action, Block, Filter, RpcError};

/// Enough for ten requests a second to a node that takes two seconds to reply.
const MAX_IN_FLIGHT_PER_NODE: usize = 24;
/// The replies that are on their way, and what will be kept of them.
const MAX_IN_FLIGHT_BYTES: usize = 5 * 1024 * 1024;
/// A node that has failed this often is asked no more in this fetch.
const MAX_FAILURES: u32 = 3;
/// Nor is one that has taken this long to fail, since it may do so again when the rest are done.
const SLOW_FAILURE: Duration = Duration::from_secs(1);

/// A round lasts long enough for its vote and its last replies to be a small part of it.
const SHORTEST_ROUND: Duration = Duration::from_secs(6);
const LONGEST_ROUND: Duration = Duration::from_secs(20);
const REPLIES_PER_ROUND: u32 = 10;
/// A round asks for no more once it holds this much, by [`estimated_bytes`].
const MAX_ROUND_BYTES: usize = 1024 * 1024;
const BYTES_PER_OPERATION: usize = 1_024;

pub(super) struct Fetch<'a> {
    pool: &'a Pool,
    filter: &'a Filter,
    first: u32,
    sources: Vec<Source>,
    /// What is neither settled nor being asked for, by its first block's number.
    wanted: BTreeMap<u32, Task>,
    settled: BTreeMap<u32, Run>,
    settled_bytes: usize,
    in_flight_bytes: usize,
    round: Option<Round>,
}

/// Settled blocks that link to each other, and the node whose reply settled them.
pub(super) struct Run {
    pub source: usize,
    /// Never empty. In a round, idle blocks between the first and the last may be left out.
    pub blocks: Vec<Block>,
}

struct Round {
    started: Timestamp,
    is_landmark: fn(u32) -> bool,
}

struct Source {
    place: usize,
    /// The highest block that it may be asked for.
    last: u32,
    in_flight: usize,
    requests: u32,
    failures: u32,
}

/// Consecutive blocks that are still wanted.
struct Task {
    first: u32,
    last: u32,
    /// What nodes have served for them so far, each with the node's place.
    copies: Vec<(usize, Vec<Block>)>,
}

struct Request {
    /// An index into [`Fetch::sources`].
    source: usize,
    task: Task,
    expected_bytes: usize,
    sent_at: Timestamp,
}

enum Next {
    Send(Request),
    /// Some node has work to do, once its turn comes.
    Wait(Duration),
    Nothing,
}

impl<'a> Fetch<'a> {
    /// `sources` are the nodes' places, each with the highest block that it may be asked for. Of
    /// two that would do equally well, the earlier one is asked first.
    pub(super) fn new(
        pool: &'a Pool,
        numbers: RangeInclusive<u32>,
        sources: &[(usize, u32)],
        filter: &'a Filter,
    ) -> Self {
        let (first, last) = numbers.into_inner();
        let source =
            |&(place, last)| Source { place, last, in_flight: 0, requests: 0, failures: 0 };
        let is_awake = |&&(place, _): &&(usize, u32)| {
            !pool.members[place].health.lock().is_resting(pool.clock.now())
        };
        Self {
            pool,
            filter,
            first,
            sources: sources.iter().filter(is_awake).map(source).collect(),
            wanted: [(first, Task { first, last, copies: Vec::new() })].into(),
            settled: BTreeMap::new(),
            settled_bytes: 0,
            in_flight_bytes: 0,
            round: None,
        }
    }

    /// Stops early, when a round's time or memory is used up. Of the blocks that hold nothing
    /// wanted, it keeps only the landmarks and each one that precedes a block that holds something.
    pub(super) fn in_one_round(self, is_landmark: fn(u32) -> bool) -> Self {
        Self { round: Some(Round { started: self.pool.clock.now(), is_landmark }), ..self }
    }

    /// The runs that cover the start of the range without a gap. They may not link to each other.
    pub(super) async fn run(mut self) -> Vec<Run> {
        let (pool, filter, mut in_flight) = (self.pool, self.filter, FuturesUnordered::new());
        loop {
            // This also starts the newest request, which takes its node's turn.
            while let Poll::Ready(Some((request, reply))) = poll!(in_flight.next()) {
                self.receive(request, reply);
            }
            let replied = match self.plan() {
                Next::Send(request) => {
                    let place = self.sources[request.source].place;
                    in_flight.push(async move {
                        let numbers = request.task.first..=request.task.last;
                        (request, pool.leading_blocks(place, numbers, filter).await)
                    });
                    None
                }
                Next::Wait(turn) => tokio::select! {
                    biased;
                    Some(replied) = in_flight.next() => Some(replied),
                    () = pool.transport.sleep(turn) => None,
                },
                Next::Nothing if in_flight.is_empty() => break,
                Next::Nothing => in_flight.next().await,
            };
            if let Some((request, reply)) = replied {
                self.receive(request, reply);
            }
        }
        let mut next = self.first;
        let follows = |run: &Run| {
            std::mem::replace(&mut next, run.last().number().saturating_add(1))
                == run.first().number()
        };
        self.settled.into_values().take_while(follows).collect()
    }

    /// Gives a task to the node that can do most of it now.
    fn plan(&mut self) -> Next {
        let (mut ready, mut soonest_turn) = (Vec::new(), None::<Duration>);
        for (index, source) in self.sources.iter().enumerate() {
            let Some((first, last)) = self.work_for(source) else { continue };
            match self.pool.transport.next_turn_in(self.pool.members[source.place].node.url()) {
                Duration::ZERO => {
                    let rank = (source.failures, Reverse(last - first), source.requests, index);
                    ready.push((rank, first, last));
                }
                wait => soonest_turn = Some(soonest_turn.map_or(wait, |it| it.min(wait))),
            }
        }
        let Some(((.., index), first, last)) = ready.into_iter().min() else {
            return soonest_turn.map_or(Next::Nothing, Next::Wait);
        };
        let mut task = self.wanted.remove(&first).expect("it was just found");
        self.want(task.split_after(last));
        let source = &mut self.sources[index];
        let expected_bytes = self.pool.members[source.place].expected_bytes();
        source.in_flight += 1;
        source.requests += 1;
        self.in_flight_bytes += expected_bytes;
        Next::Send(Request { source: index, task, expected_bytes, sent_at: self.pool.clock.now() })
    }

    /// The first and last block that `source` should be asked for next.
    fn work_for(&self, source: &Source) -> Option<(u32, u32)> {
        let member = &self.pool.members[source.place];
        let (latency, is_working) = {
            let health = member.health.lock();
            if health.is_resting(self.pool.clock.now()) || source.failures >= MAX_FAILURES {
                return None;
            }
            (health.block_latency, health.last_error.is_none())
        };
        // A node gets one request at a time until it has shown that it serves them.
        let has_room = latency.is_some()
            && is_working
            && source.in_flight < MAX_IN_FLIGHT_PER_NODE
            && self.in_flight_bytes + member.expected_bytes() <= MAX_IN_FLIGHT_BYTES;
        if source.in_flight > 0 && !has_room {
            return None;
        }
        let horizon = source.last.min(self.horizon(latency.unwrap_or_default()));
        // A node that has just failed may hang, so it gets only one block.
        let batch_size = if is_working { member.node.batch_size() } else { 1 };
        let mut backlog = 0;
        for task in self.wanted.range(..=horizon).map(|(_, task)| task) {
            if task.copies.iter().all(|&(place, _)| place != source.place) {
                let last =
                    task.first.saturating_add(batch_size - 1).min(task.last).min(source.last);
                return Some((task.first, last));
            }
            // It must not run far ahead of the nodes that have yet to confirm what it has served.
            backlog += task.last - task.first + 1;
            if backlog > batch_size {
                break;
            }
        }
        None
    }

    /// The highest block at which a request that takes `latency` may still start. When a round is
    /// ending, only the gaps below its settled blocks are filled. A gap can be thousands of full
    /// blocks wide, so that too has a limit in time and in memory.
    fn horizon(&self, latency: Duration) -> u32 {
        let Some(round) = &self.round else { return u32::MAX };
        let elapsed = self.pool.clock.now().duration_since(round.started).unsigned_abs();
        let length = self.round_length();
        if elapsed + latency < length && self.settled_bytes < MAX_ROUND_BYTES {
            return u32::MAX;
        }
        let may_fill_gaps = elapsed < 2 * length && self.settled_bytes < 4 * MAX_ROUND_BYTES;
        let last_run = self.settled.last_key_value().filter(|_| may_fill_gaps);
        last_run.map_or(self.first, |(&first, _)| first)
    }

    /// The length of a round. It suits the nodes with the largest batches, since they do most of
    /// the work.
    fn round_length(&self) -> Duration {
        let members = || self.sources.iter().map(|source| &self.pool.members[source.place]);
        let serving = || {
            members().filter_map(|it| Some((it.node.batch_size(), it.health.lock().block_latency?)))
        };
        let largest = serving().map(|(batch_size, _)| batch_size).max().unwrap_or(0);
        let latencies = serving().filter(|&(size, _)| 2 * size >= largest).map(|(_, it)| it);
        (latencies.max().unwrap_or_default() * REPLIES_PER_ROUND)
            .clamp(SHORTEST_ROUND, LONGEST_ROUND)
    }

    fn receive(&mut self, request: Request, reply: Result<Vec<Block>, RpcError>) {
        let Request { source, mut task, expected_bytes, sent_at } = request;
        self.in_flight_bytes -= expected_bytes;
        let source = &mut self.sources[source];
        source.in_flight -= 1;
        match reply {
            Ok(blocks) if blocks.is_sorted_by(|parent, child| child.previous == parent.id) => {
                let place = source.place;
                self.want(task.split_after(blocks[blocks.len() - 1].number()));
                return self.settle(task, place, blocks);
            }
            Ok(_) | Err(RpcError::MissingBlock(_)) => source.failures = MAX_FAILURES,
            Err(_) if self.pool.clock.now() >= sent_at + SLOW_FAILURE => {
                source.failures = MAX_FAILURES
            }
            Err(_) => source.failures += 1,
        }
        self.want(Some(task));
    }

    /// Takes in the copy of `task` that the node at `place` has served.
    fn settle(&mut self, mut task: Task, place: usize, mut blocks: Vec<Block>) {
        let is_settled = |(index, block): (usize, &Block)| {
            let alike = task.copies.iter().filter(|(_, copy)| copy[index] == *block);
            block.proven || alike.count() + 1 >= self.pool.settings.quorum
        };
        let verdicts: Vec<bool> = blocks.iter().enumerate().map(is_settled).collect();
        // From the back, so that each part is split off the end.
        for part in verdicts.chunk_by(|a, b| a == b).rev() {
            let blocks = blocks.split_off(blocks.len() - part.len());
            let first = blocks[0].number();
            let mut task = task.split_off(first);
            if part[0] {
                let blocks = self.skip_idle(blocks);
                self.settled_bytes += blocks.iter().map(estimated_bytes).sum::<usize>();
                self.settled.insert(first, Run { source: place, blocks });
            } else {
                task.copies.push((place, blocks));
                self.want(Some(task));
            }
        }
    }

    fn want(&mut self, task: Option<Task>) {
        self.wanted.extend(task.map(|task| (task.first, task)));
    }

    fn skip_idle(&self, blocks: Vec<Block>) -> Vec<Block> {
        let Some(Round { is_landmark, .. }) = self.round else { return blocks };
        let (mut blocks, mut kept) = (blocks.into_iter().peekable(), Vec::new());
        let is_idle = |block: &Block| block.transactions.is_empty();
        while let Some(block) = blocks.next() {
            let is_amid_idle = !kept.is_empty() && blocks.peek().is_some_and(is_idle);
            if !is_idle(&block) || !is_amid_idle || is_landmark(block.number()) {
                kept.push(block);
            }
        }
        kept
    }
}

impl Task {
    /// Leaves the blocks before `first`, and returns the rest.
    fn split_off(&mut self, first: u32) -> Self {
        let kept = (first - self.first) as usize;
        let copies = self.copies.iter_mut().map(|(place, copy)| (*place, copy.split_off(kept)));
        let rest = Self { first, last: self.last, copies: copies.collect() };
        self.last = first - 1;
        rest
    }

    /// Leaves the blocks through `last`, and returns the rest if there is any.
    fn split_after(&mut self, last: u32) -> Option<Self> {
        (last < self.last).then(|| self.split_off(last + 1))
    }
}

impl Run {
    pub(super) fn first(&self) -> &Block {
        &self.blocks[0]
    }

    pub(super) fn last(&self) -> &Block {
        &self.blocks[self.blocks.len() - 1]
    }
}

impl Pool {
    /// As many of the first of `numbers` as one reply of the node at `place` holds, filtered.
    async fn leading_blocks(
        &self,
        place: usize,
        numbers: RangeInclusive<u32>,
        filter: &Filter,
    ) -> Result<Vec<Block>, RpcError> {
        let (member, asked_at) = (&self.members[place], self.clock.now());
        let request = member.node.leading_blocks(numbers, self.settings.network);
        let mut blocks = self.call(place, request).await?;
        let latency = self.clock.now().duration_since(asked_at).unsigned_abs();
        blocks.iter_mut().for_each(|block| filter.apply(block));
        let mut health = member.health.lock();
        // The bound keeps one very slow reply from shutting the node out of every later round.
        health.block_latency = Some(latency.min(SHORTEST_ROUND / 2));
        health.kept_bytes =
            blocks.iter().filter(|it| !it.transactions.is_empty()).map(estimated_bytes).sum();
        Ok(blocks)
    }
}

impl Member {
    /// The memory that its next reply is likely to take. Blocks that are full of wanted operations
    /// take several times the size of their JSON.
    fn expected_bytes(&self) -> usize {
        self.node.expected_reply_bytes() + self.health.lock().kept_bytes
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
