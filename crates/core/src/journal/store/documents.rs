//! A store of JSON documents, which SQL and Firestore can both provide.
//!
//! No transaction stays open while the caller decides. It reads documents, and then commits one
//! change set on the condition that those documents have not changed.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Cursor, LedgerStore};
use crate::config::Key;
use crate::db::DbError;
use crate::ledger::{Entry, Event, Personal, Tip};
use crate::outbox::{Intent, Message};
use crate::{Id, Tenant};

/// The version of a document that does not exist.
pub const ABSENT: u64 = 0;

/// Every tenant's documents. No call reaches more than the tenant that it names.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// One document.
    async fn get(
        &self,
        tenant: &Tenant,
        kind: &str,
        key: &str,
    ) -> Result<Option<Document>, DbError>;

    /// The document for each kind and key in `names`, in that order. A store should replace this
    /// if it can read several at less cost than one by one.
    async fn get_each(
        &self,
        tenant: &Tenant,
        names: &[(&str, &str)],
    ) -> Result<Vec<Option<Document>>, DbError> {
        let mut found = Vec::with_capacity(names.len());
        for (kind, key) in names {
            found.push(self.get(tenant, kind, key).await?);
        }
        Ok(found)
    }

    /// The documents of one kind that lie in `range`, in the order of their keys' bytes.
    async fn list(
        &self,
        tenant: &Tenant,
        kind: &str,
        range: Range<'_>,
    ) -> Result<Vec<Document>, DbError>;

    /// Applies all of `changes`, or none.
    async fn commit(&self, tenant: &Tenant, changes: ChangeSet) -> Result<(), CommitError>;

    /// The ledger that commits append to.
    fn ledger(&self) -> &dyn LedgerStore;
}

/// A stored value.
#[derive(Clone, PartialEq, Eq)]
pub struct Document {
    /// Unique among those of its kind and tenant.
    pub key: String,
    /// Counts its writes, from 1.
    pub version: u64,
    /// JSON.
    pub body: String,
}

/// Which keys to list.
#[derive(Clone, Copy, Debug)]
pub struct Range<'a> {
    /// Those that start with this,
    pub prefix: &'a str,
    /// and come after this one in the listing.
    pub after: Option<&'a str>,
    /// Whether the highest comes first.
    pub is_descending: bool,
    /// At most so many.
    pub limit: u32,
}

impl Range<'_> {
    /// The first `limit` of all, from the lowest.
    pub fn first(limit: u32) -> Self {
        Self { prefix: "", after: None, is_descending: false, limit }
    }
}

/// What commits together.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ChangeSet {
    /// Applied in order.
    pub writes: Vec<Write>,
    /// Subjects whose personal data in the ledger, and whose undelivered intents, are erased. This
    /// comes before the events and intents below.
    pub erasures: Vec<String>,
    /// The [keys](Intent::key) of undelivered intents that are cancelled, before those below are
    /// added.
    pub cancellations: Vec<String>,
    /// Appended to the tenant's ledger.
    pub events: Vec<Event>,
    /// Put in the tenant's outbox.
    pub intents: Vec<Intent>,
    /// The [mark](Verbatim::mark) that a store which can be moved must still have, or it is a
    /// conflict. This is how no commit reaches a store after its data has left.
    pub mark: String,
}

/// A change to one document.
#[derive(Clone)]
pub struct Write {
    /// Its kind.
    pub kind: &'static str,
    /// Its key.
    pub key: String,
    /// The version that it must still have, which may be [`ABSENT`]. `None` takes any.
    pub expected: Option<u64>,
    /// What it becomes. `None` deletes it.
    pub body: Option<String>,
    /// From when the store may drop it. Until it does, reads still return it.
    pub expires_at: Option<Timestamp>,
}

/// A change set was not applied.
#[derive(Debug, thiserror::Error)]
pub enum CommitError {
    /// A document no longer has the version that was expected.
    #[error("a document was changed by someone else")]
    Conflict,
    /// The store failed.
    #[error(transparent)]
    Store(#[from] DbError),
}

/// A type that is stored. Its JSON is a stored format: a new field needs a default.
pub trait Record: Serialize + DeserializeOwned {
    /// The kind of its documents.
    const KIND: &'static str;

    /// The key of its document.
    fn key(&self) -> String;

    /// The time after which the store may delete it.
    fn expires_at(&self) -> Option<Timestamp> {
        None
    }
}

/// A record, with the version that it was read at.
#[derive(Clone)]
pub struct Stored<T> {
    version: u64,
    /// The record.
    pub value: T,
}

impl<T> Stored<T> {
    /// A new record. Writing it is a conflict if its key is already in use.
    pub fn new(value: T) -> Self {
        Self { version: ABSENT, value }
    }
}

impl<T: Record> Stored<T> {
    /// Parses a document. The error never quotes it, since it may hold a secret.
    pub fn decode(Document { version, body, .. }: &Document) -> Result<Self, DbError> {
        let value = serde_json::from_str(body).map_err(|why| {
            DbError::Value(format!("a stored {} is unreadable at column {}", T::KIND, why.column()))
        })?;
        Ok(Self { version: *version, value })
    }
}

impl<T> Deref for Stored<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Stored<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

impl ChangeSet {
    /// Writes `record`, unless someone else has since it was read.
    pub fn put<T: Record>(&mut self, record: &Stored<T>) {
        self.overwrite(&record.value, Some(record.version));
    }

    /// Writes `record` over the version `expected`, or over any.
    pub fn overwrite<T: Record>(&mut self, record: &T, expected: Option<u64>) {
        self.writes.push(Write {
            kind: T::KIND,
            key: record.key(),
            expected,
            body: Some(serde_json::to_string(record).expect("a record is plain data")),
            expires_at: record.expires_at(),
        });
    }

    /// Deletes whatever is under `key`.
    pub fn remove<T: Record>(&mut self, key: String) {
        self.writes.push(Write {
            kind: T::KIND,
            key,
            expected: None,
            body: None,
            expires_at: None,
        });
    }
}

/// A store that can be moved. Its chains are read through [`Store::ledger`].
#[async_trait]
pub trait Verbatim: Store {
    /// The text of its one [`Mark`](crate::moving::Mark). Empty if it was never set.
    async fn mark(&self) -> Result<String, DbError>;

    /// Each tenant that has a document, an entry, a cursor or a message, in any order.
    async fn tenants(&self) -> Result<Vec<Tenant>, DbError>;

    /// The document with each of these kinds and keys, if there is one.
    async fn documents_at(
        &self,
        tenant: &Tenant,
        names: &[(String, String)],
    ) -> Result<Vec<Option<FullDocument>>, DbError>;

    /// The next `limit` documents, in the order of their kinds' and then their keys' bytes.
    async fn documents(
        &self,
        tenant: &Tenant,
        after: Option<(&str, &str)>,
        limit: u32,
    ) -> Result<Vec<FullDocument>, DbError>;

    /// Each reader's place in the tenant's chain.
    async fn cursors(&self, tenant: &Tenant) -> Result<BTreeMap<String, Cursor>, DbError>;

    /// The next `limit` of every tenant's undelivered messages, by id.
    async fn messages(&self, after: Option<Id>, limit: u32) -> Result<Vec<Message>, DbError>;

    /// Applies all of `edits` and sets the mark to `to`, or does nothing. It is a conflict unless
    /// the mark is `from`.
    async fn apply(
        &self,
        tenant: &Tenant,
        from: &str,
        to: &str,
        edits: Vec<Edit>,
    ) -> Result<(), CommitError>;
}

/// A document, with all that is stored of it.
#[derive(Clone, PartialEq, Eq)]
pub struct FullDocument {
    /// Its kind.
    pub kind: String,
    /// Its key.
    pub key: String,
    /// Its version.
    pub version: u64,
    /// JSON.
    pub body: String,
    /// From when the store may drop it, in whole milliseconds.
    pub expires_at: Option<Timestamp>,
}

impl From<FullDocument> for Document {
    fn from(FullDocument { key, version, body, .. }: FullDocument) -> Self {
        Self { key, version, body }
    }
}

/// A change that takes nothing from the clock, and counts nothing up.
#[derive(Clone)]
pub enum Edit {
    /// Stores a document, in place of any with its kind and key.
    Put(FullDocument),
    /// Deletes a document.
    Remove {
        /// Its kind.
        kind: String,
        /// Its key.
        key: String,
    },
    /// Extends the chain.
    Append {
        /// Where the chain must end now, or it is a conflict.
        after: Tip,
        /// The last of these becomes the tip.
        entries: Vec<Entry>,
        /// Their personal values.
        personal: Vec<Personal>,
    },
    /// Erases the personal values of the entry with this number.
    Forget(u64),
    /// Sets a reader's place.
    Cursor {
        /// Whose.
        reader: String,
        /// `None` deletes it.
        cursor: Option<Cursor>,
    },
    /// Stores a message of any tenant, in place of any with its id.
    Enqueue(Message),
    /// Deletes a message of any tenant.
    Dequeue(Id),
}

/// The two settings that say where an app keeps its documents.
#[derive(Clone, Copy, Debug)]
pub struct StoreKeys {
    /// Names the store. If it is unset, the documents are in the shared database.
    pub url: Key,
    /// Names a second store, which receives every change during a move.
    pub mirror_url: Key,
}

/// The stores that an app's [`StoreKeys`] name, opened.
#[derive(Clone)]
pub struct OpenStores {
    /// The name of the app.
    pub app: &'static str,
    /// The settings that name the stores.
    pub keys: StoreKeys,
    /// The store that [`StoreKeys::url`] names.
    pub configured: Arc<dyn Verbatim>,
    /// The mirror, and the name that this pair of stores has in their marks.
    pub mirror: Option<(Arc<dyn Verbatim>, String)>,
}

impl fmt::Debug for OpenStores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenStores").field("app", &self.app).finish_non_exhaustive()
    }
}
