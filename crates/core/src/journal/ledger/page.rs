//! Reading a chain that may have been tampered with. A row that no longer fits its types is a
//! finding about that chain, so it must not fail the read.

use std::collections::BTreeMap;

use super::archive::{self, Cold};
use super::{Entry, Personal, Tip, Verdict, side_rows};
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
    /// Why the run ends early: the next entry, or its personal data, cannot be read.
    pub cut_short_by: Option<Verdict>,
    /// Whether this is the first page, and an entry is numbered below 1.
    pub has_stray: bool,
}

impl Page {
    /// Returns the entries, for a reader that must not skip any.
    ///
    /// # Errors
    ///
    /// The fault, if they do not follow number `after` without a gap, or if the page is cut short.
    pub fn run_from(&self, after: u64) -> Result<&[Entry], Verdict> {
        let gap = self.entries.iter().zip(after + 1..).find(|(entry, seq)| entry.seq != *seq);
        let is_gone = self.entries.is_empty() && after < self.tip.seq;
        let fault = gap.map(|(_, seq)| Verdict::Missing(seq)).or(self.cut_short_by);
        fault.or(is_gone.then_some(Verdict::Missing(after + 1))).map_or(Ok(&self.entries), Err)
    }

    /// The personal values of entry `seq`, by name.
    pub fn personal_of(&self, seq: u64) -> BTreeMap<String, String> {
        self.personal.iter().filter(|value| value.seq == seq).map(Personal::as_text).collect()
    }
}

/// A row's value or, if it does not fit, the row's number as far as that can be read.
struct Stored<T>(Result<T, u64>);

impl<T: FromRow> FromRow for Stored<T> {
    fn from_row(row: &Row) -> Result<Self, DbError> {
        Ok(Self(T::from_row(row).map_err(|_| row.get("seq").unwrap_or_default())))
    }
}

pub(crate) async fn page(tx: &mut ReadTx, after: u64, limit: u32) -> Result<Page, DbError> {
    let Cold { mut entries, fault } = archive::following(tx, after, limit).await?;
    let rest = sql!(
        "SELECT * FROM core_ledger WHERE tenant = $1 AND seq > $2 ORDER BY seq LIMIT $3",
        tx.tenant(),
        entries.last().map_or(after, |entry| entry.seq),
        if fault.is_some() { 0 } else { limit as usize - entries.len() } as u64,
    );
    let rows: Vec<Stored<Entry>> = tx.all(rest).await?;
    let stored = entries.len() + rows.len();
    entries.extend(rows.into_iter().map_while(|row| row.0.ok()));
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
    let next = after + entries.len() as u64 + 1;
    let cut_short_by = (entries.len() < stored).then_some(Verdict::Altered(next)).or(fault);
    Ok(Page { entries, personal, tip: tip(tx).await?, cut_short_by, has_stray })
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
