//! Moving accounts and tenants from one store to another. Each store's [`Mark`] gives its role:
//!
//! ```text
//!                   source    destination
//! with a mirror     Leading   Unfinished    each commit leaves a note, in its own transaction
//!                   Leading   Standby       all is copied; commits copy their own changes
//!                   Closed    Standby       commits wait while the last notes are copied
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

mod compare;
mod copy;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use gangway_core::db::DbError;
use gangway_core::ledger::{self, Verdict};
use gangway_core::moving::{KeyNaming, Mark, Progress, Stage};
use gangway_core::{Clock, Id, Random, Tenant};
use serde::{Deserialize, Serialize};

use super::{ChangeSet, CommitError, Edit, Verbatim, Write};

/// The most documents or entries in one write. Every store can commit this many.
const PAGE: u32 = 100;
/// Smaller than `PAGE`, since a message may be 256 KiB.
const MESSAGE_PAGE: u32 = 16;
/// How often to retry when other writers change a mark first. One writer succeeds in each round.
const ATTEMPTS: usize = 100;
const INTERFERENCE: &str = "another copy, switch or mirror has changed the move. Run this again";
/// Notes expire, since a key may be an e-mail address. `store copy` still finds the changes that an
/// expired note listed.
const NOTE_LIFETIME: Duration = Duration::from_hours(7 * 24);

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
    /// The destination's new stage.
    pub stage: Stage,
    /// The result of verifying each ledger in the destination.
    pub verdicts: Vec<(Tenant, Verdict)>,
}

impl Move {
    /// `pair` is what [`Mark::pair_of`] returns for the two stores' locations.
    pub fn new(from: Arc<dyn Verbatim>, to: Arc<dyn Verbatim>, pair: String, clock: Clock) -> Self {
        Self { from, to, pair, clock }
    }

    /// Brings the destination up to date. It is safe to run again after any failure.
    ///
    /// # Errors
    /// If the source is closed, or the destination is neither blank nor an unused copy of the
    /// source.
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

    /// Copies and verifies everything. Also returns the epoch of the mirroring, if there is any.
    async fn fill(&self, progress: &dyn Progress) -> Result<(Option<Id>, Vec<(Tenant, Verdict)>)> {
        let source = mark_of(&*self.from).await?;
        if let Some(why) = source.refusal() {
            bail!("--from {why}");
        }
        let epoch = self.epoch_of(&source);
        self.adopt(epoch).await?;
        self.copy_everything(epoch.is_none(), progress).await?;
        Ok((epoch, self.verify().await?))
    }

    async fn finish(&self, epoch: Option<Id>, stage: Stage) -> Result<()> {
        for _ in 0..ATTEMPTS {
            let [source, found] = self.writable_marks().await?;
            // With a mirror, a closed source means that someone else's switch is under way.
            let is_ours =
                found.epoch == epoch && (epoch.is_none() || source.stage == Stage::Leading);
            ensure!(is_ours, INTERFERENCE);
            if found.stage == stage || swap(&*self.to, &found, &found.then(stage)).await? {
                return Ok(());
            }
        }
        bail!(INTERFERENCE)
    }

    async fn verify(&self) -> Result<Vec<(Tenant, Verdict)>> {
        let mut verdicts = Vec::new();
        for chain in self.to.ledger().chains("").await? {
            let verdict = ledger::verify(self.to.ledger(), &chain.tenant, &[]).await?;
            verdicts.push((chain.tenant, verdict));
        }
        Ok(verdicts)
    }

    /// The epoch in the source's mark, if that mark names this destination as its mirror.
    fn epoch_of(&self, source: &Mark) -> Option<Id> {
        source.epoch.filter(|_| source.pair == self.pair)
    }

    async fn tenants(&self) -> Result<Vec<Tenant>> {
        let mut tenants = [self.from.tenants().await?, self.to.tenants().await?].concat();
        tenants.sort();
        tenants.dedup();
        Ok(tenants)
    }

    /// Makes the destination an unfinished copy in `epoch`, unless it is already part of that.
    pub(crate) async fn adopt(&self, epoch: Option<Id>) -> Result<()> {
        let found = mark_of(&*self.to).await?;
        if epoch.is_some() && found.epoch == epoch {
            return Ok(());
        }
        self.check_destination(&found).await?;
        let source = mark_of(&*self.from).await?;
        ensure!(source.refusal().is_none() && self.epoch_of(&source) == epoch, INTERFERENCE);
        let has_copied_messages = found.epoch.is_none() && found.stage != Stage::Closed;
        ensure!(
            epoch.is_some() || has_copied_messages || self.to.messages(None, 1).await?.is_empty(),
            "the destination has undelivered messages of its own, which a copy would delete. Set \
             it as ACCOUNTS_MIRROR_URL, and they stay"
        );
        let mark = Mark { pair: self.pair.clone(), epoch, ..found.then(Stage::Unfinished) };
        let mut found = found;
        if epoch.is_some() && has_copied_messages && found.stage != Stage::Free {
            // The source delivers these messages. The mirror's relay would send them a second time.
            let unfinished = found.then(Stage::Unfinished);
            ensure!(swap(&*self.to, &found, &unfinished).await?, INTERFERENCE);
            clear_messages(&*self.to, &unfinished).await?;
            found = unfinished;
        }
        let is_set = swap(&*self.to, &found, &mark).await?;
        ensure!(
            is_set || (epoch.is_some() && mark_of(&*self.to).await?.epoch == epoch),
            INTERFERENCE
        );
        Ok(())
    }

    /// Refuses a destination that holds any data which did not come from the source.
    pub(crate) async fn check_destination(&self, found: &Mark) -> Result<()> {
        match found.stage {
            Stage::Free => {
                for tenant in self.to.tenants().await? {
                    let is_blank = self.to.documents(&tenant, None, 1).await?.is_empty()
                        && self.to.ledger().page(&tenant, 0, 0).await?.tip.seq == 0
                        && self.to.messages(None, 1).await?.is_empty();
                    ensure!(
                        is_blank,
                        "the destination holds data of its own, and was left untouched. Check \
                         which store is which; accounts need a database, schema or project with \
                         no ledger entry"
                    );
                }
            }
            Stage::Leading => bail!("--to is the store in use. Are --from and --to swapped?"),
            _ => ensure!(
                found.pair == self.pair,
                "the destination belongs to a move with another store, and was left untouched"
            ),
        }
        self.check_chains().await
    }

    /// Fails if the destination has a ledger entry that the source does not.
    pub(crate) async fn check_chains(&self) -> Result<()> {
        for chain in self.to.ledger().chains("").await? {
            self.entries_lacking(&chain.tenant, 0).await?;
        }
        Ok(())
    }

    /// Copies, closes the source, and opens the destination. With a mirror, commits pause briefly
    /// and continue in the destination. Without one, instances must be restarted on the
    /// destination.
    ///
    /// # Errors
    /// As for [`copy`](Self::copy). If it fails after closing the source, run it again to finish.
    pub async fn switch(&self, progress: &dyn Progress) -> Result<Moved> {
        let source = mark_of(&*self.from).await?;
        let is_resumed = source.stage == Stage::Closed && self.writable_marks().await.is_ok();
        if is_resumed && source.epoch.is_none() {
            return self.hand_over_unmirrored(&source, progress).await;
        }
        if is_resumed {
            self.hand_over().await?;
            if self.has_arrived().await? {
                return Ok(Moved { stage: Stage::Leading, verdicts: self.verify().await? });
            }
        }

        let (epoch, verdicts) = self.fill(progress).await?;
        if epoch.is_some() {
            self.finish(epoch, Stage::Standby).await?;
            // Copying these now shortens the pause while the source is closed.
            self.copy_all_notes().await?;
        }
        let [source, _] = self.writable_marks().await?;
        let closed = Mark { pair: self.pair.clone(), epoch, ..source.then(Stage::Closed) };
        let is_unchanged = source.stage != Stage::Closed && self.epoch_of(&source) == epoch;
        ensure!(is_unchanged && swap(&*self.from, &source, &closed).await?, INTERFERENCE);
        if epoch.is_none() {
            return self.hand_over_unmirrored(&closed, progress).await;
        }
        self.hand_over().await?;
        ensure!(self.has_arrived().await?, "an instance cancelled the switch. See its log");
        Ok(Moved { stage: Stage::Leading, verdicts })
    }

    /// Finishes a switch whose source is closed. An instance may be doing the same at this moment.
    /// If the last notes cannot be copied, the source is opened again.
    pub(crate) async fn hand_over(&self) -> Result<()> {
        let closed = mark_of(&*self.from).await?;
        if closed.stage != Stage::Closed || self.epoch_of(&closed).is_none() {
            return Ok(());
        }
        let carried = self.copy_all_notes().await;
        for _ in 0..ATTEMPTS {
            let destination = mark_of(&*self.to).await?;
            let is_waiting = matches!(destination.stage, Stage::Standby | Stage::Unfinished);
            if !is_waiting
                || destination.epoch != closed.epoch
                || mark_of(&*self.from).await? != closed
            {
                return Ok(());
            }
            if carried.is_ok() && destination.stage == Stage::Standby {
                if swap(&*self.to, &destination, &destination.then(Stage::Leading)).await? {
                    return Ok(());
                }
            // No one opens an unfinished store, so after this swap it is safe to reopen the source.
            } else if swap(&*self.to, &destination, &destination.then(Stage::Unfinished)).await? {
                swap(&*self.from, &closed, &closed.then(Stage::Leading)).await?;
                return carried.context("the switch was cancelled");
            }
        }
        bail!(INTERFERENCE)
    }

    async fn hand_over_unmirrored(&self, closed: &Mark, progress: &dyn Progress) -> Result<Moved> {
        let last_pass = async {
            self.copy_everything(true, progress).await?;
            let verdicts = self.verify().await?;
            self.finish(None, Stage::Free).await?;
            anyhow::Ok(Moved { stage: Stage::Free, verdicts })
        };
        let moved = last_pass.await.context("neither store is open until this is run again")?;
        // Other apps may still use the source, and its relay would send these messages again.
        let cleared = clear_messages(&*self.from, closed).await;
        cleared.context("the switch is done, but the source still holds copies of its messages")?;
        Ok(moved)
    }

    async fn has_arrived(&self) -> Result<bool> {
        Ok(matches!(mark_of(&*self.to).await?.stage, Stage::Leading | Stage::Free))
    }
}

pub(super) async fn mark_of(store: &dyn Verbatim) -> Result<Mark, DbError> {
    store.mark().await?.parse()
}

/// Sets the mark to `to` if it is still `from`. Returns whether it did.
pub(super) async fn swap(store: &dyn Verbatim, from: &Mark, to: &Mark) -> Result<bool, DbError> {
    apply(store, &Tenant::of_app("kernel"), [from, to], Vec::new()).await
}

/// Applies `edits` and changes the mark. Returns `false` on a conflict.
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
        ensure!(apply(store, &Tenant::of_app("kernel"), [mark, mark], edits).await?, INTERFERENCE);
    }
}

/// A document's kind and key.
type Name = (String, String);

/// Lists what one commit changed. It is stored in that same commit, and deleted once the mirror has
/// the changes. Its JSON is a stored format.
///
/// A note holds only keys. The values are read when they are copied, so notes may be handled in any
/// order, more than once, and by any instance.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Note {
    documents: BTreeSet<Name>,
    erasures: BTreeSet<String>,
}

impl Note {
    const KIND: &str = "mirror_note";

    /// Adds to `changes` the note about them.
    pub(crate) fn add_to(changes: &mut ChangeSet, clock: &Clock, random: &Random) {
        let names = changes.writes.iter().map(|it| (it.kind.to_owned(), it.key.clone()));
        let erasures = changes.erasures.iter().cloned().collect();
        let note = Self { documents: names.collect(), erasures };
        changes.writes.push(Write {
            kind: Self::KIND,
            key: Id::generate(clock, random).to_string(),
            expected: None,
            body: Some(serde_json::to_string(&note).expect("a note is plain data")),
            expires_at: Some(clock.after(NOTE_LIFETIME)),
        });
    }
}
