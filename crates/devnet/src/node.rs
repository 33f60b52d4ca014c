//! One JSON-RPC node on the chain, and the ways in which it can be made to misbehave.
//!
//! A node holds no chain of its own, only the ways in which its view differs from the real chain.
//! Faults add up, and last until [`Node::heal`]. Its lock is always taken before the chain's.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use gangway_graphene::{ChainId, FeeSchedule, SignedTransaction, TransactionId};
use parking_lot::Mutex;

use crate::Devnet;
use crate::faults::{Cover, NodeFaults, Outage};
use crate::rpc::{self, Answers, Request, Session};

/// The most calls in one batch that a healthy node answers.
const MAX_BATCH: usize = 1_000;

/// One node. Clones share it.
#[derive(Clone)]
pub struct Node {
    devnet: Devnet,
    inner: Arc<Mutex<Inner>>,
}

#[derive(Default)]
struct Inner {
    faults: NodeFaults,
    /// The transactions that a synchronous broadcast waits for.
    awaited: BTreeSet<TransactionId>,
    requests: usize,
    calls: BTreeMap<&'static str, usize>,
}

impl Devnet {
    /// A new, honest node on this chain.
    pub fn node(&self) -> Node {
        Node { devnet: self.clone(), inner: Arc::default() }
    }
}

impl Node {
    /// Answers the body of one HTTP POST.
    pub fn handle(&self, body: &[u8]) -> Reply {
        let request = Request::parse(body);
        let inner = &mut *self.inner.lock();
        inner.requests += 1;
        request.methods().for_each(|method| *inner.calls.entry(method).or_default() += 1);

        let is_hit = |method| inner.faults.failing_method.is_none_or(|failing| failing == method);
        if let Some(outage) = inner.faults.outage.filter(|_| request.methods().any(is_hit)) {
            return outage.reply(&request);
        }
        match (request.batch_size(), inner.faults.batch_limit.unwrap_or(MAX_BATCH)) {
            (Some(_), 0) => return Reply::page(406, "Not Acceptable"),
            (Some(size), limit) if size > limit => return Reply::json(rpc::batch_too_large(limit)),
            _ => {}
        }
        let mut session = Session {
            chain: &mut self.devnet.chain(),
            faults: &mut inner.faults,
            awaited: &mut inner.awaited,
            drops_reply: false,
        };
        let answers = request.answer(&mut session);
        match answers.body(session.chain) {
            _ if session.drops_reply => Reply::Dropped,
            Some(body) if session.faults.cuts_text_at_nul => Reply::json(cut_at_nul(&body)),
            Some(body) => Reply::json(body),
            None => Reply::Deferred(Deferred { devnet: self.devnet.clone(), answers }),
        }
    }

    /// How many requests arrived, answered or not. A batch is one.
    pub fn requests(&self) -> usize {
        self.inner.lock().requests
    }

    /// How many calls of a method arrived, such as `block_api.get_block`, answered or not.
    pub fn calls(&self, method: &str) -> usize {
        self.inner.lock().calls.get(method).copied().unwrap_or_default()
    }

    /// How many calls arrived for each method. Methods that the devnet lacks count as `unknown`.
    pub fn calls_by_method(&self) -> BTreeMap<&'static str, usize> {
        self.inner.lock().calls.clone()
    }

    /// Ends every fault.
    pub fn heal(&self) {
        self.inner.lock().faults = NodeFaults::default();
    }

    /// Stops answering, in one of several ways.
    pub fn fail(&self, outage: Outage) {
        let faults = &mut self.inner.lock().faults;
        (faults.outage, faults.failing_method) = (Some(outage), None);
    }

    /// Fails only requests that call `method`. It replaces any earlier outage.
    pub fn fail_calls(&self, method: &'static str, outage: Outage) {
        let faults = &mut self.inner.lock().faults;
        (faults.outage, faults.failing_method) = (Some(outage), Some(method));
    }

    /// Ends an outage, and no other fault.
    pub fn recover(&self) {
        self.inner.lock().faults.outage = None;
    }

    /// Stays this many blocks behind the head, and judges broadcasts from there.
    pub fn lag(&self, blocks: u32) {
        self.inner.lock().faults.distortion.lag = blocks;
    }

    /// Keeps showing the blocks that it shows now, even if a fork replaces them.
    pub fn stall(&self) {
        self.inner.lock().faults.distortion.freeze(&self.devnet.chain());
    }

    /// Answers 406 to any batch, as many public nodes do.
    pub fn refuse_batches(&self) {
        self.limit_batches(0);
    }

    /// Answers a larger batch with one JSON-RPC error in place of an array.
    pub fn limit_batches(&self, calls: usize) {
        self.inner.lock().faults.batch_limit = Some(calls);
    }

    /// Refuses `get_account_history` and `get_transaction`, as a node without that plugin does.
    pub fn disable_history(&self) {
        self.inner.lock().faults.lacks_history = true;
    }

    /// Shows a transaction that never happened in a block, which may be yet to come.
    pub fn invent(&self, block: u32, transaction: SignedTransaction, cover: Cover) {
        let faults = &mut self.inner.lock().faults;
        faults.distortion.lies(cover).invented.entry(block).or_default().push(transaction);
    }

    /// Hides a transaction from whichever block holds it, now or later.
    pub fn omit(&self, transaction: TransactionId, cover: Cover) {
        self.inner.lock().faults.distortion.lies(cover).omitted.insert(transaction);
    }

    /// Reports other fees than the chain charges.
    pub fn misstate_fees(&self, fees: FeeSchedule) {
        self.inner.lock().faults.distortion.false_fees = Some(fees);
    }

    /// Ends each string at its first NUL, as honest Hive nodes do that keep blocks in PostgreSQL.
    pub fn cut_text_at_nul(&self) {
        self.inner.lock().faults.cuts_text_at_nul = true;
    }

    /// Reports its own head as irreversible.
    pub fn overstate_finality(&self) {
        self.inner.lock().faults.distortion.overstates_finality = true;
    }

    /// Handles the next `count` broadcasts as usual, but drops the connection before the reply.
    pub fn drop_broadcast_replies(&self, count: usize) {
        self.inner.lock().faults.replies_to_drop = count;
    }

    /// Reports success for the next `count` broadcasts, and relays none of them.
    pub fn swallow_broadcasts(&self, count: usize) {
        self.inner.lock().faults.broadcasts_to_swallow = count;
    }

    /// Claims to be on another chain.
    pub fn report_chain_id(&self, chain_id: ChainId) {
        self.inner.lock().faults.chain_id = Some(chain_id);
    }
}

/// The outcome of one request.
#[derive(Debug)]
pub enum Reply {
    /// The body is JSON if the status is 200, and need not be UTF-8.
    Http { status: u16, body: Vec<u8> },
    /// The connection closed with no reply. The request may have been handled.
    Dropped,
    /// No reply will ever come.
    Hang,
    /// Only `broadcast_transaction_synchronous` gets this: its reply waits for a block.
    Deferred(Deferred),
}

impl Reply {
    fn json(body: Vec<u8>) -> Self {
        Self::Http { status: 200, body }
    }

    /// The kind of page that a proxy in front of a node sends.
    pub(crate) fn page(status: u16, title: &str) -> Self {
        let body = format!("<html><body><h1>{status} {title}</h1></body></html>");
        Self::Http { status, body: body.into() }
    }
}

/// `json` with each string ended at its first NUL.
fn cut_at_nul(json: &[u8]) -> Vec<u8> {
    let (mut kept, mut rest, mut is_cutting) = (Vec::new(), json, false);
    while let Some(&first) = rest.first() {
        is_cutting = rest.starts_with(br"\u0000") || (is_cutting && first != b'"');
        let (unit, after) = rest.split_at(if first == b'\\' { 2 } else { 1 });
        if !is_cutting {
            kept.extend(unit);
        }
        rest = after;
    }
    kept
}

impl Outage {
    fn reply(self, request: &Request) -> Reply {
        match self {
            Self::Down => Reply::Dropped,
            Self::Hanging => Reply::Hang,
            Self::RateLimited => Reply::page(429, "Too Many Requests"),
            Self::BadGateway => Reply::page(502, "Bad Gateway"),
            Self::Busy => Reply::json(request.database_busy()),
        }
    }
}

/// A reply that is ready once its transaction is in a block or has expired.
pub struct Deferred {
    devnet: Devnet,
    answers: Answers,
}

impl Deferred {
    /// The body, with status 200, if it is ready.
    pub fn poll(&self) -> Option<Vec<u8>> {
        self.answers.body(&self.devnet.chain())
    }
}

impl fmt::Debug for Deferred {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Deferred").finish_non_exhaustive()
    }
}
