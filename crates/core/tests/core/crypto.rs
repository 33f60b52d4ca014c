//! Passwords and sealed values fail closed.

use gangway_core::Random;
use gangway_core::config::{Config, Env, Secret};
use gangway_core::crypto::{PasswordError, Passwords, Sealer};

fn passwords(pepper: &str) -> Passwords {
    Passwords::read(&mut Config::new(Env::new().with("PASSWORD_PEPPER", pepper.repeat(32))))
        .unwrap()
}

fn sealer(key: &str) -> Option<Sealer> {
    Sealer::read(&mut Config::new(Env::new().with("KEY", key)), "KEY")
}

#[tokio::test]
async fn a_hash_matches_only_its_password_under_its_pepper() {
    let (ours, random, password) = (passwords("a"), Random::seeded(1), Secret::new("hunter2"));
    let hash = ours.hash(&password, &random).await.unwrap();
    assert!(hash.starts_with("$argon2id$v=19$m=19456,t=2,p=1$"), "{hash}");
    assert_ne!(hash, ours.hash(&password, &random).await.unwrap());
    assert_eq!(ours.verify(&password, &hash).await, Ok(true));
    assert_eq!(ours.verify(&Secret::new("hunter3"), &hash).await, Ok(false));
    assert_eq!(passwords("b").verify(&password, &hash).await, Ok(false));
}

#[tokio::test]
async fn a_long_password_or_an_unsound_hash_is_refused_unhashed() {
    let (ours, random, password) =
        (passwords("a"), Random::seeded(1), Secret::new("x".repeat(128)));
    let hash = ours.hash(&password, &random).await.unwrap();
    let long = Secret::new("x".repeat(129));
    assert_eq!(ours.verify(&long, &hash).await, Err(PasswordError::TooLong));
    for (from, to) in [
        ("m=19456", "m=8"),
        ("m=19456", "m=4000000000"),
        ("t=2", "t=1"),
        ("t=2", "t=1000000"),
        ("p=1", "p=100"),
        ("argon2id", "argon2i"),
        ("$", ""),
    ] {
        let outcome = ours.verify(&password, &hash.replace(from, to)).await;
        assert_eq!(outcome, Err(PasswordError::BadHash), "{to}");
    }
}

#[test]
fn a_sealed_value_opens_only_whole_with_its_key_and_purpose() {
    assert!(sealer(&"ab".repeat(16)).is_none() && sealer(&"zz".repeat(32)).is_none());
    let [ours, theirs] = ["ab", "cd"].map(|byte| sealer(&byte.repeat(32)).unwrap());
    let sealed = ours.seal("session", b"alice");
    assert_eq!(ours.open("session", &sealed).unwrap(), b"alice");
    assert_ne!(sealed, ours.seal("session", b"alice"));
    assert_eq!((ours.open("reset", &sealed), theirs.open("session", &sealed)), (None, None));
    for index in 0..sealed.len() {
        let mut changed = sealed.clone();
        changed[index] ^= 1;
        assert_eq!(ours.open("session", &changed), None);
        assert_eq!(ours.open("session", &sealed[..index]), None);
    }
}
