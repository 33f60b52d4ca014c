//! Which parts of a block a reader cares about.
//!
//! The rest is dropped as soon as a block has been proven, or found not to prove. That bounds a
//! catch-up's memory. It also keeps strangers' data out of the comparison between nodes, which
//! matters because honest Hive and Steem nodes serve some text differently.

use std::collections::BTreeSet;
use std::sync::Arc;

use gangway_graphene::{Name, Text};

use crate::{Action, Block, BlockTransaction};

/// A transaction that a filter leaves out is emptied, so that the others keep their index.
#[derive(Clone)]
pub struct Filter(Arc<Keep>);

/// Says whether a transaction is wanted, and may drop parts of it.
type Keep = dyn Fn(&mut BlockTransaction) -> bool + Send + Sync;

impl Filter {
    pub fn everything() -> Self {
        Self::transactions(|_| true)
    }

    /// The whole of each transaction that `is_wanted`.
    pub fn transactions(
        is_wanted: impl Fn(&BlockTransaction) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(move |transaction| is_wanted(transaction)))
    }

    /// Only the transfers from or to one of `accounts`. Anyone can write such a transfer's memo, so
    /// it is cut where nodes may begin to differ: at a NUL, or at bytes that are not UTF-8.
    pub fn transfers_of(accounts: BTreeSet<Name>) -> Self {
        Self(Arc::new(move |transaction| {
            for action in &mut transaction.actions {
                match action {
                    Action::Transfer(it)
                        if accounts.contains(&it.to) || accounts.contains(&it.from) =>
                    {
                        it.memo = portable_part(&it.memo);
                    }
                    _ => *action = Action::Other,
                }
            }
            transaction.signed = None;
            transaction.has_transfer()
        }))
    }

    pub(crate) fn apply(&self, block: &mut Block) {
        for transaction in &mut block.transactions {
            if !(self.0)(transaction) {
                *transaction = BlockTransaction { id: None, actions: Vec::new(), signed: None };
            }
        }
        let last_kept = block.transactions.iter().rposition(|it| !it.actions.is_empty());
        block.transactions.truncate(last_kept.map_or(0, |last| last + 1));
        block.transactions.shrink_to_fit();
    }
}

/// Nodes that keep blocks in PostgreSQL end a string at a NUL, and their proxy puts U+FFFD in place
/// of bytes that are not UTF-8.
fn portable_part(memo: &Text) -> Text {
    memo.to_string().split(['\0', char::REPLACEMENT_CHARACTER]).next().unwrap_or_default().into()
}
