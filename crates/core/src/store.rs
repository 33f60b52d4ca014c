//! What the kernel's workers need from storage. [`Database`](crate::db::Database) is the SQL store;
//! the relay, projections, the verifier and anchors know only these traits.
//!
//! Each method is atomic, and safe to call from several instances at once.

pub mod documents;
mod journal;
mod sql;

use std::collections::BTreeMap;
use std::fmt::Debug;

use async_trait::async_trait;
use jiff::Timestamp;

use crate::db::DbError;
use crate::ledger::{Entry, Event, Ledger, Page};
use crate::outbox::{Delivery, Depth, Outbox, Queued};
use crate::{Id, Tenant};

/// A store's ledger and outbox together, with what an operator's pages and commands need of them.
#[async_trait]
pub trait Journal: LedgerStore + OutboxStore + Debug {
    /// Up to `limit` entries that come before number `before`, newest first: all of them, or those
    /// about `subject`.
    async fn latest(
        &self,
        tenant: &Tenant,
        subject: Option<&str>,
        before: Option<u64>,
        limit: u32,
    ) -> Result<Vec<Entry>, DbError>;

    /// Every tenant that has an undelivered intent, in order.
    async fn queues(&self) -> Result<Vec<Tenant>, DbError>;

    /// Up to `limit` of a tenant's undelivered intents whose ids follow `after`, oldest first.
    async fn queued(
        &self,
        tenant: &Tenant,
        after: Option<Id>,
        limit: u32,
    ) -> Result<Vec<Queued>, DbError>;

    /// How many of a tenant's intents are undelivered.
    async fn depth_of(&self, tenant: &Tenant) -> Result<Depth, DbError>;

    /// Gives a failed intent another 24 hours by the clock of `outbox`, and has `ledger` append
    /// `record` in the same commit. Returns whether there was such an intent.
    async fn retry(
        &self,
        tenant: &Tenant,
        id: Id,
        record: Event,
        ledger: &Ledger,
        outbox: &Outbox,
    ) -> Result<bool, DbError>;
}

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
