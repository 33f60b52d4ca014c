//! Transactions, their ids and their signers.

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::ids::leading;
use crate::json::{Object, Writer};
use crate::{
    BlockId, ChainId, ChainTime, Dialect, Digest, Needs, Operation, PrivateKey, PublicKey,
    Signature, SignatureError, ToJson, TransactionId, Wire,
};

record! {
    /// The body of an extension that says nothing.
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

    /// The keys behind the signatures. A signature made for other bytes or another chain is no
    /// error here: it recovers to some key that no account has.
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

    /// Writes the members alone, for a reply that adds its own.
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
