//! What the relay needs from storage, and its implementation on SQL.

use async_trait::async_trait;
use jiff::Timestamp;

use super::{Delivery, Depth};
use crate::db::{Database, DbError, ReadTx, Sql};
use crate::{Id, sql};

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
    /// The channels that the relay has handlers for.
    pub channels: &'a [&'a str],
    /// An intent of those channels may be taken if it is due by this time.
    pub now: Timestamp,
    /// An intent of any other channel may be taken if it was due by this time.
    pub unclaimed_since: Timestamp,
    /// When the intent becomes due again, if its relay dies.
    pub until: Timestamp,
}

/// How an attempt ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The intent is done, and is deleted.
    Delivered,
    /// The attempt failed, and the intent is kept.
    Failed {
        /// Why it failed.
        error: String,
        /// When to try again, or `None` to leave it to an operator.
        retry_at: Option<Timestamp>,
    },
}

#[async_trait]
impl OutboxStore for Database {
    async fn claim(&self, claim: &Claim<'_>) -> Result<Option<Delivery>, DbError> {
        // An idle relay never takes a write lock.
        if longest_due(&mut self.read().await?, claim).await?.is_none() {
            return Ok(None);
        }
        let mut tx = self.write_for_workers().await?;
        let Some(id) = longest_due(&mut tx, claim).await? else { return Ok(None) };
        let query = sql!(
            "UPDATE core_outbox SET attempts = attempts + 1, due_at = $2 WHERE id = $1 RETURNING *",
            id,
            claim.until,
        );
        let delivery = tx.all(query).await?.pop();
        tx.commit().await.map(|()| delivery)
    }

    async fn settle(&self, id: Id, attempt: u32, outcome: &Outcome) -> Result<(), DbError> {
        commit_one(self, match outcome {
            Outcome::Delivered => sql!("DELETE FROM core_outbox WHERE id = $1", id),
            Outcome::Failed { error, retry_at } => sql!(
                "UPDATE core_outbox SET error = $3, due_at = $4 WHERE id = $1 AND attempts = $2",
                id,
                attempt,
                error,
                retry_at,
            ),
        })
        .await
    }

    async fn purge(&self, cutoff: Timestamp) -> Result<(), DbError> {
        commit_one(
            self,
            sql!("DELETE FROM core_outbox WHERE due_at IS NULL AND expires_at < $1", cutoff),
        )
        .await
    }

    async fn depth(&self) -> Result<Depth, DbError> {
        let query = sql!("SELECT COUNT(due_at), COUNT(*) - COUNT(due_at) FROM core_outbox");
        let (waiting, failed) = self.read().await?.one(query).await?;
        Ok(Depth { waiting, failed })
    }
}

async fn longest_due(tx: &mut ReadTx, claim: &Claim<'_>) -> Result<Option<Id>, DbError> {
    tx.optional(sql!(
        "SELECT id FROM core_outbox
         WHERE due_at <= $1 AND (due_at <= $2 OR REPLACE($3, ' ' || channel || ' ', '') <> $3)
         ORDER BY due_at, id LIMIT 1",
        claim.now,
        claim.unclaimed_since,
        format!(" {} ", claim.channels.join(" ")),
    ))
    .await
}

async fn commit_one(db: &Database, statement: Sql) -> Result<(), DbError> {
    let mut tx = db.write_for_workers().await?;
    tx.execute(statement).await?;
    tx.commit().await
}
