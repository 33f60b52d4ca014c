//! A store's data, read and written exactly as it is kept. A copy, a comparison and a mirror know
//! no more of a store than this.

use std::collections::BTreeMap;

use gangway_core::db::DbError;
use gangway_core::ledger::{Entry, Personal, Tip};
use gangway_core::outbox::Message;
use gangway_core::store::Cursor;
use gangway_core::{Id, Tenant, Timestamp, async_trait};

use super::{CommitError, Store};

/// A store that can be moved. Its chains are read through [`Store::ledger`].
#[async_trait]
pub trait Verbatim: Store {
    /// The text of its one [`Mark`](gangway_core::moving::Mark). Empty if it was never set.
    async fn mark(&self) -> Result<String, DbError>;

    /// Each tenant that has a document, an entry, a cursor or a message, in any order.
    async fn tenants(&self) -> Result<Vec<Tenant>, DbError>;

    /// The document with each of these kinds and keys, if there is one.
    async fn documents_at(
        &self,
        tenant: &Tenant,
        names: &[(String, String)],
    ) -> Result<Vec<Option<Filed>>, DbError>;

    /// The next `limit` documents, in the order of their kinds' and then their keys' bytes.
    async fn documents(
        &self,
        tenant: &Tenant,
        after: Option<(&str, &str)>,
        limit: u32,
    ) -> Result<Vec<Filed>, DbError>;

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
pub struct Filed {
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

/// A change that takes nothing from the clock, and counts nothing up.
#[derive(Clone)]
pub enum Edit {
    /// Stores a document, in place of any with its kind and key.
    Put(Filed),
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
