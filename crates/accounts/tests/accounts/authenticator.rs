//! A passkey in software, with the least CBOR that WebAuthn takes.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use gangway_core::Random;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::site::text;

const PRESENT: u8 = 0x01;
const VERIFIED: u8 = 0x04;
/// "Backup eligible" and "backed up".
const SYNCED: u8 = 0x18;
const HAS_CREDENTIAL: u8 = 0x40;

pub(crate) struct Key {
    pair: EcdsaKeyPair,
    id: [u8; 16],
    pub(crate) user: Value,
    pub(crate) origin: &'static str,
    pub(crate) counter: u32,
    pub(crate) verifies_user: bool,
    pub(crate) is_synced: bool,
}

impl Key {
    pub(crate) fn new() -> Self {
        Self {
            pair: EcdsaKeyPair::generate(&ECDSA_P256_SHA256_ASN1_SIGNING).unwrap(),
            id: Random::system().bytes(),
            user: Value::Null,
            origin: "https://example.test",
            counter: 0,
            verifies_user: true,
            is_synced: false,
        }
    }

    /// The answer to the challenge for a new passkey.
    pub(crate) fn create(&mut self, challenge: &Value) -> Value {
        let options = &challenge["options"];
        self.user = options["user"]["id"].clone();
        let (x, y) = self.pair.public_key().as_ref()[1..].split_at(32);
        let public_key =
            [b"\xa5\x01\x02\x03\x26\x20\x01\x21\x58\x20", x, b"\x22\x58\x20", y].concat();
        let head = self.data(&options["rp"]["id"], HAS_CREDENTIAL);
        let data = [&head[..], &[0; 16], &[0, 16], &self.id, &public_key].concat();
        let wrapper = b"\xa3\x63fmt\x64none\x67attStmt\xa0\x68authData\x58";
        let object = [&wrapper[..], &[data.len().try_into().unwrap()], &data].concat();
        let client_data = self.client_data("webauthn.create", options);
        self.answer(challenge, &client_data, json!({"attestationObject": BASE64.encode(object)}))
    }

    /// The answer to the challenge for a sign-in.
    pub(crate) fn assert(&self, challenge: &Value) -> Value {
        let options = &challenge["options"];
        let (data, client_data) =
            (self.data(&options["rpId"], 0), self.client_data("webauthn.get", options));
        let signed = [&data[..], &Sha256::digest(&client_data)].concat();
        let signature = self.pair.sign(&SystemRandom::new(), &signed).unwrap();
        let response = json!({
            "authenticatorData": BASE64.encode(data),
            "signature": BASE64.encode(signature),
            "userHandle": self.user,
        });
        self.answer(challenge, &client_data, response)
    }

    fn data(&self, relying_party: &Value, flags: u8) -> Vec<u8> {
        let flags = flags | PRESENT | if self.verifies_user { VERIFIED } else { 0 };
        let flags = flags | if self.is_synced { SYNCED } else { 0 };
        [&Sha256::digest(text(relying_party))[..], &[flags], &self.counter.to_be_bytes()].concat()
    }

    fn client_data(&self, kind: &str, options: &Value) -> String {
        json!({"type": kind, "challenge": options["challenge"], "origin": self.origin}).to_string()
    }

    fn answer(&self, challenge: &Value, client_data: &str, mut response: Value) -> Value {
        response["clientDataJSON"] = BASE64.encode(client_data).into();
        let id = BASE64.encode(self.id);
        let credential = json!({"id": id, "rawId": id, "type": "public-key", "response": response});
        json!({"token": challenge["token"], "credential": credential})
    }
}
