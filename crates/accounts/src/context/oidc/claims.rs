//! What a provider says about a person, and how much of it is believed.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use gangway_core::Timestamp;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use serde::Deserialize;
use serde_json::Value;

use crate::model::user::{EmailAddress, Name};
use crate::settings::oidc::{Issuer, OidcSettings};

/// How far the provider's clock may be from ours.
const LEEWAY: Duration = Duration::from_mins(2);
/// The standard's limit.
const MAX_SUBJECT_BYTES: usize = 255;

/// The provider's public keys, each with its id. A key that cannot check a signature is left out,
/// and does not spoil the others.
#[derive(Deserialize)]
#[serde(from = "PublishedKeys")]
pub(crate) struct KeySet(Vec<(Option<String>, DecodingKey)>);

#[derive(Deserialize)]
struct PublishedKeys {
    keys: Vec<Value>,
}

impl From<PublishedKeys> for KeySet {
    fn from(PublishedKeys { keys }: PublishedKeys) -> Self {
        let usable = |key| {
            let jwk: Jwk = serde_json::from_value(key).ok()?;
            let key = DecodingKey::from_jwk(&jwk).ok()?;
            // Anyone could sign with a published HMAC key.
            let is_for_signatures = key.family() != AlgorithmFamily::Hmac
                && jwk.common.public_key_use != Some(PublicKeyUse::Encryption);
            is_for_signatures.then_some((jwk.common.key_id, key))
        };
        Self(keys.into_iter().filter_map(usable).collect())
    }
}

impl KeySet {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// The claims of a token that the provider has signed. It may still be meant for someone else.
#[derive(Deserialize)]
pub(crate) struct IdToken {
    iss: String,
    aud: Audience,
    azp: Option<String>,
    iat: f64,
    exp: f64,
    nbf: Option<f64>,
    nonce: Option<String>,
    #[serde(flatten)]
    profile: Profile,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Audience {
    One(String),
    Several(Vec<String>),
}

impl IdToken {
    /// Checks the signature. The key decides which algorithms count, and the token does not.
    pub(crate) fn verify(token: &str, keys: &KeySet) -> Result<Self> {
        let wanted = jsonwebtoken::decode_header(token).context("the ID token")?.kid;
        let mut outcome = Err(anyhow!("none of the provider's keys has signed it"));
        for (_, key) in keys.0.iter().filter(|(id, _)| wanted.is_none() || *id == wanted) {
            // `accept` checks the claims, by the app's clock.
            let mut validation = Validation::new_for_family(key.family());
            (validation.validate_exp, validation.validate_aud) = (false, false);
            validation.required_spec_claims.clear();
            outcome =
                outcome.or_else(|_| Ok(jsonwebtoken::decode(token, key, &validation)?.claims));
        }
        outcome.context("the ID token")
    }

    /// Checks that the token is from our provider, for this site, for this attempt, and current.
    /// `issuer` is spelled as the provider's discovery document has it.
    pub(crate) fn accept(
        self,
        site: &OidcSettings,
        issuer: &str,
        nonce: &str,
        now: Timestamp,
    ) -> Result<Profile> {
        // Google sometimes leaves out the scheme.
        let is_from_provider =
            self.iss == issuer || site.issuer.is_google() && self.iss == "accounts.google.com";
        let client = &site.client_id;
        let is_only_for_us = match &self.aud {
            Audience::One(one) => one == client,
            Audience::Several(all) => {
                all.contains(client) && (all.len() == 1 || self.azp.is_some())
            }
        } && self.azp.as_ref().is_none_or(|party| party == client);
        let now = now.as_duration().as_secs_f64();
        let leeway = LEEWAY.as_secs_f64();
        // The nonce proves that the token is new, so `iat` is not held against our clock.
        let has_begun = self.iat <= self.exp && self.nbf.is_none_or(|it| it <= now + leeway);
        let is_current = has_begun && now < self.exp + leeway;
        let has_subject = (1..=MAX_SUBJECT_BYTES).contains(&self.profile.sub.len());

        ensure!(is_from_provider, "the ID token has another issuer");
        ensure!(is_only_for_us, "the ID token is for another client");
        ensure!(self.nonce.as_deref() == Some(nonce), "the ID token is for another attempt");
        ensure!(is_current, "the ID token is not valid now, so check this host's clock");
        ensure!(has_subject, "the ID token's subject is empty or too long");
        Ok(self.profile)
    }
}

/// The claims about a person, from an ID token or the userinfo endpoint. Only the subject must have
/// the standard's type.
#[derive(Deserialize)]
pub(crate) struct Profile {
    pub(super) sub: String,
    #[serde(default)]
    email: Value,
    #[serde(default)]
    email_verified: Value,
    #[serde(default)]
    name: Value,
    /// The domain of a Google Workspace account.
    #[serde(default)]
    hd: Value,
}

/// Someone who has signed in at the provider.
pub(crate) struct Person {
    pub(crate) subject: String,
    pub(crate) name: Option<Name>,
    /// Their address, if the provider has verified it.
    pub(crate) email: Option<EmailAddress>,
    /// Whether the provider also knows that the address is still theirs.
    pub(crate) owns_email: bool,
}

impl Profile {
    pub(super) fn describes_address(&self) -> bool {
        !self.email.is_null() && !self.email_verified.is_null()
    }

    pub(crate) fn into_person(self, issuer: &Issuer) -> Person {
        // Google and Amazon Cognito have both sent this flag as text.
        let is_verified = self.email_verified == true || self.email_verified == "true";
        let email = self.email.as_str().filter(|_| is_verified);
        let email: Option<EmailAddress> = email.and_then(|text| text.parse().ok());
        // Google verifies an outside address once, and still says so after it changes hands.
        let is_hosted_by_google = |email: &EmailAddress| {
            let email = email.to_string();
            self.hd.is_string()
                || email.ends_with("@gmail.com")
                || email.ends_with("@googlemail.com")
        };
        Person {
            owns_email: email
                .as_ref()
                .is_some_and(|it| !issuer.is_google() || is_hosted_by_google(it)),
            name: self.name.as_str().and_then(|text| text.parse().ok()),
            subject: self.sub,
            email,
        }
    }
}

#[cfg(test)]
mod tests {
    use gangway_core::config::Secret;
    use serde_json::json;

    use super::*;

    /// No provider on loopback can have Google's name, so its habits are tested here.
    #[test]
    fn google_may_drop_its_scheme_and_vouches_only_for_the_mailboxes_that_it_hosts() {
        const ISSUER: &str = "https://accounts.google.com";
        let google = OidcSettings {
            issuer: ISSUER.parse().unwrap(),
            client_id: "site".to_owned(),
            client_secret: Secret::new("secret"),
            name: "Google".to_owned(),
        };
        for (email, verified, domain, is_theirs) in [
            ("Bo@Gmail.com", json!(true), None, true),
            ("bo@gmail.com", json!("true"), None, true),
            ("bo@gmail.com", json!("false"), None, false),
            ("bo@example.com", json!(true), Some("example.com"), true),
            ("bo@example.com", json!(false), Some("example.com"), false),
            ("bo@example.com", json!(true), None, false),
            ("bo@notgmail.com", json!(true), None, false),
        ] {
            let token = json!({
                "iss": "accounts.google.com", "aud": "site", "azp": "site", "iat": 0, "exp": 60,
                "nonce": "n", "sub": "1", "email": email, "email_verified": verified, "hd": domain,
            });
            let token: IdToken = serde_json::from_value(token).unwrap();
            let profile = token.accept(&google, ISSUER, "n", Timestamp::UNIX_EPOCH).unwrap();
            assert_eq!(profile.into_person(&google.issuer).owns_email, is_theirs, "{email}");
        }
    }
}
