//! Moving accounts and tenants from one store to another. Each store's [`Mark`] says its part:
//!
//! ```text
//!                   source    destination
//! with a mirror     Leading   Unfinished    each commit leaves a note, in its own transaction
//!                   Leading   Standby       all is copied; commits carry their notes over
//!                   Closed    Standby       commits wait while the last notes are carried
//!                   Closed    Leading       and the source is now the mirror
//!
//! without one       Free      Unfinished
//!                   Closed    Unfinished    what changed meanwhile is copied
//!                   Closed    Free
//! ```
//!
//! A commit checks its store's mark, and a store is opened only after the other has been closed, so
//! no two ever take commits. With a mirror, each store delivers the messages that were queued in it
//! and verifies its own chains, so neither messages nor cursors are copied.

mod carry;
mod chain;
mod handover;
mod note;
mod survey;
mod vet;

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use gangway_core::db::DbError;
use gangway_core::ledger::{self, Verdict};
use gangway_core::moving::{KeyNaming, Mark, Progress, Stage};
use gangway_core::{Clock, Id, Tenant};

pub(super) use self::note::Note;
use super::{CommitError, Edit, Verbatim};

/// A write of so many documents or entries fits any store's commit.
const PAGE: u32 = 100;
/// A message may be 256 KiB.
const MESSAGE_PAGE: u32 = 16;
/// One of the rivals for a mark wins each round.
const ATTEMPTS: usize = 100;
const RIVAL: &str = "another copy, switch or mirror has changed the move. Run this again";

/// A move from one store to another.
#[derive(Clone)]
pub struct Move {
    from: Arc<dyn Verbatim>,
    to: Arc<dyn Verbatim>,
    pair: String,
    clock: Clock,
}

/// How a copy or a switch ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Moved {
    /// What the destination now is.
    pub stage: Stage,
    /// What verifying each of its chains found.
    pub verdicts: Vec<(Tenant, Verdict)>,
}

impl Move {
    /// `pair` is what [`Mark::pair_of`] makes of their places.
    pub fn new(from: Arc<dyn Verbatim>, to: Arc<dyn Verbatim>, pair: String, clock: Clock) -> Self {
        Self { from, to, pair, clock }
    }

    /// Brings the destination up to date. It must be blank, or an unused copy of the source.
    pub async fn copy(&self, progress: &dyn Progress) -> Result<Moved> {
        let (epoch, verdicts) = self.fill(progress).await?;
        let mut is_at_rest = epoch.is_none();
        if is_at_rest {
            self.compare(KeyNaming::Hashed, progress, &mut |_| is_at_rest = false).await?;
        }
        let stage = if is_at_rest { Stage::Ready } else { Stage::Standby };
        self.finish(epoch, stage).await?;
        Ok(Moved { stage, verdicts })
    }

    /// Copies and verifies everything, and gives the epoch in which it did.
    async fn fill(&self, progress: &dyn Progress) -> Result<(Option<Id>, Vec<(Tenant, Verdict)>)> {
        let source = mark_of(&*self.from).await?;
        if let Some(why) = source.refusal() {
            bail!("--from {why}");
        }
        let epoch = self.epoch_of(&source);
        self.adopt(epoch).await?;
        self.carry_everything(epoch.is_none(), progress).await?;
        Ok((epoch, self.verify().await?))
    }

    async fn finish(&self, epoch: Option<Id>, stage: Stage) -> Result<()> {
        for _ in 0..ATTEMPTS {
            let [source, found] = self.turn().await?;
            // With a mirror, a closed source means that someone else's switch is under way.
            let is_ours =
                found.epoch == epoch && (epoch.is_none() || source.stage == Stage::Leading);
            ensure!(is_ours, RIVAL);
            if found.stage == stage || swap(&*self.to, &found, &found.then(stage)).await? {
                return Ok(());
            }
        }
        bail!(RIVAL)
    }

    async fn verify(&self) -> Result<Vec<(Tenant, Verdict)>> {
        let mut verdicts = Vec::new();
        for chain in self.to.ledger().chains("").await? {
            let verdict = ledger::verify(self.to.ledger(), &chain.tenant, &[]).await?;
            verdicts.push((chain.tenant, verdict));
        }
        Ok(verdicts)
    }

    /// The epoch of the source's mark, if the destination is the mirror that it means.
    fn epoch_of(&self, source: &Mark) -> Option<Id> {
        source.epoch.filter(|_| source.pair == self.pair)
    }

    async fn tenants(&self) -> Result<Vec<Tenant>> {
        let mut tenants = [self.from.tenants().await?, self.to.tenants().await?].concat();
        tenants.sort();
        tenants.dedup();
        Ok(tenants)
    }
}

pub(super) async fn mark_of(store: &dyn Verbatim) -> Result<Mark, DbError> {
    store.mark().await?.parse()
}

/// Returns whether the mark was still `from`.
pub(super) async fn swap(store: &dyn Verbatim, from: &Mark, to: &Mark) -> Result<bool, DbError> {
    apply(store, &Tenant::of_app("kernel"), [from, to], Vec::new()).await
}

/// Returns whether it met no conflict.
async fn apply(
    store: &dyn Verbatim,
    tenant: &Tenant,
    [from, to]: [&Mark; 2],
    edits: Vec<Edit>,
) -> Result<bool, DbError> {
    match store.apply(tenant, &from.to_string(), &to.to_string(), edits).await {
        Ok(()) => Ok(true),
        Err(CommitError::Conflict) => Ok(false),
        Err(CommitError::Store(error)) => Err(error),
    }
}

async fn clear_messages(store: &dyn Verbatim, mark: &Mark) -> Result<()> {
    loop {
        let page = store.messages(None, MESSAGE_PAGE).await?;
        if page.is_empty() {
            return Ok(());
        }
        let edits = page.iter().map(|message| Edit::Dequeue(message.id)).collect();
        ensure!(apply(store, &Tenant::of_app("kernel"), [mark, mark], edits).await?, RIVAL);
    }
}
