//! The ledger: its entries and tips as documents, and its readers' cursors. An entry's personal
//! values are in its document, but are not part of its hash.

use std::collections::BTreeMap;

use gangway_core::db::DbError;
use gangway_core::ledger::{Entry, Event, Ledger, Page, Personal, Tip, Verdict};
use gangway_core::store::{Chain, Cursor, LedgerStore};
use gangway_core::{Tenant, async_trait};

use crate::Firestore;
use crate::client::{Snapshot, Write};
use crate::fields::{Field, Fields};
use crate::layout::{self, MAX_INDEXED_BYTES};
use crate::shapes::{self, Bound};

/// Firestore's integers are signed.
const MAX_SEQ: u64 = i64::MAX.unsigned_abs();

#[async_trait]
impl LedgerStore for Firestore {
    async fn chains(&self, reader: &str) -> Result<Vec<Chain>, DbError> {
        // A cursor also reveals a chain, so that deleting the tip does not hide the chain.
        let mut chains = BTreeMap::<Tenant, (u64, Cursor)>::new();
        for found in self.client.scan(&shapes::EVERY_CURSOR.with([])).await? {
            let (_, of_reader) = chains.entry(found.fields.get("tenant")?).or_default();
            if found.fields.get::<String>("reader")? == reader {
                *of_reader = cursor(&found)?;
            }
        }
        for found in self.client.scan(&shapes::TIPS.with([])).await? {
            let Some(tenant) = layout::tenant_at(&found.path) else { continue };
            chains.entry(tenant).or_default().0 = tip_as_far_as_readable(&found).seq;
        }
        let chain = |(tenant, (length, cursor))| Chain { tenant, length, cursor };
        Ok(chains.into_iter().map(chain).collect())
    }

    async fn page(&self, tenant: &Tenant, after: u64, limit: u32) -> Result<Page, DbError> {
        let mut tip = self.tip_of(tenant).await?;
        let entries = shapes::ENTRIES_RISING.of(tenant, []);
        let strays = entries.clone().bound(Bound::LessThan, Some(&1u64));
        let entries = entries.bound(Bound::GreaterThan, Some(&after.min(MAX_SEQ)));
        let (mut stored, strays) = tokio::try_join!(
            self.client.query(&entries, limit),
            self.client.query(&strays, u32::from(after == 0 && limit > 0)),
        )?;
        // An entry past the tip was either appended after the tip was read, or forged, so read the
        // tip again. A read as of the tip's `readTime` would not do: the emulator's can be too
        // late.
        let number = |found: &Snapshot| found.fields.get::<u64>("seq").unwrap_or_default();
        if let Some(last) = stored.last().map(number).filter(|last| *last > tip.seq) {
            match self.tip_of(tenant).await? {
                later if last <= later.seq => stored.retain(|found| number(found) <= tip.seq),
                later => tip = later,
            }
        }

        let readable = stored.iter().map_while(|found| read(found).ok());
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
        Ok(found.as_ref().map(tip_as_far_as_readable).unwrap_or_default())
    }

    pub(crate) async fn newest(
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
        let query = query.bound(Bound::LessThan, before.map(|seq| seq.min(MAX_SEQ)).as_ref());
        self.client.query(&query, limit).await?.iter().map(read).collect()
    }
}

pub(crate) fn put_cursor(tenant: &Tenant, reader: &str, Cursor { seq, note }: &Cursor) -> Write {
    let whose = Fields::default().with("tenant", tenant).with("reader", &reader.to_owned());
    Write::put(layout::cursor(tenant, reader), whose.with("seq", seq).with("note", note))
}

pub(crate) fn cursor(Snapshot { fields, .. }: &Snapshot) -> Result<Cursor, DbError> {
    Ok(Cursor { seq: fields.get("seq")?, note: fields.get("note")? })
}

/// The writes that add `events` to the chain whose tip was `found`.
pub(crate) fn append(
    ledger: &Ledger,
    tenant: &Tenant,
    found: Option<&Snapshot>,
    events: &[Event],
) -> Result<Vec<Write>, DbError> {
    let (mut end, mut writes) = (tip(found)?, Vec::new());
    for event in events {
        let (entry, personal) = ledger.link(tenant, end, event.clone());
        writes.push(create(tenant, &entry, &personal)?);
        end = Tip { seq: entry.seq, hash: entry.hash };
    }
    writes.extend((!events.is_empty()).then(|| move_tip(tenant, end).if_still(found)));
    Ok(writes)
}

/// `personal` may hold other entries' values too.
pub(crate) fn create(
    tenant: &Tenant,
    entry: &Entry,
    personal: &[Personal],
) -> Result<Write, DbError> {
    let Entry { seq, at, kind, subject, details, hash, format, seals } = entry;
    layout::check_indexed("a subject", subject.len())?;
    let encode = |Personal { name, salt, value, .. }: &Personal| {
        Fields::default().with("name", name).with("salt", salt).with("value", value)
    };
    let personal: Vec<_> = personal.iter().filter(|it| it.seq == *seq).map(encode).collect();
    let mut fields = Fields::default()
        .with("seq", seq)
        .with("at", at)
        .with("kind", kind)
        .with("subject", subject)
        .with("details", details)
        .with("hash", hash)
        .with("format", format)
        .with("seals", seals);
    if !personal.is_empty() {
        fields = fields.with("personal", &personal).with("personal_of", subject);
    }
    Ok(Write::put(layout::entry(tenant, *seq), fields).if_still(None))
}

/// Takes the personal values, with their salts, out of the entry at `path`.
pub(crate) fn forget(path: String) -> Write {
    Write::strip(path, &["personal", "personal_of"])
}

pub(crate) fn read(Snapshot { fields, .. }: &Snapshot) -> Result<(Entry, Vec<Personal>), DbError> {
    let seq = fields.get("seq")?;
    let entry = Entry {
        seq,
        at: fields.get("at")?,
        kind: fields.get("kind")?,
        subject: fields.get("subject")?,
        details: fields.get("details")?,
        hash: fields.get("hash")?,
        format: fields.get("format")?,
        seals: fields.get("seals")?,
    };
    let decode = |it: Fields| {
        Ok(Personal { seq, name: it.get("name")?, salt: it.get("salt")?, value: it.get("value")? })
    };
    let personal = fields.optional::<Vec<Fields>>("personal")?.into_iter().flatten();
    Ok((entry, personal.map(decode).collect::<Result<_, DbError>>()?))
}

pub(crate) fn move_tip(tenant: &Tenant, Tip { seq, hash }: Tip) -> Write {
    Write::put(layout::tenant(tenant), Fields::default().with("seq", &seq).with("hash", &hash))
}

pub(crate) fn tip(found: Option<&Snapshot>) -> Result<Tip, DbError> {
    let Some(Snapshot { fields, .. }) = found else { return Ok(Tip::default()) };
    Ok(Tip { seq: fields.get("seq")?, hash: fields.get("hash")? })
}

/// Reads a tip without failing. Unreadable fields become zeros, which the verifier reports.
fn tip_as_far_as_readable(found: &Snapshot) -> Tip {
    let Snapshot { fields, .. } = found;
    Tip { seq: fields.get("seq").unwrap_or_default(), hash: fields.get("hash").unwrap_or_default() }
}
