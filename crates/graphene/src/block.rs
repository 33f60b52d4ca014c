//! Blocks, and the hashes that tie their content to their id.
//!
//! A block that passes every check here is only self-consistent: anyone can make one. Trust in its
//! id has to come from outside, such as from several nodes that agree on it.

use std::fmt;
use std::num::ParseIntError;
use std::str::FromStr;

use ripemd::Ripemd160;
use serde::Deserialize;
use sha2::{Digest as _, Sha224};

use crate::ids::leading;
use crate::json::read_integer;
use crate::{
    BlockId, ChainTime, Digest, MerkleRoot, PublicKey, Signature, SignatureError,
    SignedTransaction, Text, Void, Wire,
};

record! {
    /// What a witness signs.
    BlockHeader {
        previous: BlockId,
        timestamp: ChainTime,
        witness: Text,
        transaction_merkle_root: MerkleRoot,
        extensions: Vec<HeaderExtension>,
    }
}

impl BlockHeader {
    pub fn number(&self) -> u32 {
        self.previous.number().wrapping_add(1)
    }

    /// The digest that the witness signs. Unlike a transaction's, it leaves out the chain id.
    pub fn signing_digest(&self) -> Digest {
        Digest::of(self.to_bytes())
    }

    pub fn id(&self, witness_signature: Signature) -> BlockId {
        let mut id: [u8; 20] = leading(&Sha224::digest((self, witness_signature).to_bytes()));
        id[..4].copy_from_slice(&self.number().to_be_bytes());
        BlockId(id)
    }
}

variant! {
    /// What a witness adds to its header.
    HeaderExtension, condenser = number, suffix = "" {
        0 "void_t" Void(Void),
        1 "version" Version(Version),
        2 "hardfork_version_vote" HardforkVote(HardforkVote),
        3 "fee_info" FeeInfo(FeeInfo),
    }
}

record! { HardforkVote { hf_version: Version, hf_time: ChainTime } }

record! {
    /// The two transaction rates that applied to a block, in units.
    FeeInfo {
        #[serde(deserialize_with = "read_integer")]
        operation_flat_fee: i64,
        #[serde(deserialize_with = "read_integer")]
        bandwidth_kbytes_fee: i64,
    }
}

/// A node's software version.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Version {
    pub major: u8,
    pub minor: u8,
    pub patch: u16,
}

impl FromStr for Version {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        let mut parts = text.splitn(3, '.');
        let mut next = || parts.next().unwrap_or_default();
        Ok(Self { major: next().parse()?, minor: next().parse()?, patch: next().parse()? })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)
    }
}

impl Wire for Version {
    fn write(&self, out: &mut Vec<u8>) {
        self.patch.write(out);
        out.extend([self.minor, self.major]);
    }
}

json_as_text!(Version);

/// A whole block. Reading one ignores the ids that the node served, since they can be recomputed.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "Flat")]
pub struct SignedBlock {
    pub header: BlockHeader,
    pub witness_signature: Signature,
    pub transactions: Vec<SignedTransaction>,
}

impl SignedBlock {
    pub fn id(&self) -> BlockId {
        self.header.id(self.witness_signature)
    }

    pub fn signing_key(&self) -> Result<PublicKey, SignatureError> {
        self.witness_signature.recover(self.header.signing_digest())
    }

    /// Whether the transactions are exactly those that the header, and so the id, commits to.
    pub fn content_matches_header(&self) -> bool {
        MerkleRoot::of(&self.transactions) == self.header.transaction_merkle_root
    }
}

impl MerkleRoot {
    pub fn of(transactions: &[SignedTransaction]) -> Self {
        let mut level: Vec<Digest> =
            transactions.iter().map(|signed| Digest::of(signed.to_bytes())).collect();
        while level.len() > 1 {
            let parents = level.chunks(2).map(|pair| match pair {
                [left, right] => Digest::of((left, right).to_bytes()),
                odd_one => odd_one[0],
            });
            level = parents.collect();
        }
        level.first().map_or_else(Self::default, |top| Self(Ripemd160::digest(top.0).into()))
    }
}

/// The JSON shape. `#[serde(flatten)]` would buffer it, and so refuse strings that are not UTF-8.
#[derive(Deserialize)]
struct Flat {
    previous: BlockId,
    timestamp: ChainTime,
    witness: Text,
    transaction_merkle_root: MerkleRoot,
    extensions: Vec<HeaderExtension>,
    witness_signature: Signature,
    transactions: Vec<SignedTransaction>,
}

impl From<Flat> for SignedBlock {
    fn from(flat: Flat) -> Self {
        let Flat { previous, timestamp, witness, transaction_merkle_root, extensions, .. } = flat;
        Self {
            header: BlockHeader {
                previous,
                timestamp,
                witness,
                transaction_merkle_root,
                extensions,
            },
            witness_signature: flat.witness_signature,
            transactions: flat.transactions,
        }
    }
}
