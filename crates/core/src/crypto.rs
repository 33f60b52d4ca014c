//! The symmetric cryptography that apps need, with its parameters already chosen.
//!
//! [`Passwords`] uses Argon2id with a pepper, at OWASP's parameters: 19 MiB, two passes, one lane.
//! [`Sealer`] uses AES-256-GCM, for a value that is sent or kept where it may be read or changed.

use std::ops::RangeInclusive;
use std::sync::Arc;

use argon2::password_hash::phc::PasswordHash;
use argon2::{Algorithm, Argon2, Params, PasswordHasher, PasswordVerifier, Version};
use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;

use crate::Random;
use crate::config::{Config, Key, Secret};

crate::settings! {
    const KEYS;
    /// Mixed into the password hashes of apps that have users. Back it up apart from the database:
    /// if it changes, no stored password matches.
    PASSWORD_PEPPER: Secret [generated_per_database], with |text| Secret::of_at_least(32, text);
    /// The fingerprints of secrets that replace the database's on purpose. `init --rotate KEY` sets
    /// it.
    pub ROTATED_SECRETS: Vec<String>;
}

/// Twelve hex digits that tell a secret from another, and may be stored and shown.
pub fn fingerprint(secret: &str) -> String {
    const_hex::encode(&Sha256::digest(format!("fingerprint\n{secret}"))[..6])
}

const MAX_PASSWORD_BYTES: usize = 128;
/// Each hash uses one core and 19 MiB, so further requests wait in a queue.
const AT_ONCE: usize = 2;

/// A stored hash states its own cost. These bounds keep a tampered hash from being cheap to match
/// or very slow to check.
const MEMORY_KIB: RangeInclusive<u32> = Params::DEFAULT_M_COST..=256 * 1024;
const PASSES: RangeInclusive<u32> = Params::DEFAULT_T_COST..=10;
const LANES: RangeInclusive<u32> = 1..=8;

/// Hashes and checks passwords, off the async threads. Its clones share one queue.
#[derive(Clone, Debug)]
pub struct Passwords {
    pepper: Secret,
    turns: Arc<Semaphore>,
}

/// A password could be neither hashed nor checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PasswordError {
    /// The password is over 128 bytes.
    #[error("a password can be at most {MAX_PASSWORD_BYTES} bytes long")]
    TooLong,
    /// The stored hash is malformed, uses another algorithm, or has a cost outside the bounds.
    #[error("the stored password hash is malformed, or has an unsupported algorithm or cost")]
    BadHash,
}

impl Passwords {
    /// The pepper's setting.
    pub const PEPPER: Key = KEYS[0];

    /// Reads `PASSWORD_PEPPER`, of 32 characters or more. Only an app that calls this needs it.
    pub fn read(config: &mut Config) -> Option<Self> {
        let pepper = PASSWORD_PEPPER.require(config)?;
        Some(Self { pepper, turns: Arc::new(Semaphore::new(AT_ONCE)) })
    }

    /// Returns the PHC string to store, with a fresh salt.
    ///
    /// # Errors
    ///
    /// [`PasswordError::TooLong`] for a password of over 128 bytes.
    pub async fn hash(&self, password: &Secret, random: &Random) -> Result<String, PasswordError> {
        let salt = random.bytes::<16>();
        self.run(password, move |argon2, password| {
            let hash = argon2.hash_password_with_salt(password, &salt);
            hash.expect("the salt and the parameters are valid").to_string()
        })
        .await
    }

    /// Whether `stored` is a hash of `password`. The comparison takes constant time.
    ///
    /// # Errors
    ///
    /// [`PasswordError::TooLong`] or [`PasswordError::BadHash`]. A wrong password is not an error.
    pub async fn verify(&self, password: &Secret, stored: &str) -> Result<bool, PasswordError> {
        let stored = PasswordHash::new(stored).ok().filter(is_sound);
        let stored = stored.ok_or(PasswordError::BadHash)?;
        self.run(password, move |argon2, password| {
            argon2.verify_password(password, &stored).is_ok()
        })
        .await
    }

    async fn run<T: Send + 'static>(
        &self,
        password: &Secret,
        work: impl FnOnce(Argon2<'_>, &[u8]) -> T + Send + 'static,
    ) -> Result<T, PasswordError> {
        if password.expose().len() > MAX_PASSWORD_BYTES {
            return Err(PasswordError::TooLong);
        }
        let turn = self.turns.clone().acquire_owned().await;
        let (pepper, password) = (self.pepper.clone(), password.clone());
        let done = tokio::task::spawn_blocking(move || {
            // The permit is held here, because the work continues even if the caller is dropped.
            let _turn = turn;
            let pepper = pepper.expose().as_bytes();
            let argon2 = Argon2::new_with_secret(
                pepper,
                Algorithm::Argon2id,
                Version::V0x13,
                Params::DEFAULT,
            );
            work(argon2.expect("a pepper is under 4 GiB"), password.expose().as_bytes())
        });
        Ok(done.await.expect("hashing does not panic"))
    }
}

fn is_sound(hash: &PasswordHash) -> bool {
    let has_sound_cost = Params::try_from(hash).is_ok_and(|params| {
        MEMORY_KIB.contains(&params.m_cost())
            && PASSES.contains(&params.t_cost())
            && LANES.contains(&params.p_cost())
    });
    has_sound_cost && hash.algorithm.as_str() == "argon2id" && hash.hash.is_some()
}

/// Seals and opens values under one key. A sealed value is its nonce, ciphertext and tag.
#[derive(Clone, Debug)]
pub struct Sealer(Arc<RandomizedNonceKey>);

impl Sealer {
    /// Uses `key`, which must be secret and as good as random.
    pub fn new(key: [u8; 32]) -> Self {
        Self(Arc::new(RandomizedNonceKey::new(&AES_256_GCM, &key).expect("the key has 32 bytes")))
    }

    /// Reads `key`: 32 bytes in hex, as `init` makes for a [generated](crate::config::Key) key.
    pub fn read(config: &mut Config, key: &str) -> Option<Self> {
        config.secret_with(key, |text| {
            const_hex::decode_to_array(text).map(Self::new).or(Err("must be 64 hexadecimal digits"))
        })
    }

    /// Encrypts `plain`. It can be opened only with the same `purpose`. The nonce never comes from
    /// a seeded stream, because a repeated nonce breaks the encryption.
    pub fn seal(&self, purpose: &str, plain: &[u8]) -> Vec<u8> {
        let mut sealed = plain.to_vec();
        let nonce = self.0.seal_in_place_append_tag(Aad::from(purpose), &mut sealed);
        [&nonce.expect("the value is under 64 GiB").as_ref()[..], &sealed].concat()
    }

    /// Decrypts a sealed value. Returns `None` if it was changed, or if the key or the purpose
    /// differs.
    pub fn open(&self, purpose: &str, sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, rest) = sealed.split_first_chunk::<NONCE_LEN>()?;
        let mut rest = rest.to_vec();
        let plain = self.0.open_in_place(Nonce::from(nonce), Aad::from(purpose), &mut rest);
        plain.ok().map(|plain| plain.to_vec())
    }
}
