//! Signing with the session key. Each purpose has its own derived key, so a signature made for one
//! purpose is not valid for another.

use std::fmt::Display;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use gangway_core::config::Secret;
use gangway_web::Error;
use hmac::{Hmac, KeyInit, Mac};
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::Sha256;
use subtle::ConstantTimeEq;

pub(crate) struct Signer {
    root: Hmac<Sha256>,
    pub(crate) access: JwtKey,
    pub(crate) refresh: JwtKey,
}

impl Signer {
    pub(crate) fn new(key: &Secret) -> Self {
        let root = Hmac::new_from_slice(key.expose().as_bytes()).expect("HMAC takes any key");
        let key = |purpose| JwtKey::new(&tag(&root, purpose, ""));
        Self { access: key("access"), refresh: key("refresh"), root }
    }

    /// A keyed hash. Without the key, `subject` cannot be found by trying all its possible values.
    pub(crate) fn digest(&self, purpose: &str, subject: impl Display) -> String {
        BASE64.encode(tag(&self.root, purpose, subject))
    }

    pub(crate) fn is_digest(&self, digest: &str, purpose: &str, subject: impl Display) -> bool {
        self.digest(purpose, subject).as_bytes().ct_eq(digest.as_bytes()).into()
    }
}

fn tag(root: &Hmac<Sha256>, purpose: &str, subject: impl Display) -> [u8; 32] {
    root.clone().chain_update(format!("{purpose}\n{subject}")).finalize().into_bytes().into()
}

pub(crate) struct JwtKey {
    encoding: EncodingKey,
    decoding: DecodingKey,
    validation: Validation,
}

impl JwtKey {
    fn new(secret: &[u8; 32]) -> Self {
        let mut validation = Validation::new(Algorithm::HS256);
        // The library would use the wall clock. Callers check expiry against the app's clock.
        validation.validate_exp = false;
        validation.required_spec_claims.clear();
        Self {
            encoding: EncodingKey::from_secret(secret).expect("32 bytes are enough"),
            decoding: DecodingKey::from_secret(secret).expect("32 bytes are enough"),
            validation,
        }
    }

    pub(crate) fn sign(&self, claims: &impl Serialize) -> Result<String, Error> {
        jsonwebtoken::encode(&Header::new(Algorithm::HS256), claims, &self.encoding)
            .map_err(Error::internal)
    }

    pub(crate) fn verify<T: DeserializeOwned>(&self, token: &str) -> Option<T> {
        jsonwebtoken::decode(token, &self.decoding, &self.validation).ok().map(|it| it.claims)
    }
}
