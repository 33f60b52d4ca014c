//! A client for one node, which believes what the node says. [`crate::Pool`] compares several
//! nodes.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::time::Duration;

use gangway_core::outbound::OutboundError;
use gangway_graphene::{BlockId, ChainId, ChainTime, Network};
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::refusal::{ErrorReply, Refusal};
use crate::served::read_blocks;
use crate::transport::MAX_BATCH_REPLY_BYTES;
use crate::{Block, HttpReply, NodeUrl, Transport, compute};

/// The most calls that any node is asked in one batch.
const MAX_BATCH: u32 = 1_000;

/// The sizes to try after a refusal. Operators pick round numbers, which halving would miss.
const USUAL_LIMITS: [u32; 9] = [500, 200, 100, 50, 20, 10, 5, 2, 1];

/// A reply of this size takes several times longer to parse than to hand to another thread.
const LONG_REPLY_BYTES: usize = 64 * 1024;

pub struct Node {
    url: NodeUrl,
    transport: Arc<dyn Transport>,
    /// Learnt from refusals; 1 means that the node takes no batches.
    batch_limit: AtomicU32,
    /// How many blocks the node has lately managed to serve in time, in a reply of modest size.
    blocks_that_fit: AtomicU32,
    /// How many batches have failed in a row.
    failed_batches: AtomicU32,
    /// The size of its last reply to a full batch of blocks.
    reply_bytes: AtomicUsize,
    api: Mutex<Api>,
}

/// The API through which blocks are requested.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Api {
    /// Tried first, since only it shows a transaction's extensions.
    Block,
    Condenser,
}

/// Which chain a node says that it is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Identity {
    pub network: Network,
    pub chain_id: ChainId,
    pub block_interval_seconds: Option<u32>,
}

/// How far a node says that the chain has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct Head {
    #[serde(rename = "head_block_id")]
    pub id: BlockId,
    pub time: ChainTime,
    #[serde(rename = "last_irreversible_block_num")]
    pub last_final: u32,
}

impl Node {
    pub fn new(url: NodeUrl, transport: Arc<dyn Transport>) -> Self {
        Self {
            url,
            transport,
            batch_limit: MAX_BATCH.into(),
            blocks_that_fit: MAX_BATCH.into(),
            failed_batches: 0.into(),
            reply_bytes: (MAX_BATCH_REPLY_BYTES / 2).into(),
            api: Api::Block.into(),
        }
    }

    pub fn url(&self) -> &NodeUrl {
        &self.url
    }

    pub async fn identity(&self) -> Result<Identity, RpcError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "SCREAMING_SNAKE_CASE")]
        struct Config {
            blurt_chain_id: Option<ChainId>,
            hive_chain_id: Option<ChainId>,
            steem_chain_id: Option<ChainId>,
            blurt_block_interval: Option<u32>,
            hive_block_interval: Option<u32>,
            steem_block_interval: Option<u32>,
        }

        let config: Config = self.call("condenser_api.get_config", "[]").await?;
        // Hive's nodes report Steem's id too, so the order matters.
        [
            (Network::Blurt, config.blurt_chain_id, config.blurt_block_interval),
            (Network::Hive, config.hive_chain_id, config.hive_block_interval),
            (Network::Steem, config.steem_chain_id, config.steem_block_interval),
        ]
        .into_iter()
        .find_map(|(network, chain_id, block_interval_seconds)| {
            Some(Identity { network, chain_id: chain_id?, block_interval_seconds })
        })
        .ok_or(RpcError::WrongChain)
    }

    pub async fn head(&self) -> Result<Head, RpcError> {
        self.call("condenser_api.get_dynamic_global_properties", "[]").await
    }

    /// Every block of `numbers`, in order. They are not checked against each other.
    pub async fn blocks(
        &self,
        numbers: RangeInclusive<u32>,
        network: Network,
    ) -> Result<Vec<Block>, RpcError> {
        let mut blocks = Vec::new();
        let mut wanted = numbers;
        while !wanted.is_empty() {
            let mut batch = self.leading_blocks(wanted.clone(), network).await?;
            wanted.nth(batch.len() - 1);
            blocks.append(&mut batch);
        }
        Ok(blocks)
    }

    /// As many of the first of `numbers` as one reply holds, and at least one.
    pub(crate) async fn leading_blocks(
        &self,
        numbers: RangeInclusive<u32>,
        network: Network,
    ) -> Result<Vec<Block>, RpcError> {
        let (first, last) = numbers.clone().into_inner();
        loop {
            let count = (last - first).saturating_add(1).min(self.batch_size());
            let api = *self.api.lock();
            let served = match self.ask_for_blocks(api, first, count, network).await {
                Ok(served) => served,
                Err(refusal) if self.adapt(api, first, count, &refusal, network).await => continue,
                Err(error) if count == 1 => return Err(error),
                Err(RpcError::Transport(OutboundError::TooLarge(_))) => {
                    self.blocks_that_fit.store(count.div_ceil(4), Relaxed);
                    continue;
                }
                Err(error) => {
                    // A node that keeps timing out may manage smaller batches.
                    if self.failed_batches.fetch_add(1, Relaxed) >= 2 {
                        self.blocks_that_fit.store(count.div_ceil(4), Relaxed);
                    }
                    return Err(error);
                }
            };
            if count > 1 {
                self.failed_batches.store(0, Relaxed);
            }
            let mut served = served.into_iter().flatten().collect::<Vec<_>>();
            // JSON-RPC lets a batch be answered in any order.
            served.sort_by_key(Block::number);
            let mut served = served.into_iter();
            let expect = |number| {
                served
                    .next()
                    .filter(|it| it.number() == number)
                    .ok_or(RpcError::MissingBlock(number))
            };
            return numbers.take(count as usize).map(expect).collect();
        }
    }

    /// How many blocks the next request would ask for.
    pub(crate) fn batch_size(&self) -> u32 {
        self.batch_limit.load(Relaxed).min(self.blocks_that_fit.load(Relaxed))
    }

    /// How large the reply to that request is likely to be.
    pub(crate) fn expected_reply_bytes(&self) -> usize {
        self.reply_bytes.load(Relaxed)
    }

    /// Proxies refuse batches and methods in no standard way. So after a refusal, this asks for one
    /// block through each API, and remembers what works. If nothing works, it changes nothing.
    ///
    /// Returns whether to ask again.
    async fn adapt(
        &self,
        api: Api,
        first: u32,
        count: u32,
        refusal: &RpcError,
        network: Network,
    ) -> bool {
        if !may_be_our_way_of_asking(refusal) {
            return false;
        }
        if count > 1 && self.ask_for_blocks(api, first, 1, network).await.is_ok() {
            let takes_none = matches!(refusal, RpcError::Http { status: 406, .. });
            let smaller = USUAL_LIMITS.into_iter().find(|&limit| limit < count && !takes_none);
            self.batch_limit.fetch_min(smaller.unwrap_or(1), Relaxed);
            return true;
        }
        let other = Api::Condenser;
        let works = api != other && self.ask_for_blocks(other, first, 1, network).await.is_ok();
        if works {
            *self.api.lock() = other;
        }
        works
    }

    async fn ask_for_blocks(
        &self,
        api: Api,
        first: u32,
        count: u32,
        network: Network,
    ) -> Result<Vec<Option<Block>>, RpcError> {
        let calls = (0..count).map(|offset| first + offset).map(|number| match api {
            Api::Block => {
                request(number, "block_api.get_block", format_args!(r#"{{"block_num":{number}}}"#))
            }
            Api::Condenser => {
                request(number, "condenser_api.get_block", format_args!("[{number}]"))
            }
        });
        let calls = calls.collect::<Vec<_>>().join(",");
        let reply = self.post(if count > 1 { format!("[{calls}]") } else { calls }).await?;
        let reply_bytes = reply.len();
        let blocks = self.read(reply, network).await?;
        if blocks.len() != count as usize {
            return Err(RpcError::Malformed);
        }
        let fit = MAX_BATCH_REPLY_BYTES / 2 * count as usize / reply_bytes.max(1);
        // A short batch with a small reply says nothing about a full one.
        if count >= self.batch_size() || fit < count as usize {
            self.reply_bytes.store(reply_bytes, Relaxed);
            let grown = count + count.div_ceil(4);
            self.blocks_that_fit.store(fit.try_into().unwrap_or(grown).clamp(1, grown), Relaxed);
        }
        Ok(blocks)
    }

    /// Parses a long reply on another thread, so that a catch-up uses every core and blocks no
    /// thread that serves requests.
    async fn read(&self, reply: Vec<u8>, network: Network) -> Result<Vec<Option<Block>>, RpcError> {
        if reply.len() < LONG_REPLY_BYTES || !self.transport.allows_threads() {
            return read_blocks(&reply, network);
        }
        let reading = compute::spawn(move || read_blocks(&reply, network));
        reading.await.map_err(|_| RpcError::Malformed)?
    }

    /// Forgets the limits that were learnt, in case a proxy's refusal was temporary.
    pub(crate) fn forget_limits(&self) {
        self.batch_limit.store(MAX_BATCH, Relaxed);
        *self.api.lock() = Api::Block;
    }

    pub(crate) async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        params: impl Display,
    ) -> Result<T, RpcError> {
        result(&self.post(request(1, method, params)).await?)
    }

    /// Calls a method of `condenser_api`, and keeps the reply as it was served. Bytes that are not
    /// UTF-8 are replaced.
    pub(crate) async fn verbatim(
        &self,
        method: &str,
        params: &str,
        waits_for_a_block: bool,
    ) -> Result<Verbatim, RpcError> {
        let request = request(1, &format!("condenser_api.{method}"), params).into_bytes();
        let reply = match waits_for_a_block {
            true => self.transport.post_and_wait_for_a_block(&self.url, request).await?,
            false => self.transport.post(&self.url, request).await?,
        };
        let reply: Reply<_> = parse(String::from_utf8_lossy(&body_of(reply)?).as_bytes())?;
        let Some(error) = reply.error else {
            return reply.result.map(Verbatim::Result).ok_or(RpcError::Malformed);
        };
        let words = error.message.to_string().chars().take(MAX_ERROR_CHARS).collect();
        Ok(Verbatim::Error(error.classify(), words))
    }

    async fn post(&self, request: String) -> Result<Vec<u8>, RpcError> {
        body_of(self.transport.post(&self.url, request.into_bytes()).await?)
    }
}

/// A node's reply to a call that a visitor chose.
pub(crate) enum Verbatim {
    Result(Box<RawValue>),
    /// With the start of the node's own message.
    Error(Refusal, String),
}

const MAX_ERROR_CHARS: usize = 4_096;

fn body_of(reply: HttpReply) -> Result<Vec<u8>, RpcError> {
    match reply.status {
        200 => Ok(reply.body),
        status => Err(RpcError::Http { status, retry_after: reply.retry_after }),
    }
}

/// Whether a different form of request might succeed. Other errors mean that the node is down or
/// busy.
fn may_be_our_way_of_asking(error: &RpcError) -> bool {
    match error {
        RpcError::Refused(refusal) => *refusal != Refusal::Lock,
        RpcError::Http { status, .. } => matches!(status, 400..=428 | 500 | 501),
        RpcError::Malformed => true,
        _ => false,
    }
}

impl Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.url.fmt(f)
    }
}

/// Why one call to one node gave no result. None of these quotes the node, whose text may echo a
/// memo.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RpcError {
    #[error(transparent)]
    Transport(#[from] OutboundError),
    #[error("it answered with HTTP status {status}")]
    Http { status: u16, retry_after: Option<Duration> },
    #[error("its reply is malformed")]
    Malformed,
    #[error("it refused the call ({0})")]
    Refused(Refusal),
    #[error("it does not have block {0}")]
    MissingBlock(u32),
    #[error("it is on another chain than the one expected")]
    WrongChain,
}

impl RpcError {
    /// Whether the node may have acted on the call all the same.
    pub(crate) fn may_have_arrived(&self) -> bool {
        !matches!(self, Self::Transport(OutboundError::NotSent(_)) | Self::WrongChain)
    }
}

pub(crate) fn request(id: u32, method: &str, params: impl Display) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{params}}}"#)
}

#[derive(Deserialize)]
struct Reply<T> {
    #[serde(
        default = "Option::default",
        deserialize_with = "present",
        bound = "T: Deserialize<'de>"
    )]
    result: Option<T>,
    error: Option<ErrorReply>,
}

/// Keeps `"result": null` apart from no result at all.
fn present<'de, T: Deserialize<'de>, D: serde::Deserializer<'de>>(
    input: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(input).map(Some)
}

/// The result in a reply to one call.
pub(crate) fn result<T: DeserializeOwned>(reply: &[u8]) -> Result<T, RpcError> {
    let mut results = results(reply)?;
    results.pop().filter(|_| results.is_empty()).ok_or(RpcError::Malformed)
}

/// The results in a reply to one call or to a batch.
pub(crate) fn results<T: DeserializeOwned>(reply: &[u8]) -> Result<Vec<T>, RpcError> {
    let replies: Vec<Reply<T>> = if is_batch(reply) { parse(reply)? } else { vec![parse(reply)?] };
    let results = replies.into_iter().map(|reply| match reply.error {
        Some(error) => Err(RpcError::Refused(error.classify())),
        None => reply.result.ok_or(RpcError::Malformed),
    });
    results.collect()
}

/// Nearly every reply is UTF-8, and to check that once is far quicker than for each of its strings.
fn parse<T: DeserializeOwned>(reply: &[u8]) -> Result<T, RpcError> {
    str::from_utf8(reply)
        .map_or_else(|_| serde_json::from_slice(reply), serde_json::from_str)
        .map_err(|_| RpcError::Malformed)
}

pub(crate) fn is_batch(reply: &[u8]) -> bool {
    reply.trim_ascii_start().starts_with(b"[")
}

/// The replies within the reply to a batch. `RawValue` would refuse those that are not UTF-8.
pub(crate) fn split_batch(reply: &[u8]) -> Vec<&[u8]> {
    let (mut replies, mut start, mut depth, mut is_quoted) = (Vec::new(), 0, 0_usize, false);
    let mut bytes = reply.iter().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match (byte, is_quoted) {
            (b'\\', _) => _ = bytes.next(),
            (b'"', _) => is_quoted = !is_quoted,
            (b'{', false) => (start, depth) = (if depth == 0 { at } else { start }, depth + 1),
            (b'}', false) => {
                replies.extend((depth == 1).then(|| &reply[start..=at]));
                depth = depth.saturating_sub(1);
            }
            _ => {}
        }
    }
    replies
}
