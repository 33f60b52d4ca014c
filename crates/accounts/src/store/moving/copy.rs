//! Writing to the destination. Every write reads the destination's mark, then reads the source, and
//! commits only if it can swap that mark. So the later of two writes has also read later, and
//! stale, deleted or erased data cannot return, however many processes write.

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use futures_util::future::try_join_all;
use gangway_core::Tenant;
use gangway_core::moving::{Mark, Mismatch, Progress, Stage};

use super::{ATTEMPTS, INTERFERENCE, MESSAGE_PAGE, Move, Name, Note, PAGE, apply, mark_of};
use crate::store::{Edit, Range};

/// Kept low, so that the source has connections left for requests.
const READS_AT_ONCE: usize = 4;

impl Move {
    /// The marks of the source and the destination. Fails unless they allow this move to write.
    pub(super) async fn writable_marks(&self) -> Result<[Mark; 2]> {
        use Stage::{Closed, Free, Leading, Ready, Standby, Unfinished};
        let (found, source) = (mark_of(&*self.to).await?, mark_of(&*self.from).await?);
        let is_allowed = matches!(
            (source.stage, found.stage),
            (Leading, Unfinished | Standby | Closed)
                | (Closed, Unfinished | Standby)
                | (Free | Ready, Unfinished)
        );
        let is_ours = found.pair == self.pair && found.epoch == self.epoch_of(&source);
        ensure!(is_allowed && is_ours, INTERFERENCE);
        Ok([source, found])
    }

    /// Applies the edits that `draft` returns, and returns how many rows they changed.
    pub(super) async fn write<F>(&self, tenant: &Tenant, draft: impl Fn() -> F) -> Result<u64>
    where
        F: Future<Output = Result<Vec<Edit>>>,
    {
        for _ in 0..ATTEMPTS {
            let [_, found] = self.writable_marks().await?;
            let edits = draft().await?;
            let count = edits.iter().map(rows_in).sum();
            let stage = if found.stage == Stage::Closed { Stage::Standby } else { found.stage };
            if count == 0 || apply(&*self.to, tenant, [&found, &found.then(stage)], edits).await? {
                return Ok(count);
            }
        }
        bail!("too many processes are writing to the destination")
    }

    /// As [`write`](Self::write), for edits that cannot become stale.
    async fn write_these(&self, tenant: &Tenant, edits: Vec<Edit>) -> Result<u64> {
        if edits.is_empty() {
            return Ok(0);
        }
        self.write(tenant, || std::future::ready(Ok(edits.clone()))).await
    }

    /// Compares everything, and copies what differs.
    pub(super) async fn copy_everything(
        &self,
        is_unmirrored: bool,
        progress: &dyn Progress,
    ) -> Result<()> {
        for tenant in &self.tenants().await? {
            progress.begin(&format!("tenant {tenant}"), None);
            let (mut changes, mut after) = (0, Some(None));
            while let Some(from) = after {
                let page = self.unequal_documents(tenant, from).await?;
                let names: Vec<_> = page.unequal.into_iter().map(|(name, _)| name).collect();
                changes += self.copy_documents(tenant, &names).await?;
                progress.advance(page.read);
                after = page.next.map(Some);
            }
            changes += self.copy_erased(tenant, progress).await?;
            changes += self.copy_entries(tenant, &|count| progress.advance(count)).await?;
            if is_unmirrored {
                changes += self.write(tenant, || self.cursor_edits(tenant)).await?;
            } else {
                self.copy_notes(tenant).await?;
            }
            progress.end(changes);
        }
        if is_unmirrored {
            progress.begin("outbox", None);
            progress.end(self.copy_messages().await?);
        }
        Ok(())
    }

    /// Copies the changes that every tenant's notes list.
    pub(crate) async fn copy_all_notes(&self) -> Result<()> {
        for tenants in self.from.tenants().await?.chunks(READS_AT_ONCE) {
            let mut waiting = Vec::new();
            for tenant in tenants {
                waiting.push(self.from.list(tenant, Note::KIND, Range::first(1)));
            }
            for (tenant, notes) in tenants.iter().zip(try_join_all(waiting).await?) {
                if !notes.is_empty() {
                    self.copy_notes(tenant).await?;
                }
            }
        }
        Ok(())
    }

    /// Copies the changes that the notes of `tenant` list, and deletes those notes.
    pub(crate) async fn copy_notes(&self, tenant: &Tenant) -> Result<()> {
        let mut newest = None;
        loop {
            let notes = self.from.list(tenant, Note::KIND, Range::first(PAGE)).await?;
            if notes.is_empty() {
                return Ok(());
            }
            let (mut all, mut spent) = (Note::default(), Vec::new());
            for stored in &notes {
                let note: Note = serde_json::from_str(&stored.body)
                    .map_err(|_| anyhow!("the note {} is unreadable", stored.key))?;
                all.documents.extend(note.documents);
                all.erasures.extend(note.erasures);
                spent.push(Edit::Remove { kind: Note::KIND.to_owned(), key: stored.key.clone() });
            }
            self.copy_documents(tenant, &Vec::from_iter(all.documents)).await?;
            // Entries go first, so that none can arrive after an erasure that should cover it.
            let extended = self.copy_entries(tenant, &|_| {}).await;
            for subject in &all.erasures {
                self.copy_erasure(tenant, subject).await?;
            }
            extended?;
            let source = mark_of(&*self.from).await?;
            // If this fails, the notes are only copied again.
            apply(&*self.from, tenant, [&source, &source], spent).await?;
            if notes.len() < PAGE as usize {
                return Ok(());
            }
            // Stop at the note that is newest now, in case commits come faster than this loop.
            if newest.is_none() {
                let last = Range { is_descending: true, ..Range::first(1) };
                newest = self.from.list(tenant, Note::KIND, last).await?.pop().map(|it| it.key);
            }
            if newest.as_ref() <= notes.last().map(|it| &it.key) {
                return Ok(());
            }
        }
    }

    async fn copy_documents(&self, tenant: &Tenant, names: &[Name]) -> Result<u64> {
        let mut changes = 0;
        for names in names.chunks(PAGE as usize) {
            changes += self.write(tenant, || self.document_edits(tenant, names)).await?;
        }
        Ok(changes)
    }

    async fn document_edits(&self, tenant: &Tenant, names: &[Name]) -> Result<Vec<Edit>> {
        let found = self.from.documents_at(tenant, names).await?.into_iter().zip(names.to_vec());
        Ok(found
            .map(|(it, (kind, key))| it.map_or(Edit::Remove { kind, key }, Edit::Put))
            .collect())
    }

    async fn cursor_edits(&self, tenant: &Tenant) -> Result<Vec<Edit>> {
        let page = self.unequal_cursors(tenant).await?;
        let mut cursors = self.from.cursors(tenant).await?;
        let edit = |(reader, _)| Edit::Cursor { cursor: cursors.remove(&reader), reader };
        Ok(page.unequal.into_iter().map(edit).collect())
    }

    async fn copy_messages(&self) -> Result<u64> {
        let (mut changes, mut after) = (0, Some(None));
        while let Some(from) = after {
            let page = self.unequal_messages(from).await?;
            let mut wanted = self.from.messages(from, MESSAGE_PAGE).await?;
            let mut edit = |(id, _)| {
                let found = wanted.extract_if(.., |message| message.id == id).next();
                found.map_or(Edit::Dequeue(id), Edit::Enqueue)
            };
            let edits = page.unequal.into_iter().map(&mut edit).collect();
            changes += self.write_these(&Tenant::of_app("kernel"), edits).await?;
            after = page.next.map(Some);
        }
        Ok(changes)
    }

    async fn copy_entries(&self, tenant: &Tenant, advance: &(dyn Fn(u64) + Sync)) -> Result<u64> {
        let mut changes = 0;
        loop {
            let count = self.write(tenant, || self.entries_lacking(tenant, PAGE - 1)).await?;
            advance(count);
            changes += count;
            if count < u64::from(PAGE - 1) {
                return Ok(changes);
            }
        }
    }

    /// Up to `limit` entries that follow the destination's last, which the source must have too.
    pub(super) async fn entries_lacking(&self, tenant: &Tenant, limit: u32) -> Result<Vec<Edit>> {
        let after = self.to.ledger().page(tenant, 0, 0).await?.tip;
        let overlap = u32::from(after.seq > 0);
        let start = after.seq - u64::from(overlap);
        let page = self.from.ledger().page(tenant, start, limit + overlap).await?;
        if limit + overlap > 0 {
            let unreadable = |fault| anyhow!("the source's ledger of `{tenant}`: {fault}");
            page.run_from(start).map_err(unreadable)?;
        }
        let mut entries = page.entries.into_iter();
        ensure!(
            after.seq == 0 || entries.next().is_some_and(|entry| entry.hash == after.hash),
            "the ledgers of `{tenant}` have diverged, and ledgers are never merged. \
             If the switch is done, finish the move; if not, move to a blank store"
        );
        let personal = page.personal.into_iter().filter(|it| it.seq > after.seq).collect();
        Ok(vec![Edit::Append { after, entries: entries.collect(), personal }])
    }

    /// Erases whatever personal values the destination has and the source does not.
    async fn copy_erased(&self, tenant: &Tenant, progress: &dyn Progress) -> Result<u64> {
        let length = self.to.ledger().page(tenant, 0, 0).await?.tip.seq;
        let (mut changes, mut after) = (0, Some(0));
        while let Some(seq) = after.filter(|&seq| seq < length) {
            let (page, mut edits) = (self.unequal_entries(tenant, Some(seq)).await?, Vec::new());
            for (seq, how) in page.unequal {
                if matches!(how, Mismatch::Changed(_)) && self.is_erased(tenant, seq).await? {
                    edits.push(Edit::Forget(seq));
                }
            }
            changes += self.write_these(tenant, edits).await?;
            progress.advance(page.read);
            after = page.next;
        }
        Ok(changes)
    }

    /// Erases `subject` in the destination, and deletes its undelivered messages there.
    async fn copy_erasure(&self, tenant: &Tenant, subject: &str) -> Result<()> {
        let mut before = None;
        loop {
            let told = self.to.ledger().about(tenant, subject, before, PAGE).await?;
            let Some((last, _)) = told.last() else { break };
            let mut edits = Vec::new();
            for (entry, personal) in &told {
                if !personal.is_empty() && self.is_erased(tenant, entry.seq).await? {
                    edits.push(Edit::Forget(entry.seq));
                }
            }
            self.write_these(tenant, edits).await?;
            before = Some(last.seq);
        }
        let mut after = None;
        loop {
            let page = self.to.messages(after, MESSAGE_PAGE).await?;
            let Some(last) = page.last() else { return Ok(()) };
            let about = page.iter().filter(|it| it.tenant == *tenant && it.subject == subject);
            let edits = about.map(|it| Edit::Dequeue(it.id)).collect();
            self.write_these(tenant, edits).await?;
            after = Some(last.id);
        }
    }

    async fn is_erased(&self, tenant: &Tenant, seq: u64) -> Result<bool> {
        let page = self.from.ledger().page(tenant, seq - 1, 1).await?;
        page.entries
            .first()
            .with_context(|| format!("the source has no entry {seq} of `{tenant}`"))?;
        Ok(page.personal.is_empty())
    }
}

fn rows_in(edit: &Edit) -> u64 {
    match edit {
        Edit::Append { entries, .. } => entries.len() as u64,
        _ => 1,
    }
}
