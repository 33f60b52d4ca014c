//! Keeping the mirror up to date. A commit that the leading store has taken is not undone, or
//! reported as failed, for the mirror's sake: its note stays, a person is told, and a worker tries
//! again.

use std::time::Duration;

use anyhow::{Result, anyhow};
use gangway_core::moving::{Mark, Stage};
use gangway_core::worker::Worker;
use gangway_core::{Id, Tenant, Timestamp, async_trait};
use gangway_web::Reading;

use super::{Dual, Lead};
use crate::store::moving::{mark_of, swap};

/// How long a commit waits for the mirror.
const PATIENCE: Duration = Duration::from_secs(2);
/// After a failure, commits leave the mirror to the worker for so long.
const REST: Duration = Duration::from_secs(30);
const REPAIR_EVERY: Duration = Duration::from_secs(5);

/// Why the mirror is behind.
pub(super) struct Trouble {
    why: String,
    rest_until: Timestamp,
}

impl Dual {
    /// How the mirror is doing. It reads the stores' marks.
    pub async fn reading(&self) -> Result<Reading> {
        let side = self.look().await?.side;
        if let Some(Trouble { why, .. }) = &*self.trouble.lock() {
            return Ok(Reading::new().degraded(format!("the mirror is behind: {why}")));
        }
        Ok(match self.is_filled(side).await? {
            true => Reading::new(),
            false => Reading::new().degraded("the mirror waits for `store copy --accounts`"),
        })
    }

    /// Fails if the mirror has a ledger entry that the leading store does not, as after a restore.
    pub async fn check_chains(&self) -> Result<()> {
        let side = self.look().await?.side;
        self.moving(side).check_chains().await
    }

    /// Whether the store that was configured as the mirror is the one that leads.
    pub async fn has_switched(&self) -> Result<bool> {
        Ok(self.look().await?.side == 1)
    }

    pub(super) fn is_mirroring(&self, Lead { mark, .. }: &Lead) -> bool {
        mark.stage == Stage::Leading && mark.pair == self.pair
    }

    /// Sees that the leading store keeps notes, and that the other knows it. Gives the leading side.
    pub(super) async fn enlist(&self) -> Result<usize> {
        let mut lead = self.look().await?;
        if !self.is_mirroring(&lead) {
            let mirror = mark_of(&*self.stores[1 - lead.side]).await?;
            let vetted = self.moving(lead.side).vet(&mirror).await;
            let epoch = Some(Id::generate(&self.clock, &self.random));
            let leading = Mark { stage: Stage::Leading, pair: self.pair.clone(), epoch, turn: 0 };
            if vetted.is_ok() {
                swap(&*self.stores[lead.side], &lead.mark, &leading).await?;
            }
            // Another instance may have been quicker.
            lead = self.look().await?;
            if !self.is_mirroring(&lead) {
                vetted?;
                anyhow::bail!("an instance or a command without ACCOUNTS_MIRROR_URL is committing");
            }
        }
        self.moving(lead.side).adopt(lead.mark.epoch).await.map(|()| lead.side)
    }

    /// Follows a commit that `side` has taken.
    pub(super) async fn mirror(&self, side: usize, tenant: &Tenant) {
        let now = self.clock.now();
        if self.trouble.lock().as_ref().is_some_and(|trouble| now < trouble.rest_until) {
            return;
        }
        let carry = async {
            let _turn = self.carrying.lock().await;
            // Until then the copy is the mirror's only writer, and has no rival for its mark.
            if self.is_filled(side).await? {
                self.moving(side).carry_notes(tenant).await?;
            }
            Ok(())
        };
        let outcome = tokio::time::timeout(PATIENCE, carry).await;
        let outcome = outcome.unwrap_or_else(|_| Err(anyhow!("it took over {PATIENCE:?}")));
        self.note_failure(side, outcome).await;
    }

    /// Whether the other store was once a whole copy, and has every note to follow since.
    async fn is_filled(&self, side: usize) -> Result<bool> {
        let mirror = mark_of(&*self.stores[1 - side]).await?;
        let is_following = matches!(mirror.stage, Stage::Standby | Stage::Closed);
        Ok(is_following && mirror.epoch.is_some() && mirror.epoch == self.lead.lock().mark.epoch)
    }

    /// It is no failure if the stores have changed parts meanwhile, since that took every note.
    async fn note_failure(&self, side: usize, outcome: Result<()>) {
        let Err(why) = outcome else { return };
        let mark = mark_of(&*self.stores[side]).await;
        if mark.is_err() || mark.is_ok_and(|it| matches!(it.stage, Stage::Leading | Stage::Free)) {
            self.fall_behind(&why);
        }
    }

    pub(super) fn fall_behind(&self, why: &anyhow::Error) {
        let why = format!("{why:#}");
        let message = format!("The accounts' mirror is behind, and will be tried again: {why}");
        self.alerts.raise("ACCOUNTS-MIRROR-BEHIND", message);
        *self.trouble.lock() = Some(Trouble { why, rest_until: self.clock.after(REST) });
    }

    async fn repair(&self) -> Result<()> {
        let side = self.enlist().await?;
        if self.is_filled(side).await? {
            self.moving(side).carry_all_notes().await?;
        }
        *self.trouble.lock() = None;
        Ok(())
    }
}

/// Carries what commits have left behind, whichever process made them.
#[async_trait]
impl Worker for Dual {
    async fn step(&mut self) -> Result<Duration> {
        let side = self.lead.lock().side;
        let outcome = self.repair().await;
        self.note_failure(side, outcome).await;
        Ok(REPAIR_EVERY)
    }
}
