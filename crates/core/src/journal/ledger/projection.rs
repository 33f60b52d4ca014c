//! Read models that follow the ledger. The cursor moves only once a whole batch has been applied,
//! so an entry may come again but is never skipped.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use async_trait::async_trait;

use super::store::{Chain, Cursor, LedgerStore};
use super::{Entry, PAGE};
use crate::Tenant;
use crate::db::DbError;
use crate::worker::Worker;

const POLL: Duration = Duration::from_secs(1);

/// Something that is derived from the ledger, and can be derived again.
#[async_trait]
pub trait Projection: Send + Sync + 'static {
    /// The name of its cursor, such as `shop.totals`. A new name starts from the first entry.
    const NAME: &'static str;

    /// Takes in one entry, in order within its tenant. After a failure or a crash, or beside
    /// another instance, entries come again: store `entry.seq` with each change, and ignore older
    /// ones.
    async fn apply(&mut self, tenant: &Tenant, entry: &Entry) -> anyhow::Result<()>;
}

/// A projection that applies a batch of entries at a time. Unlike a [`Projection`], it can commit a
/// cursor of its own together with its changes, so that each entry counts exactly once.
#[async_trait]
pub trait BatchProjection: Send {
    /// The name of its cursor in the ledger's store.
    const NAME: &'static str;

    /// The ledger that it follows.
    fn ledger(&self) -> &dyn LedgerStore;

    /// Applies the next batch of `chain`. Returns whether more may be waiting.
    async fn apply_batch(&mut self, chain: &Chain) -> anyhow::Result<bool>;

    /// One step of its worker: a batch for each chain whose stored cursor is behind.
    async fn follow_chains(&mut self) -> anyhow::Result<Duration> {
        let (mut wait, mut failure) = (POLL, None);
        for chain in self.ledger().chains(Self::NAME).await? {
            if chain.cursor.seq < chain.length {
                match self.apply_batch(&chain).await {
                    Ok(true) => wait = Duration::ZERO,
                    Ok(false) => {}
                    Err(error) => failure = Some(error),
                }
            }
        }
        // A failure slows the worker down, so it is reported only when no other chain can go on.
        failure.filter(|_| !wait.is_zero()).map_or(Ok(wait), Err)
    }
}

/// The worker that feeds a [`Projection`] from every chain of a store.
pub struct Projector<P> {
    store: Arc<dyn LedgerStore>,
    projection: P,
}

impl<P: Projection> Projector<P> {
    /// A worker that goes on from the stored cursors.
    pub fn new(store: Arc<dyn LedgerStore>, projection: P) -> Self {
        Self { store, projection }
    }

    /// Moves the cursors back to the start, to rebuild a read model that has been emptied.
    pub async fn rewind(store: &dyn LedgerStore) -> Result<(), DbError> {
        let start = Cursor::default();
        while let Some(chain) =
            store.chains(P::NAME).await?.into_iter().find(|chain| chain.cursor != start)
        {
            store.move_cursor(&chain.tenant, P::NAME, &chain.cursor, &start).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl<P: Projection> BatchProjection for Projector<P> {
    const NAME: &'static str = P::NAME;

    fn ledger(&self) -> &dyn LedgerStore {
        &*self.store
    }

    async fn apply_batch(&mut self, Chain { tenant, cursor, .. }: &Chain) -> anyhow::Result<bool> {
        let page = self.store.page(tenant, cursor.seq, PAGE).await?;
        let mut seq = cursor.seq;
        for (entry, next) in page.entries.iter().zip(cursor.seq + 1..) {
            if entry.seq != next {
                break;
            }
            let applied = self.projection.apply(tenant, entry).await;
            applied.with_context(|| format!("entry {next} of `{tenant}`"))?;
            seq = next;
        }
        if let Some(fault) = page.cut_short_by.filter(|_| seq == cursor.seq) {
            bail!("the ledger of `{tenant}` cannot be followed: {fault}");
        }
        ensure!(seq > cursor.seq, "entry {} of `{tenant}` is missing or unreadable", seq + 1);
        // Losing this race means that another instance has applied the same entries.
        self.store
            .move_cursor(tenant, P::NAME, cursor, &Cursor { seq, ..Cursor::default() })
            .await?;
        Ok(true)
    }
}

#[async_trait]
impl<P: Projection> Worker for Projector<P> {
    async fn step(&mut self) -> anyhow::Result<Duration> {
        self.follow_chains().await
    }
}
