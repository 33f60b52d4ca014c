//! Key pairs, their text forms, and recoverable ECDSA signatures.

use std::fmt;
use std::str::FromStr;

use ripemd::{Digest as _, Ripemd160};
use secp256k1::ecdsa::{RecoverableSignature, RecoveryId};
use secp256k1::{Message, SecretKey};

use crate::ids::leading;
use crate::{Digest, Network, Role, Wire};

const WIF_VERSION: u8 = 0x80;

/// The errors never quote their input, which may be a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyError {
    #[error("a public key starts with BLT")]
    Prefix,
    #[error("the key has the wrong length or a character that is not base58")]
    Shape,
    #[error("the key's checksum does not match, so it was mistyped or cut")]
    Checksum,
}

/// A compressed secp256k1 point, or any other 33 bytes. The chain accepts both, and uses zeros for
/// "no key".
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PublicKey(pub [u8; 33]);

impl PublicKey {
    /// Whether a private key for it can exist.
    pub fn is_on_curve(&self) -> bool {
        secp256k1::PublicKey::from_byte_array_compressed(self.0).is_ok()
    }

    /// As that chain's nodes print it.
    pub fn text_on(&self, network: Network) -> String {
        format!("{}{}", network.key_prefix(), encode(self.0, self.checksum()))
    }

    fn checksum(&self) -> [u8; 4] {
        leading(&Ripemd160::digest(self.0))
    }
}

impl Default for PublicKey {
    fn default() -> Self {
        Self([0; 33])
    }
}

impl FromStr for PublicKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        let base58 = text.strip_prefix(Network::Blurt.key_prefix()).ok_or(KeyError::Prefix)?;
        let (point, checksum) = decode(base58)?;
        let key = Self(point);
        (key.checksum() == checksum).then_some(key).ok_or(KeyError::Checksum)
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text_on(Network::Blurt))
    }
}

impl Wire for PublicKey {
    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.0);
    }
}

debug_as_display!(PublicKey);
json_as_text!(PublicKey);

/// A signing key. It parses from a WIF, and has no `Display`, so that it cannot reach a log.
#[derive(Clone)]
pub struct PrivateKey(pub(crate) SecretKey);

impl PrivateKey {
    /// The key whose secret is the SHA-256 of `seed`.
    pub fn from_seed(seed: &str) -> Self {
        let secret = SecretKey::from_secret_bytes(Digest::of(seed).0);
        Self(secret.expect("no known text hashes to a value outside the curve's order"))
    }

    /// The key that wallets derive from a master password.
    pub fn from_login(name: &str, role: Role, password: &str) -> Self {
        Self::from_seed(&format!("{name}{role}{password}"))
    }

    pub fn public_key(&self) -> PublicKey {
        PublicKey(self.0.public_key().serialize())
    }

    pub fn to_wif(&self) -> String {
        let mut payload = [WIF_VERSION; 33];
        payload[1..].copy_from_slice(self.0.as_secret_bytes());
        encode(payload, wif_checksum(&payload))
    }
}

impl FromStr for PrivateKey {
    type Err = KeyError;

    fn from_str(wif: &str) -> Result<Self, KeyError> {
        let (payload, checksum) = decode(wif)?;
        let [WIF_VERSION, secret @ ..] = payload else { return Err(KeyError::Shape) };
        if wif_checksum(&payload) != checksum {
            return Err(KeyError::Checksum);
        }
        SecretKey::from_secret_bytes(secret).map(Self).map_err(|_| KeyError::Shape)
    }
}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PrivateKey(for {})", self.public_key())
    }
}

fn wif_checksum(payload: &[u8; 33]) -> [u8; 4] {
    leading(&Digest::of(Digest::of(payload).0).0)
}

fn encode(payload: [u8; 33], checksum: [u8; 4]) -> String {
    bs58::encode([payload.as_slice(), &checksum].concat()).into_string()
}

/// Decodes into a fixed buffer, which also bounds base58's quadratic cost.
fn decode(base58: &str) -> Result<([u8; 33], [u8; 4]), KeyError> {
    let mut bytes = [0; 37];
    match bs58::decode(base58).onto(&mut bytes) {
        Ok(37) => Ok((leading(&bytes), leading(&bytes[33..]))),
        _ => Err(KeyError::Shape),
    }
}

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
    /// Signs deterministically, in the strictest canonical form that any Graphene node demands.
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
    /// Recovers the key that signed `digest`, by the rules of a Blurt node.
    ///
    /// # Errors
    ///
    /// If no key can be recovered, or if a node would refuse the signature as not canonical.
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
