//! Checking a chain, one page at a time. This finds edits made without recomputing every later
//! hash and the tip. Someone who can rewrite all of those is caught only by a tip that was kept
//! elsewhere: an [`Anchor`](super::Anchor).

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::entry::{self, Entry};
use super::store::LedgerStore;
use super::{ArchiveFile, Ledger, PAGE, Page, Personal, Tip};
use crate::Tenant;
use crate::db::{DbError, ReadTx};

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
pub(super) struct Walk {
    pub(super) at: Tip,
    /// Tips that the chain must pass through, the nearest last.
    ahead: Vec<Tip>,
}

/// What was found in one page.
pub(super) struct PageFindings {
    pub(super) faults: Vec<Verdict>,
    pub(super) has_more: bool,
}

impl PageFindings {
    fn verdict(&self, walk: &Walk) -> Option<Verdict> {
        let intact = (!self.has_more).then_some(Verdict::Intact(walk.at.seq));
        self.faults.first().copied().or(intact)
    }
}

impl Walk {
    pub(super) fn through(known: &[Tip]) -> Self {
        let mut ahead: Vec<_> = known.iter().filter(|tip| tip.seq > 0).copied().collect();
        ahead.sort_by_key(|tip| std::cmp::Reverse(tip.seq));
        Self { at: Tip::default(), ahead }
    }

    /// The furthest that the chain is known to have reached.
    pub(super) fn furthest(&self) -> Tip {
        self.ahead.first().copied().unwrap_or(self.at)
    }

    /// Checks the page that follows `self.at`. After a bad entry it continues from that entry's
    /// stored hash, so that one fault does not hide the next. It stops at a gap or an unreadable
    /// entry, since there is no hash to continue from.
    pub(super) fn advance(&mut self, tenant: &Tenant, page: &Page) -> PageFindings {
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
