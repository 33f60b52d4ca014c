//! The newest entry of an account's history, which only nodes with a history plugin serve.
//!
//! An entry is known by its block alone, because nodes number entries differently. The in-memory
//! plugin also lists pending and reversible operations, and the RocksDB plugin lists only final ones.

use gangway_graphene::AccountName;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::ask::WaitFor;
use super::{Answers, Pool};
use crate::{Node, RpcError};

#[derive(Deserialize)]
struct ServedEntry {
    block: u32,
}

impl Pool {
    /// The block of the newest entry in the history of `name`, if a quorum names the same one.
    ///
    /// It is `None` if the history is empty, the nodes differ, or too few of them serve history. A
    /// node that does not serve it stays healthy. No block proves the answer, so it is only a hint.
    pub async fn newest_history_block(&self, name: &AccountName) -> Option<u32> {
        let is_enough = |answers: &Answers<Option<u32>>| agreed_block(answers).is_some();
        let question = |node| newest_block(node, name);
        agreed_block(&self.ask(self.places(), question, is_enough, WaitFor::Enough).await.answers)
    }
}

/// Nodes that serve no history have no vote.
fn agreed_block(answers: &Answers<Option<u32>>) -> Option<u32> {
    let served = answers.items.iter().filter_map(|&(place, block)| Some((place, block?)));
    Answers { quorum: answers.quorum, items: served.collect() }.agreed(|block| *block)
}

async fn newest_block(node: &Node, name: &AccountName) -> Result<Option<u32>, RpcError> {
    let reply: Result<Vec<(IgnoredAny, ServedEntry)>, _> =
        node.call("condenser_api.get_account_history", serde_json::json!([name, -1, 1])).await;
    match reply {
        // The RocksDB plugin returns one entry more than the limit.
        Ok(entries) => Ok(entries.iter().map(|(_, entry)| entry.block).max()),
        Err(error @ (RpcError::Transport(_) | RpcError::Http { status: 429, .. })) => Err(error),
        // Nodes and their proxies refuse an unknown method in many different ways.
        Err(_) => Ok(None),
    }
}
