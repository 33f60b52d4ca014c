//! Reading a chain that may have been tampered with. A row that no longer fits its types is a
//! finding about that chain, so it must not fail the read.

use super::{Entry, Personal, Tip, entries, side_rows};
use crate::db::{DbError, FromRow, ReadTx, Row};
use crate::sql;

/// A run of entries, with all that it takes to verify them.
#[derive(Clone)]
pub struct Page {
    /// The entries, oldest first.
    pub entries: Vec<Entry>,
    /// Their personal values that have not been erased.
    pub personal: Vec<Personal>,
    /// The end of the whole chain.
    pub tip: Tip,
    /// Whether the run ends early because the next entry, or its personal data, cannot be read.
    pub is_cut_short: bool,
    /// Whether this is the first page, and an entry is numbered below 1.
    pub has_stray: bool,
}

/// A row's value or, if it does not fit, the row's number as far as that can be read.
struct Stored<T>(Result<T, u64>);

impl<T: FromRow> FromRow for Stored<T> {
    fn from_row(row: &Row) -> Result<Self, DbError> {
        Ok(Self(T::from_row(row).map_err(|_| row.get("seq").unwrap_or_default())))
    }
}

pub(crate) async fn page(tx: &mut ReadTx, after: u64, limit: u32) -> Result<Page, DbError> {
    let rows: Vec<Stored<Entry>> = entries(tx, after, limit).await?;
    let stored = rows.len();
    let mut entries: Vec<_> = rows.into_iter().map_while(|row| row.0.ok()).collect();
    let mut personal = Vec::new();
    if let Some(last) = entries.last().map(|entry| entry.seq) {
        for Stored(row) in side_rows(tx, after + 1, last).await? {
            match row {
                Ok(value) => personal.push(value),
                Err(seq) => entries.retain(|entry| entry.seq < seq),
            }
        }
    }
    let has_stray = after == 0 && has_stray(tx).await?;
    let is_cut_short = entries.len() < stored;
    Ok(Page { entries, personal, tip: tip(tx).await?, is_cut_short, has_stray })
}

async fn has_stray(tx: &mut ReadTx) -> Result<bool, DbError> {
    let query = sql!("SELECT COUNT(*) FROM core_ledger WHERE tenant = $1 AND seq < 1", tx.tenant());
    Ok(tx.one::<u64>(query).await? > 0)
}

/// A hash that cannot be read becomes zeros, which match no entry.
async fn tip(tx: &mut ReadTx) -> Result<Tip, DbError> {
    let query = sql!("SELECT seq, hash FROM core_ledger_tips WHERE tenant = $1", tx.tenant());
    Ok(match tx.optional(query).await? {
        Some(Stored(Ok((seq, hash)))) => Tip { seq, hash },
        Some(Stored(Err(seq))) => Tip { seq, ..Tip::default() },
        None => Tip::default(),
    })
}
