//! Reads Hive's and Steem's transactions, whose amounts Blurt's readers refuse or misname.
//!
//! The devnet admits two operations on these chains. Both have Blurt's numbers and fields, so ids
//! and signatures come out as they do on the real ones.

use gangway_graphene::json::{Tag, Tagged, read_tagged};
use gangway_graphene::operations::{Transfer, TransferToVesting};
use gangway_graphene::{
    AssetError, BlockHeader, BlockId, ChainTime, MerkleRoot, Name, Network, Operation, ServedAsset,
    Signature, SignedBlock, SignedTransaction, Text, Transaction, TransactionExtension,
};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};

pub(crate) fn admits(operation: &Operation) -> bool {
    matches!(operation, Operation::Transfer(_) | Operation::TransferToVesting(_))
}

/// A value whose JSON does not say which chain's tokens it holds.
pub(crate) trait OnChain: DeserializeOwned {
    type Served: DeserializeOwned;

    fn on(served: Self::Served, network: Network) -> Result<Self, AssetError>;

    fn read<'de, D: Deserializer<'de>>(input: D, network: Network) -> Result<Self, D::Error> {
        match network {
            Network::Blurt => Self::deserialize(input),
            _ => Self::on(Self::Served::deserialize(input)?, network).map_err(D::Error::custom),
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct ServedBlock {
    previous: BlockId,
    timestamp: ChainTime,
    witness: Text,
    transaction_merkle_root: MerkleRoot,
    witness_signature: Signature,
    transactions: Vec<ServedTransaction>,
}

impl OnChain for SignedBlock {
    type Served = ServedBlock;

    fn on(served: ServedBlock, network: Network) -> Result<Self, AssetError> {
        let ServedBlock { previous, timestamp, witness, transaction_merkle_root, .. } = served;
        let extensions = Vec::new();
        let transactions = served.transactions.into_iter().map(|it| OnChain::on(it, network));
        Ok(Self {
            header: BlockHeader {
                previous,
                timestamp,
                witness,
                transaction_merkle_root,
                extensions,
            },
            witness_signature: served.witness_signature,
            transactions: transactions.collect::<Result<_, _>>()?,
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct ServedTransaction {
    ref_block_num: u16,
    ref_block_prefix: u32,
    expiration: ChainTime,
    operations: Vec<ServedOperation>,
    extensions: Vec<TransactionExtension>,
    signatures: Vec<Signature>,
}

impl OnChain for SignedTransaction {
    type Served = ServedTransaction;

    fn on(served: ServedTransaction, network: Network) -> Result<Self, AssetError> {
        let operations = served.operations.into_iter().map(|operation| operation.on(network));
        let transaction = Transaction {
            ref_block_num: served.ref_block_num,
            ref_block_prefix: served.ref_block_prefix,
            expiration: served.expiration,
            operations: operations.collect::<Result<_, _>>()?,
            extensions: served.extensions,
        };
        Ok(Self { transaction, signatures: served.signatures })
    }
}

enum ServedOperation {
    Transfer(Movement),
    TransferToVesting(Movement),
}

#[derive(Deserialize)]
struct Movement {
    from: Name,
    to: Name,
    amount: ServedAsset,
    #[serde(default)]
    memo: Text,
}

impl ServedOperation {
    fn on(self, network: Network) -> Result<Operation, AssetError> {
        Ok(match self {
            Self::Transfer(Movement { from, to, amount, memo }) => {
                Transfer { from, to, amount: amount.on(network)?, memo }.into()
            }
            Self::TransferToVesting(Movement { from, to, amount, .. }) => {
                TransferToVesting { from, to, amount: amount.on(network)? }.into()
            }
        })
    }
}

impl Tagged for ServedOperation {
    fn read_body<'de, D: Deserializer<'de>>(tag: Tag<'_>, body: D) -> Result<Self, D::Error> {
        let operation = match tag.without_suffix("_operation") {
            Tag::Name("transfer") => Self::Transfer,
            Tag::Name("transfer_to_vesting") => Self::TransferToVesting,
            other => {
                let why = format_args!("the devnet does not model the operation {other}");
                return Err(D::Error::custom(why));
            }
        };
        Movement::deserialize(body).map(operation)
    }
}

impl<'de> Deserialize<'de> for ServedOperation {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        read_tagged(input)
    }
}
