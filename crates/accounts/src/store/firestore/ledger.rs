//! Reading the ledger, and its readers' cursors.

use std::collections::BTreeMap;

use gangway_core::db::DbError;
use gangway_core::ledger::{Entry, Page, Personal, Tip, Verdict};
use gangway_core::store::{Chain, Cursor, LedgerStore};
use gangway_core::{Tenant, async_trait};

use super::client::Snapshot;
use super::fields::{Field, Fields};
use super::layout::{self, MAX_INDEXED_BYTES};
use super::query::Bound;
use super::write::Write;
use super::{Firestore, entry, shapes};

/// Firestore's integers are signed.
const MAX_SEQ: u64 = i64::MAX.unsigned_abs();

#[async_trait]
impl LedgerStore for Firestore {
    async fn chains(&self, reader: &str) -> Result<Vec<Chain>, DbError> {
        // Any one trace of a chain counts, so that deleting its tip does not hide it.
        let mut chains = BTreeMap::<Tenant, (u64, Cursor)>::new();
        for found in self.client.scan(&shapes::EVERY_CURSOR.with([])).await? {
            let (_, of_reader) = chains.entry(found.fields.get("tenant")?).or_default();
            if found.fields.get::<String>("reader")? == reader {
                *of_reader = cursor(&found)?;
            }
        }
        for found in self.client.scan(&shapes::TIPS.with([])).await? {
            let Some(tenant) = layout::tenant_at(&found.path) else { continue };
            chains.entry(tenant).or_default().0 = entry::tip_as_far_as_readable(&found).seq;
        }
        let chain = |(tenant, (length, cursor))| Chain { tenant, length, cursor };
        Ok(chains.into_iter().map(chain).collect())
    }

    async fn page(&self, tenant: &Tenant, after: u64, limit: u32) -> Result<Page, DbError> {
        let mut tip = self.tip_of(tenant).await?;
        let entries = shapes::ENTRIES_RISING.of(tenant, []);
        let strays = entries.clone().bound(Bound::Below, Some(&1u64));
        let entries = entries.bound(Bound::Above, Some(&after.min(MAX_SEQ)));
        let (mut stored, strays) = tokio::try_join!(
            self.client.query(&entries, limit),
            self.client.query(&strays, u32::from(after == 0 && limit > 0)),
        )?;
        // Entries past the tip were appended since it was read, or else forged. To read them as of
        // the tip's `readTime` would not tell which: the emulator's can be later than its read.
        let number = |found: &Snapshot| found.fields.get::<u64>("seq").unwrap_or_default();
        if let Some(last) = stored.last().map(number).filter(|last| *last > tip.seq) {
            match self.tip_of(tenant).await? {
                later if last <= later.seq => stored.retain(|found| number(found) <= tip.seq),
                later => tip = later,
            }
        }

        let readable = stored.iter().map_while(|found| entry::read(found).ok());
        let (entries, personal): (Vec<_>, Vec<_>) = readable.unzip();
        let next = after.saturating_add(entries.len() as u64 + 1);
        Ok(Page {
            cut_short_by: (entries.len() < stored.len()).then_some(Verdict::Altered(next)),
            entries,
            personal: personal.into_iter().flatten().collect(),
            tip,
            has_stray: !strays.is_empty(),
        })
    }

    async fn about(
        &self,
        tenant: &Tenant,
        subject: &str,
        before: Option<u64>,
        limit: u32,
    ) -> Result<Vec<(Entry, BTreeMap<String, String>)>, DbError> {
        let told = self.newest(tenant, Some(subject), before, limit).await?.into_iter();
        Ok(told.map(|(entry, its)| (entry, its.iter().map(Personal::as_text).collect())).collect())
    }

    async fn move_cursor(
        &self,
        tenant: &Tenant,
        reader: &str,
        from: &Cursor,
        to: &Cursor,
    ) -> Result<bool, DbError> {
        let plan = || async {
            let found = self.client.get(&layout::cursor(tenant, reader)).await?;
            if found.as_ref().map(cursor).transpose()?.unwrap_or_default() != *from {
                return Ok((Vec::new(), false));
            }
            Ok((vec![put_cursor(tenant, reader, to).if_still(found.as_ref())], true))
        };
        self.client.change(plan).await
    }
}

impl Firestore {
    async fn tip_of(&self, tenant: &Tenant) -> Result<Tip, DbError> {
        let found = self.client.get(&layout::tenant(tenant)).await?;
        Ok(found.as_ref().map(entry::tip_as_far_as_readable).unwrap_or_default())
    }

    pub(super) async fn newest(
        &self,
        tenant: &Tenant,
        subject: Option<&str>,
        before: Option<u64>,
        limit: u32,
    ) -> Result<Vec<(Entry, Vec<Personal>)>, DbError> {
        let query = match subject {
            None => shapes::ENTRIES_FALLING.of(tenant, []),
            Some(subject) if subject.len() > MAX_INDEXED_BYTES => return Ok(Vec::new()),
            Some(subject) => shapes::ENTRIES_ABOUT.of(tenant, [subject.to_owned().encode()]),
        };
        let query = query.bound(Bound::Below, before.map(|seq| seq.min(MAX_SEQ)).as_ref());
        self.client.query(&query, limit).await?.iter().map(entry::read).collect()
    }
}

pub(super) fn put_cursor(tenant: &Tenant, reader: &str, Cursor { seq, note }: &Cursor) -> Write {
    let whose = Fields::default().with("tenant", tenant).with("reader", &reader.to_owned());
    Write::put(layout::cursor(tenant, reader), whose.with("seq", seq).with("note", note))
}

pub(super) fn cursor(Snapshot { fields, .. }: &Snapshot) -> Result<Cursor, DbError> {
    Ok(Cursor { seq: fields.get("seq")?, note: fields.get("note")? })
}
