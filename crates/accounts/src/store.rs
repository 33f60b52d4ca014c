//! The one way to storage: read documents, and commit a change set.
//!
//! No transaction stays open while a caller thinks. It reads, decides, and commits on the condition
//! that what it read still stands, which a document store can promise as well as SQL can.

mod dual;
#[cfg(feature = "firestore")]
pub mod firestore;
mod moving;
mod records;
mod sql;
mod verbatim;

use gangway_core::config::Key;
use gangway_core::db::DbError;
use gangway_core::ledger::Event;
use gangway_core::outbox::Intent;
use gangway_core::store::LedgerStore;
use gangway_core::{Tenant, Timestamp, async_trait};

pub use self::dual::Dual;
pub use self::moving::{Move, Moved};
pub(crate) use self::records::{Record, Records, Stored, is_conflict, retrying};
pub use self::sql::SqlStore;
pub use self::verbatim::{Edit, Filed, Verbatim};

/// The setting that gives accounts a store of their own.
pub const URL: Key = Key::optional(
    "ACCOUNTS_STORE_URL",
    "",
    "Keeps accounts and tenants, with their ledger and outbox, apart from DATABASE_URL: in \
     firestore://PROJECT, postgres://… or sqlite://….",
)
.secret();

/// The setting that names the other store of a move.
pub const MIRROR_URL: Key = Key::optional(
    "ACCOUNTS_MIRROR_URL",
    "",
    "A second store that gets every change to accounts, to move them with no downtime.",
)
.secret();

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
