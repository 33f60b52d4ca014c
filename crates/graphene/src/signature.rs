//! Recoverable ECDSA signatures.

use secp256k1::Message;
use secp256k1::ecdsa::{RecoverableSignature, RecoveryId};

use crate::{Digest, PrivateKey, PublicKey};

fixed_bytes! {
    /// A header byte that holds the recovery id, then R and S.
    Signature, 65
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SignatureError {
    #[error("no public key can be recovered from the signature")]
    Unrecoverable,
    #[error("the signature is not canonical")]
    NotCanonical,
    #[error("two signatures were made by one key")]
    Duplicate,
}

/// Nodes accept an S up to about this. It is not half the curve's order, so some high S pass.
const S_BOUND: [u8; 4] = [0xa0, 0x20, 0x1b, 0x68];

impl PrivateKey {
    /// Signs deterministically, in the strictest form that any Graphene node demands.
    pub fn sign(&self, digest: Digest) -> Signature {
        let mut attempts = (0_u32..).map(|attempt| {
            let mut nonce = [0; 32];
            nonce[..4].copy_from_slice(&attempt.to_le_bytes());
            let (recovery, compact) = RecoverableSignature::sign_ecdsa_recoverable_with_noncedata(
                Message::from_digest(digest.0),
                &self.0,
                &nonce,
            )
            .serialize_compact();
            let mut bytes = [31 + recovery.to_u8(); 65];
            bytes[1..].copy_from_slice(&compact);
            Signature(bytes)
        });
        attempts.find(Signature::is_strictly_canonical).expect("half of all nonces do")
    }
}

impl Signature {
    /// The key that signed `digest`, by the rules of a Blurt node.
    pub fn recover(&self, digest: Digest) -> Result<PublicKey, SignatureError> {
        let [header @ 27..=34, compact @ ..] = self.0 else {
            return Err(SignatureError::Unrecoverable);
        };
        if compact[32..36] > S_BOUND[..] {
            return Err(SignatureError::NotCanonical);
        }
        RecoverableSignature::from_compact(&compact, RecoveryId::from_u8_masked(header - 27))
            .and_then(|signature| signature.recover(Message::from_digest(digest.0)))
            .map(|key| PublicKey(key.serialize()))
            .map_err(|_| SignatureError::Unrecoverable)
    }

    /// Whether R and S would each take exactly 32 bytes as a signed integer.
    pub fn is_strictly_canonical(&self) -> bool {
        self.0[1..].chunks(32).all(|half| matches!(half, [1..0x80, ..] | [0, 0x80..=0xff, ..]))
    }
}
