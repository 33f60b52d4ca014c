//! Reads blocks out of a node's reply.
//!
//! A Blurt block is first parsed in full, to prove it. A block that cannot be proven, and any block
//! of another chain, is read as served. Only the operations that we use are then parsed, so that
//! nothing else in a valid block can stop the reader.

use gangway_graphene::json::{Tag, Tagged, read_tagged};
use gangway_graphene::operations::{CustomJson, Transfer};
use gangway_graphene::{
    BlockHeader, BlockId, ChainTime, MerkleRoot, Name, Network, ServedAsset, Signature,
    SignedBlock, SignedTransaction, Text, Transaction, TransactionId,
};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer};

use crate::node::{self, RpcError};
use crate::{Action, Block, BlockTransaction, Indirect};

/// The blocks in a reply to one `get_block` call or a batch of them, in the order served. `None`
/// stands for a block that the node does not have.
pub(crate) fn read_blocks(reply: &[u8], network: Network) -> Result<Vec<Option<Block>>, RpcError> {
    let mut proven = if network == Network::Blurt { prove(reply) } else { Vec::new() };
    if !proven.is_empty() && proven.iter().all(Option::is_some) {
        return Ok(proven);
    }
    let served = node::results::<Option<ServedBlock>>(reply)?;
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
        let results = node::results::<Option<T>>(reply)?.into_iter();
        Ok(results.map(|result| Block::prove(unwrap(result?))).collect())
    }

    let whole = |reply| each(reply, |it: Wrapped| it.block).or_else(|_| each(reply, |bare| bare));
    // One block that cannot be parsed in full must not prevent the proof of the others in its
    // batch.
    whole(reply).unwrap_or_else(|_| {
        node::split_batch(reply).into_iter().map(|one| whole(one).ok()?.pop()?).collect()
    })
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
    ref_block_num: Option<u16>,
    ref_block_prefix: Option<u32>,
    expiration: Option<ChainTime>,
    operations: Vec<ServedOperation>,
    #[serde(default)]
    signatures: Vec<Text>,
}

impl ServedTransaction {
    fn read(mut self, id: Option<TransactionId>, network: Network) -> BlockTransaction {
        let actions: Vec<_> = self.operations.drain(..).map(|op| op.into_action(network)).collect();
        let signed = (network == Network::Blurt).then(|| self.reassemble(&actions)).flatten();
        BlockTransaction { id, signed: signed.filter(|signed| Some(signed.id()) == id), actions }
    }

    /// Rebuilds the signed transaction. Its signers must be known even if another transaction keeps
    /// the block from being proven.
    fn reassemble(&self, actions: &[Action]) -> Option<SignedTransaction> {
        let operations = actions.iter().map(|action| match action {
            Action::Transfer(op) => Some(op.clone().into()),
            Action::CustomJson(op) => Some(op.clone().into()),
            _ => None,
        });
        let transaction = Transaction {
            ref_block_num: self.ref_block_num?,
            ref_block_prefix: self.ref_block_prefix?,
            expiration: self.expiration?,
            operations: operations.collect::<Option<_>>()?,
            extensions: Vec::new(),
        };
        let signatures = self.signatures.iter().map(|text| text.as_str()?.parse().ok());
        Some(SignedTransaction { transaction, signatures: signatures.collect::<Option<_>>()? })
    }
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
        // The oldest nodes serve no id, so it is computed. If the header had extensions, that id
        // does not link to the next block, and the reply is ignored.
        let id = self.block_id.or_else(|| Some(header.id(self.witness_signature?)))?;
        let mut ids = self.transaction_ids.into_iter();
        let transactions = self.transactions?.into_iter().map(|it| it.read(ids.next(), network));
        Some(Block {
            id,
            previous: header.previous,
            time: header.timestamp,
            transactions: transactions.collect(),
            proven: false,
            rates: None,
        })
    }
}

pub(crate) enum ServedOperation {
    Transfer(ServedTransfer),
    IndirectTransfer(Indirect, ServedTransfer),
    CustomJson(CustomJson),
    AccountCreation(ServedCreation),
    Other,
}

#[derive(Deserialize)]
pub(crate) struct ServedTransfer {
    from: Name,
    to: Name,
    amount: ServedAsset,
    memo: Text,
}

#[derive(Deserialize)]
pub(crate) struct ServedCreation {
    creator: Name,
    new_account_name: Name,
    #[serde(default)]
    posting: ServedAuthority,
}

#[derive(Default, Deserialize)]
struct ServedAuthority {
    key_auths: Vec<(Text, IgnoredAny)>,
}

impl ServedTransfer {
    /// `None` for a token that is not this chain's, which cannot be a payment.
    fn on(self, network: Network) -> Option<Transfer> {
        let Self { from, to, amount, memo } = self;
        Some(Transfer { from, to, amount: amount.on(network).ok()?, memo })
    }
}

impl ServedOperation {
    pub(crate) fn into_action(self, network: Network) -> Action {
        match self {
            Self::Transfer(op) => op.on(network).map_or(Action::Other, Action::Transfer),
            Self::IndirectTransfer(how, op) => {
                op.on(network).map_or(Action::Other, |op| Action::IndirectTransfer(how, op))
            }
            Self::CustomJson(op) => Action::CustomJson(op),
            Self::AccountCreation(op) => {
                let first_key = op.posting.key_auths.first();
                let posting_key = first_key.and_then(|(key, _)| key.as_str()?.parse().ok());
                Action::AccountCreation {
                    creator: op.creator,
                    name: op.new_account_name,
                    posting_key,
                }
            }
            Self::Other => Action::Other,
        }
    }
}

impl Tagged for ServedOperation {
    fn read_body<'de, D: Deserializer<'de>>(tag: Tag<'_>, body: D) -> Result<Self, D::Error> {
        let indirect = |how, body| Ok(Self::IndirectTransfer(how, Deserialize::deserialize(body)?));
        match tag.without_suffix("_operation") {
            Tag::Name("transfer") => Deserialize::deserialize(body).map(Self::Transfer),
            Tag::Name("transfer_to_savings") => indirect(Indirect::Savings, body),
            Tag::Name("recurrent_transfer") => indirect(Indirect::Recurrent, body),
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn savings_and_recurrent_transfers_are_told_from_plain_ones() {
        let body = json!({
            "from": "alice", "to": "join", "amount": "3.000 HIVE", "memo": "hello",
            "recurrence": 24, "executions": 2, "extensions": [],
        });
        let kinds = [
            ("transfer_to_savings", Indirect::Savings),
            ("recurrent_transfer", Indirect::Recurrent),
        ];
        for (name, kind) in kinds {
            let tagged = json!({"type": format!("{name}_operation"), "value": body});
            for served in [json!([name, body]), tagged] {
                let served: ServedOperation = serde_json::from_str(&served.to_string()).unwrap();
                let Action::IndirectTransfer(how, it) = served.into_action(Network::Hive) else {
                    panic!("{name} is not read");
                };
                assert_eq!((how, it.to.as_str(), it.amount.units), (kind, Some("join"), 3_000));
            }
        }
    }
}
