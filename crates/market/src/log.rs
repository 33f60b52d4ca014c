//! The log: every event on the chain that a verdict can depend on. All derived tables follow from
//! it.

pub(crate) mod cursor;
pub(crate) mod entry;
pub(crate) mod feed;

use gangway_core::db::{DbError, FromRow, Json, ReadTx, Row, Sql, WriteTx};
use gangway_core::{sql, values};
use gangway_graphene::ChainTime;

use self::entry::{Entry, EntryLocation, Event};
use crate::protocol::payload::Checked;

/// The log's own tables. A rebuild keeps their rows, but the id counters and the verdicts in them
/// are derived.
pub(crate) const TABLES: &[Table] = &[
    Table {
        name: "market_cursor",
        reset: Some(|| sql!("UPDATE market_cursor SET last_review_id = 0, last_message_id = 0")),
        digest: Some(|| sql!("SELECT last_review_id, last_message_id FROM market_cursor")),
    },
    Table {
        name: "market_log",
        reset: None,
        digest: Some(|| {
            sql!(
                "SELECT block, trx_in_block, op_in_trx, status, reason FROM market_log
                 WHERE status IS NOT NULL"
            )
        }),
    },
];

/// An op's verdict. It is `None` for other entries, and for ops that have no handler.
pub(crate) type Verdict = Option<Checked<()>>;

/// An entry, with the verdict that the log holds for it.
pub(crate) struct LogRow {
    pub entry: Entry,
    pub status: Option<String>,
    pub reason: Option<String>,
}

impl FromRow for LogRow {
    fn from_row(row: &Row) -> Result<Self, DbError> {
        let location = EntryLocation::from_row(row)?;
        let Json(mut event) = row.get("event")?;
        if let Event::Op(op) = &mut event {
            op.payload = row.get::<Option<_>>("payload")?.unwrap_or_default();
            op.mark = row.get("mark")?;
        }
        let entry = Entry { location, time: ChainTime::floor(row.get("time")?), event };
        Ok(Self { entry, status: row.get("status")?, reason: row.get("reason")? })
    }
}

/// A verdict's status and reason.
pub(crate) fn status_and_reason(verdict: Verdict) -> (Option<String>, Option<String>) {
    let status = verdict.map(|it| if it.is_ok() { "applied" } else { "rejected" }.to_owned());
    (status, verdict.and_then(Result::err).map(|reason| reason.to_string()))
}

pub(crate) async fn append(
    tx: &mut WriteTx,
    entries: &[Entry],
    verdicts: &[Verdict],
) -> Result<(), DbError> {
    let row = |(entry, verdict): (&Entry, &Verdict)| {
        let (EntryLocation { block, trx, op }, (status, reason)) =
            (entry.location, status_and_reason(*verdict));
        let (payload, mark) = (entry.op().map(|it| &it.payload), entry.op().and_then(|it| it.mark));
        values![block, trx, op, entry.millis(), Json(&entry.event), payload, mark, status, reason]
    };
    let rows = entries.iter().zip(verdicts).map(row).collect();
    let insert = "INSERT INTO market_log
                      (block, trx_in_block, op_in_trx, time, event, payload, mark, status, reason)
                  VALUES {rows}";
    tx.execute_for(insert, rows).await
}

pub(crate) async fn correct(
    tx: &mut WriteTx,
    verdicts: &[(EntryLocation, Verdict)],
) -> Result<(), DbError> {
    let row = |&(EntryLocation { block, trx, op }, verdict): &(EntryLocation, Verdict)| {
        let (status, reason) = status_and_reason(verdict);
        values![block, trx, op, status, reason]
    };
    let update = "UPDATE market_log SET status = new.column4, reason = new.column5
                  FROM (VALUES {rows}) AS new
                  WHERE block = new.column1 AND trx_in_block = new.column2 AND op_in_trx = new.column3";
    tx.execute_for(update, verdicts.iter().map(row).collect()).await
}

/// About a thousand entries after `block`, in whole blocks.
pub(crate) async fn page_after(tx: &mut ReadTx, block: u32) -> Result<Vec<LogRow>, DbError> {
    tx.all(sql!(
        "SELECT * FROM market_log
         WHERE block > $1 AND block <= (SELECT MAX(block) FROM (
             SELECT block FROM market_log WHERE block > $1 ORDER BY block LIMIT 1000) AS page)
         ORDER BY block, trx_in_block, op_in_trx",
        block
    ))
    .await
}

pub(crate) async fn for_each(
    tx: &mut ReadTx,
    visit: impl FnMut(LogRow) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    tx.for_each(sql!("SELECT * FROM market_log ORDER BY block, trx_in_block, op_in_trx"), visit)
        .await
}

/// One of Market's tables, as [`table!`] declares it.
pub(crate) struct Table {
    #[cfg_attr(not(test), expect(dead_code, reason = "a test compares it with the schema"))]
    pub name: &'static str,
    /// Runs before the log is applied again. `None` keeps the rows through a rebuild.
    pub reset: Option<fn() -> Sql>,
    /// Selects what the digest covers. `None` leaves the table out of it.
    pub digest: Option<fn() -> Sql>,
}

/// Declares a [`Table`] of one of two kinds:
///
/// - `derived "name"` follows from the log. A rebuild empties it, and the digest covers it. Add
///   `digest "a, b"` if some of its columns can differ between instances that agree.
/// - `local "name"` belongs to this instance. A rebuild keeps it, and the digest leaves it out.
macro_rules! table {
    (derived $name:literal) => {
        table!(derived $name, digest "*")
    };
    (derived $name:literal, digest $columns:literal) => {
        $crate::log::Table {
            name: $name,
            reset: Some(|| gangway_core::sql!(concat!("DELETE FROM ", $name))),
            digest: Some(|| gangway_core::sql!(concat!("SELECT ", $columns, " FROM ", $name))),
        }
    };
    (local $name:literal) => {
        $crate::log::Table { name: $name, reset: None, digest: None }
    };
}
pub(crate) use table;
