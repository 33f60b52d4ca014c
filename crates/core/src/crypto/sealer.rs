//! AES-256-GCM, for a value that must travel or rest where it may be read or changed.

use std::sync::Arc;

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};

use crate::config::Config;

/// Seals and opens values under one key. A sealed value is its nonce, ciphertext and tag.
#[derive(Clone, Debug)]
pub struct Sealer(Arc<RandomizedNonceKey>);

impl Sealer {
    /// Reads `key`: 32 bytes in hex, as `init` makes for a [generated](crate::config::Key) key.
    pub fn read(config: &mut Config, key: &str) -> Option<Self> {
        config.secret_with(key, |text| {
            let bytes = hex::decode(text).ok();
            let key = bytes.and_then(|bytes| RandomizedNonceKey::new(&AES_256_GCM, &bytes).ok());
            key.map(|key| Self(Arc::new(key))).ok_or("must be 64 hexadecimal digits")
        })
    }

    /// Hides `plain`. It opens only for the same `purpose`. The nonce never comes from a seeded
    /// stream, since a repeated one gives the key's protection away.
    pub fn seal(&self, purpose: &str, plain: &[u8]) -> Vec<u8> {
        let mut sealed = plain.to_vec();
        let nonce = self.0.seal_in_place_append_tag(Aad::from(purpose), &mut sealed);
        [&nonce.expect("the value is under 64 GiB").as_ref()[..], &sealed].concat()
    }

    /// What was sealed. `None` if a byte was changed, or the key or purpose is another.
    pub fn open(&self, purpose: &str, sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, rest) = sealed.split_first_chunk::<NONCE_LEN>()?;
        let mut rest = rest.to_vec();
        let plain = self.0.open_in_place(Nonce::from(nonce), Aad::from(purpose), &mut rest);
        plain.ok().map(|plain| plain.to_vec())
    }
}
