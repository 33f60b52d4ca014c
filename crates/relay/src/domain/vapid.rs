//! Identifies this server to a push service (RFC 8292).

use std::time::Duration;

use aws_lc_rs::agreement::{ECDH_P256, PrivateKey};
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use gangway_core::{Timestamp, urls};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::json;
use url::Url;

use super::encryption::decode;

/// Push services refuse a token that lasts over a day.
const TOKEN_LIFETIME: Duration = Duration::from_hours(12);

#[derive(Clone)]
pub(crate) struct VapidKey {
    private: EncodingKey,
    pub public: [u8; 65],
}

impl VapidKey {
    /// Takes the private key's 32 bytes, in base64.
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        decode(text).and_then(Self::of).ok_or("must be 32 bytes in base64")
    }

    fn of(secret: [u8; 32]) -> Option<Self> {
        let public =
            PrivateKey::from_private_key(&ECDH_P256, &secret).ok()?.compute_public_key().ok()?;
        let pair = EcdsaKeyPair::from_private_key_and_public_key(
            &ECDSA_P256_SHA256_FIXED_SIGNING,
            &secret,
            public.as_ref(),
        );
        let private = EncodingKey::from_ec_der(pair.ok()?.to_pkcs8v1().ok()?.as_ref());
        Some(Self { private, public: public.as_ref().try_into().ok()? })
    }
}

#[derive(Clone)]
pub(crate) struct Vapid {
    pub key: VapidKey,
    /// How a push service reaches the operator.
    pub subject: String,
}

impl Vapid {
    pub(crate) fn public_key(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(self.key.public)
    }

    /// The `Authorization` header for a message to `endpoint`.
    pub(crate) fn authorization(&self, endpoint: &Url, now: Timestamp) -> anyhow::Result<String> {
        let expires = (now + TOKEN_LIFETIME).as_second();
        let claims = json!({ "aud": urls::origin(endpoint), "exp": expires, "sub": self.subject });
        let token =
            jsonwebtoken::encode(&Header::new(Algorithm::ES256), &claims, &self.key.private)?;
        Ok(format!("vapid t={token}, k={}", self.public_key()))
    }
}
