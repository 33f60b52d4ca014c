//! The fuzz target for an OpenID Connect provider's claims. A token is accepted only if it is for
//! this site and this attempt, and an address is taken only if it is verified.

use std::sync::LazyLock;

use gangway_core::Timestamp;
use gangway_core::config::Secret;
use serde_json::{Value, json};

use crate::context::oidc::claims::{IdToken, KeySet};
use crate::settings::oidc::OidcSettings;

const ISSUER: &str = "https://id.example";
const NOW: Timestamp = Timestamp::constant(1_000, 0);
/// It names RS256, and its signature is three bytes.
const UNSIGNED: &str = "eyJhbGciOiJSUzI1NiJ9.e30.AAAA";

static SITE: LazyLock<OidcSettings> = LazyLock::new(|| OidcSettings {
    issuer: ISSUER.parse().unwrap(),
    client_id: "site".to_owned(),
    client_secret: Secret::new("secret"),
    name: "Example".to_owned(),
});

/// Takes the bytes as the claims of a signed token, and as the provider's keys.
pub fn claims(bytes: &[u8]) {
    if let Ok(keys) = serde_json::from_slice::<KeySet>(bytes) {
        assert!(IdToken::verify(UNSIGNED, &keys).is_err());
    }
    let Ok(token) = serde_json::from_slice::<IdToken>(bytes) else { return };
    let Ok(profile) = token.accept(&SITE, ISSUER, "nonce", NOW) else { return };
    let person = profile.into_person(&SITE.issuer);

    let sent: Value = serde_json::from_slice(bytes).unwrap();
    let is_among_others = sent["aud"].as_array().is_some_and(|all| all.contains(&json!("site")));
    let is_alone = sent["aud"] == "site" || sent["aud"] == json!(["site"]);
    assert!(
        is_alone && sent["azp"].is_null() || (is_alone || is_among_others) && sent["azp"] == "site"
    );
    assert!(sent["iss"] == ISSUER && sent["nonce"] == "nonce");
    assert!(sent["exp"].as_f64() > Some(880.0) && sent["nbf"].as_f64() <= Some(1_120.0));
    assert!(sent["sub"] == person.subject && !person.subject.is_empty());

    let Some(email) = person.email else { return assert!(!person.owns_email) };
    assert!(sent["email_verified"] == true || sent["email_verified"] == "true");
    // The canonical spelling is stored, and must find its user again.
    let stored = email.canonical();
    assert_eq!(stored.to_string().parse().as_ref(), Ok(&stored));
    assert!(stored.canonical() == stored && email.spellings().contains(&stored));
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

    const CLAIMS: [&str; 9] =
        ["iss", "aud", "azp", "iat", "exp", "nbf", "nonce", "sub", "email_verified"];
    const VALUE: &str =
        r#"null|true|"(|site|other|true)"|\[("other",)?"(site|other)"\]|[7-9][0-9]0|1[0-2][0-9]0"#;

    fn token(claim: &str, value: Value) -> Vec<u8> {
        let mut token = json!({
            "iss": ISSUER, "aud": "site", "iat": 0, "exp": 2_000, "nonce": "nonce", "sub": "1",
            "email": "bo@example.com", "email_verified": true,
        });
        token[claim] = value;
        token.to_string().into()
    }

    #[test]
    fn the_usual_token_is_accepted() {
        let token: IdToken = serde_json::from_slice(&token("name", json!("Bo"))).unwrap();
        assert!(token.accept(&SITE, ISSUER, "nonce", NOW).is_ok());
    }

    proptest! {
        #[test]
        fn a_token_is_accepted_only_if_it_is_ours(claim in select(&CLAIMS), value in VALUE) {
            claims(&token(claim, serde_json::from_str(&value).unwrap()));
        }

        #[test]
        fn an_address_finds_the_spelling_that_it_is_stored_in(
            email in "[aBeİ\u{301}\u{200b}]{1,3}@[aBüß\u{ad}]{1,3}[.。]de"
        ) {
            claims(&token("email", email.into()));
        }
    }
}
