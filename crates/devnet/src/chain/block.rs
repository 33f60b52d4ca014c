//! Making a block, and what is kept beside it.

use gangway_graphene::json::Object;
use gangway_graphene::{
    Asset, BlockHeader, BlockId, ChainTime, FeeInfo, FeeSchedule, HeaderExtension, MerkleRoot,
    Name, PrivateKey, SignedBlock, SignedTransaction, TransactionId,
};

use crate::stake::StakeEvent;

pub(crate) struct Block {
    pub(crate) signed: SignedBlock,
    pub(crate) id: BlockId,
    pub(crate) transaction_ids: Vec<TransactionId>,
    /// The rates that its transactions paid. The header lacks the account creation fee.
    pub(crate) fees: FeeSchedule,
    /// All of the chain's coin after it.
    pub(crate) supply: Asset,
    /// What fell due in it, and for whom.
    pub(crate) stake_events: Vec<(Name, StakeEvent)>,
}

impl Block {
    pub(super) fn new(
        signed: SignedBlock,
        fees: FeeSchedule,
        supply: Asset,
        stake_events: Vec<(Name, StakeEvent)>,
    ) -> Self {
        let transaction_ids = signed.transactions.iter().map(SignedTransaction::id).collect();
        Self { id: signed.id(), transaction_ids, signed, fees, supply, stake_events }
    }

    pub(crate) fn time(&self) -> ChainTime {
        self.signed.header.timestamp
    }

    pub(crate) fn write_signed_header(&self, object: &mut Object<'_>) {
        let header = &self.signed.header;
        object
            .member("previous", &header.previous)
            .member("timestamp", &header.timestamp)
            .member("witness", &header.witness)
            .member("transaction_merkle_root", &header.transaction_merkle_root)
            .member("extensions", &header.extensions)
            .member("witness_signature", &self.signed.witness_signature);
    }

    /// The same header and id over other content, which its Merkle root gives away.
    pub(crate) fn tampered(&self, transactions: Vec<SignedTransaction>) -> Self {
        let SignedBlock { header, witness_signature, .. } = self.signed.clone();
        self.replaced_by(SignedBlock { header, witness_signature, transactions })
    }

    /// A self-consistent block in this one's place, with another parent and other content.
    pub(crate) fn forged(
        &self,
        previous: BlockId,
        transactions: Vec<SignedTransaction>,
        key: &PrivateKey,
    ) -> Self {
        let header = BlockHeader { previous, ..self.signed.header.clone() };
        self.replaced_by(sign(header, transactions, key))
    }

    fn replaced_by(&self, signed: SignedBlock) -> Self {
        Self::new(signed, self.fees, self.supply, self.stake_events.clone())
    }
}

/// A header that lacks only its Merkle root. Only Blurt's name `fees`.
pub(super) fn header(
    previous: BlockId,
    timestamp: ChainTime,
    witness: String,
    fees: Option<FeeSchedule>,
) -> BlockHeader {
    let rates = fees.map(|fees| FeeInfo {
        operation_flat_fee: fees.operation_flat_fee.units,
        bandwidth_kbytes_fee: fees.bandwidth_kbytes_fee.units,
    });
    let extensions = rates.map(HeaderExtension::FeeInfo).into_iter().collect();
    BlockHeader { previous, timestamp, witness: witness.into(), extensions, ..Default::default() }
}

pub(super) fn sign(
    mut header: BlockHeader,
    transactions: Vec<SignedTransaction>,
    key: &PrivateKey,
) -> SignedBlock {
    header.transaction_merkle_root = MerkleRoot::of(&transactions);
    SignedBlock { witness_signature: key.sign(header.signing_digest()), header, transactions }
}
