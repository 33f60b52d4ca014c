//! Hands a signed transaction to the nodes.

use gangway_graphene::{Dialect, SignedTransaction, ToJson};
use serde::de::IgnoredAny;

use super::ask::{Replies, WaitFor};
use super::{Answers, Pool};
use crate::{Node, Refusal, RefusalClass, RpcError};

/// Why no node confirmed that it has the transaction.
///
/// None of these allows signing a replacement. Once any node may have seen a transaction, only a
/// scan of final blocks past its expiration shows that it will never be included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BroadcastError {
    #[error("not_sent")]
    NotSent,
    #[error("{0}")]
    Refused(Refusal),
    /// A node may have taken it.
    #[error("no_reply")]
    Unknown,
}

impl BroadcastError {
    /// Whether a node rejected the transaction itself, and not the way or the time that it arrived.
    pub fn is_verdict(self) -> bool {
        use Refusal::{Expired, Lock, UnknownMethod, Unrecognized};

        matches!(self, Self::Refused(refusal) if !matches!(refusal, Expired | Lock | UnknownMethod | Unrecognized))
    }

    pub fn class(self) -> RefusalClass {
        match self {
            Self::NotSent => RefusalClass::Transient,
            Self::Refused(refusal) => refusal.class(),
            Self::Unknown => RefusalClass::Uncertain,
        }
    }
}

impl Pool {
    /// Sends a transaction to all nodes at once, and waits for a quorum to accept it, so that one
    /// node cannot withhold it. `Ok` means only that it is pending on at least one node. It is safe
    /// to send the same bytes again.
    ///
    /// # Errors
    ///
    /// A [`BroadcastError`] if no node accepted it. The transaction may still reach the chain.
    pub async fn broadcast(&self, signed: &SignedTransaction) -> Result<(), BroadcastError> {
        let json = signed.to_json(Dialect::Condenser);
        let params = format!("[{}]", String::from_utf8_lossy(&json));
        let is_taken = |answers: &Answers<_>| answers.quorum_says(Option::is_none);
        let Replies { answers, errors } =
            self.ask(self.places(), |node| offer(node, &params), is_taken, WaitFor::Enough).await;

        let refusals: Option<Vec<_>> = answers.items.into_iter().map(|(_, it)| it).collect();
        let Some(refusals) = refusals else { return Ok(()) };
        let refusals = refusals.into_iter().map(BroadcastError::Refused);
        Err(match refusals.min_by_key(|refusal| !refusal.is_verdict()) {
            Some(refusal) => refusal,
            None if errors.iter().any(RpcError::may_have_arrived) => BroadcastError::Unknown,
            None => BroadcastError::NotSent,
        })
    }
}

/// A refusal is an answer, so it does not count against the node's health.
async fn offer(node: &Node, params: &str) -> Result<Option<Refusal>, RpcError> {
    match node.call::<IgnoredAny>("condenser_api.broadcast_transaction", params).await {
        Ok(_) | Err(RpcError::Refused(Refusal::Duplicate)) => Ok(None),
        Err(RpcError::Refused(refusal)) => Ok(Some(refusal)),
        Err(error) => Err(error),
    }
}
