//! Documents as Rust types, within one tenant.

use std::sync::Arc;

use gangway_core::Tenant;
use gangway_core::store::LedgerStore;
use gangway_web::{Error, StatusCode};

use super::{ChangeSet, CommitError, Document, Range, Record, Store, Stored};

const CONFLICT: &str = "try_again";
/// One of the rivals wins each round, so this is how many at once are sure to get through.
const ATTEMPTS: usize = 10;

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

    pub(crate) async fn get<T: Record>(&self, key: &str) -> Result<Option<Stored<T>>, Error> {
        self.store.get(&self.tenant, T::KIND, key).await?.map(decode).transpose()
    }

    pub(crate) async fn list<T: Record>(&self, range: Range<'_>) -> Result<Vec<Stored<T>>, Error> {
        self.store.list(&self.tenant, T::KIND, range).await?.into_iter().map(decode).collect()
    }

    /// As [`get`](Self::get), for a record that may be unreadable.
    pub(crate) async fn document<T: Record>(&self, key: &str) -> Result<Option<Document>, Error> {
        Ok(self.store.get(&self.tenant, T::KIND, key).await?)
    }

    /// As [`list`](Self::list), for records that may be unreadable.
    pub(crate) async fn documents<T: Record>(
        &self,
        range: Range<'_>,
    ) -> Result<Vec<Document>, Error> {
        Ok(self.store.list(&self.tenant, T::KIND, range).await?)
    }

    pub(crate) fn tenant(&self) -> &Tenant {
        &self.tenant
    }

    pub(crate) fn ledger(&self) -> &dyn LedgerStore {
        self.store.ledger()
    }

    /// A conflict becomes the error that [`retrying`] looks for.
    pub(crate) async fn commit(&self, changes: ChangeSet) -> Result<(), Error> {
        self.store.commit(&self.tenant, changes).await.map_err(|error| match error {
            CommitError::Conflict => Error::new(StatusCode::CONFLICT, CONFLICT)
                .message("Something else changed at the same moment. Please try again."),
            CommitError::Store(error) => error.into(),
        })
    }
}

/// Runs `attempt`, which reads afresh and then commits, again whenever it loses a race.
pub(crate) async fn retrying<T, F>(attempt: impl Fn() -> F) -> Result<T, Error>
where
    F: Future<Output = Result<T, Error>>,
{
    for _ in 1..ATTEMPTS {
        match attempt().await {
            Err(error) if is_conflict(&error) => {}
            outcome => return outcome,
        }
    }
    attempt().await
}

pub(crate) fn is_conflict(error: &Error) -> bool {
    error.code() == CONFLICT
}

fn decode<T: Record>(document: Document) -> Result<Stored<T>, Error> {
    Ok(Stored::decode(&document)?)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[tokio::test]
    async fn a_conflict_that_lasts_is_told_after_ten_attempts() {
        let attempts = Cell::new(0);
        let outcome = retrying(|| async {
            attempts.set(attempts.get() + 1);
            Err::<(), _>(Error::new(StatusCode::CONFLICT, CONFLICT))
        });

        assert_eq!(outcome.await.unwrap_err().code(), "try_again");
        assert_eq!(attempts.get(), 10);
    }
}
