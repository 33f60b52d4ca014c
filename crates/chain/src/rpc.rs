//! The JSON-RPC envelope.

use std::fmt::Display;
use std::time::Duration;

use gangway_core::outbound::OutboundError;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::refusal::{ErrorReply, Refusal};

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
