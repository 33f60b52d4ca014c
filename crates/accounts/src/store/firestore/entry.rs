//! Entries and tips as documents. An entry's personal values lie in its document, outside its hash.

use gangway_core::Tenant;
use gangway_core::db::DbError;
use gangway_core::ledger::{Entry, Event, Ledger, Personal, Tip};

use super::client::Snapshot;
use super::fields::Fields;
use super::layout;
use super::write::Write;

/// The writes that add `events` to the chain whose tip was `found`.
pub(super) fn append(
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
pub(super) fn create(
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
pub(super) fn forget(path: String) -> Write {
    Write::strip(path, &["personal", "personal_of"])
}

pub(super) fn read(Snapshot { fields, .. }: &Snapshot) -> Result<(Entry, Vec<Personal>), DbError> {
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

pub(super) fn move_tip(tenant: &Tenant, Tip { seq, hash }: Tip) -> Write {
    Write::put(layout::tenant(tenant), Fields::default().with("seq", &seq).with("hash", &hash))
}

pub(super) fn tip(found: Option<&Snapshot>) -> Result<Tip, DbError> {
    let Some(Snapshot { fields, .. }) = found else { return Ok(Tip::default()) };
    Ok(Tip { seq: fields.get("seq")?, hash: fields.get("hash")? })
}

/// For the verifier, to which a tip that cannot be read is a finding. Zeros match no entry.
pub(super) fn tip_as_far_as_readable(found: &Snapshot) -> Tip {
    let Snapshot { fields, .. } = found;
    Tip { seq: fields.get("seq").unwrap_or_default(), hash: fields.get("hash").unwrap_or_default() }
}
