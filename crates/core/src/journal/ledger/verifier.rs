//! The background verifier. It checks new entries as they come. It also checks each whole chain
//! again once a day, because an old entry can be edited too. Its cursor is stored, so it resumes
//! after a restart.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::store::{Chain, Cursor, LedgerStore};
use super::verify::Walk;
use super::{PAGE, Verdict};
use crate::db::DbError;
use crate::jobs::alert::{Alerts, Severity};
use crate::worker::Worker;
use crate::{Clock, Tenant};

const READER: &str = "core.verifier";
const POLL: Duration = Duration::from_secs(60);
const PASS_EVERY: SignedDuration = SignedDuration::from_hours(24);

/// A worker that raises the critical alert `LEDGER-BROKEN`, once per pass and chain.
pub struct Verifier {
    store: Arc<dyn LedgerStore>,
    clock: Clock,
    alerts: Alerts,
}

/// The verifier's current pass over one chain.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Audit {
    /// When it began. `None` until the verifier has come to this chain.
    pub began_at: Option<Timestamp>,
    /// The first fault that it found.
    pub fault: Option<Verdict>,
    walk: Walk,
    has_more: bool,
}

impl Audit {
    /// The last entry that it has checked.
    pub fn checked_through(&self) -> u64 {
        self.walk.at.seq
    }

    fn of(chain: &Chain) -> Self {
        serde_json::from_str(&chain.cursor.note).unwrap_or_default()
    }

    fn is_over(&self, now: Timestamp) -> bool {
        !self.has_more && self.began_at.is_none_or(|at| now.duration_since(at) >= PASS_EVERY)
    }
}

impl Verifier {
    /// A verifier of every chain in `store`.
    pub fn new(store: Arc<dyn LedgerStore>, clock: Clock, alerts: Alerts) -> Self {
        Self { store, clock, alerts }
    }

    /// What the verifier has found in each chain so far.
    pub async fn audits(store: &dyn LedgerStore) -> Result<Vec<(Tenant, Audit)>, DbError> {
        let chains = store.chains(READER).await?;
        Ok(chains.iter().map(|chain| (chain.tenant.clone(), Audit::of(chain))).collect())
    }

    /// Checks one page, and returns whether another follows.
    async fn check(&self, chain: &Chain) -> anyhow::Result<bool> {
        let (tenant, now, mut audit) = (&chain.tenant, self.clock.now(), Audit::of(chain));
        if audit.is_over(now) {
            let walk = Walk::through(&[audit.walk.furthest()]);
            audit = Audit { began_at: Some(now), walk, ..Audit::default() };
        }
        let page = self.store.page(tenant, audit.walk.at.seq, PAGE).await?;
        let findings = audit.walk.advance(tenant, &page);
        let new_fault = findings.faults.first().copied().filter(|_| audit.fault.is_none());
        audit.fault = audit.fault.or(new_fault);
        audit.has_more = findings.has_more;

        let to = Cursor { seq: audit.walk.at.seq, note: serde_json::to_string(&audit)? };
        if to == chain.cursor || !self.store.move_cursor(tenant, READER, &chain.cursor, &to).await?
        {
            return Ok(false);
        }
        for fault in findings.faults.iter().skip(usize::from(new_fault.is_some())) {
            tracing::warn!(%tenant, %fault, "The ledger has another fault");
        }
        if let Some(fault) = new_fault {
            let message = format!(
                "The ledger of `{tenant}` does not verify: {fault}. Keep a copy of the database, \
                 and compare it with a backup"
            );
            self.alerts.raise_as(Severity::Critical, "LEDGER-BROKEN", tenant, message);
        }
        Ok(findings.has_more)
    }
}

#[async_trait]
impl Worker for Verifier {
    async fn step(&mut self) -> anyhow::Result<Duration> {
        let mut has_more = false;
        for chain in self.store.chains(READER).await? {
            has_more |= self.check(&chain).await?;
        }
        Ok(if has_more { Duration::ZERO } else { POLL })
    }
}
