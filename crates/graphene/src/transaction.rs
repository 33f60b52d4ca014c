//! Transactions, their ids, their signers and their fees.

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::ids::leading;
use crate::json::{Object, Writer};
use crate::{
    Asset, BlockId, ChainId, ChainTime, Dialect, Digest, Needs, Operation, PrivateKey, PublicKey,
    Signature, SignatureError, ToJson, TransactionId, Wire,
};

record! {
    /// The empty body of an extension.
    Void {}
}

variant! {
    /// Changes a transaction's id and nothing else. `condenser_api` hides it.
    TransactionExtension, condenser = number, suffix = "" { 0 "void_t" Void(Void) }
}

record! {
    /// Operations that succeed or fail together.
    Transaction {
        ref_block_num: u16,
        ref_block_prefix: u32,
        /// The last block that can hold it is the first one whose time is at or past this.
        expiration: ChainTime,
        operations: Vec<Operation>,
        extensions: Vec<TransactionExtension>,
    }
}

impl Transaction {
    /// A transaction that is valid only on a branch that holds the block `anchor`.
    pub fn new(anchor: BlockId, expiration: ChainTime, operations: Vec<Operation>) -> Self {
        let (ref_block_num, ref_block_prefix) = anchor.tapos();
        Self { ref_block_num, ref_block_prefix, expiration, operations, extensions: Vec::new() }
    }

    pub fn id(&self) -> TransactionId {
        TransactionId(leading(&Digest::of(self.to_bytes()).0))
    }

    pub fn signing_digest(&self, chain: ChainId) -> Digest {
        Digest::of((chain, self).to_bytes())
    }

    pub fn needs(&self) -> Needs {
        Needs::of(&self.operations)
    }

    pub fn sign(self, chain: ChainId, keys: &[&PrivateKey]) -> SignedTransaction {
        let digest = self.signing_digest(chain);
        let signatures = keys.iter().map(|key| key.sign(digest)).collect();
        SignedTransaction { transaction: self, signatures }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Flat")]
pub struct SignedTransaction {
    pub transaction: Transaction,
    pub signatures: Vec<Signature>,
}

impl SignedTransaction {
    pub fn id(&self) -> TransactionId {
        self.transaction.id()
    }

    /// Recovers the keys that made the signatures. A signature for other bytes or another chain is
    /// not an error here: it recovers to some key that no account has.
    ///
    /// # Errors
    ///
    /// If a signature is unrecoverable or not canonical, or if one key signed twice.
    pub fn signers(&self, chain: ChainId) -> Result<BTreeSet<PublicKey>, SignatureError> {
        let digest = self.transaction.signing_digest(chain);
        let mut signers = BTreeSet::new();
        for signature in &self.signatures {
            if !signers.insert(signature.recover(digest)?) {
                return Err(SignatureError::Duplicate);
            }
        }
        Ok(signers)
    }

    /// Writes only the members, for a response that adds its own.
    pub fn write_members(&self, object: &mut Object<'_>) {
        let transaction = &self.transaction;
        let shown = match object.dialect() {
            Dialect::Condenser => &[][..],
            Dialect::Typed => &transaction.extensions,
        };
        object
            .member("ref_block_num", &transaction.ref_block_num)
            .member("ref_block_prefix", &transaction.ref_block_prefix)
            .member("expiration", &transaction.expiration)
            .member("operations", &transaction.operations)
            .member_with("extensions", |out| out.array(shown))
            .member("signatures", &self.signatures);
    }
}

impl Wire for SignedTransaction {
    fn write(&self, out: &mut Vec<u8>) {
        (&self.transaction, &self.signatures).write(out);
    }
}

impl ToJson for SignedTransaction {
    fn write_json(&self, out: &mut Writer) {
        out.object(|object| self.write_members(object));
    }
}

/// The JSON shape. `#[serde(flatten)]` would buffer it, and so refuse strings that are not UTF-8.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Flat {
    ref_block_num: u16,
    ref_block_prefix: u32,
    expiration: ChainTime,
    operations: Vec<Operation>,
    extensions: Vec<TransactionExtension>,
    signatures: Vec<Signature>,
}

impl From<Flat> for SignedTransaction {
    fn from(flat: Flat) -> Self {
        let Flat { ref_block_num, ref_block_prefix, expiration, operations, extensions, .. } = flat;
        let transaction =
            Transaction { ref_block_num, ref_block_prefix, expiration, operations, extensions };
        Self { transaction, signatures: flat.signatures }
    }
}

/// The witnesses' median rates, as `get_chain_properties` reports them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct FeeSchedule {
    /// `account_create` must offer exactly this.
    pub account_creation_fee: Asset,
    pub operation_flat_fee: Asset,
    pub bandwidth_kbytes_fee: Asset,
}

impl FeeSchedule {
    /// What each account in [`crate::Needs::accounts`] pays before the operations run.
    pub fn fee(&self, signed: &SignedTransaction) -> Asset {
        self.fee_for(signed.transaction.operations.len(), signed.to_bytes().len())
    }

    /// The fee for a number of operations and a signed size in bytes. It saturates instead of
    /// overflowing, because the rates come from untrusted nodes. No balance covers the saturated
    /// amount.
    pub fn fee_for(&self, operations: usize, signed_bytes: usize) -> Asset {
        let times = |rate: Asset, count: usize| {
            rate.units.saturating_mul(count.try_into().unwrap_or(i64::MAX))
        };
        let flat = times(self.operation_flat_fee, operations).max(1);
        let bandwidth = (times(self.bandwidth_kbytes_fee, signed_bytes) / 1024).max(1);
        Asset::blurt(flat.saturating_add(bandwidth))
    }
}
