//! A project in Google's Firestore emulator.

use crate::Random;
use crate::config::Env;

const HOST_KEY: &str = "GANGWAY_TEST_FIRESTORE_HOST";

/// An empty project of its own, in the emulator that `GANGWAY_TEST_FIRESTORE_HOST` names.
///
/// A test that uses it has `firestore` in its path.
#[derive(Debug)]
pub struct TestFirestore {
    url: String,
    host: String,
}

impl TestFirestore {
    /// Panics if no emulator is named.
    #[expect(clippy::new_without_default, reason = "it depends on the environment")]
    pub fn new() -> Self {
        let Ok(host) = std::env::var(HOST_KEY) else {
            panic!("set {HOST_KEY} to a Firestore emulator, or pass `--skip firestore`");
        };
        let project = const_hex::encode(Random::system().bytes::<8>());
        Self { url: format!("firestore://demo-{project}"), host }
    }

    /// The value for `ACCOUNTS_STORE_URL`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The value for `FIRESTORE_EMULATOR_HOST`.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// `env`, with both of those.
    pub fn env(&self, env: Env) -> Env {
        env.with("ACCOUNTS_STORE_URL", &self.url).with("FIRESTORE_EMULATOR_HOST", &self.host)
    }
}
