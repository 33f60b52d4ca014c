//! What Firestore answers.

use std::fmt::Display;

use gangway_core::db::DbError;
use gangway_core::outbound::Reply;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

use crate::store::firestore::fields::Fields;

/// A document as it was read.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::store::firestore) struct Snapshot {
    /// Its name within the database.
    #[serde(rename = "name", deserialize_with = "path")]
    pub(in crate::store::firestore) path: String,
    #[serde(default)]
    pub(in crate::store::firestore) fields: Fields,
    #[serde(default)]
    pub(in crate::store::firestore) update_time: String,
}

/// One item of a streamed reply.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Line {
    #[serde(alias = "found")]
    pub(super) document: Option<Snapshot>,
    missing: Option<String>,
    pub(super) result: Option<Aggregate>,
    pub(super) error: Option<Failure>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Aggregate {
    pub(super) aggregate_fields: Fields,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Listing {
    pub(super) documents: Vec<Snapshot>,
    pub(super) next_page_token: String,
}

/// Why a call failed.
#[derive(Deserialize)]
pub(super) struct Failure {
    /// Such as `PERMISSION_DENIED`, if Firestore itself refused.
    status: Option<String>,
    #[serde(default)]
    message: String,
}

impl Line {
    /// Whether it says that a document does, or does not, exist.
    pub(super) fn is_an_answer(&self) -> bool {
        self.document.is_some() || self.missing.is_some()
    }
}

impl Failure {
    pub(super) fn other(why: impl Display) -> Self {
        Self { status: None, message: why.to_string() }
    }

    /// Whether another writer can be the cause. If so, nothing was written.
    pub(super) fn may_be_a_race(&self) -> bool {
        let races = ["ABORTED", "ALREADY_EXISTS", "FAILED_PRECONDITION", "NOT_FOUND"];
        self.status.as_deref().is_some_and(|status| races.contains(&status))
    }
}

impl From<Failure> for DbError {
    fn from(Failure { status, message }: Failure) -> Self {
        let status = status.map(|status| format!(" {status}")).unwrap_or_default();
        Self::Engine(format!("Firestore{status}: {message}"))
    }
}

pub(super) fn decode<T: DeserializeOwned>(reply: &Reply) -> Result<T, Failure> {
    if reply.is_success() {
        // Serde's own words may quote a document, which may hold a secret.
        return serde_json::from_slice(&reply.body)
            .map_err(|_| Failure::other("the reply is unreadable"));
    }
    // A streaming method wraps its refusal in a list.
    let lines = serde_json::from_slice::<Vec<Line>>(&reply.body).ok();
    let line = lines.and_then(|mut lines| lines.pop());
    let refusal = line.or_else(|| serde_json::from_slice(&reply.body).ok()).and_then(|it| it.error);
    Err(refusal.unwrap_or_else(|| Failure::other(format!("HTTP status {}", reply.status))))
}

/// What follows `projects/P/databases/D/documents/`.
fn path<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    let name = String::deserialize(from)?;
    let path = name.splitn(6, '/').nth(5).map(str::to_owned);
    path.ok_or_else(|| serde::de::Error::custom("not a document's name"))
}
