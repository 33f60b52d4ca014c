//! Records of chain accounts: who created each, and when it first used the marketplace.

use std::collections::{BTreeSet, HashSet};

use gangway_core::db::{DbError, ReadTx, Values, WriteTx};
use gangway_core::{async_trait, sql, values};

use super::op::PendingOp;
use super::{Batch, Feature, Hooks};
use crate::log::{Entry, Event, table};

pub(super) const FEATURE: Feature = Feature {
    tables: &[table!(derived "market_accounts")],
    ops: &[],
    hooks: Some(&AccountHooks),
    serve: |_| Ok(()),
};

struct AccountHooks;

#[async_trait]
impl Hooks for AccountHooks {
    async fn before_block(&self, batch: &mut Batch<'_>, block: &[Entry]) -> Result<(), DbError> {
        let mut rows = Vec::new();
        for entry in block {
            if let Event::Account { name, creator, posting_key } = &entry.event {
                let key = posting_key.map(|key| key.to_string());
                rows.push(values![name, creator, entry.millis(), key]);
            }
        }
        batch.activity.create(batch.tx, rows).await
    }
}

/// Tracks each account's first applied op, without a statement for every op.
pub(super) struct Activity {
    /// The accounts in this batch whose record has no first activity yet.
    inactive: HashSet<String>,
    /// The accounts that became active, with the time. These are not written yet.
    activated: Vec<(String, i64)>,
}

impl Activity {
    pub(super) async fn load(tx: &mut ReadTx, ops: &[PendingOp<'_>]) -> Result<Self, DbError> {
        let signers: BTreeSet<_> = ops.iter().map(|op| op.context.signer).collect();
        let rows = signers.into_iter().map(|signer| values![signer]).collect();
        let query = "SELECT name FROM market_accounts
                     WHERE name IN (VALUES {rows}) AND first_activity_at IS NULL";
        let inactive = tx.all_for(query, rows).await?.into_iter().collect();
        Ok(Self { inactive, activated: Vec::new() })
    }

    /// Notes that an op of `signer` was applied.
    pub(super) fn note(&mut self, signer: &str, time: i64) {
        self.activated.extend(self.inactive.take(signer).map(|name| (name, time)));
    }

    /// Gives a placeholder record to an account that is older than the log.
    pub(super) async fn ensure_record(
        &mut self,
        tx: &mut WriteTx,
        name: &str,
        time: i64,
    ) -> Result<(), DbError> {
        self.create(tx, vec![values![name, "", time, None::<String>]]).await
    }

    /// Inserts records. An account that already has one keeps it.
    async fn create(&mut self, tx: &mut WriteTx, rows: Vec<Values<4>>) -> Result<(), DbError> {
        let insert = "INSERT INTO market_accounts (name, creator, created_at, posting_pubkey)
                      VALUES {rows} ON CONFLICT DO NOTHING RETURNING name";
        self.inactive.extend(tx.all_for::<String, _>(insert, rows).await?);
        Ok(())
    }

    pub(super) async fn flush(&mut self, tx: &mut WriteTx) -> Result<(), DbError> {
        let rows = self.activated.drain(..).map(|(name, time)| values![name, time]).collect();
        let update = "UPDATE market_accounts SET first_activity_at = active.column2
                      FROM (VALUES {rows}) AS active WHERE name = active.column1";
        tx.execute_for(update, rows).await
    }
}

/// A sentence to add when an operator names an account that is not [known](is_known).
pub(crate) const UNKNOWN_NAME: &str = " Market has never seen that account, so check the spelling.";

/// Whether the log shows that `account` exists. One that is older than the log has no record.
pub(crate) async fn is_known(tx: &mut ReadTx, account: &str) -> Result<bool, DbError> {
    tx.one(sql!(
        "SELECT EXISTS (SELECT 1 FROM market_accounts WHERE name = $1)
             OR EXISTS (SELECT 1 FROM market_orders WHERE account = $1)
             OR EXISTS (SELECT 1 FROM market_profiles WHERE account = $1)
             OR EXISTS (SELECT 1 FROM market_conversations WHERE sender = $1)",
        account
    ))
    .await
}
