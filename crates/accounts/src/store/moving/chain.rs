//! Carrying a tenant's ledger: its new entries as they are, and its erasures.

use anyhow::{Context as _, Result, anyhow, ensure};
use gangway_core::Tenant;
use gangway_core::moving::{Mismatch, Progress};

use super::{MESSAGE_PAGE, Move, PAGE};
use crate::store::Edit;

impl Move {
    pub(super) async fn carry_entries(
        &self,
        tenant: &Tenant,
        advance: &(dyn Fn(u64) + Sync),
    ) -> Result<u64> {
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
            "the ledgers of `{tenant}` have gone separate ways, and a chain is never merged. \
             If the switch is done, finish the move; if not, move to a blank store"
        );
        let personal = page.personal.into_iter().filter(|it| it.seq > after.seq).collect();
        Ok(vec![Edit::Append { after, entries: entries.collect(), personal }])
    }

    /// Erases whatever personal values the destination has and the source does not.
    pub(super) async fn carry_erased(
        &self,
        tenant: &Tenant,
        progress: &dyn Progress,
    ) -> Result<u64> {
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

    /// Also deletes the messages about `subject` that the destination has yet to deliver.
    pub(super) async fn carry_erasure(&self, tenant: &Tenant, subject: &str) -> Result<()> {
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
