//! Encrypts a push message for one browser (RFC 8291).
//!
//! Mozilla's `ece` does that. Its own primitives are OpenSSL's, so this gives it those of aws-lc.

use std::any::Any;
use std::sync::Once;

use aws_lc_rs::aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use aws_lc_rs::agreement::{self, ECDH_P256, PrivateKey, UnparsedPublicKey};
use aws_lc_rs::encoding::{AsBigEndian, EcPrivateKeyBin};
use aws_lc_rs::hkdf::{self, HKDF_SHA256};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ece::{Cryptographer, EcKeyComponents, Error, LocalKeyPair, RemotePublicKey, Result};

/// The keys of a browser's subscription.
#[derive(Clone, gangway_core::db::FromRow)]
pub(crate) struct BrowserKeys {
    pub p256dh: [u8; 65],
    pub auth: [u8; 16],
}

impl BrowserKeys {
    /// `None` unless a message can be encrypted for them.
    pub(crate) fn parse(p256dh: &str, auth: &str) -> Option<Self> {
        let keys = Self { p256dh: decode(p256dh)?, auth: decode(auth)? };
        keys.encrypt(b"a trial").is_ok().then_some(keys)
    }

    pub(crate) fn encrypt(&self, message: &[u8]) -> Result<Vec<u8>> {
        static SET_UP: Once = Once::new();
        // It fails only if the process has given `ece` other primitives, which then serve as well.
        SET_UP.call_once(|| _ = ece::crypto::set_cryptographer(&AwsLc));
        ece::encrypt(&self.p256dh, &self.auth, message)
    }
}

/// Decodes `N` bytes from base64 of either alphabet, with or without padding.
pub(crate) fn decode<const N: usize>(text: &str) -> Option<[u8; N]> {
    let text = text.trim_end_matches('=').replace('+', "-").replace('/', "_");
    BASE64_URL_SAFE_NO_PAD.decode(text).ok()?.try_into().ok()
}

struct AwsLc;
struct Local(PrivateKey);
struct Remote(Vec<u8>);
struct Length(usize);

fn failed<E>(_: E) -> Error {
    Error::CryptoError
}

fn cipher(key: &[u8], nonce: &[u8]) -> Result<(LessSafeKey, Nonce)> {
    let key = LessSafeKey::new(UnboundKey::new(&AES_128_GCM, key).map_err(failed)?);
    Ok((key, Nonce::try_assume_unique_for_key(nonce).map_err(failed)?))
}

impl Cryptographer for AwsLc {
    fn generate_ephemeral_keypair(&self) -> Result<Box<dyn LocalKeyPair>> {
        Ok(Box::new(Local(PrivateKey::generate(&ECDH_P256).map_err(failed)?)))
    }

    fn import_key_pair(&self, components: &EcKeyComponents) -> Result<Box<dyn LocalKeyPair>> {
        let key = PrivateKey::from_private_key(&ECDH_P256, components.private_key());
        Ok(Box::new(Local(key.map_err(failed)?)))
    }

    fn import_public_key(&self, raw: &[u8]) -> Result<Box<dyn RemotePublicKey>> {
        Ok(Box::new(Remote(raw.to_vec())))
    }

    fn compute_ecdh_secret(
        &self,
        remote: &dyn RemotePublicKey,
        local: &dyn LocalKeyPair,
    ) -> Result<Vec<u8>> {
        let Local(local) = local.as_any().downcast_ref().ok_or(Error::CryptoError)?;
        let remote = UnparsedPublicKey::new(&ECDH_P256, remote.as_raw()?);
        agreement::agree(local, remote, Error::CryptoError, |secret| Ok(secret.to_vec()))
    }

    fn hkdf_sha256(&self, salt: &[u8], secret: &[u8], info: &[u8], len: usize) -> Result<Vec<u8>> {
        let (key, mut output) = (hkdf::Salt::new(HKDF_SHA256, salt).extract(secret), vec![0; len]);
        key.expand(&[info], Length(len)).and_then(|it| it.fill(&mut output)).map_err(failed)?;
        Ok(output)
    }

    fn aes_gcm_128_encrypt(&self, key: &[u8], iv: &[u8], data: &[u8]) -> Result<Vec<u8>> {
        let ((key, nonce), mut data) = (cipher(key, iv)?, data.to_vec());
        key.seal_in_place_append_tag(nonce, Aad::empty(), &mut data).map_err(failed)?;
        Ok(data)
    }

    fn aes_gcm_128_decrypt(&self, key: &[u8], iv: &[u8], sealed: &[u8]) -> Result<Vec<u8>> {
        let ((key, nonce), mut sealed) = (cipher(key, iv)?, sealed.to_vec());
        Ok(key.open_in_place(nonce, Aad::empty(), &mut sealed).map_err(failed)?.to_vec())
    }

    fn random_bytes(&self, bytes: &mut [u8]) -> Result<()> {
        aws_lc_rs::rand::fill(bytes).map_err(failed)
    }
}

impl LocalKeyPair for Local {
    fn pub_as_raw(&self) -> Result<Vec<u8>> {
        Ok(self.0.compute_public_key().map_err(failed)?.as_ref().to_vec())
    }

    fn raw_components(&self) -> Result<EcKeyComponents> {
        let private: EcPrivateKeyBin<'_> = self.0.as_be_bytes().map_err(failed)?;
        Ok(EcKeyComponents::new(private.as_ref().to_vec(), self.pub_as_raw()?))
    }

    fn as_any(&self) -> &dyn Any {
        self
    }
}

impl RemotePublicKey for Remote {
    fn as_raw(&self) -> Result<Vec<u8>> {
        Ok(self.0.clone())
    }

    fn as_any(&self) -> &dyn Any {
        self
    }
}

impl hkdf::KeyType for Length {
    fn len(&self) -> usize {
        self.0
    }
}
