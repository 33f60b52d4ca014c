//! Guards against transactions that an earlier process signed and that this database does not know
//! of, as after a backup is restored.
//!
//! Such a transaction expires within one transaction lifetime of our takeover. Once the final scan
//! has passed that time, and no skipped block is unread, each of them is either recorded or
//! expired. The time is read from the chain, because our own clock may be behind.

use std::sync::Arc;

use gangway_chain::Heads;
use gangway_core::lease::Fence;
use gangway_core::ledger::Event;
use gangway_graphene::{ChainTime, Network};

use crate::domain::Rail;
use crate::service::checkout;
use crate::service::state::JoinState;
use crate::store::scans::Scan;
use crate::store::{self, Result};

/// How far behind the true head a current quorum's can be.
const MAX_HEAD_DRIFT_SECONDS: u32 = 30;

#[derive(Default)]
pub(crate) struct TakeoverGuard {
    /// When all that was signed before this fence has expired.
    expired_by: Option<(Fence, ChainTime)>,
}

impl TakeoverGuard {
    pub(crate) fn is_dated(&self, fence: &Fence) -> bool {
        self.expired_by.is_some_and(|(dated, _)| dated == *fence)
    }

    /// Takes the time of the first current `heads` under `fence` as the time of the takeover.
    pub(crate) fn date(&mut self, join: &JoinState, fence: &Fence, heads: &Heads) {
        if !self.is_dated(fence) && heads.are_current(join.clock.now()) {
            let lifetime = MAX_HEAD_DRIFT_SECONDS + join.settings.expiration_seconds;
            self.expired_by = Some((*fence, heads.time().plus_seconds(lifetime)));
        }
    }

    /// Whether `scan` has passed the time at which all earlier transactions expire. It does not
    /// consider gaps.
    pub(crate) fn is_passed_by(&self, fence: &Fence, scan: &Scan) -> bool {
        self.expired_by.is_some_and(|(dated, time)| dated == *fence && time < scan.cursor.time)
    }

    /// Whether anything may be signed. After a restore, nothing is signed until every earlier
    /// transaction is found or expired. This then clears the database's restore mark.
    pub(crate) async fn allows_signing(
        &self,
        join: &Arc<JoinState>,
        fence: &Fence,
        scan: &Scan,
    ) -> Result<bool> {
        let mut tx = join.db.read().await?;
        if !store::scans::is_catching_up(&mut tx).await? {
            return Ok(true);
        }
        if !self.is_passed_by(fence, scan)
            || store::gaps::has_skipped(&mut tx, Network::Blurt).await?
        {
            return Ok(false);
        }
        drop(tx);
        if !checkout::refresh_unspent(join).await? {
            return Ok(false);
        }
        let mut change = join.change(Some(fence)).await?;
        store::scans::end_catching_up(&mut change.tx, change.now).await?;
        let event = Event::new("join.restore.caught_up", Rail::BLURT);
        change.record(event.with("block", scan.cursor.number())).await?;
        change.commit().await?;
        tracing::info!("The restored database has caught up with the chain");
        Ok(true)
    }
}
