//! A key has exactly one spelling, a typo never gives another valid key, and a signature recovers
//! to its signer. Account names and times are checked here too.

use crate::{AccountName, ChainTime, Digest, Name, PrivateKey, PublicKey, Signature};

/// Takes the bytes as the text of a key, signature, name or time, and as the seed of a new key.
pub fn keys(bytes: &[u8]) {
    let (text, digest) = (String::from_utf8_lossy(bytes), Digest::of(bytes));
    if let Ok(key) = text.parse::<PublicKey>() {
        assert_eq!(key.to_string(), text);
    }
    if let Ok(key) = text.parse::<PrivateKey>() {
        assert_eq!(key.to_wif(), text);
    }
    if let Ok(signature) = text.parse::<Signature>() {
        assert_eq!(signature.to_string(), text.to_ascii_lowercase());
        assert!(signature.recover(digest).ok().is_none_or(|signer| signer.is_on_curve()));
    }
    if let Ok(name) = text.parse::<AccountName>() {
        assert_eq!(Name::from(&name).as_bytes(), bytes, "a node would cut the name");
    }
    if let Ok(time) = text.parse::<ChainTime>() {
        assert_eq!(time.to_string().parse(), Ok(time));
    }
    if let [at, typo, ..] = *bytes {
        let key = PrivateKey::from_seed(&text);
        has_one_spelling(key.to_wif(), at, typo, |it| Some(it.parse::<PrivateKey>().ok()?.0));
        has_one_spelling(key.public_key().to_string(), at, typo, |it| it.parse::<PublicKey>().ok());
        let signature = key.sign(digest);
        assert!(signature.is_strictly_canonical());
        assert_eq!(signature.recover(digest), Ok(key.public_key()));
    }
}

fn has_one_spelling<T>(spelling: String, at: u8, typo: u8, read: fn(&str) -> Option<T>) {
    let (at, mut mistyped) = (usize::from(at) % spelling.len(), spelling.clone());
    mistyped.replace_range(at..=at, &char::from(typo).to_string());
    assert!(read(&spelling).is_some(), "{spelling}");
    assert!(mistyped == spelling || read(&mistyped).is_none(), "{mistyped}");
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(128))]

        #[test]
        fn a_key_has_one_spelling_and_signs_as_itself(seed in ".{2,8}") {
            let key = PrivateKey::from_seed(&seed);
            let signature = key.sign(Digest::default()).to_string();
            for text in [seed, key.to_wif(), key.public_key().to_string(), signature] {
                keys(text.as_bytes());
            }
        }

        #[test]
        fn a_name_of_the_chain_s_grammar_is_taken_up_to_its_length(
            name in r"[a-z][a-z0-9-]{1,7}[a-z0-9](\.[a-z][a-z0-9-]{1,7}[a-z0-9])?",
        ) {
            prop_assert_eq!(name.parse::<AccountName>().is_ok(), name.len() <= 16);
            keys(name.as_bytes());
        }

        #[test]
        fn every_time_survives_printing(time in any::<u32>().prop_map(ChainTime::from_unix)) {
            prop_assert_eq!(time.to_string().parse(), Ok(time));
        }
    }
}
