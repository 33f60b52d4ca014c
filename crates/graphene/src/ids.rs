//! Hashes that name things.

use sha2::{Digest as _, Sha256};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {digits} hex digits")]
pub struct HexError {
    pub digits: usize,
}

fixed_bytes! {
    /// Part of every transaction signature, so that a signature for one chain is invalid on
    /// another.
    ChainId, 32
}

fixed_bytes! {
    /// A SHA-256 hash: the thing that gets signed.
    Digest, 32
}

fixed_bytes! {
    /// The hash of a transaction, without its signatures.
    TransactionId, 20
}

fixed_bytes! {
    /// The block's number in four bytes, then 16 bytes of its signed header's hash.
    BlockId, 20
}

fixed_bytes! {
    /// The hash of a block's signed transactions.
    MerkleRoot, 20
}

impl ChainId {
    /// Blurt's main network.
    pub const MAINNET: Self = Self([
        0xcd, 0x8d, 0x90, 0xf2, 0x9a, 0xe2, 0x73, 0xab, 0xec, 0x3e, 0xaa, 0x77, 0x31, 0xe2, 0x59,
        0x34, 0xc6, 0x3e, 0xb6, 0x54, 0xd5, 0x50, 0x80, 0xca, 0xff, 0x2e, 0xbb, 0x7f, 0x5d, 0xf6,
        0x38, 0x1f,
    ]);
}

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }
}

impl BlockId {
    pub fn number(self) -> u32 {
        u32::from_be_bytes(leading(&self.0))
    }

    /// The `ref_block_num` and `ref_block_prefix` by which a transaction names this block.
    pub fn tapos(self) -> (u16, u32) {
        (u16::from_be_bytes(leading(&self.0[2..])), u32::from_le_bytes(leading(&self.0[4..])))
    }
}

/// The first `N` bytes of a hash.
pub(crate) fn leading<const N: usize>(hash: &[u8]) -> [u8; N] {
    *hash.first_chunk().expect("the hash is longer than the part taken")
}
