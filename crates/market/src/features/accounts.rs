//! Account records: who made an account, and when it first did anything here.

use std::collections::{BTreeSet, HashSet};

use gangway_core::db::{DbError, ReadTx};
use gangway_core::values;

use crate::indexer::apply::{Pending, Tables};
use crate::log::entry::{Entry, Event};

/// A name that has a record keeps it.
const CREATE: &str = "INSERT INTO market_accounts (name, creator, created_at, posting_pubkey)
                      VALUES {rows} ON CONFLICT DO NOTHING RETURNING name";

/// Those of the signers whose record has no first activity.
pub(crate) async fn inactive(
    tx: &mut ReadTx,
    ops: &[Pending<'_>],
) -> Result<HashSet<String>, DbError> {
    let signers: BTreeSet<_> = ops.iter().map(|op| op.at.signer).collect();
    let rows = signers.into_iter().map(|signer| values![signer]).collect();
    let query = "SELECT name FROM market_accounts
                 WHERE name IN (VALUES {rows}) AND first_activity_at IS NULL";
    Ok(tx.all_for(query, rows).await?.into_iter().collect())
}

impl Tables<'_> {
    pub(crate) async fn create_accounts(&mut self, block: &[Entry]) -> Result<(), DbError> {
        let mut rows = Vec::new();
        for entry in block {
            if let Event::Account { name, creator, posting_key } = &entry.event {
                let key = posting_key.map(|key| key.to_string());
                rows.push(values![name, creator, entry.millis(), key]);
            }
        }
        self.inactive.extend(self.tx.all_for::<String, _>(CREATE, rows).await?);
        Ok(())
    }

    /// Gives a record to an account that is older than the log.
    pub(crate) async fn ensure_record(&mut self, name: &str, time: i64) -> Result<(), DbError> {
        let placeholder = vec![values![name, "", time, None::<String>]];
        self.inactive.extend(self.tx.all_for::<String, _>(CREATE, placeholder).await?);
        Ok(())
    }

    pub(crate) async fn save_activity(&mut self) -> Result<(), DbError> {
        let rows = self.activated.drain(..).map(|(name, time)| values![name, time]).collect();
        let update = "UPDATE market_accounts SET first_activity_at = active.column2
                      FROM (VALUES {rows}) AS active WHERE name = active.column1";
        self.tx.execute_for(update, rows).await
    }
}
