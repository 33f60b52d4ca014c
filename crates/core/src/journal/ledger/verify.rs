//! Checking a chain, one page at a time. This finds edits made without recomputing every later
//! hash and the tip. Someone who can rewrite all of those is caught only by a tip that was kept
//! elsewhere: an [`Anchor`](super::Anchor).
//!
//! The [`Verifier`] checks new entries as they come. It also checks each whole chain again once a
//! day, because an old entry can be edited too. Its cursor is stored, so a restart resumes it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::entry::{self, Entry};
use super::store::{Chain, Cursor, LedgerStore};
use super::{ArchiveFile, Ledger, PAGE, Page, Personal, Tip};
use crate::db::{DbError, ReadTx};
use crate::jobs::alert::{Alerts, Severity};
use crate::worker::Worker;
use crate::{Clock, Tenant};

/// What verifying a chain found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Verdict {
    /// All of this many entries link up, and end at the recorded tip.
    Intact(u64),
    /// The entry with this number is gone.
    Missing(u64),
    /// The entry with this number, or its personal data, was edited or forged.
    Altered(u64),
    /// The entry that was appended with this number now has a later one.
    Reordered(u64),
    /// The entry with this number is in a format that this release does not know.
    UnknownFormat(u64),
    /// The chain links up, but ends before this entry, which it is known to have had.
    Truncated(u64),
    /// The chain links up, but this entry has another hash than it is known to have had.
    Rewritten(u64),
    /// An entry is numbered below 1, where no hash covers it.
    Stray,
    /// This file of the cold archive is missing.
    ArchiveMissing(ArchiveFile),
    /// This file of the cold archive is not as it was written.
    ArchiveAltered(ArchiveFile),
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Intact(1) => write!(f, "intact, 1 entry"),
            Self::Intact(n) => write!(f, "intact, {n} entries"),
            Self::Missing(n) => write!(f, "entry {n} was dropped"),
            Self::Altered(n) => write!(f, "entry {n} was edited"),
            Self::Reordered(n) => write!(f, "entry {n} was reordered"),
            Self::UnknownFormat(n) => write!(f, "entry {n} is in a newer release's format"),
            Self::Truncated(n) => write!(f, "truncated: the chain once reached entry {n}"),
            Self::Rewritten(n) => write!(f, "rewritten at or before entry {n}"),
            Self::Stray => write!(f, "an entry numbered below 1 was forged"),
            Self::ArchiveMissing(file) => write!(f, "archive file {file} is missing"),
            Self::ArchiveAltered(file) => write!(f, "archive file {file} was edited"),
        }
    }
}

impl Ledger {
    /// Verifies the whole chain in bounded memory, and names the first entry at fault.
    ///
    /// # Errors
    ///
    /// Only if the storage fails. A broken chain is a [`Verdict`], not an error.
    pub async fn verify(&self, tx: &mut ReadTx) -> Result<Verdict, DbError> {
        let (tenant, mut walk) = (tx.tenant().clone(), Walk::default());
        loop {
            let page = super::page(tx, walk.at.seq, PAGE).await?;
            if let Some(verdict) = walk.advance(&tenant, &page).verdict(&walk) {
                return Ok(verdict);
            }
        }
    }
}

/// As [`Ledger::verify`], in any store and beside writers. The chain must also pass through each
/// tip in `known`.
pub async fn verify(
    store: &dyn LedgerStore,
    tenant: &Tenant,
    known: &[Tip],
) -> Result<Verdict, DbError> {
    let mut walk = Walk::through(known);
    loop {
        let page = store.page(tenant, walk.at.seq, PAGE).await?;
        if let Some(verdict) = walk.advance(tenant, &page).verdict(&walk) {
            return Ok(verdict);
        }
    }
}

/// A pass over one chain.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Walk {
    at: Tip,
    /// Tips that the chain must pass through, the nearest last.
    ahead: Vec<Tip>,
}

/// What was found in one page.
struct PageFindings {
    faults: Vec<Verdict>,
    has_more: bool,
}

impl PageFindings {
    fn verdict(&self, walk: &Walk) -> Option<Verdict> {
        let intact = (!self.has_more).then_some(Verdict::Intact(walk.at.seq));
        self.faults.first().copied().or(intact)
    }
}

impl Walk {
    fn through(known: &[Tip]) -> Self {
        let mut ahead: Vec<_> = known.iter().filter(|tip| tip.seq > 0).copied().collect();
        ahead.sort_by_key(|tip| std::cmp::Reverse(tip.seq));
        Self { at: Tip::default(), ahead }
    }

    /// The furthest that the chain is known to have reached.
    fn furthest(&self) -> Tip {
        self.ahead.first().copied().unwrap_or(self.at)
    }

    /// Checks the page that follows `self.at`. After a bad entry it continues from that entry's
    /// stored hash, so that one fault does not hide the next. It stops at a gap or an unreadable
    /// entry, since there is no hash to continue from.
    fn advance(&mut self, tenant: &Tenant, page: &Page) -> PageFindings {
        let mut faults = Vec::from_iter(page.has_stray.then_some(Verdict::Stray));
        let mut personal = BTreeMap::<_, Vec<_>>::new();
        for value in &page.personal {
            personal.entry(value.seq).or_default().push(value);
        }
        for entry in &page.entries {
            let seq = self.at.seq + 1;
            if entry.seq != seq {
                faults.push(Verdict::Missing(seq));
                return PageFindings { faults, has_more: false };
            }
            let personal = personal.remove(&seq).unwrap_or_default();
            faults.extend(self.fault_in(entry, &personal, tenant, page));
            self.at = Tip { seq, hash: entry.hash };
            while let Some(known) = self.ahead.pop_if(|known| known.seq == seq) {
                faults.extend((known != self.at).then_some(Verdict::Rewritten(seq)));
            }
        }
        let has_more = page.entries.len() == PAGE as usize;
        if let Some(fault) = page.cut_short_by {
            faults.push(fault);
        } else if !has_more {
            faults.extend(self.fault_at_end(page.tip));
        }
        PageFindings { faults, has_more }
    }

    fn fault_in(
        &self,
        entry: &Entry,
        personal: &[&Personal],
        tenant: &Tenant,
        page: &Page,
    ) -> Option<Verdict> {
        let seq = entry.seq;
        let fits_here = |entry: &Entry| entry.digest(tenant, seq, &self.at.hash) == entry.hash;
        if entry.format != entry::FORMAT {
            return Some(Verdict::UnknownFormat(seq));
        }
        if !fits_here(entry) {
            let has_moved = page.entries.iter().any(fits_here);
            return Some(if has_moved { Verdict::Reordered(seq) } else { Verdict::Altered(seq) });
        }
        let seals: Value = serde_json::from_str(&entry.seals).unwrap_or_default();
        let is_sealed = |it: &&Personal| seals[&it.name] == entry::seal(&it.salt, &it.value);
        (seq > page.tip.seq || !personal.iter().all(is_sealed)).then_some(Verdict::Altered(seq))
    }

    fn fault_at_end(&self, tip: Tip) -> Option<Verdict> {
        let furthest = self.furthest().seq;
        if tip.seq > self.at.seq {
            Some(Verdict::Missing(self.at.seq + 1))
        } else if tip.seq < furthest {
            Some(Verdict::Truncated(furthest))
        } else {
            (tip != self.at).then_some(Verdict::Altered(tip.seq))
        }
    }
}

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
    /// How many entries the chain has now.
    #[serde(skip)]
    pub chain_length: u64,
    walk: Walk,
    has_more: bool,
    /// Whether `fault` came from [`Verifier::record`], and not from this pass.
    #[serde(default)]
    is_recorded: bool,
    /// Whether the alert for a recorded fault has yet to be raised.
    #[serde(default)]
    is_unannounced: bool,
}

impl Audit {
    /// The last entry that it has checked.
    pub fn checked_through(&self) -> u64 {
        self.walk.at.seq
    }

    fn of(chain: &Chain) -> Self {
        let stored = serde_json::from_str(&chain.cursor.note).unwrap_or_default();
        Self { chain_length: chain.length, ..stored }
    }

    /// A recorded fault that only an anchor shows, and that no pass would find again.
    fn anchored_fault(&self) -> Option<Verdict> {
        let is_anchored =
            |it: &Verdict| matches!(it, Verdict::Truncated(_) | Verdict::Rewritten(_));
        self.fault.filter(|fault| self.is_recorded && is_anchored(fault))
    }

    /// The pass that follows this one.
    fn next(self, now: Timestamp) -> Self {
        let (walk, fault) = (Walk::through(&[self.walk.furthest()]), self.anchored_fault());
        let (is_recorded, is_unannounced) = (fault.is_some(), fault.is_some());
        Self { began_at: Some(now), fault, walk, is_recorded, is_unannounced, ..self }
    }

    /// This audit after a whole check found `verdict`, or `None` if that changes nothing.
    fn with_verdict(self, verdict: Verdict, had_anchors: bool) -> Option<Self> {
        let is_broken = !matches!(verdict, Verdict::Intact(_));
        let is_news = match is_broken {
            true => self.fault.is_none(),
            false => self.is_recorded && (had_anchors || self.anchored_fault().is_none()),
        };
        let fault = is_broken.then_some(verdict);
        is_news.then_some(Self { fault, is_recorded: is_broken, is_unannounced: is_broken, ..self })
    }

    fn cursor(&self) -> Cursor {
        let note = serde_json::to_string(self).expect("an audit is plain data");
        Cursor { seq: self.walk.at.seq, note }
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

    /// Stores what [`verify`] has found, so that the console and the alerts need not wait for the
    /// daily pass. A fault that was found with anchors is cleared only by a check with anchors.
    pub async fn record(
        store: &dyn LedgerStore,
        tenant: &Tenant,
        verdict: Verdict,
        had_anchors: bool,
    ) -> Result<(), DbError> {
        while let Some(chain) = store.chains(READER).await?.iter().find(|it| it.tenant == *tenant)
            && let Some(audit) = Audit::of(chain).with_verdict(verdict, had_anchors)
            && !store.move_cursor(tenant, READER, &chain.cursor, &audit.cursor()).await?
        {}
        Ok(())
    }

    /// Checks one page, and returns whether another follows.
    async fn check(&self, chain: &Chain) -> anyhow::Result<bool> {
        let (tenant, now, mut audit) = (&chain.tenant, self.clock.now(), Audit::of(chain));
        if audit.is_over(now) {
            audit = audit.next(now);
        }
        let page = self.store.page(tenant, audit.walk.at.seq, PAGE).await?;
        let findings = audit.walk.advance(tenant, &page);
        let new_fault = findings.faults.first().copied().filter(|_| audit.fault.is_none());
        audit.fault = audit.fault.or(new_fault);
        audit.has_more = findings.has_more;
        let is_news = std::mem::take(&mut audit.is_unannounced) || new_fault.is_some();

        let to = audit.cursor();
        if to == chain.cursor || !self.store.move_cursor(tenant, READER, &chain.cursor, &to).await?
        {
            return Ok(false);
        }
        for fault in findings.faults.iter().skip(usize::from(new_fault.is_some())) {
            tracing::warn!(%tenant, %fault, "The ledger has another fault");
        }
        if let Some(fault) = audit.fault.filter(|_| is_news) {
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
