//! Documents as Rust types, within one tenant.

use std::sync::Arc;
use std::time::Duration;

use gangway_core::Tenant;
use gangway_core::db::DbError;
use gangway_core::store::LedgerStore;
use tokio::time::{Instant, sleep};

use super::{ChangeSet, CommitError, Document, Range, Record, Store, Stored};

/// How long conflicts are retried. It is a little less than the time that a request has.
const PATIENCE: Duration = Duration::from_secs(8);
/// Each pause is longer than the last by this, so that a crowd thins out.
const PAUSE_STEP: Duration = Duration::from_millis(2);

/// One tenant's records. The rest of the crate has no other way to the store.
#[derive(Clone)]
pub(crate) struct Records {
    store: Arc<dyn Store>,
    tenant: Tenant,
}

impl Records {
    pub(crate) fn new(store: Arc<dyn Store>, tenant: Tenant) -> Self {
        Self { store, tenant }
    }

    pub(crate) async fn get<T: Record>(&self, key: &str) -> Result<Option<Stored<T>>, StoreError> {
        decode(self.document::<T>(key).await?)
    }

    /// The document for each kind and key, in one call to the store. See [`decode`].
    pub(crate) async fn get_each<const N: usize>(
        &self,
        names: [(&str, &str); N],
    ) -> Result<[Option<Document>; N], StoreError> {
        let mut found = self.store.get_each(&self.tenant, &names).await?.into_iter();
        Ok(names.map(|_| found.next().flatten()))
    }

    pub(crate) async fn list<T: Record>(
        &self,
        range: Range<'_>,
    ) -> Result<Vec<Stored<T>>, StoreError> {
        self.documents::<T>(range).await?.iter().map(|it| Ok(Stored::decode(it)?)).collect()
    }

    /// As [`get`](Self::get), for a record that may be unreadable.
    pub(crate) async fn document<T: Record>(
        &self,
        key: &str,
    ) -> Result<Option<Document>, StoreError> {
        Ok(self.store.get(&self.tenant, T::KIND, key).await?)
    }

    /// The [`document`](Self::document) for each of `keys`, in one call to the store.
    pub(crate) async fn documents_at<T: Record>(
        &self,
        keys: &[impl ToString],
    ) -> Result<Vec<Option<Document>>, StoreError> {
        let keys = Vec::from_iter(keys.iter().map(ToString::to_string));
        let names = Vec::from_iter(keys.iter().map(|key| (T::KIND, key.as_str())));
        Ok(self.store.get_each(&self.tenant, &names).await?)
    }

    /// As [`list`](Self::list), for records that may be unreadable.
    pub(crate) async fn documents<T: Record>(
        &self,
        range: Range<'_>,
    ) -> Result<Vec<Document>, StoreError> {
        Ok(self.store.list(&self.tenant, T::KIND, range).await?)
    }

    pub(crate) fn tenant(&self) -> &Tenant {
        &self.tenant
    }

    pub(crate) fn ledger(&self) -> &dyn LedgerStore {
        self.store.ledger()
    }

    /// Applies all of `changes`, or none.
    pub(crate) async fn commit(&self, changes: ChangeSet) -> Result<(), StoreError> {
        self.store.commit(&self.tenant, changes).await.map_err(|error| match error {
            CommitError::Conflict => StoreError::Conflict,
            CommitError::Store(error) => error.into(),
        })
    }
}

/// The record that `document` holds, if there is one.
pub(crate) fn decode<T: Record>(
    document: Option<Document>,
) -> Result<Option<Stored<T>>, StoreError> {
    Ok(document.as_ref().map(Stored::decode).transpose()?)
}

/// Why records could not be read or written.
#[derive(Debug, thiserror::Error)]
pub(crate) enum StoreError {
    /// Reading again and retrying may succeed.
    #[error("a record was changed by someone else at the same moment")]
    Conflict,
    #[error(transparent)]
    Failed(#[from] DbError),
}

/// An error that may stand for a [`StoreError::Conflict`].
pub(crate) trait MaybeConflict {
    fn is_conflict(&self) -> bool;
}

impl MaybeConflict for StoreError {
    fn is_conflict(&self) -> bool {
        matches!(self, Self::Conflict)
    }
}

/// Runs `attempt`, which reads and then commits, and runs it again after each conflict.
pub(crate) async fn retrying<T, E, F>(attempt: impl Fn() -> F) -> Result<T, E>
where
    E: MaybeConflict,
    F: Future<Output = Result<T, E>>,
{
    let (deadline, mut pause) = (Instant::now() + PATIENCE, Duration::ZERO);
    loop {
        match attempt().await {
            Err(error) if error.is_conflict() && Instant::now() < deadline => sleep(pause).await,
            outcome => return outcome,
        }
        pause += PAUSE_STEP;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_conflict_that_lasts_is_told_in_the_end() {
        let outcome = retrying(|| async { Err::<(), _>(StoreError::Conflict) }).await;

        assert_eq!(gangway_web::Error::from(outcome.unwrap_err()).code(), "try_again");
    }
}
