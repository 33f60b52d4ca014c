//! Reads blocks out of a node's reply.
//!
//! A Blurt block is first read whole, to prove it. One that does not prove, and any block of another
//! chain, is read as served: only the operations that we use are looked at, so that nothing else in
//! a valid block can stop us.

use gangway_graphene::json::{Tag, Tagged, read_tagged};
use gangway_graphene::operations::{CustomJson, Transfer};
use gangway_graphene::{
    BlockHeader, BlockId, ChainTime, MerkleRoot, Name, Network, ServedAsset, Signature,
    SignedBlock, Text, TransactionId,
};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer};

use crate::rpc::{self, RpcError};
use crate::{Action, Block, BlockTransaction};

/// The blocks in a reply to one `get_block` call or a batch of them, in the order served. `None`
/// stands for a block that the node does not have.
pub(crate) fn read_blocks(reply: &[u8], network: Network) -> Result<Vec<Option<Block>>, RpcError> {
    let mut proven = if network == Network::Blurt { prove(reply) } else { Vec::new() };
    if !proven.is_empty() && proven.iter().all(Option::is_some) {
        return Ok(proven);
    }
    let served = rpc::results::<Option<ServedBlock>>(reply)?;
    proven.resize(served.len(), None);
    let blocks = proven.into_iter().zip(served);
    Ok(blocks.map(|(proven, served)| proven.or_else(|| served?.into_block(network))).collect())
}

fn prove(reply: &[u8]) -> Vec<Option<Block>> {
    #[derive(Deserialize)]
    struct Wrapped {
        block: SignedBlock,
    }

    fn each<T: DeserializeOwned>(
        reply: &[u8],
        unwrap: fn(T) -> SignedBlock,
    ) -> Result<Vec<Option<Block>>, RpcError> {
        let results = rpc::results::<Option<T>>(reply)?.into_iter();
        Ok(results.map(|result| Block::prove(unwrap(result?))).collect())
    }

    each(reply, |wrapped: Wrapped| wrapped.block)
        .or_else(|_| each(reply, |bare| bare))
        .unwrap_or_default()
}

/// A block, or `block_api`'s wrapper around one, or the `{}` that it gives for none.
#[derive(Deserialize)]
struct ServedBlock {
    block: Option<Box<ServedBlock>>,
    block_id: Option<BlockId>,
    previous: Option<BlockId>,
    timestamp: Option<ChainTime>,
    witness: Option<Text>,
    transaction_merkle_root: Option<MerkleRoot>,
    witness_signature: Option<Signature>,
    transactions: Option<Vec<ServedTransaction>>,
    #[serde(default)]
    transaction_ids: Vec<TransactionId>,
}

#[derive(Deserialize)]
struct ServedTransaction {
    operations: Vec<ServedOperation>,
}

impl ServedBlock {
    fn into_block(self, network: Network) -> Option<Block> {
        if let Some(wrapped) = self.block {
            return wrapped.into_block(network);
        }
        let header = BlockHeader {
            previous: self.previous?,
            timestamp: self.timestamp?,
            witness: self.witness.unwrap_or_default(),
            transaction_merkle_root: self.transaction_merkle_root.unwrap_or_default(),
            extensions: Vec::new(),
        };
        // The oldest nodes serve no id. Should the header have had extensions, this one will not
        // link to the next block, and the reply is passed over.
        let id = self.block_id.or_else(|| Some(header.id(self.witness_signature?)))?;
        let mut ids = self.transaction_ids.into_iter();
        let transactions = self.transactions?.into_iter().map(|served| BlockTransaction {
            id: ids.next(),
            actions: served.operations.into_iter().map(|op| op.into_action(network)).collect(),
            signed: None,
        });
        Some(Block {
            id,
            previous: header.previous,
            time: header.timestamp,
            transactions: transactions.collect(),
            proven: false,
        })
    }
}

enum ServedOperation {
    Transfer(ServedTransfer),
    CustomJson(CustomJson),
    AccountCreation(ServedCreation),
    Other,
}

#[derive(Deserialize)]
struct ServedTransfer {
    from: Name,
    to: Name,
    amount: ServedAsset,
    memo: Text,
}

#[derive(Deserialize)]
struct ServedCreation {
    creator: Name,
    new_account_name: Name,
}

impl ServedOperation {
    fn into_action(self, network: Network) -> Action {
        match self {
            Self::Transfer(ServedTransfer { from, to, amount, memo }) => match amount.on(network) {
                Ok(amount) => Action::Transfer(Transfer { from, to, amount, memo }),
                // A token that is not the chain's own pays for nothing.
                Err(_) => Action::Other,
            },
            Self::CustomJson(op) => Action::CustomJson(op),
            Self::AccountCreation(op) => {
                Action::AccountCreation { creator: op.creator, name: op.new_account_name }
            }
            Self::Other => Action::Other,
        }
    }
}

impl Tagged for ServedOperation {
    fn read_body<'de, D: Deserializer<'de>>(tag: Tag<'_>, body: D) -> Result<Self, D::Error> {
        match tag.without_suffix("_operation") {
            Tag::Name("transfer") => Deserialize::deserialize(body).map(Self::Transfer),
            Tag::Name("custom_json") => Deserialize::deserialize(body).map(Self::CustomJson),
            Tag::Name(
                "account_create" | "create_claimed_account" | "account_create_with_delegation",
            ) => Deserialize::deserialize(body).map(Self::AccountCreation),
            _ => IgnoredAny::deserialize(body).map(|_| Self::Other),
        }
    }
}

impl<'de> Deserialize<'de> for ServedOperation {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        read_tagged(input)
    }
}
