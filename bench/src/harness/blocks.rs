//! Builds a chain for a [`Replay`] node. Its ids and Merkle roots are correct, so every block can
//! be proven.

use std::sync::Arc;

use gangway_graphene::{
    BlockHeader, BlockId, ChainTime, Dialect, MerkleRoot, PrivateKey, PublicKey, Signature,
    SignedTransaction, ToJson,
};
use gangway_testkit::Replay;
use serde_json::{Value, json};

use super::now;

/// A dummy signature is enough for witnesses, and for transactions that Gangway ignores.
pub(crate) const UNCHECKED: Signature = Signature([31; 65]);

pub(crate) struct Blocks {
    served: Vec<Vec<u8>>,
    last: BlockId,
    first_time: u32,
    witness_key: PublicKey,
}

impl Blocks {
    /// A chain that reaches the present at block `length`. It has an empty first block.
    pub(crate) fn new(length: u32) -> Self {
        let (first_time, witness_key) =
            (now().unix() - 3 * length, PrivateKey::from_seed("witness").public_key());
        let mut blocks =
            Self { served: Vec::new(), last: BlockId::default(), first_time, witness_key };
        blocks.push(&[]);
        blocks
    }

    pub(crate) fn head(&self) -> u32 {
        self.last.number()
    }

    pub(crate) fn push(&mut self, transactions: &[SignedTransaction]) {
        let header = BlockHeader {
            previous: self.last,
            timestamp: ChainTime::from_unix(self.first_time + 3 * self.head()),
            witness: "witness".into(),
            transaction_merkle_root: MerkleRoot::of(transactions),
            extensions: Vec::new(),
        };
        self.last = header.id(UNCHECKED);
        let served =
            |it: &SignedTransaction| serde_json::from_slice(&it.to_json(Dialect::Condenser));
        let served: Result<Vec<Value>, _> = transactions.iter().map(served).collect();
        let block = json!({
            "previous": header.previous,
            "timestamp": header.timestamp,
            "witness": "witness",
            "transaction_merkle_root": header.transaction_merkle_root,
            "extensions": [],
            "witness_signature": UNCHECKED,
            "transactions": served.expect("a transaction prints as JSON"),
            "block_id": self.last,
            "signing_key": self.witness_key,
            "transaction_ids": Vec::from_iter(transactions.iter().map(SignedTransaction::id)),
        });
        self.served.push(block.to_string().into());
    }

    /// A node that shows only the first block, until its head is moved.
    pub(crate) fn into_node(self, accounts: &[Value]) -> Arc<Replay> {
        let node = Replay::new(self.served, accounts);
        node.move_to(1, 1);
        node
    }
}
