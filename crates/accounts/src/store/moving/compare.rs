//! Comparing two stores, one page of each at a time.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use anyhow::{Result, bail};
use gangway_core::ledger::Entry;
use gangway_core::moving::{Difference, KeyNaming, Mismatch, Progress, Stage};
use gangway_core::outbox::Message;
use gangway_core::store::Cursor;
use gangway_core::{Id, Tenant};

use super::{MESSAGE_PAGE, Move, Name, Note, PAGE, mark_of};
use crate::store::FullDocument;

/// A commit reaches the mirror shortly after the source. A difference is reported only if it is
/// still there after each of these waits.
const RECHECK_AFTER: [Duration; 3] =
    [Duration::from_millis(100), Duration::from_millis(400), Duration::from_secs(2)];

/// The differences within one range of keys.
pub(super) struct PageDiff<K> {
    pub(super) unequal: Vec<(K, Mismatch)>,
    /// How many keys the range has.
    pub(super) read: u64,
    /// The last key of the range, or `None` if no keys follow.
    pub(super) next: Option<K>,
}

impl<K: Ord + Clone> PageDiff<K> {
    /// Compares two sorted pages of up to `limit` items, as far as the last key that both cover.
    fn of<T>(
        pages: [Vec<(K, T)>; 2],
        limit: u32,
        differs: impl Fn([Option<T>; 2]) -> Option<Mismatch>,
    ) -> Self {
        let full = pages.iter().filter(|page| page.len() >= limit as usize);
        let next = full.filter_map(|page| page.last()).map(|(key, _)| key).min().cloned();
        let mut both = BTreeMap::<K, [Option<T>; 2]>::new();
        for (side, page) in pages.into_iter().enumerate() {
            for (key, item) in page {
                if next.as_ref().is_none_or(|next| key <= *next) {
                    both.entry(key).or_default()[side] = Some(item);
                }
            }
        }
        let read = both.len() as u64;
        let unequal = both.into_iter().filter_map(|(key, sides)| Some((key, differs(sides)?)));
        Self { unequal: unequal.collect(), read, next }
    }

    /// Keeps only the differences that `later`, a second read of the same range, also found.
    fn confirm(&mut self, later: Self) {
        self.unequal.retain(|(key, _)| later.unequal.iter().any(|(again, _)| again == key));
        self.next = self.next.take().into_iter().chain(later.next).min();
    }
}

struct Comparison<'a> {
    is_mirrored: bool,
    progress: &'a dyn Progress,
    differs: &'a mut dyn FnMut(Difference),
}

impl Comparison<'_> {
    async fn walk<K: Ord + Clone, N: Display>(
        &mut self,
        survey: impl AsyncFn(Option<K>) -> Result<PageDiff<K>>,
        name: impl Fn(K) -> N,
    ) -> Result<()> {
        let mut after = Some(None);
        while let Some(from) = after {
            let mut page = survey(from.clone()).await?;
            for wait in RECHECK_AFTER {
                if self.is_mirrored && !page.unequal.is_empty() {
                    tokio::time::sleep(wait).await;
                    page.confirm(survey(from.clone()).await?);
                }
            }
            self.progress.advance(page.read);
            for (key, how) in page.unequal {
                (self.differs)(Difference { what: name(key).to_string(), how });
            }
            after = page.next.map(Some);
        }
        Ok(())
    }
}

impl Move {
    /// Calls `differs` with each difference, and writes nothing. Expired documents do not count,
    /// nor do the messages and cursors of stores that have been mirrored or switched.
    pub async fn compare(
        &self,
        keys: KeyNaming,
        progress: &dyn Progress,
        differs: &mut dyn FnMut(Difference),
    ) -> Result<()> {
        let marks = [mark_of(&*self.from).await?, mark_of(&*self.to).await?];
        let are_apart = marks.iter().any(|it| it.epoch.is_some() || it.stage == Stage::Closed);
        let is_mirrored = marks.iter().any(|it| it.stage == Stage::Leading)
            && marks.iter().all(|it| it.pair == self.pair && it.stage != Stage::Unfinished);
        let mut comparison = Comparison { is_mirrored, progress, differs };
        for tenant in &self.tenants().await? {
            progress.begin(&format!("tenant {tenant}"), None);
            let name = |(kind, key): Name| format!("{tenant} {kind} {}", keys.name(key.as_bytes()));
            comparison
                .walk(async |after| self.unequal_documents(tenant, after).await, name)
                .await?;
            let name = |seq| format!("{tenant} ledger entry {seq}");
            comparison.walk(async |after| self.unequal_entries(tenant, after).await, name).await?;
            if !are_apart {
                let name = |reader| format!("{tenant} cursor {reader}");
                comparison.walk(async |_| self.unequal_cursors(tenant).await, name).await?;
            }
        }
        if !are_apart {
            let name = |id| format!("message {id}");
            comparison.walk(async |after| self.unequal_messages(after).await, name).await?;
        }
        Ok(())
    }

    pub(super) async fn unequal_documents(
        &self,
        tenant: &Tenant,
        after: Option<Name>,
    ) -> Result<PageDiff<Name>> {
        let after = after.as_ref().map(|(kind, key)| (kind.as_str(), key.as_str()));
        let pages = tokio::try_join!(
            self.from.documents(tenant, after, PAGE),
            self.to.documents(tenant, after, PAGE),
        )?;
        let named = |it: FullDocument| ((it.kind.clone(), it.key.clone()), it);
        let pages = <[_; 2]>::from(pages).map(|page| page.into_iter().map(named).collect());
        let now = self.clock.now();
        let counts =
            |it: &FullDocument| it.kind != Note::KIND && it.expires_at.is_none_or(|at| at >= now);
        Ok(PageDiff::of(pages, PAGE, |sides| {
            Mismatch::between(&sides.map(|side| side.filter(counts)), |from, to| {
                [
                    ("version", from.version == to.version),
                    ("body", from.body == to.body),
                    ("expires_at", from.expires_at == to.expires_at),
                ]
            })
        }))
    }

    pub(super) async fn unequal_entries(
        &self,
        tenant: &Tenant,
        after: Option<u64>,
    ) -> Result<PageDiff<u64>> {
        let mut pages = [Vec::new(), Vec::new()];
        for (read, store) in pages.iter_mut().zip([&self.from, &self.to]) {
            let page = store.ledger().page(tenant, after.unwrap_or(0), PAGE).await?;
            if let Some(fault) = page.cut_short_by {
                bail!("a ledger of `{tenant}` cannot be read: {fault}");
            }
            for entry in page.entries {
                let its = page.personal.iter().filter(|it| it.seq == entry.seq);
                let personal = its.map(|it| (it.name.clone(), (it.salt, it.value.clone())));
                read.push((entry.seq, (entry.clone(), personal.collect())));
            }
        }
        Ok(PageDiff::of(pages, PAGE, |sides: [Option<(Entry, BTreeMap<_, _>)>; 2]| {
            Mismatch::between(&sides, |from, to| {
                [("the entry", from.0 == to.0), ("personal values", from.1 == to.1)]
            })
        }))
    }

    pub(super) async fn unequal_cursors(&self, tenant: &Tenant) -> Result<PageDiff<String>> {
        let pages = [self.from.cursors(tenant).await?, self.to.cursors(tenant).await?];
        Ok(PageDiff::of(pages.map(Vec::from_iter), u32::MAX, |sides: [Option<Cursor>; 2]| {
            Mismatch::between(&sides, |from, to| {
                [("seq", from.seq == to.seq), ("note", from.note == to.note)]
            })
        }))
    }

    pub(super) async fn unequal_messages(&self, after: Option<Id>) -> Result<PageDiff<Id>> {
        let pages = [
            self.from.messages(after, MESSAGE_PAGE).await?,
            self.to.messages(after, MESSAGE_PAGE).await?,
        ];
        let pages = pages.map(|page| page.into_iter().map(|it| (it.id, it)).collect());
        Ok(PageDiff::of(pages, MESSAGE_PAGE, |sides: [Option<Message>; 2]| {
            Mismatch::between(&sides, |from, to| {
                let Message { attempts, due_at, expires_at, is_claimed, is_scheduled, .. } = *from;
                let tried = Message {
                    attempts,
                    due_at,
                    expires_at,
                    is_claimed,
                    is_scheduled,
                    error: from.error.clone(),
                    ..to.clone()
                };
                [("its content", *from == tried), ("its attempts", *to == tried)]
            })
        }))
    }
}
