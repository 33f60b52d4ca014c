//! What the kernel's workers need from storage. [`Database`](crate::db::Database) is the SQL store;
//! the relay, projections, the verifier and anchors know only these traits.
//!
//! Each method is atomic, and safe to call from several instances at once.

mod sql;

use std::collections::BTreeMap;

use async_trait::async_trait;
use jiff::Timestamp;

use crate::db::DbError;
use crate::ledger::{Entry, Page};
use crate::outbox::{Delivery, Depth};
use crate::{Id, Tenant};

/// Every tenant's chain, and how far each reader has come in it.
#[async_trait]
pub trait LedgerStore: Send + Sync + 'static {
    /// Each chain that has ever had an entry, by tenant, with the cursor of `reader`.
    async fn chains(&self, reader: &str) -> Result<Vec<Chain>, DbError>;

    /// Up to `limit` entries that follow number `after`, and the tip, as of one moment.
    async fn page(&self, tenant: &Tenant, after: u64, limit: u32) -> Result<Page, DbError>;

    /// Up to `limit` entries about `subject` that come before number `before`, newest first, each
    /// with its personal values that have not been erased.
    async fn about(
        &self,
        tenant: &Tenant,
        subject: &str,
        before: Option<u64>,
        limit: u32,
    ) -> Result<Vec<(Entry, BTreeMap<String, String>)>, DbError>;

    /// Moves the cursor of `reader` to `to`, if it still equals `from`. Returns whether it did.
    async fn move_cursor(
        &self,
        tenant: &Tenant,
        reader: &str,
        from: &Cursor,
        to: &Cursor,
    ) -> Result<bool, DbError>;
}

/// A tenant's chain, as one reader finds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chain {
    /// Whose it is.
    pub tenant: Tenant,
    /// The number of its last entry.
    pub length: u64,
    /// The reader's place.
    pub cursor: Cursor,
}

/// A reader's place in a chain. The default is the start.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    /// The last entry that the reader has dealt with.
    pub seq: u64,
    /// Whatever else the reader must remember with it.
    pub note: String,
}

/// Every tenant's undelivered intents.
#[async_trait]
pub trait OutboxStore: Send + Sync + 'static {
    /// Takes the intent that has been due the longest, counts an attempt, and hides it from other
    /// callers until `claim.until`.
    async fn claim(&self, claim: &Claim<'_>) -> Result<Option<Delivery>, DbError>;

    /// Records how an attempt ended. A failure changes nothing if a later attempt has begun.
    async fn settle(&self, id: Id, attempt: u32, outcome: &Outcome) -> Result<(), DbError>;

    /// Deletes the failed intents that expired before `cutoff`.
    async fn purge(&self, cutoff: Timestamp) -> Result<(), DbError>;

    /// How many intents there are.
    async fn depth(&self) -> Result<Depth, DbError>;
}

/// Which intents a relay may take.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Claim<'a> {
    /// Those of these channels,
    pub channels: &'a [&'a str],
    /// if they are due by now.
    pub now: Timestamp,
    /// Also those of any channel that were due by this time.
    pub unclaimed_since: Timestamp,
    /// When the intent is due again, should its relay die.
    pub until: Timestamp,
}

/// How an attempt ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The intent is done, and is deleted.
    Delivered,
    /// It stays.
    Failed {
        /// Why.
        error: String,
        /// When to try again, or `None` to leave it to an operator.
        retry_at: Option<Timestamp>,
    },
}
