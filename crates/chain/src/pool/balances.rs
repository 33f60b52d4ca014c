//! What an account can spend, on any of the three chains.

use gangway_graphene::{AccountName, Asset, Name, Network, ServedAsset, Symbol};
use serde::Deserialize;

use super::{ChainError, Pool};
use crate::{Node, RpcError};

/// An account's liquid tokens. Nodes count reversible blocks and pending transactions in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Balances {
    /// BLURT, HIVE or STEEM.
    pub coin: Asset,
    /// HBD or SBD. Blurt has no such token.
    pub dollars: Option<Asset>,
}

#[derive(Deserialize)]
struct ServedAccount {
    name: Name,
    balance: ServedAsset,
    hbd_balance: Option<ServedAsset>,
    sbd_balance: Option<ServedAsset>,
}

impl Pool {
    /// The balances that a quorum has, or `None` if a quorum has no such account. While a transfer
    /// has reached only some nodes, they may be [undecided](ChainError::Undecided).
    pub async fn balances(&self, name: &AccountName) -> Result<Option<Balances>, ChainError> {
        let answers = self.ask_for_agreement(|node| balances(node, name, self.network())).await?;
        answers.agreed(|balances| *balances).ok_or(ChainError::Undecided("an account's balances"))
    }
}

async fn balances(
    node: &Node,
    name: &AccountName,
    network: Network,
) -> Result<Option<Balances>, RpcError> {
    let served: Vec<ServedAccount> =
        node.call("condenser_api.get_accounts", serde_json::json!([[name]])).await?;
    let Some(account) = served.into_iter().find(|account| account.name == *name) else {
        return Ok(None);
    };
    let read = |served: Option<ServedAsset>, symbol: Symbol| {
        let amount = served.and_then(|served| served.on(network).ok());
        amount.filter(|amount| amount.symbol == symbol).ok_or(RpcError::Malformed)
    };
    let dollars = account.hbd_balance.or(account.sbd_balance);
    Ok(Some(Balances {
        coin: read(Some(account.balance), network.coin())?,
        dollars: network.dollar().map(|symbol| read(dollars, symbol)).transpose()?,
    }))
}
