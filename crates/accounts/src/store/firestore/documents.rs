//! Documents. One field, `place`, orders them by kind and key, so listing needs no composite index.

use std::time::Duration;

use gangway_core::db::DbError;
use gangway_core::store::LedgerStore;
use gangway_core::{Tenant, Timestamp, async_trait};

use super::client::Snapshot;
use super::fields::Fields;
use super::layout::{self, MAX_INDEXED_BYTES};
use super::query::Bound;
use super::write::Write;
use super::{Firestore, shapes};
use crate::store::{ChangeSet, CommitError, Document, Filed, Range, Store};

/// A byte that UTF-8 never has, and so sorts after the rest of any key.
const END: u8 = 0xff;
const SWEEP_EVERY: Duration = Duration::from_secs(5);
const SWEPT_AT_ONCE: u32 = 100;

#[async_trait]
impl Store for Firestore {
    async fn get(
        &self,
        tenant: &Tenant,
        kind: &str,
        key: &str,
    ) -> Result<Option<Document>, DbError> {
        let found = self.client.get(&layout::document(tenant, kind, key)).await?;
        found.as_ref().map(document).transpose()
    }

    async fn list(
        &self,
        tenant: &Tenant,
        kind: &str,
        Range { prefix, after, is_descending, limit }: Range<'_>,
    ) -> Result<Vec<Document>, DbError> {
        let mut from = bound(kind, prefix);
        let mut below = [&from[..], &[END]].concat();
        match after.map(|after| bound(kind, after)) {
            Some(after) if is_descending => below = below.min(after),
            Some(after) => from = from.max([&after[..], &[0]].concat()),
            None => {}
        }
        if from >= below {
            return Ok(Vec::new());
        }
        let shape =
            if is_descending { &shapes::DOCUMENTS_FALLING } else { &shapes::DOCUMENTS_RISING };
        let query = shape.of(tenant, []).bound(Bound::From, Some(&from));
        let found = self.client.query(&query.bound(Bound::Below, Some(&below)), limit).await?;
        found.iter().map(document).collect()
    }

    async fn commit(&self, tenant: &Tenant, changes: ChangeSet) -> Result<(), CommitError> {
        self.commit_changes(tenant, &changes).await?;
        if let Err(error) = self.sweep(tenant).await {
            tracing::debug!(%error, "Expired documents are left for the next sweep");
        }
        Ok(())
    }

    fn ledger(&self) -> &dyn LedgerStore {
        self
    }
}

impl Firestore {
    /// Drops some expired documents. Firestore's TTL policy takes the rest, but may take a day.
    async fn sweep(&self, tenant: &Tenant) -> Result<(), DbError> {
        let now = self.clock.now();
        if self.swept_at.lock().get(tenant).is_some_and(|at| *at > now - SWEEP_EVERY) {
            return Ok(());
        }
        self.swept_at.lock().insert(tenant.clone(), now);
        let query = shapes::DOCUMENTS_BY_EXPIRY.of(tenant, []).bound(Bound::Below, Some(&now));
        let expired = self.client.query(&query, SWEPT_AT_ONCE).await?;
        let delete = |it: &Snapshot| Write::delete(&it.path).if_still(Some(it));
        self.client.commit(&expired.iter().map(delete).collect::<Vec<_>>()).await
    }
}

/// A place to compare with. Cut to just over the longest that is stored, it compares the same.
pub(super) fn bound(kind: &str, key: &str) -> Vec<u8> {
    let mut place = layout::pair(kind, key);
    place.truncate(kind.len() + MAX_INDEXED_BYTES + 2);
    place
}

pub(super) fn put(tenant: &Tenant, filed: &Filed) -> Result<Write, DbError> {
    let Filed { kind, key, version, body, expires_at } = filed;
    layout::check_indexed("a key", key.len())?;
    let fields = Fields::default()
        .with("place", &layout::pair(kind, key))
        .with("kind", kind)
        .with("key", key)
        .with("version", version)
        .with("body", body)
        .maybe("expires_at", expires_at.map(in_milliseconds).as_ref());
    Ok(Write::put(layout::document(tenant, kind, key), fields))
}

pub(super) fn filed(Snapshot { fields, .. }: &Snapshot) -> Result<Filed, DbError> {
    Ok(Filed {
        kind: fields.get("kind")?,
        key: fields.get("key")?,
        version: fields.get("version")?,
        body: fields.get("body")?,
        expires_at: fields.optional("expires_at")?,
    })
}

fn document(snapshot: &Snapshot) -> Result<Document, DbError> {
    filed(snapshot).map(Document::from)
}

/// As SQL keeps it, so that a copy compares equal.
fn in_milliseconds(time: Timestamp) -> Timestamp {
    Timestamp::from_millisecond(time.as_millisecond()).unwrap_or(time)
}
