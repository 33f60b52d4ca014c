//! What all moves between stores share: a store's [`Mark`], the [`Difference`]s between two stores,
//! and functions that read and write an SQL ledger and outbox exactly as they are stored.
//!
//! A mark is stored in the store that it describes, and changes only by compare-and-swap. So the
//! stores themselves record which one may be served, whichever process is killed and whatever an
//! instance's settings say.

use std::collections::BTreeMap;

pub use crate::db::mark::{Mark, Scope, Stage, ensure_servable, mark_of, replace_mark};
pub use crate::db::tables::{Difference, KeyNaming, Mismatch, Progress};
use crate::db::{DbError, ReadTx, WriteTx};
use crate::ledger::{self, Entry, Personal, Tip};
use crate::outbox::Message;
use crate::store::Cursor;
use crate::{Id, Tenant, sql, values};

/// Each tenant that has an entry, a cursor or a message.
pub async fn tenants(tx: &mut ReadTx) -> Result<Vec<Tenant>, DbError> {
    tx.all(sql!(
        "SELECT tenant FROM core_ledger_tips WHERE seq > 0
         UNION SELECT tenant FROM core_ledger_cursors UNION SELECT tenant FROM core_outbox"
    ))
    .await
}

/// Adds `entries` to the chain, if that still ends at `after`. Returns whether it did.
pub async fn extend(
    tx: &mut WriteTx,
    after: Tip,
    entries: &[Entry],
    personal: &[Personal],
) -> Result<bool, DbError> {
    if ledger::page(tx, 0, 0).await?.tip != after {
        return Ok(false);
    }
    let (tenant, mut rows, mut side_rows) = (tx.tenant().clone(), Vec::new(), Vec::new());
    for Entry { seq, format, at, kind, subject, details, seals, hash } in entries {
        rows.push(values![tenant, seq, format, at, kind, subject, details, seals, hash]);
        for Personal { name, salt, value, .. } in personal.iter().filter(|it| it.seq == *seq) {
            side_rows.push(values![tenant, seq, name, salt, value, subject]);
        }
    }
    let insert = "INSERT INTO core_ledger
        (tenant, seq, format, at, kind, subject, details, seals, hash) VALUES {rows}";
    tx.execute_for(insert, rows).await?;
    let insert =
        "INSERT INTO core_ledger_personal (tenant, seq, name, salt, value, subject) VALUES {rows}";
    tx.execute_for(insert, side_rows).await?;
    let Some(last) = entries.last() else { return Ok(true) };
    ledger::set_tip(tx, last).await.map(|()| true)
}

/// Erases the personal values of entry `seq`.
pub async fn forget(tx: &mut WriteTx, seq: u64) -> Result<(), DbError> {
    let erase =
        sql!("DELETE FROM core_ledger_personal WHERE tenant = $1 AND seq = $2", tx.tenant(), seq);
    tx.execute(erase).await.map(drop)
}

/// Each reader's place in the chain.
pub async fn cursors(tx: &mut ReadTx) -> Result<BTreeMap<String, Cursor>, DbError> {
    let query =
        sql!("SELECT reader, seq, note FROM core_ledger_cursors WHERE tenant = $1", tx.tenant());
    let rows: Vec<(String, u64, String)> = tx.all(query).await?;
    Ok(rows.into_iter().map(|(reader, seq, note)| (reader, Cursor { seq, note })).collect())
}

/// Sets or deletes the cursor of `reader`.
pub async fn set_cursor(
    tx: &mut WriteTx,
    reader: &str,
    cursor: Option<&Cursor>,
) -> Result<(), DbError> {
    let tenant = tx.tenant();
    let statement = match cursor {
        Some(cursor) => cursor.upsert(tenant, reader),
        None => {
            sql!(
                "DELETE FROM core_ledger_cursors WHERE tenant = $1 AND reader = $2",
                tenant,
                reader
            )
        }
    };
    tx.execute(statement).await.map(drop)
}

/// Up to `limit` of every tenant's messages whose ids follow `after`. One with a time or a key is
/// left out: it stays beside the tables of the app that may cancel it, and is sent from there.
pub async fn messages(
    tx: &mut ReadTx,
    after: Option<Id>,
    limit: u32,
) -> Result<Vec<Message>, DbError> {
    // In some locales, two letters sort as one.
    tx.all(match tx.is_sqlite() {
        true => sql!(
            "SELECT * FROM core_outbox WHERE id > COALESCE($1, '')
             AND is_scheduled = 0 AND cancel_key IS NULL ORDER BY id LIMIT $2",
            after,
            limit,
        ),
        false => sql!(
            r#"SELECT * FROM core_outbox WHERE id COLLATE "C" > COALESCE($1, '')
               AND is_scheduled = 0 AND cancel_key IS NULL ORDER BY id COLLATE "C" LIMIT $2"#,
            after,
            limit,
        ),
    })
    .await
}

/// Stores `message`, in place of any with its id.
pub async fn enqueue(tx: &mut WriteTx, message: &Message) -> Result<(), DbError> {
    dequeue(tx, message.id).await?;
    tx.execute(message.insert()).await.map(drop)
}

/// Deletes the message `id`.
pub async fn dequeue(tx: &mut WriteTx, id: Id) -> Result<(), DbError> {
    tx.execute(sql!("DELETE FROM core_outbox WHERE id = $1", id)).await.map(drop)
}
