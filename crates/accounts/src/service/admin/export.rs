//! A tenant's data as one JSON object, streamed a page at a time. An interrupted download lacks the
//! closing brace, so it cannot be mistaken for a complete one.

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use gangway_core::Timestamp;
use gangway_core::ledger::{Entry, Event};
use gangway_web::axum::body::Body;
use gangway_web::axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use gangway_web::{Error, IntoResponse, Response};
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::Actor;
use crate::model::user::User;
use crate::projections::{Stats, Tally};
use crate::service::session::Caller;
use crate::store::{ChangeSet, Range, Record, Records};

const PAGE: u32 = 500;

type Chunks = BoxStream<'static, Result<Vec<u8>, Error>>;

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Segment {
    #[default]
    #[serde(alias = "")]
    Everything,
    Users,
    Stats,
    Ledger,
}

/// The parts that were asked for.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it describes what `download` writes in pieces")]
pub(crate) struct Export {
    format: u32,
    tenant: String,
    exported_at: String,
    stats: Option<Stats>,
    users: Option<Vec<User>>,
    ledger: Option<Vec<ExportedEntry>>,
}

/// An entry, without its personal values or its hashes.
#[derive(Serialize, ToSchema)]
pub(crate) struct ExportedEntry {
    seq: u64,
    #[schema(value_type = String)]
    at: Timestamp,
    kind: String,
    subject: String,
    #[schema(value_type = Object)]
    details: Box<RawValue>,
}

impl Segment {
    fn has(self, part: Self) -> bool {
        self == part || self == Self::Everything
    }
}

pub(crate) async fn download(caller: &Caller, segment: Segment) -> Result<Response, Error> {
    let (records, now, mut changes) = (&caller.records, caller.now(), ChangeSet::default());
    let (tenant, name) = (records.tenant(), segment.to_string());
    let event = Event::new("data.exported", tenant).with("segment", name.clone());
    changes.events.push(Actor::User(caller.principal.id).sign(event));
    records.commit(changes).await?;

    let mut parts =
        vec![text(format!(r#"{{"format":1,"tenant":"{tenant}","exported_at":"{now}""#))];
    if segment.has(Segment::Stats) {
        parts.push(text(format!(",\n\"stats\":{}", json!(Tally::load(records).await?.stats))));
    }
    if segment.has(Segment::Users) {
        parts.extend([text(",\n\"users\":["), users(records.clone()), text("]")]);
    }
    if segment.has(Segment::Ledger) {
        let length = records.ledger().page(tenant, 0, 0).await?.tip.seq;
        parts.extend([text(",\n\"ledger\":["), ledger(records.clone(), length), text("]")]);
    }
    parts.push(text("}\n"));
    let chunks = stream::iter(parts).flatten();
    let chunks = chunks.inspect_err(|cause| tracing::error!(%cause, "An export was cut short"));
    let file =
        format!("attachment; filename=\"{tenant}-{name}-{}.json\"", now.strftime("%Y-%m-%d"));
    let headers = [(CONTENT_TYPE, "application/json".to_owned()), (CONTENT_DISPOSITION, file)];
    Ok((headers, Body::from_stream(chunks)).into_response())
}

fn text(text: impl Into<String>) -> Chunks {
    stream::iter([Ok(text.into().into_bytes())]).boxed()
}

fn users(records: Records) -> Chunks {
    let next = async |(records, after): (Records, Option<String>)| {
        let range = Range { after: after.as_deref(), ..Range::first(PAGE) };
        let users = records.list::<User>(range).await?;
        let Some(last) = users.last().map(|user| user.key()) else { return Ok(None) };
        let chunk = lines(users.iter().map(|user| &user.value), after.is_none())?;
        Ok(Some((chunk, (records, Some(last)))))
    };
    stream::try_unfold((records, None), next).boxed()
}

/// The first `length` entries, so that a busy ledger cannot keep an export going.
fn ledger(records: Records, length: u64) -> Chunks {
    let next = move |(records, after): (Records, u64)| async move {
        if after >= length {
            return Ok(None);
        }
        let limit = u32::try_from(length - after).map_or(PAGE, |left| left.min(PAGE));
        let page = records.ledger().page(records.tenant(), after, limit).await?;
        let entries = page.run_from(after).map_err(Error::internal)?;
        let last = entries.last().ok_or_else(|| Error::internal("the ledger has shrunk"))?.seq;
        let exported: Vec<_> = entries.iter().map(exported).collect::<Result<_, _>>()?;
        Ok(Some((lines(exported, after == 0)?, (records, last))))
    };
    stream::try_unfold((records, 0), next).boxed()
}

fn exported(entry: &Entry) -> Result<ExportedEntry, Error> {
    let Entry { seq, at, kind, subject, details, .. } = entry.clone();
    let details = RawValue::from_string(details);
    let details = details.map_err(|_| Error::internal(format!("entry {seq} was edited")))?;
    Ok(ExportedEntry { seq, at, kind, subject, details })
}

/// Items of an array, each on a line of its own.
fn lines(items: impl IntoIterator<Item: Serialize>, is_start: bool) -> Result<Vec<u8>, Error> {
    let mut chunk = Vec::new();
    for item in items {
        chunk.extend(if is_start && chunk.is_empty() { "\n" } else { ",\n" }.as_bytes());
        serde_json::to_writer(&mut chunk, &item).map_err(Error::internal)?;
    }
    Ok(chunk)
}
