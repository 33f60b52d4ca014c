//! The credentials that have lately passed their checks. A browser sends the same ones for minutes
//! on end, and to check their three signatures again would be a third of a cheap request.

use std::collections::HashMap;

use gangway_web::Credentials;
use gangway_web::axum::http::header::{COOKIE, USER_AGENT};
use parking_lot::RwLock;
use sha2::{Digest, Sha256};

use super::jar::Access;

/// With this many, all are forgotten, and each costs one more check.
const CAPACITY: usize = 4_096;

/// A hash of all that the checks read, so that equal ones have equal verdicts.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Fingerprint([u8; 32]);

impl Fingerprint {
    pub(super) fn of(request: &Credentials<'_>) -> Self {
        let mut hash = Sha256::new_with_prefix(request.host.name());
        for name in [USER_AGENT, COOKIE] {
            // No header holds either of these two separators.
            hash.update("\r");
            for line in request.headers.get_all(name) {
                hash.update("\n");
                hash.update(line);
            }
        }
        Self(hash.finalize().into())
    }
}

#[derive(Default)]
pub(super) struct Passed(RwLock<HashMap<Fingerprint, Access>>);

impl Passed {
    /// It may have expired since.
    pub(super) fn recall(&self, fingerprint: &Fingerprint) -> Option<Access> {
        self.0.read().get(fingerprint).cloned()
    }

    pub(super) fn remember(&self, fingerprint: Fingerprint, access: Access) {
        let mut passed = self.0.write();
        if passed.len() == CAPACITY {
            passed.clear();
        }
        passed.insert(fingerprint, access);
    }
}
